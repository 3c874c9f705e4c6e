package export

import (
	"bufio"
	"errors"
	"io"
	"os"
	"time"
)

// merge moves the journal's lines into their list's file. After a crash at any
// step it can run again, with the same result.
func (f *folder) merge() error {
	if f.Journal.Size == 0 {
		_ = os.Remove(f.path(journalFile)) // a crash may have left one
		return nil
	}
	defer os.Remove(f.path(mergeFile)) // after an error, give the space back
	if err := f.prepareMerge(); err != nil {
		return err
	}
	if err := f.rename(f.path(mergeFile), f.listPath(f.JournalList)); err != nil {
		return err
	}
	list := f.Lists[f.JournalList]
	list.digest, list.Merged = list.Merged, digest{}
	f.Journal, f.JournalList = digest{}, ""
	if err := f.save(); err != nil {
		return err
	}
	return os.Remove(f.path(journalFile))
}

// prepareMerge writes the new file beside the old one, and saves its digest.
func (f *folder) prepareMerge() error {
	// A run can take a day, and the files may have been edited since it began.
	if err := errors.Join(f.checkList(f.JournalList), checkStart(f.path(journalFile), f.Journal, true)); err != nil {
		return err
	}
	file, err := os.OpenFile(f.path(mergeFile), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	var merged digest
	w := bufio.NewWriterSize(io.MultiWriter(file, &merged), 64<<10)
	err = f.writeMerged(w)
	if err == nil {
		err = w.Flush()
	}
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	f.Lists[f.JournalList].Merged = merged
	return f.save()
}

// writeMerged writes the newest version of each item. Items keep their place in
// the file, and new ones follow in the order of their arrival.
func (f *folder) writeMerged(w io.Writer) error {
	newest, err := f.indexJournal()
	if err != nil {
		return err
	}
	journal, err := os.Open(f.path(journalFile))
	if err != nil {
		return err
	}
	defer journal.Close()

	write := func(line []byte) error {
		id := idOf(line)
		v, found := newest[id]
		delete(newest, id)
		if found && !isStale(v.updatedAt, timeOf(line, "updatedAt")) {
			line = make([]byte, v.size)
			if _, err := journal.ReadAt(line, v.offset); err != nil {
				return err
			}
		}
		_, err := w.Write(line)
		return err
	}
	if err := eachLine(f.listPath(f.JournalList), f.Lists[f.JournalList].Size, write); err != nil {
		return err
	}
	return eachLine(journal.Name(), f.Journal.Size, func(line []byte) error {
		if _, isNew := newest[idOf(line)]; isNew {
			return write(line)
		}
		return nil
	})
}

// A version is the place of one line in the journal.
type version struct {
	offset, size int64
	updatedAt    time.Time
}

// indexJournal finds the newest version of each id.
func (f *folder) indexJournal() (map[string]version, error) {
	newest := map[string]version{}
	var offset int64
	err := eachLine(f.path(journalFile), f.Journal.Size, func(line []byte) error {
		id, v := idOf(line), version{offset, int64(len(line)), timeOf(line, "updatedAt")}
		if !isStale(v.updatedAt, newest[id].updatedAt) {
			newest[id] = v
		}
		offset += v.size
		return nil
	})
	return newest, err
}

// isStale compares the updatedAt of a version that has arrived with that of the one
// already kept. A lagging replica can send an old version after a new one.
func isStale(arrived, kept time.Time) bool { return !arrived.IsZero() && arrived.Before(kept) }
