package list

import "time"

// A bound ends a stage that a growing list would lead on for ever. A stage may pass about as
// many new items as the list had when the stage began, and then gives up.
type bound struct {
	// An item is new if it was written after newAfter, when the list had this length.
	newAfter           int64
	length             int
	oldItems, newItems int
}

// newBound is for a stage that has just read its first page.
func (s *server[T]) newBound() bound {
	return bound{newAfter: s.now, length: max(s.total, s.itemsSeen)}
}

// count adds to a stage's bound the items that a page has moved the stage past.
func (s *server[T]) count(b *bound, passed []Key) {
	if b.newAfter == 0 {
		first := s.newBound()
		b.newAfter, b.length = first.newAfter, max(b.length, first.length)
	}
	for _, k := range passed {
		switch {
		case k.changed() <= b.newAfter:
			b.oldItems++
		case k.changed() > b.newAfter+int64(time.Second): // Date has whole seconds, so in between it may be either
			b.newItems++
		}
	}
	if s.total == 0 {
		b.length = max(b.length, b.oldItems) // only the items show how long the list is
	}
}

// isSpent reports whether the new items are more than so many times the list's length. Old
// items beyond that length count as new: they have no time, or one that is dated back.
func (b bound) isSpent(times int) bool {
	return b.newItems+max(b.oldItems-b.length, 0) > times*b.length+MaxLimit
}
