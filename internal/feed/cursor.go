package feed

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"math"

	"github.com/qwetty-go/qwetty/internal/token"
	"github.com/qwetty-go/qwetty/internal/walk"
)

// A cursor is a token of: the header, the hashes of the chats that were read last,
// and the data of a walk's checkpoint, if the round is walking. Numbers are
// big-endian. Users store it: a change to any struct in it needs a new format.
var cursors = token.Kind{Name: "cursor", Prefix: "qc", Format: 1}

const (
	walkFormat = 2
	// maxData makes a token of under 4 KB.
	maxData = 3060
	// A cursor has up to maxRecent hashes. They are cut short only in the rare case
	// that a walk's largest checkpoint leaves no room.
	maxRecent             = walk.MaxLimit
	hashSize, minHashSize = 8, 4
	maxOffset             = math.MaxInt32 / 2
)

type header struct {
	Name             uint64
	Round            roundState
	Climb            climbPlace // zero at the start of a round
	Messages         messagesState
	Recent, HashSize uint8
}

type cursor struct {
	header
	recent []string
	walk   []byte
}

func hashOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return string(sum[:hashSize])
}

func number(hash string) uint64 { return binary.BigEndian.Uint64([]byte(hash)) }

func (c cursor) seal(name string) string {
	size := hashSize
	for _, hash := range c.recent {
		size = min(size, len(hash), (maxData-binary.Size(c.header)-len(c.walk))/len(c.recent))
	}
	c.Name, c.Recent, c.HashSize = number(hashOf(name)), uint8(len(c.recent)), uint8(size)
	data, _ := binary.Append(nil, binary.BigEndian, c.header) // it fails only for types without a fixed size
	for _, hash := range c.recent {
		data = append(data, hash[:size]...)
	}
	return cursors.Seal(append(data, c.walk...))
}

func open(start Start) (cursor, error) {
	var c cursor
	if start.Cursor == "" {
		c.Round.Since = unixNanos(start.Since)
		return c, nil
	}
	_, data, err := cursors.Open(start.Cursor)
	if err != nil {
		return c, err
	}
	rest := bytes.NewBuffer(data)
	err = binary.Read(rest, binary.BigEndian, &c.header)
	if err != nil || len(data) > maxData || !c.plausible() || rest.Len() < int(c.Recent)*int(c.HashSize) {
		return c, cursors.Damaged()
	}
	if c.Name != number(hashOf(start.Name)) {
		return c, errors.New("the cursor is from another feed")
	}
	for range c.Recent {
		c.recent = append(c.recent, string(rest.Next(int(c.HashSize))))
	}
	c.walk = rest.Bytes()
	return c, nil
}

func (h header) plausible() bool {
	r, m := h.Round, h.Messages
	return min(r.Since, r.Began, r.Delivered, r.Total, m.Visited) >= 0 && r.Total <= maxOffset &&
		r.Phase < done && max(r.Order, m.Moves) <= disproven && r.Evidence.Falls <= itemsForProof &&
		(h.Climb == climbPlace{} || h.Climb.plausible()) && (m.Chat == 0 || m.Place.plausible()) &&
		h.Recent <= maxRecent && h.HashSize >= minHashSize && h.HashSize <= hashSize
}

func (p climbPlace) plausible() bool {
	return p.Offset >= 0 && p.Offset <= maxOffset+2*walk.MaxLimit && p.Size >= 1 && p.Size <= walk.MaxLimit
}
