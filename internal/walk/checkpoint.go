package walk

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/qwetty-go/qwetty/internal/token"
)

// A checkpoint is a token of: the header, the sweep's header and its last id
// (both since format 2), the fingerprints of the trail, and those of the previous
// trail. Numbers are big-endian. Users store it: a change needs a new format.
var checkpoints = token.Kind{Name: "checkpoint", Prefix: "qw", Format: 2}

const (
	passNone uint8 = iota // start over
	passSequential
	passOverlapping
	passDone
	passRemainder
	passSweep
	passVerify
)

type header struct {
	List                   uint64
	Pass                   uint8
	Delivered, Next, Total int64
	Cap, PageSize          int64
	Start, Newest          int64
	Created, Updated       descent
	Trail, Previous        uint8 // how many fingerprints follow
}

type sweepHeader struct {
	NoSweep  bool
	Restarts uint8
	Evidence evidence
	IDLength uint16
}

type checkpoint struct {
	header
	sweepHeader
	lastID          string
	trail, previous []uint64
}

// Checkpoint returns the walk's place. The name is any text that identifies the list.
func (w *Walk) Checkpoint(name string) string { return checkpoints.Seal(w.Save(name)) }

// Resume moves the walk to a checkpoint of the same list. On an error the walk
// is as it was.
func (w *Walk) Resume(name, text string) error {
	format, data, err := checkpoints.Open(text)
	if err != nil {
		return err
	}
	return w.Load(name, format, data)
}

// Save returns the data of a checkpoint in format 2, for a token that holds one.
func (w *Walk) Save(name string) []byte {
	l := w.list
	var c checkpoint
	c.Delivered, c.Total, c.Cap, c.NoSweep = int64(l.delivered), int64(l.total), int64(l.size), l.NoSweep
	c.Start, c.Newest, c.Created, c.Updated = l.start, l.newest, l.created, l.updated
	c.Restarts = uint8(l.restarts)
	if w.Done() {
		c.Pass = passDone
	} else {
		w.pass.save(&c)
	}
	if c.Pass == passNone && l.delivered > 0 && l.canSweep() { // rather than start over
		c.Pass, c.PageSize = passRemainder, cmp.Or(c.PageSize, c.Cap)
	}
	c.List, c.Trail, c.Previous, c.IDLength = hash(hashSeed, name), uint8(len(c.trail)), uint8(len(c.previous)), uint16(len(c.lastID))
	// Append fails only for types without a fixed size.
	data, _ := binary.Append(nil, binary.BigEndian, c.header)
	data, _ = binary.Append(data, binary.BigEndian, c.sweepHeader)
	data = append(data, c.lastID...)
	data, _ = binary.Append(data, binary.BigEndian, slices.Concat(c.trail, c.previous))
	return data
}

// Load is Resume for the data of a checkpoint.
func (w *Walk) Load(name string, format int, data []byte) error {
	c, ok := parse(format, data)
	if !ok {
		return checkpoints.Damaged()
	}
	if c.List != hash(hashSeed, name) {
		return errors.New("the checkpoint is from another list, search or order")
	}
	l := newList(w.list.Config)
	l.NoSweep = l.NoSweep || c.NoSweep
	l.restarts = min(int(c.Restarts), maxRestarts)
	if c.Pass == passNone && c.Delivered > 0 {
		l.restarts++
	}
	if c.Pass != passNone {
		l.delivered, l.total, l.size = int(c.Delivered), int(c.Total), int(c.Cap)
		l.start, l.newest, l.created, l.updated = c.Start, c.Newest, c.Created, c.Updated
		l.resumed, l.partial = true, true
	}
	l.given = newTrail(slices.Concat(c.trail, c.previous)).index
	w.list, w.pass = l, c.pass(l)
	return nil
}

func (c checkpoint) pass(l *list) pass {
	next := int(c.Next)
	switch c.Pass {
	case passNone:
		return firstPass(l)
	case passDone:
		return nil
	case passRemainder:
		return &remainder{size: int(c.PageSize), next: next, length: int(c.Total), previous: c.trail}
	case passSweep:
		return &sweep{evidence: c.Evidence, last: c.lastID, offset: next, margin: minMargin}
	case passVerify:
		return &verify{evidence: c.Evidence, page: next}
	}
	o := &overlapping{trail: newTrail(c.trail), next: next, total: int(c.Total)}
	if len(c.previous) > 0 {
		o.previous = newTrail(c.previous)
	}
	if next == 0 { // a catch-up that has yet to begin
		return o
	}
	o.requests = 1
	r := &relocate{from: c, overlapping: o}
	if c.Pass == passSequential {
		r.sequential = &sequential{size: int(c.PageSize), next: next, total: int(c.Total), fingerprints: slices.Clone(c.trail)}
	}
	return r
}

func parse(format int, data []byte) (c checkpoint, ok bool) {
	r := bytes.NewReader(data)
	read := func(into any) bool { return binary.Read(r, binary.BigEndian, into) == nil }
	ok = read(&c.header)
	if format >= 2 {
		ok = ok && read(&c.sweepHeader)
	}
	id, fingerprints := make([]byte, c.IDLength), make([]uint64, int(c.Trail)+int(c.Previous))
	ok = ok && read(id) && read(fingerprints) && r.Len() == 0
	c.lastID, c.trail, c.previous = string(id), fingerprints[:c.Trail], fingerprints[c.Trail:]
	return c, ok && c.plausible()
}

func (c checkpoint) plausible() bool {
	if min(c.Delivered, c.Next, c.Total) < 0 || max(c.Next, c.PageSize) > math.MaxInt32 || c.Cap < 1 || c.Cap > MaxLimit {
		return false
	}
	if c.Trail > 2*MaxLimit || c.Previous > MaxLimit || c.IDLength > maxIDLength {
		return false
	}
	switch c.Pass {
	case passSequential:
		return c.PageSize > 0 && c.Next > 0 && c.Next%c.PageSize == 0 && c.Trail > 0
	case passRemainder:
		return c.PageSize > 0
	case passSweep:
		return c.lastID != "" || c.Next == 0
	case passVerify:
		return c.Next > 0
	default:
		return c.Pass <= passDone
	}
}
