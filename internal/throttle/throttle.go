// Package throttle decides when each request may start.
//
// A call takes a [Turn]. For each attempt it calls Acquire, which waits for a
// slot, and then Release. The files are:
//
//   - turn.go: the wait loop.
//   - queue.go and line.go: who is next among one client's callers.
//   - permit.go: letting the calls that have begun to prepare a send finish first.
//   - streaks.go: the growing wait of a job whose call keeps failing.
//   - limits.go: the client's own count, the shared limiter, and the fallback.
//   - throttle.go: the calls in progress, and shutdown.
//
// The decisions are pure functions, with no lock and no clock of their own:
//
//   - state.go: the count of slots. The limiters in memory and in a ledger both run it.
//   - pause.go: what a 429 changes.
//   - tickets.go: turns between the clients of one limiter.
//   - priority.go: the three priorities, and the reserve before a deadline.
//   - hold.go and outage.go: holding writes and low-priority reads during an outage.
//   - backoff.go: the wait before a retry.
package throttle

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/qwetty-go/qwetty/internal/clock"
)

// ErrShutdown ends the calls of a client that has been shut down.
var ErrShutdown = errors.New("the client has been shut down")

// Config describes one client's limits.
type Config struct {
	// Rates are the limits that the client counts by itself. There is at least one.
	Rates []Rate
	// Shared is a limiter that other clients use too, or nil.
	Shared Limiter
	// OnShared is told when Shared begins to fail and, with nil, when it is back.
	OnShared func(context.Context, error)
}

// A Throttle paces one client. It is safe for concurrent use.
type Throttle struct {
	limits *limits
	queue  *queue

	shutDown atomic.Bool
	mu       sync.Mutex
	calls    map[clock.Call]struct{} // in progress
	drained  chan struct{}           // closed once the last of them ends after Shutdown
}

// New returns a throttle with every slot free.
func New(cfg Config) *Throttle {
	l := &limits{shared: cfg.Shared, onShared: cfg.OnShared, client: rand.Uint64()}
	for _, rate := range cfg.Rates {
		l.own = append(l.own, NewMemory(rate))
	}
	q := &queue{limits: l, turns: map[*Turn]struct{}{}, needForecast: map[*Turn]struct{}{}}
	return &Throttle{limits: l, queue: q, calls: map[clock.Call]struct{}{}, drained: make(chan struct{})}
}

// Enter registers a call, unless the client has been shut down. Exit must follow.
func (t *Throttle) Enter(call clock.Call) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.shutDown.Load() {
		return ErrShutdown
	}
	t.calls[call] = struct{}{}
	return nil
}

// Exit ends a call, also one that Enter refused.
func (t *Throttle) Exit(call clock.Call) {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, wasRunning := t.calls[call]
	delete(t.calls, call)
	if wasRunning && t.shutDown.Load() && len(t.calls) == 0 {
		close(t.drained)
	}
}

// Shutdown ends every wait with ErrShutdown, and waits until no call is left.
func (t *Throttle) Shutdown(ctx context.Context) error {
	if t.stop() == 0 {
		return nil
	}
	select {
	case <-t.drained:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t *Throttle) stop() (callsLeft int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.shutDown.Store(true)
	for call := range t.calls {
		call.Wake()
	}
	return len(t.calls)
}

// Interrupted returns why a call must stop waiting, or nil.
func (t *Throttle) Interrupted(ctx context.Context) error {
	if t.shutDown.Load() {
		return ErrShutdown
	}
	return ctx.Err()
}

// waitError is Interrupted for a call that waits for a slot. If its deadline has passed,
// it gets the same kind of error as a call whose wait was foreseen.
func (t *Throttle) waitError(ctx context.Context) error {
	err := t.Interrupted(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return &Refusal{Reason: NoSlot, Limit: t.rate().N, Err: err}
	}
	return err
}

func (t *Throttle) rate() Rate { return t.limits.own[0].Rate }

func (t *Throttle) refusal(reason Reason, wait time.Duration) *Refusal {
	if wait <= 0 {
		wait = time.Second // a guess, so that a caller who obeys it does not spin
	}
	return &Refusal{Reason: reason, RetryAfter: wait, Limit: t.rate().N}
}

// Evict ends the wait of every call that is queued now, with err.
func (t *Throttle) Evict(err error) { t.queue.evict(err) }

// Queued returns how many calls wait for a slot or a permit.
func (t *Throttle) Queued() int { return t.queue.len() }

// IsBusy reports whether a call has had to wait for a slot in the last two windows.
func (t *Throttle) IsBusy(now time.Time) bool {
	t.queue.mu.Lock()
	defer t.queue.mu.Unlock()
	return now.Sub(t.queue.lastRefusal) < 2*t.rate().Per
}
