package list

import "time"

// A stage may read newItemsShare times the list's length in new items.
const newItemsShare = 2

// A bound ends a stage that a growing list would lead on for ever. It counts the pages since the
// stage ran into new items. The pages of old items need no count, as those items come to an end.
type bound struct {
	// An item is new if it was written after newAfter, when the list had so many items.
	newAfter int64
	length   int
	newPages int
}

// count adds a page to a stage's bound, by the items that it has moved the stage past.
func (s *server[T]) count(b *bound, passed []Key) {
	if b.newAfter == 0 {
		b.newAfter, b.length = s.newAfter, max(b.length, s.length)
	}
	isAllNew := true
	for _, k := range passed {
		isAllNew = isAllNew && k.changed() > b.newAfter+int64(time.Second) // Date has whole seconds
		if s.total == 0 && k.changed() <= b.newAfter {
			b.length++ // only the items show how long the list is
		}
	}
	s.length = max(s.length, b.length)
	switch {
	case !isAllNew:
		b.newPages = 0
	case len(passed) > 0, b.newPages > 0:
		b.newPages++
	}
}

// outruns reports whether the list grows too fast for the stage with this bound.
func (s *server[T]) outruns(b bound) bool {
	return b.newPages > (newItemsShare*b.length+MaxLimit)/max(s.size, 1)
}
