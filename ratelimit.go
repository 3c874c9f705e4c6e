package qwetty

import (
	"context"
	"sync"
	"time"

	"github.com/qwetty-go/qwetty/internal/throttle"
)

// A Limiter counts the requests made with one key. Clients that share it
// through [WithLimiter] share the limit, the pause after a 429 and the room that
// walks leave. [NewLimiter] makes one for a process, and the module qwettyredis
// one for many.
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
	// Now is the client's time. A Limiter that spans machines uses its own.
	Now time.Time
	// Walk marks a page of a walk, which must leave room for other calls.
	Walk bool
	// Timeout is the longest that the attempt can take.
	Timeout time.Duration
	// MaxWait is the longest pause that the caller will sit out.
	MaxWait time.Duration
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
}

// NewLimiter returns a limit of n requests in any span of per, for clients in
// this process to share. NewClient refuses it unless both are positive.
func NewLimiter(n int, per time.Duration) Limiter {
	return &memoryLimiter{rate: throttle.Rate{N: n, Per: per}}
}

type memoryLimiter struct {
	rate throttle.Rate

	mu    sync.Mutex
	state throttle.State
}

func (l *memoryLimiter) Rate() (int, time.Duration) { return l.rate.N, l.rate.Per }

func (l *memoryLimiter) Take(_ context.Context, r SlotRequest) (SlotGrant, error) {
	return l.take(r), nil
}

func (l *memoryLimiter) Done(_ context.Context, o SlotOutcome) error {
	l.done(o)
	return nil
}

func (l *memoryLimiter) take(r SlotRequest) SlotGrant {
	l.mu.Lock()
	defer l.mu.Unlock()
	return SlotGrant(l.state.Take(l.rate, throttle.Request(r)))
}

func (l *memoryLimiter) done(o SlotOutcome) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.state.Done(l.rate, throttle.Outcome(o))
}

func (l *memoryLimiter) turnIn(now time.Time, ahead int) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state.TurnIn(l.rate, now, ahead)
}

func (l *memoryLimiter) forget(id uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.state.Forget(id)
}
