package walk

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A checkpoint is "qw", the format, a dot, and base64url of: the header, the
// stamps of the trail, those of the previous trail, and a CRC-32 of all that.
// Numbers are big-endian. Users store it: a change needs a new format.
const format = 1

const (
	passNone uint8 = iota // start over
	passQuick
	passCareful
	passDone
)

type header struct {
	List                   uint64
	Pass                   uint8
	Delivered, Next, Total int64
	Cap, PageSize          int64
	Start, Newest          int64
	Created, Updated       descent
	Trail, Previous        uint8 // how many stamps follow
}

type checkpoint struct {
	header
	trail, previous []uint64
}

var errDamaged = errors.New("the checkpoint is damaged, or is not a checkpoint")

// Checkpoint returns the walk's place. The list is any text that identifies it.
func (w *Walk) Checkpoint(list string) string {
	c := checkpoint{header: header{Delivered: int64(w.delivered), Total: int64(w.total), Cap: int64(w.size), Newest: w.newest}}
	if w.Done() {
		c.Pass = passDone
	} else {
		w.pass.save(&c)
	}
	c.List, c.Trail, c.Previous = hash(hashSeed, list), uint8(len(c.trail)), uint8(len(c.previous))
	// Append fails only for types without a fixed size.
	b, _ := binary.Append(nil, binary.BigEndian, c.header)
	b, _ = binary.Append(b, binary.BigEndian, slices.Concat(c.trail, c.previous))
	b = binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b))
	return "qw" + strconv.Itoa(format) + "." + base64.RawURLEncoding.EncodeToString(b)
}

// Resume moves the walk to a checkpoint of the same list. On an error the walk
// is as it was.
func (w *Walk) Resume(list, text string) error {
	c, err := parse(text)
	if err != nil {
		return err
	}
	if c.List != hash(hashSeed, list) {
		return errors.New("the checkpoint is from another list, search or order")
	}
	w.startOver()
	if c.Pass == passNone {
		return nil
	}
	w.delivered, w.total, w.size, w.newest = int(c.Delivered), int(c.Total), int(c.Cap), c.Newest
	w.resumed, w.partial, w.given = true, true, newTrail(slices.Concat(c.trail, c.previous)).index
	if c.Pass == passDone {
		w.pass = nil
		return nil
	}
	s := &seek{w: w, from: c, careful: newCareful(w)}
	s.careful.trail, s.careful.next, s.careful.requests = newTrail(c.trail), int(c.Next), 1
	if len(c.previous) > 0 {
		s.careful.previous = newTrail(c.previous)
	}
	if c.Pass == passQuick {
		s.quick = &quick{
			w: w, size: int(c.PageSize), next: int(c.Next), total: int(c.Total),
			start: c.Start, stamps: slices.Clone(c.trail), created: c.Created, updated: c.Updated,
		}
	}
	w.pass = s
	if c.Next == 0 { // a catch-up that has yet to begin
		w.pass, s.careful.requests = s.careful, 0
	}
	return nil
}

func parse(text string) (checkpoint, error) {
	// Editors add line ends, and some a byte order mark.
	prefix, body, _ := strings.Cut(strings.Trim(text, " \t\r\n\ufeff"), ".")
	digits, ok := strings.CutPrefix(prefix, "qw")
	version, err := strconv.Atoi(digits)
	if !ok || err != nil || version < 1 {
		return checkpoint{}, errDamaged
	}
	if version > format {
		return checkpoint{}, fmt.Errorf("the checkpoint has format %d, which needs a newer version of this SDK", version)
	}
	b, err := base64.RawURLEncoding.Strict().DecodeString(body)
	end := len(b) - crc32.Size
	if err != nil || end < 0 || crc32.ChecksumIEEE(b[:end]) != binary.BigEndian.Uint32(b[end:]) {
		return checkpoint{}, errDamaged
	}
	var c checkpoint
	r := bytes.NewReader(b[:end])
	if binary.Read(r, binary.BigEndian, &c.header) != nil {
		return checkpoint{}, errDamaged
	}
	stamps := make([]uint64, int(c.Trail)+int(c.Previous))
	if binary.Read(r, binary.BigEndian, stamps) != nil || r.Len() > 0 || !c.plausible() {
		return checkpoint{}, errDamaged
	}
	c.trail, c.previous = stamps[:c.Trail], stamps[c.Trail:]
	return c, nil
}

func (h header) plausible() bool {
	if min(h.Delivered, h.Next, h.Total) < 0 || max(h.Next, h.PageSize) > math.MaxInt32 || h.Cap < 1 || h.Cap > MaxLimit {
		return false
	}
	if h.Trail > 2*MaxLimit || h.Previous > MaxLimit {
		return false
	}
	if h.Pass == passQuick {
		return h.PageSize > 0 && h.Next > 0 && h.Next%h.PageSize == 0
	}
	return h.Pass <= passDone
}
