package list

import (
	"bytes"
	"encoding/binary"
	"hash/fnv"
	"slices"
)

// Checkpoints of formats 1 and 2, and cursors of format 1, are big-endian structs. A
// finished one stays finished, and one that has an id or a time to go on from does so.
// Any other starts over, as the pages that it had read may have lost an item.

const oldDone, oldSweep, oldVerify = 3, 5, 6

type oldCheckpoint struct {
	List            uint64
	Pass            uint8
	Delivered, Next int64
	_               [3]int64
	Start           int64
	_               [28]byte
	Trail, Previous uint8 // how many hashes end the data
}

// oldSweepState follows it in format 2, and then the last id that a sweep had read, falling.
type oldSweepState struct {
	_             [2]byte
	IDOrders      uint8
	NotByActivity bool
	_             int64
	IDLength      uint16
}

// oldCursor is followed by the hashes of recent chats and, if it is walking, by a checkpoint's data.
type oldCursor struct {
	Name             uint64
	Since, Began     int64
	IsWalking        bool
	Order            uint8
	_                [20]byte
	Delivered        int64
	_                int64
	Climb            oldClimb
	Moves            uint8
	Visited          int64
	Chat             uint64
	ChatClimb        oldClimb
	Recent, HashSize uint8
}

type oldClimb struct {
	Reached   int64
	Offset, _ int32
}

const oldProven = 1

func readOld(r *bytes.Buffer, into any) bool { return binary.Read(r, binary.BigEndian, into) == nil }

func openOldCheckpoint(format int, data []byte, name string, plan Plan) (s stored, _ error) {
	w := New(Source[struct{}]{}, Config{Plan: plan})
	list, ok := w.loadOld(format, bytes.NewBuffer(data))
	if !ok {
		return s, checkpoints.Damaged()
	}
	oldHash := fnv.New64a()
	oldHash.Write([]byte(name))
	if list == oldHash.Sum64() {
		s.List = storedHash(name)
	}
	s.Walk = w.place
	return s, nil
}

// loadOld moves a new walk to where an old one stood, and returns the hash of its list.
func (w *Walk[T]) loadOld(format int, r *bytes.Buffer) (list uint64, ok bool) {
	var c oldCheckpoint
	var sweep oldSweepState
	if !readOld(r, &c) || format > 1 && !readOld(r, &sweep) {
		return 0, false
	}
	lastID := string(r.Next(int(sweep.IDLength)))
	hasID := c.Pass == oldSweep && lastID != "" && len(lastID) <= maxIDLength
	switch {
	case c.Pass == oldDone:
		w.Stage, w.Delivered = done, int(c.Delivered)
	case (hasID || c.Pass == oldVerify) && slices.Contains(w.cfg.Plan, highestIDFirst):
		w.Delivered = int(c.Delivered)
		w.enter(highestIDFirst)
		w.Scan.By = orders(sweep.IDOrders) << 8 & idFalling
		w.Scan.Fits, w.Scan.Mark.ID, w.Scan.Split = w.Scan.By, lastID, int(c.Next)
		if !sweep.NotByActivity {
			w.Scan.Fits |= updatedFalling
		}
		w.Began = max(w.Began, c.Start, 1)
		w.ClimbFrom = max(w.Began-lookBack, 1)
		if c.Pass == oldVerify { // the sweep had ended
			w.endScan()
		}
	}
	return c.List, c.Pass <= oldVerify && r.Len() == hashSize*(int(c.Trail)+int(c.Previous))
}

func openOldCursor(data []byte) (s stored, _ error) {
	var c oldCursor
	r := bytes.NewBuffer(data)
	ok := readOld(r, &c) && min(c.Since, c.Began) >= 0 && r.Len() >= int(c.Recent)*int(c.HashSize)
	if recent := r.Next(int(c.Recent) * int(c.HashSize)); c.HashSize == hashSize {
		s.Messages.Recent = recent
	}
	since := max(c.Since-lookBack, 0)
	hasClimbed := !c.IsWalking && c.Climb.Reached > since // which needed the proof
	w := newRound(Source[struct{}]{}, Config{Plan: changesPlan}, round{Since: since, WasProven: c.Order == oldProven || hasClimbed, Fits: anyOrder})
	w.Began = c.Began
	switch {
	case hasClimbed:
		w.Scan.Mark.Updated, w.Scan.Split, w.Delivered = c.Climb.Reached, int(c.Climb.Offset), int(c.Delivered)
	case ok && r.Len() > 0:
		_, ok = w.loadOld(2, r)
	}
	if !ok {
		return s, cursors.Damaged()
	}
	if c.Chat != 0 {
		chat := newChatReader(Source[struct{}]{}, since).place
		chat.Scan.Mark.Created, chat.Scan.Split = c.ChatClimb.Reached, int(c.ChatClimb.Offset)
		s.Messages.Chat, s.Messages.ChatWalk = c.Chat, &chat
	}
	if c.Moves == oldProven {
		s.Messages.Trust = 1
	}
	s.List, s.Walk, s.Messages.Visited = c.Name, w.place, int(c.Visited)
	return s, nil
}
