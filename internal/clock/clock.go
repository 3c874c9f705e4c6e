// Package clock is the time that the client waits on. It is real in production,
// and package mockclock has the one that skips.
package clock

import (
	"context"
	"math"
	"time"
)

// Forever makes Park wait without a time limit.
const Forever time.Duration = math.MaxInt64

// A Clock tracks each call, so that the mock's clock can skip when all of them wait.
type Clock interface {
	Begin(ctx context.Context) (context.Context, Call)
}

// A Call is one SDK call in progress, and its view of the time.
type Call interface {
	Now() time.Time
	WithTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc)
	// Park blocks until d has passed, Wake is called or ctx ends.
	Park(ctx context.Context, d time.Duration)
	// Wake ends the current Park, or else the next. Any goroutine may call it.
	Wake()
	End()
}

// Sleep parks c for the whole of d, unless interrupted gives an error first. It is
// asked each time that c wakes, and must report the end of ctx.
func Sleep(ctx context.Context, c Call, d time.Duration, interrupted func(context.Context) error) error {
	for until := c.Now().Add(d); d > 0 && interrupted(ctx) == nil; d = until.Sub(c.Now()) {
		c.Park(ctx, d)
	}
	return interrupted(ctx)
}

// Real is the system's clock.
type Real struct{}

// Begin implements Clock.
func (Real) Begin(ctx context.Context) (context.Context, Call) {
	return ctx, make(realCall, 1)
}

type realCall chan struct{}

func (realCall) Now() time.Time { return time.Now() }

func (realCall) WithTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, d)
}

func (c realCall) Park(ctx context.Context, d time.Duration) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-c:
	case <-ctx.Done():
	}
}

func (c realCall) Wake() {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (realCall) End() {}
