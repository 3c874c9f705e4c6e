package qwetty

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

// sharedRetry is how long a failing shared limiter is left alone, so that not
// every call waits for it to time out.
const sharedRetry = 2 * time.Second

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
	g, err := s.shared.Take(ctx, r)
	if err != nil && ctx.Err() != nil {
		s.own.forget(r.ID)
		return SlotGrant{}, ctx.Err()
	}
	if s.note(ctx, r.Now, err); err != nil {
		return SlotGrant{}, nil
	}
	if g.Wait > 0 {
		s.own.forget(r.ID)
	}
	return g, nil
}

func (s *slots) done(ctx context.Context, o SlotOutcome) {
	s.own.done(o)
	if s.useShared(o.Now) {
		// The slot must be reported even if the caller has gone.
		s.note(ctx, o.Now, s.shared.Done(context.WithoutCancel(ctx), o))
	}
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
