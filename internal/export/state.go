package export

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"slices"
	"time"
)

// format is the version of the folder. A change must still open the earlier ones.
const format = 2

// state is how far an export has come. It is the content of state.json.
type state struct {
	Format int `json:"format"`
	// Source is Demo or a hash of the key, so that two organizations do not mix.
	Source string           `json:"source"`
	Lists  map[string]*list `json:"lists"`
	// Journal is the digest of the lines that are saved, but not yet merged into the file of
	// JournalList. Bytes of the journal past that size are left over from a crash.
	Journal     digest `json:"journal"`
	JournalList string `json:"journalList"`
	// ChatsDone and Since stand in for the messages' cursor, which format 1 lacks: the first
	// ChatsDone chats of the file have their messages up to Since. The first complete refresh
	// clears both.
	ChatsDone int       `json:"chatsDone,omitzero"`
	Since     time.Time `json:"since,omitzero"`
	// Checksum covers the other fields.
	Checksum uint32 `json:"checksum"`
}

// A list is the state of one file and of the feed that fills it.
type list struct {
	digest
	// Merged is set while a merge replaces the file. The file may then match either digest.
	Merged digest `json:"merged,omitzero"`
	Cursor string `json:"cursor"`
	// Done is true if the current copy or refresh has finished this list.
	Done bool `json:"done"`

	// The rest is only for the estimate of a run's cost.
	Copied  bool `json:"copied"`  // the list has been read to its end at least once
	Counted bool `json:"counted"` // the server was asked for Total
	Total   int  `json:"total"`   // 0 if the server gave none
	Read    int  `json:"read"`    // items read in this copy or refresh, with repeats
}

// loadState reads and checks the state file, which may have format 1.
func loadState(path string) (*state, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var s state
	err = json.Unmarshal(data, &s)
	switch {
	case s.Format > format:
		return nil, fmt.Errorf("%s has format %d, which needs a newer version of this tool", path, s.Format)
	case err != nil:
	case slices.ContainsFunc(allLists, func(name string) bool { return s.Lists[name] == nil }):
		err = errors.New("a list is missing")
	case (s.Format != 1 || s.Checksum != 0) && s.Checksum != s.checksum(): // format 1 has none
		err = errors.New("its checksum is wrong")
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged (%w); %s", path, err, restoreAdvice)
	}
	return &s, nil
}

// checksum does not depend on the spaces or line endings of the file.
func (s state) checksum() uint32 {
	s.Checksum = 0
	sum := crc32.NewIEEE()
	_ = json.NewEncoder(sum).Encode(s) // save reports a state that cannot be encoded
	return sum.Sum32()
}

func (s *state) checkSource(source string, newKey bool) error {
	hasItems := s.Journal.Items+s.Lists[contacts].Items+s.Lists[templates].Items+s.Lists[chats].Items > 0
	switch {
	case s.Source == source:
		return nil
	case s.Source == Demo:
		return errors.New("the folder holds the demo shop; add -demo, or choose another folder with -dir")
	case source == Demo:
		return errors.New("the folder holds a real export; choose another folder for -demo with -dir")
	case hasItems && !newKey:
		return errors.New("the folder was begun with another key; add -new-key if the organization is the same, or choose another folder with -dir")
	}
	return nil
}
