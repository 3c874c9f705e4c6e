package throttle

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A job waits for an eighth of the time that it has been failing, so it ends soon after an outage.
	streakShare   = 8
	maxStreakWait = 10 * time.Minute
	// A call that is not tried for forgetAfter belongs to a job that has ended.
	forgetAfter = time.Hour
	sweepEvery  = time.Minute
	// Past maxStreaks, all further calls share one streak. Dropping streaks would let their jobs spin.
	maxStreaks = 20_000
	overflowID = 0
)

// Streaks remember since when each call has been failing, so that the job which repeats it
// waits longer and longer. A call is known by a hash. The zero value is ready.
type Streaks struct {
	isInUse atomic.Bool

	mu      sync.Mutex
	byCall  map[uint64]streak
	sweptAt time.Time
}

type streak struct {
	began, lastTry time.Time
	wait           time.Duration // the latest, without its jitter
}

// IsEmpty reports whether no call is failing, so that a success has nothing to forget.
func (s *Streaks) IsEmpty() bool { return !s.isInUse.Load() }

// Fail records a failure, and returns how long to wait before the next try.
func (s *Streaks) Fail(call uint64, now time.Time, atLeast time.Duration) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sweep(now)
	if _, isKnown := s.byCall[call]; !isKnown && len(s.byCall) >= maxStreaks {
		call = overflowID
	}
	last := s.byCall[call]
	if last.hasLapsed(now) {
		last = streak{began: now}
	}
	wait := max(min(now.Sub(last.began)/streakShare, 2*last.wait, maxStreakWait), atLeast)
	s.byCall[call] = streak{began: last.began, lastTry: now, wait: wait}
	s.isInUse.Store(true)
	return max(wait-jitter(wait/4), atLeast)
}

// Forget ends a call's streak.
func (s *Streaks) Forget(call uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byCall, call)
	s.isInUse.Store(len(s.byCall) > 0)
}

func (s streak) hasLapsed(now time.Time) bool { return now.Sub(s.lastTry) > forgetAfter }

func (s *Streaks) sweep(now time.Time) {
	if s.byCall == nil {
		s.byCall = map[uint64]streak{}
	}
	if now.Sub(s.sweptAt) >= sweepEvery {
		s.sweptAt = now
		maps.DeleteFunc(s.byCall, func(_ uint64, old streak) bool { return old.hasLapsed(now) })
	}
}
