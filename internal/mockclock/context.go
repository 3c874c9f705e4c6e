package mockclock

import (
	"context"
	"errors"
	"time"
)

// A timeoutContext is cancelled by an alarm, and then reports a timeout.
type timeoutContext struct{ context.Context }

func newTimeoutContext(parent context.Context) (timeoutContext, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	return timeoutContext{ctx}, cancel
}

func (c timeoutContext) Err() error {
	err := c.Context.Err()
	if err != nil && errors.Is(context.Cause(c.Context), context.DeadlineExceeded) {
		return context.DeadlineExceeded
	}
	return err
}

// withTimeout returns a context that ends after d on this clock. c may be nil.
func (v *Virtual) withTimeout(parent context.Context, c *virtualCall, d time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := newTimeoutContext(parent)
	var a *alarm
	v.update(func() { a = v.setAlarm(c, d, func() { cancel(context.DeadlineExceeded) }) })
	return ctx, func() {
		v.update(a.remove)
		cancel(nil)
	}
}

// A deadlineContext has a deadline that skipped time uses up.
type deadlineContext struct {
	timeoutContext
	clock *Virtual
	due   time.Time // the deadline on a clock that shows the real time plus all skipped time
}

func (c deadlineContext) Deadline() (time.Time, bool) {
	return c.due.Add(-c.clock.totalSkipped()), true
}

// followDeadline returns a context whose deadline comes closer with each skip. The skips count
// from the first call that had this deadline, so that several calls under one context, or
// under its children, use up the same time.
//
// The context is not cancelled when the call ends, as it would not be on the real clock. It
// does not leak, because its parent ends at the real deadline.
func (c *virtualCall) followDeadline(parent context.Context, deadline time.Time) context.Context {
	before, seen := c.skippedBefore[deadline.UnixNano()]
	if !seen {
		before = c.totalSkipped()
		c.skippedBefore[deadline.UnixNano()] = before
	}
	ctx, cancel := newTimeoutContext(parent)
	due := deadline.Add(before)
	c.deadline = c.deadlines.add(&alarm{due: due, call: c, ring: func() {
		if c.totalSkipped() > before {
			cancel(context.DeadlineExceeded)
			return
		}
		// The real deadline has passed. Let the parent's timer end the context, so
		// that the caller's own context has the error too.
		c.graceStart = time.Now()
	}})
	return deadlineContext{timeoutContext: ctx, clock: c.Virtual, due: due}
}
