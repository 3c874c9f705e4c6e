package export

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

const (
	stateFile   = "state.json"
	journalFile = "journal"
	mergeFile   = "merge.tmp"

	restoreAdvice = "restore the folder from a backup, or choose another folder with -dir"
)

// A folder is an export on disk. New lines are appended to the journal, and are committed when
// the state file records the journal's new size. A merge then replaces the list's file in one
// step. So the lists' files are whole at every moment.
type folder struct {
	*state
	dir  string
	lock *flock.Flock
}

func openFolder(dir, source string, newKey bool) (*folder, error) {
	// The files hold customers' data, so only their owner may read them.
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	f := &folder{dir: dir, lock: flock.New(filepath.Join(dir, ".lock"))}
	locked, err := f.lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("cannot lock %s: %w", dir, err)
	}
	if !locked {
		return nil, fmt.Errorf("another export is running in %s", dir)
	}
	if err := f.load(source, newKey); err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

// close has nothing to report, because every write was synced.
func (f *folder) close() { _ = f.lock.Unlock() }

func (f *folder) path(file string) string     { return filepath.Join(f.dir, file) }
func (f *folder) listPath(name string) string { return f.path(name + ".jsonl") }

// load checks the whole folder before it writes anything.
func (f *folder) load(source string, newKey bool) error {
	s, err := loadState(f.path(stateFile))
	if errors.Is(err, fs.ErrNotExist) {
		return f.create(source)
	}
	if err != nil {
		return err
	}
	if err := s.checkSource(source, newKey); err != nil {
		return err
	}
	f.state = s
	f.Source = source
	if err := checkStart(f.path(journalFile), f.Journal, s.Format != 1); err != nil {
		return err
	}
	if s.Format == 1 {
		return f.upgrade()
	}
	for _, name := range allLists {
		if err := f.checkList(name); err != nil {
			return err
		}
	}
	return nil
}

func (f *folder) create(source string) error {
	for _, path := range []string{f.listPath(contacts), f.listPath(templates), f.listPath(chats), f.listPath(messages), f.path(journalFile)} {
		if checkStart(path, digest{}, false) != nil {
			return fmt.Errorf("%s is there but %s is not, so it would be overwritten; %s", path, stateFile, restoreAdvice)
		}
	}
	f.state = &state{Format: format, Source: source, Lists: map[string]*list{contacts: {}, templates: {}, chats: {}, messages: {}}}
	return f.start()
}

// start creates each list's file, or cuts it to the size that the state records. It then saves
// the state.
func (f *folder) start() error {
	for _, name := range allLists {
		if err := writeAt(f.listPath(name), f.Lists[name].Size, nil); err != nil {
			return err
		}
	}
	return f.save()
}

// checkList checks that a list's file is as the state records it. If a merge was interrupted,
// the file may be the one from before it or from after it.
func (f *folder) checkList(name string) error {
	list := f.Lists[name]
	got, _, err := readDigest(f.listPath(name), math.MaxInt64)
	if err != nil {
		return err
	}
	if got != list.digest && (got != list.Merged || got.Size == 0) {
		return changedError(f.listPath(name))
	}
	list.digest = got
	return nil
}

// checkStart checks that the first want.Size bytes of a file have the digest want.
func checkStart(path string, want digest, mayHaveMore bool) error {
	got, hasMore, err := readDigest(path, want.Size)
	isChanged := got != want || hasMore && !mayHaveMore
	if err == nil && isChanged {
		return changedError(path)
	}
	return err
}

func changedError(path string) error {
	return fmt.Errorf("%s has been changed or removed since it was written (other line endings are a change too); %s", path, restoreAdvice)
}

// addToJournal appends items to the journal on disk. The next save commits them. The journal
// must be empty, or belong to the same list.
func addToJournal[T any](f *folder, name string, items []T) error {
	if len(items) == 0 {
		return nil
	}
	var lines bytes.Buffer
	enc := json.NewEncoder(&lines)
	enc.SetEscapeHTML(false)
	for _, item := range items {
		if err := enc.Encode(item); err != nil {
			return err
		}
	}
	if err := writeAt(f.path(journalFile), f.Journal.Size, lines.Bytes()); err != nil {
		return err
	}
	f.JournalList = name
	_, err := lines.WriteTo(&f.Journal)
	return err
}

// save replaces the state file in one step.
func (f *folder) save() error {
	f.Checksum = f.checksum()
	data, err := json.MarshalIndent(f.state, "", "\t")
	if err != nil {
		return err
	}
	if err := writeAt(f.path(stateFile+".tmp"), 0, append(data, '\n')); err != nil {
		return err
	}
	return f.rename(f.path(stateFile+".tmp"), f.path(stateFile))
}

// rename also syncs the directory, so that a power cut keeps the order of the renames.
func (f *folder) rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	dir, err := os.Open(f.dir)
	if err != nil {
		return err
	}
	_ = dir.Sync() // Windows and some file systems cannot sync a directory
	return dir.Close()
}

// writeAt replaces everything from offset on with data, and syncs the file.
func writeAt(path string, offset int64, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	err = file.Truncate(offset)
	if err == nil {
		_, err = file.WriteAt(data, offset)
	}
	return errors.Join(err, file.Sync(), file.Close())
}
