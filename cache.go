package qwetty

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/qwetty-go/qwetty/internal/clock"
	"github.com/qwetty-go/qwetty/internal/wire"
)

const (
	maxCacheEntries = 1000
	maxCacheBytes   = 16 << 20
)

// A cache keeps replies as text, so that each caller decodes a copy of its own.
type cache struct {
	next stage
	ttl  time.Duration

	mu      sync.Mutex
	entries map[string]*entry // stored or in flight
	stored  list.List         // of *entry, oldest first
	bytes   int
}

type entry struct {
	key, path string
	policy    policy
	followers []clock.Call

	done    bool
	reply   *reply // nil with a nil err if there is nothing to share
	err     error
	expires time.Time
	element *list.Element
}

func newCache(next stage, ttl time.Duration) *cache {
	return &cache{next: next, ttl: ttl, entries: map[string]*entry{}}
}

func (c *cache) do(ctx context.Context, r *request) (*reply, error) {
	if r.isWrite() {
		defer c.invalidate(r.path)
	}
	if !r.cacheable || r.walk {
		return c.next.do(ctx, r)
	}
	for ctx.Err() == nil {
		e, leads := c.find(r)
		switch {
		case leads:
			return c.lead(ctx, r, e)
		case !c.follow(ctx, r, e):
		case e.err != nil:
			return e.reply, e.err
		case e.reply != nil:
			own := &reply{status: e.reply.status, header: e.reply.header, body: e.reply.body, decoder: wire.Decoder{Models: models}}
			return own, r.decode(own)
		}
	}
	return nil, &callError{route: r.name(), stop: ctx.Err()}
}

// find returns the entry for r, and whether r must fetch it.
func (c *cache) find(r *request) (e *entry, leads bool) {
	key := fmt.Sprintf("%s?%s %q", r.path, r.rawQuery, r.header)
	c.mu.Lock()
	defer c.mu.Unlock()
	if e = c.entries[key]; e != nil && e.done && !e.expires.After(r.call.Now()) {
		c.remove(e)
	}
	switch e = c.entries[key]; {
	case e == nil:
		c.entries[key] = &entry{key: key, path: r.path, policy: r.policy}
		return c.entries[key], true
	case e.done:
	case e.policy != r.policy:
		// That call would wait longer, or give up sooner, than r was told to.
		return &entry{key: key}, true
	default:
		e.followers = append(e.followers, r.call)
	}
	return e, false
}

func (c *cache) lead(ctx context.Context, r *request, e *entry) (*reply, error) {
	defer c.settle(e, r) // also if a hook panics
	rep, err := c.next.do(ctx, r)
	// What ended for the leader's own reasons, such as its deadline, says
	// nothing to the followers: one of them asks again.
	var end *callError
	if !errors.As(err, &end) || end.stop == nil {
		e.reply, e.err = rep, err
	}
	return rep, err
}

// follow waits until e is done, or reports false when ctx ends.
func (c *cache) follow(ctx context.Context, r *request, e *entry) bool {
	for ctx.Err() == nil {
		c.mu.Lock()
		done := e.done
		c.mu.Unlock()
		if done {
			return true
		}
		r.call.Park(ctx, clock.Forever)
	}
	return false
}

func (c *cache) settle(e *entry, r *request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, call := range e.followers {
		call.Wake()
	}
	e.done, e.followers, e.expires = true, nil, r.call.Now().Add(c.ttl)
	if c.entries[e.key] != e {
		return // a write overtook it, or it was never shared
	}
	if e.err != nil || e.reply == nil || e.size() > maxCacheBytes {
		c.remove(e)
		return
	}
	e.element = c.stored.PushBack(e)
	c.bytes += e.size()
	for c.stored.Len() > maxCacheEntries || c.bytes > maxCacheBytes {
		c.remove(c.stored.Front().Value.(*entry))
	}
}

// invalidate drops what a write to path may have changed: that resource and
// those above it, such as its list.
func (c *cache) invalidate(path string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range c.entries {
		if rest, ok := strings.CutPrefix(path, e.path); ok && (rest == "" || rest[0] == '/') {
			c.remove(e)
		}
	}
}

func (c *cache) remove(e *entry) {
	delete(c.entries, e.key)
	if e.element != nil {
		c.stored.Remove(e.element)
		c.bytes -= e.size()
	}
}

func (e *entry) size() int { return len(e.key) + len(e.reply.body) }
