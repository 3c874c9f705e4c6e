package qwetty

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/qwetty-go/qwetty/internal/throttle"
)

// A Limiter counts the requests made with one key. Clients that share it
// through [WithLimiter] share the limit, the pause after a 429 and the room that
// crawls leave, and they take turns. [NewLimiter] makes one for a process, and
// [NewSharedLimiter] one for many.
//
// A Limiter never sleeps: the client queues its callers and does the waiting.
// While a Limiter returns errors, the client logs that and paces by itself.
type Limiter interface {
	// Rate returns the limit: n requests in any span of per.
	Rate() (n int, per time.Duration)
	// Take grants a slot for one attempt, or says when to ask again.
	Take(ctx context.Context, r SlotRequest) (SlotGrant, error)
	// Done reports the end of an attempt. Its slot is free one window later.
	Done(ctx context.Context, o SlotOutcome) error
}

// SlotRequest asks a [Limiter] for a slot.
type SlotRequest struct {
	// ID is random, and comes back in the SlotOutcome.
	ID uint64
	// Now is the client's time. A Limiter that has a clock may use that.
	Now time.Time
	// Walk marks a page of a crawl or a low-priority call, which must leave room
	// for other calls.
	Walk bool
	// Timeout is the longest that the attempt can take.
	Timeout time.Duration
	// MaxWait is the longest pause that the caller will sit out.
	MaxWait time.Duration
	// LowPriority marks a call that must also never burst.
	LowPriority bool
	// Client is random, and the same for all requests of one client. A client that
	// is refused keeps its place until it asks again. With 0 it keeps none.
	Client uint64
}

// SlotGrant is a [Limiter]'s answer. The zero value grants the slot.
type SlotGrant struct {
	// Wait is the least time until a slot can be granted.
	Wait time.Duration
	// Pause is the part of Wait that a 429 imposed.
	Pause time.Duration
}

// SlotOutcome tells a [Limiter] how an attempt ended.
type SlotOutcome struct {
	// ID and Now are as in SlotRequest.
	ID  uint64
	Now time.Time
	// Answered says that a reply came. If not, the request may yet arrive.
	Answered bool
	// Refused says that the reply was a 429.
	Refused bool
	// RetryAfter and Limit are what the 429 reported, or 0.
	RetryAfter time.Duration
	Limit      int
	// Unused says that nothing was sent after all, so the slot is free at once.
	Unused bool
}

// NewLimiter returns a limit of n requests in any span of per, for clients in
// this process to share. NewClient refuses it unless both are positive.
func NewLimiter(n int, per time.Duration) Limiter {
	return memoryLimiter{throttle.NewMemory(throttle.Rate{N: n, Per: per})}
}

type memoryLimiter struct{ count *throttle.Memory }

func (l memoryLimiter) Rate() (int, time.Duration) { return l.count.Rate.N, l.count.Rate.Per }

func (l memoryLimiter) Take(_ context.Context, r SlotRequest) (SlotGrant, error) {
	return SlotGrant(l.count.Take(throttle.Request(r))), nil
}

func (l memoryLimiter) Done(_ context.Context, o SlotOutcome) error {
	l.count.Done(throttle.Outcome(o))
	return nil
}

func newThrottle(cfg *config, o *observer) *throttle.Throttle {
	if cfg.limiter == nil {
		rate := cmp.Or(cfg.rate, throttle.Rate{N: 60, Per: time.Minute})
		return throttle.New(throttle.Config{Rates: []throttle.Rate{rate}})
	}
	var rates []throttle.Rate
	if cfg.rate.N > 0 {
		rates = append(rates, cfg.rate)
	}
	n, per := cfg.limiter.Rate() // the client counts this too, in case the limiter fails
	rates = append(rates, throttle.Rate{N: n, Per: per})
	return throttle.New(throttle.Config{Rates: rates, Shared: sharedLimiter{cfg.limiter}, OnShared: o.sharedLimiter})
}

// A sharedLimiter is the user's Limiter as the throttle needs it.
type sharedLimiter struct{ limiter Limiter }

func (l sharedLimiter) Take(ctx context.Context, r throttle.Request) (_ throttle.Grant, err error) {
	defer panicAsError(&err)
	g, err := l.limiter.Take(ctx, SlotRequest(r))
	return throttle.Grant(g), err
}

func (l sharedLimiter) Done(ctx context.Context, o throttle.Outcome) (err error) {
	defer panicAsError(&err)
	return l.limiter.Done(ctx, SlotOutcome(o))
}

// panicAsError keeps a panic in the user's code from hiding that a message was sent.
func panicAsError(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("panic: %v", p)
	}
}
