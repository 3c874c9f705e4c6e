package main

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
)

// A folder is an export on disk. Lines are made durable first, and count only
// once the state file says so. So a crash at any point leaves some bytes past
// a file's committed size at worst, and opening the folder cuts them off.
type folder struct {
	dir   string
	state state
	lock  *os.File
	files map[string]*os.File
}

func openFolder(dir, source string, newKey bool) (*folder, error) {
	// The files hold customers' data, so only their owner may read them.
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := lockFile(filepath.Join(dir, ".lock"))
	if err != nil {
		return nil, fmt.Errorf("cannot lock %s (is another export running there?): %w", dir, err)
	}
	f := &folder{dir: dir, lock: lock, files: map[string]*os.File{}}
	if err := f.open(source, newKey); err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (f *folder) open(source string, newKey bool) (err error) {
	var found bool
	if f.state, found, err = loadState(filepath.Join(f.dir, stateFile)); err != nil {
		return err
	}
	if found {
		if err := f.state.checkSource(source, newKey); err != nil {
			return err
		}
	}
	f.state.Source = source
	for _, name := range append(topLists, messages) {
		if err := f.openFile(name, found); err != nil {
			return err
		}
	}
	return nil
}

func (f *folder) openFile(name string, ours bool) error {
	file, err := os.OpenFile(filepath.Join(f.dir, name+".jsonl"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	f.files[name] = file
	list, sum := f.state.Lists[name], crc32.NewIEEE()
	n, err := io.Copy(sum, io.LimitReader(file, list.Size))
	if err != nil {
		return err
	}
	extra, _ := file.Read(make([]byte, 1))
	if n != list.Size || sum.Sum32() != list.CRC || extra > 0 && f.state.finished(name) {
		return fmt.Errorf("%s has been changed since it was written; put it back, or choose another folder with -dir", file.Name())
	}
	if extra > 0 && !ours {
		return fmt.Errorf("%s is there but %s is not, so it would be overwritten; choose another folder with -dir", file.Name(), stateFile)
	}
	return file.Truncate(list.Size)
}

// ids returns those that the list's current walk has written, in order.
func (f *folder) ids(name string) ([]string, error) {
	list := f.state.Lists[name]
	return readIDs(io.NewSectionReader(f.files[name], list.WalkStart, list.Size-list.WalkStart))
}

// commit appends lines and saves the state. After an error the folder must be
// opened anew.
func (f *folder) commit(name string, lines []byte) error {
	file, list := f.files[name], f.state.Lists[name]
	_, err := file.WriteAt(lines, list.Size)
	if err := errors.Join(err, file.Sync()); err != nil {
		return errors.Join(err, file.Truncate(list.Size)) // so that a full disk leaves no torn line
	}
	list.Size += int64(len(lines))
	list.CRC = crc32.Update(list.CRC, crc32.IEEETable, lines)
	list.Items += bytes.Count(lines, []byte("\n"))
	return f.save()
}

func (f *folder) save() error { return f.state.write(filepath.Join(f.dir, stateFile)) }

// close has nothing to report: every write was synced.
func (f *folder) close() {
	for _, file := range f.files {
		_ = file.Close()
	}
	_ = f.lock.Close()
}
