package clock

import (
	"context"
	"time"
)

// callKey finds a clock's call in a context. The mock's handlers share the
// caller's context when they are reached in memory.
type callKey struct{ clock *Virtual }

type virtualCall struct {
	*Virtual
	wake  chan struct{}
	atEnd []func()
}

// Begin implements Clock.
func (v *Virtual) Begin(ctx context.Context) (context.Context, Call) {
	c := &virtualCall{Virtual: v, wake: make(chan struct{}, 1)}
	v.update(func() {
		v.running++
		v.lastBegin = time.Now()
	})
	return context.WithValue(ctx, callKey{v}, c), c
}

// Delay blocks for d or until ctx ends. The time is skipped only for a call on
// this clock: anyone else measures it in real time.
func (v *Virtual) Delay(ctx context.Context, d time.Duration) {
	if c, ok := ctx.Value(callKey{v}).(*virtualCall); ok {
		_ = Sleep(ctx, c, d) // the caller has ctx
		return
	}
	ctx, cancel := v.WithTimeout(ctx, d)
	defer cancel()
	<-ctx.Done()
}

// AtEnd runs f just before the call that ctx belongs to returns, when it no
// longer holds the clock. Outside a call, f runs now.
func (v *Virtual) AtEnd(ctx context.Context, f func()) {
	if c, ok := ctx.Value(callKey{v}).(*virtualCall); ok {
		v.update(func() { c.atEnd = append(c.atEnd, f) })
		return
	}
	f()
}

func (c *virtualCall) Park(ctx context.Context, d time.Duration) {
	var a *alarm
	c.update(func() {
		if len(c.wake) > 0 {
			return
		}
		c.running--
		c.parked[c] = ctx
		if d != Forever {
			a = c.set(d, c.signal)
		}
	})
	select {
	case <-c.wake:
	case <-ctx.Done():
	}
	c.update(func() {
		c.unpark()
		c.unset(a)
	})
}

func (c *virtualCall) Wake() { c.update(c.signal) }

// signal counts the call as running at once: time must not skip before its
// goroutine is scheduled.
func (c *virtualCall) signal() {
	c.unpark()
	realCall(c.wake).Wake()
}

func (c *virtualCall) unpark() {
	if _, ok := c.parked[c]; ok {
		delete(c.parked, c)
		c.running++
	}
}

func (c *virtualCall) End() {
	c.finish()
	for _, f := range c.atEnd {
		f()
	}
}
