package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
)

const (
	stateFile = "state.json"
	// format is that of the state file. A change must still open the earlier ones.
	format     = 1
	mockSource = "mock"
)

// state is how far an export has come.
type state struct {
	Format int `json:"format"`
	// Source is "mock" or a hash of the key, so that two organizations do not mix.
	Source string           `json:"source"`
	Lists  map[string]*list `json:"lists"`
	// ChatsDone lines of the chats file have had their messages exported.
	// ChatsGone of those had been deleted by then, or were skipped.
	ChatsDone int `json:"chatsDone"`
	ChatsGone int `json:"chatsGone"`
}

// A list is the state of one file.
type list struct {
	// Size, CRC and Items cover what is committed. Bytes past Size are the
	// remains of a crash.
	Size  int64  `json:"size"`
	CRC   uint32 `json:"crc"`
	Items int    `json:"items"`

	// Checkpoint belongs to the walk whose items begin at byte WalkStart.
	Checkpoint string `json:"checkpoint"`
	WalkStart  int64  `json:"walkStart"`
	Done       bool   `json:"done"`

	// Total is for the estimate. It is 0 if the server gave none.
	Total   int  `json:"total"`
	Counted bool `json:"counted"`
}

// loadState reports false if there is no state file.
func loadState(path string) (s state, found bool, err error) {
	b, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return state{Format: format, Lists: map[string]*list{contacts: {}, templates: {}, chats: {}, messages: {}}}, false, nil
	}
	if err != nil {
		return s, false, err
	}
	err = json.Unmarshal(b, &s)
	switch {
	case s.Format > format:
		return s, true, fmt.Errorf("%s has format %d, which needs a newer version of this tool", path, s.Format)
	case err != nil:
		return s, true, fmt.Errorf("%s is damaged: %w", path, err)
	case s.Format < 1 || s.ChatsDone < 0 || s.Lists[contacts] == nil || s.Lists[templates] == nil || s.Lists[chats] == nil || s.Lists[messages] == nil:
		return s, true, fmt.Errorf("%s is not the state of an export", path)
	}
	return s, true, nil
}

// finished reports whether nothing more will be written to the list's file.
func (s *state) finished(name string) bool {
	if name == messages {
		return s.Lists[chats].Done && s.ChatsDone == s.Lists[chats].Items
	}
	return s.Lists[name].Done
}

// write replaces the state file in one step.
func (s *state) write(path string) error {
	b, err := json.MarshalIndent(s, "", "\t")
	if err != nil {
		return err
	}
	f, err := os.OpenFile(path+".tmp", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(append(b, '\n'))
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}

func (s *state) checkSource(source string, newKey bool) error {
	switch {
	case s.Source == source:
		return nil
	case s.Source == mockSource:
		return errors.New("the folder holds an export of the mock; choose another with -dir")
	case source == mockSource:
		return errors.New("the folder holds a real export; set QWETTY_API_KEY to go on with it")
	case !newKey && s.Lists[contacts].Items+s.Lists[templates].Items+s.Lists[chats].Items > 0:
		return errors.New("the folder was begun with another key; add -new-key if the organization is the same, or choose another with -dir")
	}
	return nil
}
