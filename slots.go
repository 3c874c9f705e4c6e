package qwetty

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/qwetty-go/qwetty/internal/clock"
)

const (
	// sharedRetry is how long a failing shared limiter is left alone, so that
	// not every call waits for it to time out.
	sharedRetry = 2 * time.Second
	// minPatience keeps a caller's nearly spent deadline from passing for a
	// failure of the shared limiter.
	minPatience = 100 * time.Millisecond
)

// slots is where a client gets its slots: from its own count, and also from a
// shared Limiter if it has one. The own count is always kept, so it is right
// when the shared one fails or comes back empty.
type slots struct {
	own    *memoryLimiter
	shared Limiter
	logger *slog.Logger

	mu       sync.Mutex
	failedAt time.Time // zero while the shared limiter works
}

func (s *slots) take(ctx context.Context, r SlotRequest) (SlotGrant, error) {
	if g := s.own.take(r); g.Wait > 0 || !s.useShared(r.Now) {
		return g, nil
	}
	asking, cancel := context.WithTimeout(ctx, patience(ctx))
	defer cancel()
	began := time.Now()
	g, err := s.shared.Take(asking, r)
	if err != nil && ctx.Err() != nil {
		s.own.forget(r.ID)
		return SlotGrant{}, ctx.Err()
	}
	if s.note(ctx, r.Now.Add(time.Since(began)), err); err != nil {
		return SlotGrant{}, nil
	}
	if g.Wait > 0 {
		s.own.forget(r.ID)
	}
	return g, nil
}

func (s *slots) done(ctx context.Context, o SlotOutcome) {
	if s.own.done(o); !s.useShared(o.Now) {
		return
	}
	// The slot must be reported even if the caller has gone.
	telling, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience(ctx))
	defer cancel()
	began := time.Now()
	err := s.shared.Done(telling, o)
	s.note(ctx, o.Now.Add(time.Since(began)), err)
}

// patience gives the shared limiter half of the caller's time, so that a call
// can still go out when it hangs.
func patience(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return max(time.Until(deadline)/2, minPatience)
	}
	return clock.Forever
}

func (s *slots) useShared(now time.Time) bool {
	if s.shared == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return now.Sub(s.failedAt) >= sharedRetry
}

// note logs when the shared limiter begins and ceases to fail.
func (s *slots) note(ctx context.Context, now time.Time, err error) {
	s.mu.Lock()
	wasDown := !s.failedAt.IsZero()
	if s.failedAt = now; err == nil {
		s.failedAt = time.Time{}
	}
	s.mu.Unlock()
	switch {
	case err != nil && !wasDown:
		s.logger.WarnContext(ctx, "qwetty: the shared limiter failed; pacing alone", "error", err)
	case err == nil && wasDown:
		s.logger.InfoContext(ctx, "qwetty: the shared limiter is back")
	}
}
