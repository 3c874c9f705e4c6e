package phonebook

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/qwetty-go/qwetty/internal/ledger"
)

const (
	// copyFormat is part of the copy's name, so releases with different formats never meet.
	copyFormat = 1
	chunkSize  = 64 << 10
	// maxChunks hold ten million chats. A header with more is damaged.
	maxChunks = 10_000
)

var errDamaged = errors.New("the saved index of phone numbers is damaged")

// A savedCopy is the index in a ledger: a header, and the table in chunks. A save writes
// chunks under a new generation and then swaps the header, so nobody loads half a copy.
type savedCopy struct {
	ledger ledger.Ledger
	name   string // the header's key
	lease  lease
	// known is the header that this index wrote, loaded or found damaged.
	known []byte
	// garbage is a generation that no header names, with the count of chunks that are still to be deleted.
	garbage     header
	hasSaved    bool
	failures    int
	pausedUntil time.Time
}

type header struct {
	Format     int    `json:"format"`
	Generation string `json:"generation"`
	Chunks     int    `json:"chunks"`
	// Checksum covers the other fields and the chunks.
	Checksum string `json:"checksum"`

	CrawlBegan time.Time `json:"crawlBegan"`
	// Checkpoint is the crawl's, and Crawled its count of chats. They are empty once it has ended.
	Checkpoint string `json:"checkpoint,omitempty"`
	Crawled    int    `json:"crawled,omitempty"`
	// Cursor is that of the next round or, with IsInRound, of one that is half read.
	Cursor        string `json:"cursor"`
	IsInRound     bool   `json:"isInRound,omitempty"`
	SearchIsBlind bool   `json:"searchIsBlind,omitempty"`

	stored []byte // as the ledger has it, or nil
}

func newSavedCopy(l ledger.Ledger, secret string) *savedCopy {
	name := ledger.Key(fmt.Sprint("phonebook", copyFormat), secret)
	return &savedCopy{ledger: l, name: name, lease: lease{ledger: l, key: name + ":lease"}}
}

func (c *savedCopy) chunkKey(h header, i int) string {
	return fmt.Sprintf("%s:%s:%d", c.name, h.Generation, i)
}

func (h header) checksum(data []byte) string {
	h.Checksum = ""
	fields, _ := json.Marshal(h) // it has no type that can fail
	sum := sha256.New()
	sum.Write(fields)
	sum.Write(data)
	return hex.EncodeToString(sum.Sum(nil))
}

// readHeader returns a header without a generation if there is none, or none that can be read.
func (c *savedCopy) readHeader(ctx context.Context) (header, error) {
	stored, err := c.ledger.Get(ctx, c.name)
	if err != nil {
		return header{}, err
	}
	var h header
	if json.Unmarshal(stored, &h) != nil || len(h.Generation) != len(rand.Text()) || h.Chunks > maxChunks {
		h = header{}
	}
	h.stored = stored
	return h, nil
}

func (c *savedCopy) readChunks(ctx context.Context, h header) (data []byte, _ error) {
	for i := range h.Chunks {
		chunk, err := c.ledger.Get(ctx, c.chunkKey(h, i))
		if err != nil {
			return nil, err
		}
		if chunk == nil {
			return nil, errDamaged
		}
		data = append(data, chunk...)
	}
	if h.checksum(data) != h.Checksum {
		return nil, errDamaged
	}
	return data, nil
}

// write replaces the old copy, unless another process does so first.
func (c *savedCopy) write(ctx context.Context, old, next header, data []byte, keep time.Duration) (isSaved bool, _ error) {
	if err := c.deleteGarbage(ctx); err != nil { // or a slow ledger would fill up with half copies
		return false, err
	}
	next.Format, next.Generation = copyFormat, rand.Text()
	next.CrawlBegan = next.CrawlBegan.UTC()
	for chunk := range slices.Chunk(data, chunkSize) {
		key := c.chunkKey(next, next.Chunks)
		next.Chunks++
		c.garbage = next
		if _, err := c.ledger.Swap(ctx, key, nil, chunk, keep); err != nil {
			return false, err
		}
	}
	next.Checksum = next.checksum(data)
	stored, _ := json.Marshal(next) // it has no type that can fail
	swapped, err := c.ledger.Swap(ctx, c.name, old.stored, stored, keep)
	switch {
	case err != nil: // the swap may have worked, so either generation may be in use
		c.garbage = header{}
		return false, err
	case swapped:
		c.garbage, c.known = old, stored
	}
	return swapped, c.deleteGarbage(ctx)
}

// deleteGarbage goes on where its last call stopped. What a process leaves behind expires with its crawl.
func (c *savedCopy) deleteGarbage(ctx context.Context) error {
	for ; c.garbage.Chunks > 0; c.garbage.Chunks-- {
		key := c.chunkKey(c.garbage, c.garbage.Chunks-1)
		chunk, err := c.ledger.Get(ctx, key)
		if err == nil && chunk != nil {
			_, err = c.ledger.Swap(ctx, key, chunk, nil, time.Minute)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// A storedEntry is followed by the chat's id.
type storedEntry struct {
	Number   uint64
	Updated  int64
	Spelling uint32
	State    state
	IDLength uint32
}

func (t table) encode() (data []byte) {
	for number, entries := range t.byNumber {
		for _, e := range entries {
			stored := storedEntry{Number: number, Updated: e.updated, Spelling: e.spelling, State: e.state, IDLength: uint32(len(e.id))}
			data, _ = binary.Append(data, binary.BigEndian, &stored) // its size is fixed
			data = append(data, e.id...)
		}
	}
	return data
}

func decodeTable(data []byte) (table, error) {
	t := newTable()
	for len(data) > 0 {
		var stored storedEntry
		n, err := binary.Decode(data, binary.BigEndian, &stored)
		if err != nil || int64(stored.IDLength) > int64(len(data)-n) {
			return t, errDamaged
		}
		end := n + int(stored.IDLength)
		t.put(stored.Number, entry{id: string(data[n:end]), updated: stored.Updated, spelling: stored.Spelling, state: stored.State})
		data = data[end:]
	}
	return t, nil
}
