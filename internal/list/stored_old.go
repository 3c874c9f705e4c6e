package list

import (
	"bytes"
	"encoding/binary"
	"hash/fnv"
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
	s.Walk = New(Source[struct{}]{}, Config{Plan: plan}).place()
	list, ok := s.Walk.loadOld(format, bytes.NewBuffer(data), plan)
	if !ok {
		return s, checkpoints.Damaged()
	}
	oldHash := fnv.New64a()
	oldHash.Write([]byte(name))
	if list == oldHash.Sum64() {
		s.List = storedHash(name)
	}
	return s, nil
}

// loadOld moves the place of a new walk to where an old one stood, and returns the hash of its list.
func (s *storedWalk) loadOld(format int, r *bytes.Buffer, plan Plan) (list uint64, ok bool) {
	var c oldCheckpoint
	var sweep oldSweepState
	if !readOld(r, &c) || format > 1 && !readOld(r, &sweep) {
		return 0, false
	}
	lastID := string(r.Next(int(sweep.IDLength)))
	hasID := c.Pass == oldSweep && lastID != "" && len(lastID) <= maxIDLength
	switch {
	case c.Pass == oldDone:
		s.Stage, s.Delivered = done, int(c.Delivered)
	case (hasID || c.Pass == oldVerify) && plan.has(highestIDFirst):
		s.loadOldSweep(c, sweep, lastID)
	}
	return c.List, c.Pass <= oldVerify && r.Len() == hashSize*(int(c.Trail)+int(c.Previous))
}

// loadOldSweep turns a sweep into what it was: a descent from the highest id.
func (s *storedWalk) loadOldSweep(c oldCheckpoint, sweep oldSweepState, lastID string) {
	s.Stage, s.Delivered = highestIDFirst, int(c.Delivered)
	s.Began = max(s.Began, c.Start, 1)
	s.ClimbFrom = max(s.Began-lookBack, 1)
	by := orders(sweep.IDOrders) << 8 & idFalling
	s.Scan = storedScan{Fits: by, By: by, Ties: byID, Mark: storedKey{ID: lastID}, Split: int(c.Next)}
	if !sweep.NotByActivity {
		s.Scan.Fits |= updatedFalling
	}
	switch hasEnded := c.Pass == oldVerify; {
	case hasEnded && sweep.NotByActivity:
		s.Stage = done
	case hasEnded:
		s.Scan = storedScanOf(climbBack(s.Scan.Fits, s.ClimbFrom))
	}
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
	start := round{since: since, wasProven: c.Order == oldProven || hasClimbed, fits: anyOrder}
	s.Walk = newRound(Source[struct{}]{}, Config{Plan: changesPlan}, start).place()
	s.Walk.Began = c.Began
	switch {
	case hasClimbed:
		s.Walk.Scan.Mark.Updated, s.Walk.Scan.Split, s.Walk.Delivered = c.Climb.Reached, int(c.Climb.Offset), int(c.Delivered)
	case ok && r.Len() > 0:
		_, ok = s.Walk.loadOld(2, r, changesPlan)
	}
	if !ok {
		return s, cursors.Damaged()
	}
	if c.Chat != 0 {
		chat := newChatWalk(Source[struct{}]{}, since).place()
		chat.Scan.Mark.Created, chat.Scan.Split = c.ChatClimb.Reached, int(c.ChatClimb.Offset)
		s.Messages.Chat, s.Messages.ChatWalk = c.Chat, &chat
	}
	if c.Moves == oldProven {
		s.Messages.Trust = 1
	}
	s.List, s.Messages.Visited = c.Name, int(c.Visited)
	return s, nil
}
