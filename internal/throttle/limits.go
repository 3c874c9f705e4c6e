package throttle

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/qwetty-go/qwetty/internal/clock"
	"github.com/qwetty-go/qwetty/internal/ledger"
)

const (
	// sharedRetryInterval is how long a failing shared limiter is left alone, so
	// that not every call waits for it to time out.
	sharedRetryInterval = 2 * time.Second
	// minSharedTimeout keeps a caller's nearly spent deadline from being taken
	// for a failure of the shared limiter.
	minSharedTimeout = 100 * time.Millisecond
	// busyWait is how long a caller waits before it asks a busy shared limiter again.
	busyWait = 100 * time.Millisecond
	// maxBusy is how long a shared limiter may be too busy for every caller's deadline.
	// Then it counts as failed, or an overloaded ledger would stop all calls.
	maxBusy = 2 * time.Minute
)

// A Limiter is a count that several clients share. See qwetty.Limiter.
type Limiter interface {
	Take(context.Context, Request) (Grant, error)
	Done(context.Context, Outcome) error
}

// Memory is a State behind a lock.
type Memory struct {
	Rate Rate

	mu    sync.Mutex
	state State
}

// NewMemory returns a count with every slot free.
func NewMemory(rate Rate) *Memory { return &Memory{Rate: rate} }

// Take is [State.Take].
func (m *Memory) Take(r Request) Grant {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state.Take(m.Rate, r)
}

// Done is [State.Done].
func (m *Memory) Done(o Outcome) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.state.Done(m.Rate, o)
}

// forecast returns the least wait for a caller with so many others ahead, the
// first of whom waits for headWait.
func (m *Memory) forecast(now time.Time, headWait time.Duration, ahead int) time.Duration {
	if m.Rate.N == 0 {
		return headWait
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	// The head's wait includes pauses and other clients, which this count lacks.
	windows := time.Duration(ahead / m.Rate.N)
	return max(headWait+windows*m.Rate.Per, m.state.waitBehind(m.Rate, now, ahead))
}

// limits is where a client gets its slots: from each of its own counts, and from
// the shared limiter if it has one. The own counts are always kept, so they are
// right when the shared limiter fails or loses its state.
type limits struct {
	own      []*Memory
	shared   Limiter
	onShared func(context.Context, error)
	client   uint64 // the name on this client's ticket

	mu        sync.Mutex
	failedAt  time.Time // zero while the shared limiter works
	busySince time.Time // zero unless the last Take found it busy
	lastBusy  time.Time // so that two busy moments with no call between do not count as one long one
}

// take gets a slot from every limit, or from none. It fails only when ctx ends.
func (l *limits) take(ctx context.Context, r Request) (Grant, error) {
	giveBack := func(counts []*Memory) {
		for _, count := range counts {
			count.Done(Outcome{ID: r.ID, Unused: true})
		}
	}
	for i, count := range l.own {
		if g := count.Take(r); g.Wait > 0 {
			giveBack(l.own[:i])
			return g, nil
		}
	}
	g, err := l.takeShared(ctx, r)
	if err != nil || g.Wait > 0 {
		giveBack(l.own)
	}
	return g, err
}

func (l *limits) takeShared(ctx context.Context, r Request) (Grant, error) {
	if !l.sharedWorks(r.Now) {
		return Grant{}, nil
	}
	bounded, cancel := context.WithTimeout(ctx, sharedTimeout(ctx))
	defer cancel()
	began := time.Now()
	r.Client = l.client
	g, err := l.shared.Take(bounded, r)
	if err != nil && ctx.Err() != nil {
		return Grant{}, ctx.Err()
	}
	if l.isBrieflyBusy(r.Now, err) {
		// The limiter works, so a request that went out without it could draw a 429.
		return Grant{Wait: busyWait}, nil
	}
	l.noteShared(ctx, r.Now.Add(time.Since(began)), err)
	if err != nil {
		return Grant{}, nil // fall back on the own counts
	}
	return g, nil
}

func (l *limits) done(ctx context.Context, o Outcome) {
	for _, count := range l.own {
		count.Done(o)
	}
	if !l.sharedWorks(o.Now) {
		return
	}
	// The slot must be reported even if the caller has gone.
	bounded, cancel := context.WithTimeout(context.WithoutCancel(ctx), sharedTimeout(ctx))
	defer cancel()
	began := time.Now()
	err := l.shared.Done(bounded, o)
	if err != nil && bounded.Err() != nil {
		return // the caller had little time left; if the limiter is down, the next Take shows it
	}
	l.noteShared(ctx, o.Now.Add(time.Since(began)), err)
}

// sharedTimeout gives the shared limiter half of the caller's time, so that a
// call can still go out when it hangs.
func sharedTimeout(ctx context.Context) time.Duration {
	return max(TimeLeft(ctx)/2, minSharedTimeout)
}

// TimeLeft returns the time until the deadline, or clock.Forever.
func TimeLeft(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return time.Until(deadline)
	}
	return clock.Forever
}

func (l *limits) sharedWorks(now time.Time) bool {
	if l.shared == nil {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return now.Sub(l.failedAt) >= sharedRetryInterval
}

// isBrieflyBusy takes the result of a Take. It reports whether the shared limiter was
// busy, and has been so for less than maxBusy.
func (l *limits) isBrieflyBusy(now time.Time, err error) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !errors.Is(err, ledger.ErrBusy) {
		l.busySince = time.Time{}
		return false
	}
	if l.busySince.IsZero() || now.Sub(l.lastBusy) > maxBusy {
		l.busySince = now
	}
	l.lastBusy = now
	return now.Sub(l.busySince) < maxBusy
}

// noteShared reports when the shared limiter begins and ceases to fail.
func (l *limits) noteShared(ctx context.Context, now time.Time, err error) {
	l.mu.Lock()
	wasFailing := !l.failedAt.IsZero()
	l.failedAt = time.Time{}
	if err != nil {
		l.failedAt = now
	}
	l.mu.Unlock()
	if wasFailing != (err != nil) {
		l.onShared(ctx, err)
	}
}
