package list

import (
	"cmp"
	"math"
	"slices"
)

// A set has the identities of items.
type set map[uint64]struct{}

func setOf(identities []uint64) set {
	s := set{}
	for _, identity := range identities {
		s[identity] = struct{}{}
	}
	return s
}

// items are a list's items with their keys and, until repeats have been dropped, their identities.
type items[T any] struct {
	values     []T
	keys       []Key
	identities []uint64
}

// A fetched is a page with its items.
type fetched[T any] struct {
	Page
	values []T
}

func (p *fetched[T]) slice(from, to int) items[T] {
	return items[T]{values: p.values[from:to], keys: p.keys[from:to], identities: p.identities[from:to]}
}

func (p *fetched[T]) all() items[T] { return p.slice(0, len(p.keys)) }

// allIfCallersOwn is for a stage that cannot use a page. The first page in the caller's own
// order is delivered all the same, so that a loop which wants no more costs one request.
func (p *fetched[T]) allIfCallersOwn() items[T] {
	if p.isCallersOwn() {
		return p.all()
	}
	return items[T]{}
}

func (s *items[T]) append(more items[T]) {
	s.values = append(s.values, more.values...)
	s.keys = append(s.keys, more.keys...)
	s.identities = append(s.identities, more.identities...)
}

// putOldestFirst turns round items that came latest first.
func (s *items[T]) putOldestFirst(byCreation bool) {
	slices.Reverse(s.values)
	slices.Reverse(s.keys)
	if byCreation && !slices.ContainsFunc(s.keys, Key.isUndated) {
		s.sortByCreation(true)
	}
}

func (k Key) isUndated() bool { return k.Created == 0 }

// sortByCreation puts the items without a time last.
func (s *items[T]) sortByCreation(rising bool) {
	places := make([]int, len(s.keys))
	for i := range places {
		places[i] = i
	}
	rank := func(place int) int64 {
		switch k := s.keys[place]; {
		case k.isUndated():
			return math.MaxInt64
		case rising:
			return k.Created
		default:
			return -k.Created
		}
	}
	slices.SortStableFunc(places, func(a, b int) int { return cmp.Compare(rank(a), rank(b)) })
	sorted := items[T]{values: make([]T, len(places)), keys: make([]Key, len(places))}
	for to, from := range places {
		sorted.values[to], sorted.keys[to] = s.values[from], s.keys[from]
	}
	*s = sorted
}
