package phonebook

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"
)

// A state ranks a chat, lowest first. The copy stores these numbers.
type state uint8

const (
	// A chat that is gone stays as a last resort. If it were removed, one wrong 404
	// would mean "no chat" until the customer writes again.
	gone state = iota
	disconnected
	connected
)

// An entry is what ranking needs of a chat.
type entry struct {
	id       string
	updated  int64  // in Unix milliseconds, or 0
	spelling uint32 // the hash of the number's digits, as the chat has them
	state    state
}

// hash stands for a phone number. Numbers are easy to guess, so it has a salt that the ledger never sees.
func hash(salt, number string) uint64 {
	sum := sha256.Sum256([]byte(salt + ":" + number))
	return binary.BigEndian.Uint64(sum[:])
}

// A table has the entries of each number, under the number's hash.
type table struct {
	byNumber   map[uint64][]entry
	numberByID map[string]uint64
}

func newTable() table {
	return table{byNumber: map[uint64][]entry{}, numberByID: map[string]uint64{}}
}

func (t table) len() int { return len(t.numberByID) }

// put stores an entry, and reports whether it was new or different.
func (t table) put(number uint64, e entry) bool {
	if slices.Contains(t.byNumber[number], e) {
		return false
	}
	t.remove(e.id)
	e.id = strings.Clone(e.id) // or it would keep the whole reply in memory
	t.byNumber[number] = append(t.byNumber[number], e)
	t.numberByID[e.id] = number
	return true
}

func (t table) remove(id string) {
	number, ok := t.numberByID[id]
	if !ok {
		return
	}
	delete(t.numberByID, id)
	t.byNumber[number] = slices.DeleteFunc(t.byNumber[number], func(e entry) bool { return e.id == id })
	if len(t.byNumber[number]) == 0 {
		delete(t.byNumber, number)
	}
}

// markGone reports whether the chat was known to be gone already.
func (t table) markGone(id string) (wasGone bool) {
	entries := t.byNumber[t.numberByID[id]]
	i := slices.IndexFunc(entries, func(e entry) bool { return e.id == id })
	if i < 0 {
		return false
	}
	wasGone, entries[i].state = entries[i].state == gone, gone
	return wasGone
}
