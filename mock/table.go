package mock

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

// A table holds the records of one list.
type table[T any] struct {
	keysOf func(T) keys
	rows   map[string]*row[T]
	added  int

	// The last query's rows are kept in order through changes, so that a walk
	// does not sort the table for each page.
	query  query
	sorted []*row[T]
}

type row[T any] struct {
	keys
	value T
	added int // breaks ties
}

// keys are the fields that can be searched or sorted by.
type keys struct {
	id, name, email, phone string
	created, updated       time.Time
}

type query struct {
	search, sort string
	ascending    bool
}

var sortFields = map[string]func(a, b *keys) int{
	"id":        func(a, b *keys) int { return cmp.Compare(a.id, b.id) },
	"name":      func(a, b *keys) int { return cmp.Compare(a.name, b.name) },
	"email":     func(a, b *keys) int { return cmp.Compare(a.email, b.email) },
	"phone":     func(a, b *keys) int { return cmp.Compare(a.phone, b.phone) },
	"createdAt": func(a, b *keys) int { return a.created.Compare(b.created) },
	"updatedAt": func(a, b *keys) int { return a.updated.Compare(b.updated) },
}

func newTable[T any](keysOf func(T) keys) *table[T] {
	return &table[T]{keysOf: keysOf, rows: map[string]*row[T]{}}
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
	if old, ok := t.rows[r.id]; ok {
		r.added = old.added
		t.remove(r.id)
	}
	t.rows[r.id] = r
	if t.query.sort != "" && t.matches(r) {
		i, _ := slices.BinarySearchFunc(t.sorted, r, t.compare)
		t.sorted = slices.Insert(t.sorted, i, r)
	}
}

func (t *table[T]) remove(id string) {
	r, ok := t.rows[id]
	if !ok {
		return
	}
	delete(t.rows, id)
	if i, found := slices.BinarySearchFunc(t.sorted, r, t.compare); found {
		t.sorted = slices.Delete(t.sorted, i, i+1)
	}
}

// find returns the rows for q in order. They are valid until the next change.
func (t *table[T]) find(q query) []*row[T] {
	if q != t.query {
		t.query = q
		t.sorted = slices.DeleteFunc(slices.Collect(maps.Values(t.rows)), func(r *row[T]) bool { return !t.matches(r) })
		slices.SortFunc(t.sorted, t.compare)
	}
	return t.sorted
}

func (t *table[T]) matches(r *row[T]) bool {
	return t.query.search == "" || slices.ContainsFunc([]string{r.name, r.email, r.phone}, func(text string) bool {
		return strings.Contains(strings.ToLower(text), strings.ToLower(t.query.search))
	})
}

func (t *table[T]) compare(a, b *row[T]) int {
	if !t.query.ascending {
		a, b = b, a
	}
	return cmp.Or(sortFields[t.query.sort](&a.keys, &b.keys), cmp.Compare(a.added, b.added))
}
