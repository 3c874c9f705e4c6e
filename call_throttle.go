package qwetty

import (
	"context"
	"time"

	"github.com/qwetty-go/qwetty/internal/throttle"
)

// callerFor tells the throttle what it needs to know of a request.
func (c call) callerFor(ctx context.Context, r *request) throttle.Caller {
	return throttle.Caller{
		Clock: c.clock, Priority: r.priority(), Write: r.isWrite(), LowPriority: r.lowPriority,
		Path: r.path, ChatID: r.recipient(), Timeout: r.attemptTimeout, MaxWait: r.maxWait,
		Permit: c.permit, NeedsPermit: c.permit != nil && !r.isWrite() && !r.route.isShared,
		OnWait: c.waitReporter(ctx, r.route.name),
	}
}

func (c call) waitReporter(ctx context.Context, route string) func(throttle.Reason, time.Duration) {
	observer, history := c.observer, c.history
	return func(reason throttle.Reason, d time.Duration) {
		history.noteWait(reason)
		observer.wait(ctx, Wait{Route: route, Reason: waitReasons[reason], Duration: d})
	}
}

// newPermit returns the permit for the reads that prepare a send. Its Return must follow.
func (c call) newPermit(ctx context.Context, rt route) *throttle.Permit {
	priority := throttle.Direct
	if c.lowPriority {
		priority = throttle.Low
	}
	return c.throttle.NewPermit(ctx, c.clock, priority, c.waitReporter(ctx, rt.name))
}

// takePermit waits for the permit before a read is made, so that the caller can check
// whether it still needs that read.
func (c call) takePermit(ctx context.Context, rt route) error {
	err := c.permit.Take(ctx)
	if err == nil {
		return nil
	}
	end := &callError{route: rt.name}
	end.stopBeforeSending(err, false, c.clock.Now())
	return end
}
