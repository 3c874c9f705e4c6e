package mock

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"sort"
	"strings"
	"time"
)

const (
	// maxIndexes leaves room for every sort field and a few searches.
	maxIndexes = 12
	// After maxUnreadChanges without a read the indexes are dropped, because one
	// new sort is then cheaper than updating them.
	maxUnreadChanges = 4096
)

// A table holds the records of one list.
type table[T any] struct {
	keysOf func(T) keys
	rows   map[string]*row[T]
	added  int

	// Indexes are built on first use and updated with each change, so that a
	// request does not sort the table.
	indexes       map[query]*index[T]
	unreadChanges int
}

type row[T any] struct {
	keys
	value      T
	searchText string
	added      int // the order of insertion, which breaks ties in a sort
}

// keys are the fields that can be searched or sorted by.
type keys struct {
	id, name, email, phone string
	created, updated       time.Time
}

// A query selects and sorts rows. Its search is in lower case.
type query struct{ search, sort string }

var sortFields = map[string]func(a, b *keys) int{
	"id":        func(a, b *keys) int { return cmp.Compare(a.id, b.id) },
	"name":      func(a, b *keys) int { return cmp.Compare(a.name, b.name) },
	"email":     func(a, b *keys) int { return cmp.Compare(a.email, b.email) },
	"phone":     func(a, b *keys) int { return cmp.Compare(a.phone, b.phone) },
	"createdAt": func(a, b *keys) int { return a.created.Compare(b.created) },
	"updatedAt": func(a, b *keys) int { return a.updated.Compare(b.updated) },
}

func newTable[T any](keysOf func(T) keys) *table[T] {
	return &table[T]{keysOf: keysOf, rows: map[string]*row[T]{}, indexes: map[query]*index[T]{}}
}

func (t *table[T]) get(id string) (value T, ok bool) {
	r, ok := t.rows[id]
	if !ok {
		return value, false
	}
	return r.value, true
}

// put adds a record, or replaces the one with its id.
func (t *table[T]) put(value T) {
	t.added++
	r := &row[T]{keys: t.keysOf(value), value: value, added: t.added}
	r.searchText = strings.ToLower(r.name + "\x00" + r.email + "\x00" + r.phone)
	old := t.rows[r.id]
	if old != nil {
		r.added = old.added
	}
	t.rows[r.id] = r
	t.reindex(old, r)
}

func (t *table[T]) remove(id string) {
	t.reindex(t.rows[id], nil)
	delete(t.rows, id)
}

// reindex replaces old with next in every index. Either may be nil.
func (t *table[T]) reindex(old, next *row[T]) {
	t.unreadChanges++
	if t.unreadChanges > maxUnreadChanges {
		clear(t.indexes)
	}
	for _, ix := range t.indexes {
		ix.replace(old, next)
	}
}

// find returns the index for q.
func (t *table[T]) find(q query) *index[T] {
	t.unreadChanges = 0
	if ix := t.indexes[q]; ix != nil {
		return ix
	}
	ix := &index[T]{search: q.search, compareKeys: sortFields[q.sort]}
	if q.search == "" {
		ix.rows = slices.SortedFunc(maps.Values(t.rows), ix.compare)
	} else {
		for _, r := range t.find(query{sort: q.sort}).rows {
			if ix.matches(r) {
				ix.rows = append(ix.rows, r)
			}
		}
	}
	if len(t.indexes) >= maxIndexes {
		maps.DeleteFunc(t.indexes, func(q query, _ *index[T]) bool { return q.search != "" })
	}
	t.indexes[q] = ix
	return ix
}

// An index holds the rows that match a query, in ascending order.
type index[T any] struct {
	search      string
	compareKeys func(a, b *keys) int
	rows        []*row[T]
}

func (ix *index[T]) matches(r *row[T]) bool {
	return r != nil && strings.Contains(r.searchText, ix.search)
}

func (ix *index[T]) compare(a, b *row[T]) int {
	return cmp.Or(ix.compareKeys(&a.keys, &b.keys), cmp.Compare(a.added, b.added))
}

func (ix *index[T]) replace(old, next *row[T]) {
	if ix.matches(old) {
		i, _ := slices.BinarySearchFunc(ix.rows, old, ix.compare)
		if ix.matches(next) && ix.compare(old, next) == 0 {
			ix.rows[i] = next
			return
		}
		ix.rows = slices.Delete(ix.rows, i, i+1)
	}
	if ix.matches(next) {
		i, _ := slices.BinarySearchFunc(ix.rows, next, ix.compare)
		ix.rows = slices.Insert(ix.rows, i, next)
	}
}

// page returns up to limit values from offset on. With shuffle, rows with equal
// keys come in a random order.
func (ix *index[T]) page(offset, limit int, ascending bool, shuffle *rand.Rand) []T {
	n := len(ix.rows)
	at := func(i int) *row[T] {
		if ascending {
			return ix.rows[i]
		}
		return ix.rows[n-1-i]
	}
	var values []T
	taken := map[int]bool{}
	for i := offset; i < min(offset+limit, n); i++ {
		pick := i
		if shuffle != nil {
			// Pick a random row among those with the same key as row i. That looks like a shuffle of them
			// all, and costs no more when there are many.
			tied := func(j int) bool { return ix.compareKeys(&at(i).keys, &at(j).keys) == 0 }
			first := sort.Search(i, tied)
			end := i + sort.Search(n-i, func(j int) bool { return !tied(i + j) })
			pick = first + shuffle.IntN(end-first)
			for taken[pick] {
				pick = first + shuffle.IntN(end-first)
			}
			taken[pick] = true
		}
		values = append(values, at(pick).value)
	}
	return values
}
