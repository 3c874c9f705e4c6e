package qwetty

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/qwetty-go/qwetty/internal/clock"
	"github.com/qwetty-go/qwetty/internal/throttle"
)

// A retrier repeats failed attempts where that is safe, and returns a *callError.
type retrier struct {
	next     stage
	observer *observer
}

func (s *retrier) do(ctx context.Context, r *request) (*reply, error) {
	var last *reply
	end := &callError{route: r.name()}
	for {
		rep, err := s.next.do(ctx, r)
		if err == nil {
			return rep, nil
		}
		var f *failure
		if !errors.As(err, &f) { // nothing was sent
			var limited *RateLimitError
			end.stop, end.retryable = err, errors.As(err, &limited)
			return last, end
		}
		last = rep
		// One doubtful attempt taints the call, whatever later ones meet.
		end.unknown = end.unknown || f.doubtful && r.isWrite()
		end.attempts, end.last, end.retryable = r.attempts, f.cause, f.transient
		again := f.transient && (!end.unknown || r.atLeastOnce) && r.attempts < r.maxAttempts
		if again && r.spent {
			end.stop, end.retryable = ErrBudgetSpent, false
		} else if again && ctx.Err() == nil {
			end.stop = s.wait(ctx, r, f)
		}
		if ctx.Err() != nil {
			end.stop, end.retryable = ctx.Err(), false
		}
		if !again || end.stop != nil {
			return last, end
		}
	}
}

// wait sleeps before the next attempt, unless that would be too long.
func (s *retrier) wait(ctx context.Context, r *request, f *failure) error {
	if f.hint > r.maxWait {
		return fmt.Errorf("the server asks for a wait of %v, and WithMaxWait is %v", f.hint, r.maxWait)
	}
	w := Wait{Reason: WaitBackoff, Duration: backoff(r.backoffBase, r.backoffMax, r.attempts), Err: f.cause}
	if f.hint > 0 {
		w.Reason, w.Duration = WaitRetryAfter, f.hint+jitter(throttle.Margin(f.hint))
	}
	if outlasts(ctx, w.Duration) {
		return fmt.Errorf("a wait of %v would pass the context's deadline", w.Duration.Round(time.Millisecond))
	}
	s.observer.wait(ctx, r, w)
	return clock.Sleep(ctx, r.call, w.Duration)
}

// backoff returns the wait after the nth attempt: base·2^(n-1), capped, plus up
// to a quarter.
func backoff(base, limit time.Duration, n int) time.Duration {
	d := min(limit, maxHint)
	if base <= d>>(n-1) {
		d = base << (n - 1)
	}
	return d + jitter(d/4)
}

func jitter(limit time.Duration) time.Duration {
	if limit <= 0 {
		return 0
	}
	return rand.N(limit)
}

// outlasts reports whether ctx ends within d. Deadlines are in real time, also
// under the mock.
func outlasts(ctx context.Context, d time.Duration) bool {
	deadline, ok := ctx.Deadline()
	return ok && d >= time.Until(deadline)
}
