package walk

import "slices"

// A trail is the stamps of the items that a pass has read, in list order.
type trail struct {
	stamps []uint64
	index  map[uint64]int
}

func newTrail(stamps []uint64) *trail {
	t := &trail{index: map[uint64]int{}}
	for _, s := range stamps {
		t.push(s)
	}
	return t
}

func (t *trail) push(stamp uint64) {
	t.index[stamp] = len(t.stamps)
	t.stamps = append(t.stamps, stamp)
}

// splice replaces the trail from position at onwards by items.
func (t *trail) splice(at int, items []Item) {
	for _, s := range t.stamps[at:] {
		delete(t.index, s)
	}
	t.stamps = t.stamps[:at]
	for _, it := range items {
		t.push(it.stamp)
	}
}

// anchor reports whether items overlap the trail, and where they first do. It
// takes need unchanged items, none of them need places or more out of order.
// That allows for short runs of ties, but not for items that moved.
//
// If any are out of order, it takes twice as many. Fewer could all lie in one
// shuffled run, which can hide an item from both pages.
func (t *trail) anchor(items []Item, need int) (at int, ok bool) {
	at = len(t.stamps)
	matches, furthest, enough := 0, 0, need
	for _, it := range items {
		i, found := t.index[it.stamp]
		if !found {
			continue
		}
		if furthest-i >= need {
			return 0, false
		}
		if i < furthest {
			enough = 2 * need
		}
		matches, at, furthest = matches+1, min(at, i), max(furthest, i)
	}
	return at, matches >= enough
}

// ends returns the first and last MaxLimit stamps.
func ends(stamps []uint64) []uint64 {
	if len(stamps) <= 2*MaxLimit {
		return stamps
	}
	return slices.Concat(stamps[:MaxLimit], stamps[len(stamps)-MaxLimit:])
}
