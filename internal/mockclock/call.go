package mockclock

import (
	"context"
	"time"

	"github.com/qwetty-go/qwetty/internal/clock"
)

// callKey finds a clock's call in a context. The mock's handlers share the
// caller's context when they are reached in memory.
type callKey struct{ clock *Virtual }

// A virtualCall is one SDK call on the clock. It is either running, or parked: blocked in Park
// until an alarm, Wake or the end of its context.
type virtualCall struct {
	*Virtual
	wake     chan struct{}
	hold     *hold           // nil unless the call is made under Measure
	deadline *alarm          // nil if its context has none
	parkedOn context.Context // nil while it runs
	atEnd    []func()
}

// Begin implements clock.Clock. If ctx has a deadline, the returned context's deadline
// comes closer with each skip, and the context ends when no time is left.
func (v *Virtual) Begin(ctx context.Context) (context.Context, clock.Call) {
	c := &virtualCall{Virtual: v, wake: make(chan struct{}, 1)}
	c.hold, _ = ctx.Value(holdKey{v}).(*hold)
	deadline, hasDeadline := ctx.Deadline()
	v.update(func() {
		v.running++
		v.graceStart = time.Now()
		c.hold.addSuspensions(1)
		if hasDeadline && v.canSkip {
			ctx = c.followDeadline(ctx, deadline)
		}
	})
	return context.WithValue(ctx, callKey{v}, c), c
}

// Delay blocks for d or until ctx ends. The clock skips the wait only if ctx belongs to a call
// on this clock. Any other client, such as one over HTTP, measures the wait in real time.
func (v *Virtual) Delay(ctx context.Context, d time.Duration) {
	if c, ok := ctx.Value(callKey{v}).(*virtualCall); ok {
		_ = clock.Sleep(ctx, c, d, context.Context.Err) // the caller can read the error from ctx
		return
	}
	ctx, cancel := v.withTimeout(ctx, nil, d)
	defer cancel()
	<-ctx.Done()
}

// AtEnd runs f just before the call that ctx belongs to returns, when that call no
// longer keeps the clock from skipping. Outside a call, f runs now.
func (v *Virtual) AtEnd(ctx context.Context, f func()) {
	if c, ok := ctx.Value(callKey{v}).(*virtualCall); ok {
		v.update(func() { c.atEnd = append(c.atEnd, f) })
		return
	}
	f()
}

func (c *virtualCall) WithTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	return c.withTimeout(ctx, c, d)
}

func (c *virtualCall) Park(ctx context.Context, d time.Duration) {
	var a *alarm
	c.update(func() {
		if len(c.wake) > 0 || ctx.Err() != nil {
			return
		}
		c.running--
		c.parked++
		c.parkedOn = ctx
		if d != clock.Forever {
			a = c.setAlarm(c, d, c.signal)
		}
	})
	select {
	case <-c.wake:
	case <-ctx.Done():
	}
	c.update(func() {
		c.unpark()
		a.remove()
	})
}

func (c *virtualCall) Wake() { c.update(c.signal) }

func (c *virtualCall) signal() {
	c.unpark()
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// unpark counts the call as running at once: time must not skip before its
// goroutine is scheduled.
func (c *virtualCall) unpark() {
	if c.parkedOn != nil {
		c.parkedOn = nil
		c.parked--
		c.running++
	}
}

// unparkIfCancelled is unpark for a call whose context has ended. c may be nil.
func (c *virtualCall) unparkIfCancelled() {
	if c != nil && c.parkedOn != nil && c.parkedOn.Err() != nil {
		c.unpark()
	}
}

func (c *virtualCall) End() {
	c.update(func() {
		c.deadline.remove()
		c.hold.addSuspensions(-1)
	})
	c.finish()
	for _, f := range c.atEnd {
		f()
	}
}
