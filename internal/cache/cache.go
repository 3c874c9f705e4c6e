// Package cache keeps replies for a time, and lets equal calls share one request.
// It keeps them as text, so that each caller decodes a copy of its own.
package cache

import (
	"container/list"
	"context"
	"strings"
	"sync"
	"time"

	"github.com/qwetty-go/qwetty/internal/clock"
	"github.com/qwetty-go/qwetty/internal/wire"
)

const (
	maxEntries = 1000
	maxBytes   = 16 << 20
)

// A Key names a reply.
type Key struct {
	// Path is the resource, and Variant all else that shapes the reply.
	Path, Variant string
}

// A Result is how a request ended. The zero value has nothing to share, and makes
// one of the waiting callers send a request of its own.
type Result struct {
	Reply *wire.Reply
	Err   error
}

// A Cache is safe for concurrent use. P is a call's policy for waiting and retrying: only
// calls with equal policies share a request in flight.
type Cache[P comparable] struct {
	ttl time.Duration

	mu      sync.Mutex
	entries map[Key]*entry[P] // stored or in flight
	stored  list.List         // of *entry, oldest first
	bytes   int
}

type entry[P comparable] struct {
	key     Key
	policy  P
	waiting []clock.Call

	done    bool
	result  Result
	expires time.Time
	element *list.Element
}

// New returns a cache whose replies live for ttl.
func New[P comparable](ttl time.Duration) *Cache[P] {
	return &Cache[P]{ttl: ttl, entries: map[Key]*entry[P]{}}
}

// Get returns a stored result, or that of an equal call in flight, with hit set.
// Otherwise it calls fetch and shares the result. It fails only when ctx ends.
func (c *Cache[P]) Get(ctx context.Context, call clock.Call, key Key, policy P, fetch func() Result) (_ Result, hit bool, _ error) {
	for ctx.Err() == nil {
		e, mustFetch := c.find(call, key, policy)
		if mustFetch {
			return c.fill(call, e, fetch), false, nil
		}
		result := c.await(ctx, call, e)
		if result.Reply != nil || result.Err != nil {
			return result, true, nil
		}
	}
	return Result{}, false, ctx.Err()
}

func (c *Cache[P]) find(call clock.Call, key Key, policy P) (_ *entry[P], mustFetch bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[key]
	if e != nil && e.done && !e.expires.After(call.Now()) {
		c.remove(e)
		e = nil
	}
	switch {
	case e == nil:
		e = &entry[P]{key: key, policy: policy}
		c.entries[key] = e
		return e, true
	case e.done:
		return e, false
	case e.policy != policy:
		// The request in flight has another policy, so it might wait longer or give up sooner than
		// this caller wants. Fetch separately, with an entry that is not shared.
		return &entry[P]{key: key}, true
	default:
		e.waiting = append(e.waiting, call)
		return e, false
	}
}

func (c *Cache[P]) fill(call clock.Call, e *entry[P], fetch func() Result) (result Result) {
	defer func() { c.finish(e, result, call.Now()) }() // also if fetch panics
	return fetch()
}

// await returns the entry's result, or none if ctx ends first.
func (c *Cache[P]) await(ctx context.Context, call clock.Call, e *entry[P]) Result {
	for ctx.Err() == nil {
		c.mu.Lock()
		done, result := e.done, e.result
		c.mu.Unlock()
		if done {
			return result
		}
		call.Park(ctx, clock.Forever)
	}
	return Result{}
}

func (c *Cache[P]) finish(e *entry[P], result Result, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, call := range e.waiting {
		call.Wake()
	}
	e.done, e.waiting = true, nil
	e.result, e.expires = result, now.Add(c.ttl)
	if c.entries[e.key] != e {
		return // a write invalidated it, or it was never shared
	}
	if result.Err != nil || result.Reply == nil || e.size() > maxBytes {
		c.remove(e)
		return
	}
	e.element = c.stored.PushBack(e)
	c.bytes += e.size()
	for c.stored.Len() > maxEntries || c.bytes > maxBytes {
		c.remove(c.stored.Front().Value.(*entry[P]))
	}
}

// Invalidate drops what a write to path may have changed: that resource and
// those above it, such as its list.
func (c *Cache[P]) Invalidate(path string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range c.entries {
		if path == e.key.Path || strings.HasPrefix(path, e.key.Path+"/") {
			c.remove(e)
		}
	}
}

func (c *Cache[P]) remove(e *entry[P]) {
	delete(c.entries, e.key)
	if e.element != nil {
		c.stored.Remove(e.element)
		c.bytes -= e.size()
	}
}

func (e *entry[P]) size() int { return len(e.key.Path) + len(e.key.Variant) + len(e.result.Reply.Body) }
