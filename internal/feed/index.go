package feed

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// An Index finds the items of a list by a key that the server cannot search for.
// Rounds fill it and keep it up to date. It is safe for concurrent use.
type Index[T any] struct {
	keyOf func(*T) string // "" for an item that has none

	// SearchMisses is for the caller: it has seen the server's search miss an item that is here.
	SearchMisses atomic.Bool

	// reading is held for one request at a time, so that callers take turns at the
	// same round. It guards round and cursor.
	reading chan struct{}
	round   *Round[T] // nil between rounds
	cursor  string

	mu           sync.Mutex
	byKey        map[string][]indexed[T]
	keyByID      map[string]string
	begun, ended int // rounds
}

type indexed[T any] struct {
	id      string
	updated int64
	value   *T
}

// NewIndex returns an empty index.
func NewIndex[T any](keyOf func(*T) string) *Index[T] {
	return &Index[T]{keyOf: keyOf, reading: make(chan struct{}, 1), byKey: map[string][]indexed[T]{}, keyByID: map[string]string{}}
}

// Get returns the most recently updated item with this key, or nil. It must not be changed.
func (x *Index[T]) Get(key string) *T {
	item, _ := x.lookUp(key)
	return item
}

// RoundsBegun is for Find.
func (x *Index[T]) RoundsBegun() int {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.begun
}

// Find reads changes until it has an item with this key. It returns nil once a
// round has ended that was not among the first roundsBefore.
func (x *Index[T]) Find(ctx context.Context, key string, roundsBefore int, source Source[T]) (*T, error) {
	isAnswered := func() bool {
		item, ended := x.lookUp(key)
		return item != nil || ended > roundsBefore
	}
	for !isAnswered() {
		select {
		case x.reading <- struct{}{}:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if err := x.read(ctx, source, isAnswered); err != nil {
			return nil, err
		}
	}
	return x.Get(key), nil
}

// read makes one step of a round, unless another caller has made it needless.
func (x *Index[T]) read(ctx context.Context, source Source[T], isAnswered func() bool) (err error) {
	defer func() { <-x.reading }()
	if isAnswered() {
		return nil
	}
	if x.round == nil {
		x.round, err = NewRound(source, Start{Cursor: x.cursor})
		if err != nil {
			return err
		}
		x.mu.Lock()
		x.begun++
		x.mu.Unlock()
	}
	x.round.source = source // each caller reads with its own options
	entries, err := x.round.step(ctx)

	x.mu.Lock()
	defer x.mu.Unlock()
	for _, e := range entries {
		x.remove(e.ID)
		if key := x.keyOf(e.Value); key != "" {
			id, value := strings.Clone(e.ID), *e.Value // or they would keep the whole page alive
			x.byKey[key], x.keyByID[id] = append(x.byKey[key], indexed[T]{id, e.Updated, &value}), key
		}
	}
	if !x.round.More() {
		x.cursor, x.round, x.ended = x.round.Cursor(), nil, x.begun
	}
	return err
}

func (x *Index[T]) lookUp(key string) (item *T, roundsEnded int) {
	x.mu.Lock()
	defer x.mu.Unlock()
	var latest indexed[T]
	for _, candidate := range x.byKey[key] {
		if latest.value == nil || candidate.updated > latest.updated {
			latest = candidate
		}
	}
	return latest.value, x.ended
}

// Remove forgets an item that has been deleted.
func (x *Index[T]) Remove(id string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.remove(id)
}

func (x *Index[T]) remove(id string) {
	key, ok := x.keyByID[id]
	if !ok {
		return
	}
	delete(x.keyByID, id)
	x.byKey[key] = slices.DeleteFunc(x.byKey[key], func(item indexed[T]) bool { return item.id == id })
	if len(x.byKey[key]) == 0 {
		delete(x.byKey, key)
	}
}
