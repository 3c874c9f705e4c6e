package walk

import "slices"

// A trail is the fingerprints of the items that a pass has read, in list order.
type trail struct {
	fingerprints []uint64
	index        map[uint64]int
}

func newTrail(fingerprints []uint64) *trail {
	t := &trail{index: map[uint64]int{}}
	for _, s := range fingerprints {
		t.push(s)
	}
	return t
}

func (t *trail) push(fingerprint uint64) {
	t.index[fingerprint] = len(t.fingerprints)
	t.fingerprints = append(t.fingerprints, fingerprint)
}

func (t *trail) endsWith(it Item) bool {
	return len(t.fingerprints) > 0 && t.fingerprints[len(t.fingerprints)-1] == it.fingerprint
}

// splice replaces the trail from position at onwards by items.
func (t *trail) splice(at int, items []Item) {
	for _, s := range t.fingerprints[at:] {
		delete(t.index, s)
	}
	t.fingerprints = t.fingerprints[:at]
	for _, it := range items {
		t.push(it.fingerprint)
	}
}

// anchor reports whether items overlap the trail, and where they first do. It
// takes need unchanged items, none of them need places or more out of order.
// That allows for short runs of ties, but not for items that moved.
//
// If any are out of order, it takes twice as many. Fewer could all lie in one
// shuffled run, which can hide an item from both pages.
func (t *trail) anchor(items []Item, need int) (at int, ok bool) {
	at = len(t.fingerprints)
	matches, furthest, enough := 0, 0, need
	for _, it := range items {
		i, found := t.index[it.fingerprint]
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

func fingerprintsOf(items []Item) []uint64 {
	fingerprints := make([]uint64, len(items))
	for i, it := range items {
		fingerprints[i] = it.fingerprint
	}
	return fingerprints
}

// ends returns the first and last MaxLimit fingerprints.
func ends(fingerprints []uint64) []uint64 {
	if len(fingerprints) <= 2*MaxLimit {
		return fingerprints
	}
	return slices.Concat(fingerprints[:MaxLimit], fingerprints[len(fingerprints)-MaxLimit:])
}
