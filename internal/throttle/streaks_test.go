package throttle

import (
	"testing"
	"time"
)

func TestStreaksAreBoundedAndStillGrow(t *testing.T) {
	var s Streaks
	var wait time.Duration
	for minute := range 12 {
		for call := range uint64(maxStreaks + 100) {
			wait = s.Fail(call+1, start.Add(time.Duration(minute)*time.Minute), time.Second)
		}
	}
	if len(s.byCall) > maxStreaks+1 || wait < time.Minute {
		t.Errorf("%d streaks, and the last call waits %v; want at most %d, and over a minute", len(s.byCall), wait, maxStreaks+1)
	}
	s.Fail(1, start.Add(2*time.Hour), time.Second)
	s.Forget(1)
	if !s.IsEmpty() {
		t.Errorf("%d streaks are left after two hours", len(s.byCall))
	}
}

func TestAWaitAtMostDoubles(t *testing.T) {
	var s Streaks
	s.Fail(1, start, time.Second)
	if wait := s.Fail(1, start.Add(50*time.Minute), time.Second); wait > 2*time.Second {
		t.Errorf("the second failure waits %v, want at most 2 s", wait)
	}
}
