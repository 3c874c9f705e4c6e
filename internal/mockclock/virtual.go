// Package mockclock is the clock of the mock, which skips ahead while every call waits.
package mockclock

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/qwetty-go/qwetty/internal/clock"
)

// startGrace lets goroutines that were started together all begin their calls
// before time moves.
const startGrace = time.Millisecond

// Virtual is the system's clock plus an offset, so it also works inside testing/synctest. When
// every SDK call in progress is parked, which means that it waits on this clock, the clock
// skips to the earliest alarm.
type Virtual struct {
	canSkip bool
	skipped atomic.Int64 // a time.Duration; contexts read it without the lock

	mu       sync.Mutex
	advanced time.Duration
	alarms   alarmQueue
	timer    *time.Timer // runs update when an alarm or a skip is due in real time
	ready    []func()    // from AfterFunc, due and not yet run

	// Deadlines have their own queue, because Advance does not bring them closer.
	deadlines alarmQueue
	// skippedBefore is how much had been skipped when each deadline was first seen.
	skippedBefore map[int64]time.Duration

	running, parked int       // how many calls are in each state
	holds           int       // how many functions under Measure keep the clock from skipping
	graceStart      time.Time // no skip comes until startGrace after this
}

// NewVirtual returns a clock at the present time. Without skip, only Advance
// moves it ahead of the system's.
func NewVirtual(skip bool) *Virtual {
	return &Virtual{canSkip: skip, skippedBefore: map[int64]time.Duration{}}
}

// Now returns the clock's time.
func (v *Virtual) Now() time.Time {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.now()
}

// Advance moves the clock forward by d, and runs the functions that are then due.
// It does not use up the deadlines of contexts.
func (v *Virtual) Advance(d time.Duration) {
	v.update(func() {
		v.running++ // so that due functions run in finish below, and not in new goroutines
		v.advanced += d
	})
	v.finish()
}

// Tick moves the clock forward by a nanosecond, and returns the time. Unlike
// Advance it runs nothing, so the caller may hold locks.
func (v *Virtual) Tick() (now time.Time) {
	v.update(func() {
		v.advanced++
		now = v.now()
	})
	return now
}

// AfterFunc runs f once d has passed: before Advance or the next call returns,
// so that a test need not wait for it, or in a new goroutine if there is no call.
func (v *Virtual) AfterFunc(d time.Duration, f func()) {
	v.update(func() {
		v.setAlarm(nil, d, func() {
			if v.running == 0 && v.parked == 0 {
				go f()
				return
			}
			v.ready = append(v.ready, f)
		})
	})
}

// finish stops counting the caller as running, and runs the functions that are due.
func (v *Virtual) finish() {
	var ready []func()
	v.update(func() {
		v.running--
		ready, v.ready = v.ready, nil
	})
	for _, f := range ready {
		f()
	}
}

func (v *Virtual) totalSkipped() time.Duration { return time.Duration(v.skipped.Load()) }

func (v *Virtual) now() time.Time { return time.Now().Add(v.totalSkipped() + v.advanced) }

func (v *Virtual) setAlarm(c *virtualCall, d time.Duration, ring func()) *alarm {
	return v.alarms.add(&alarm{due: v.now().Add(d), ring: ring, call: c})
}

// update makes a change under the lock, then rings what is due and skips as
// far as it may. It never looks at all calls, so its cost stays low with many.
func (v *Virtual) update(change func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	change()
	for {
		next, wait := v.nextAlarm()
		if next == nil {
			v.updateAfter(clock.Forever)
			return
		}
		if wait > 0 {
			next.call.unparkIfCancelled()
			if delay := v.skipDelay(); delay > 0 {
				v.updateAfter(min(wait, delay))
				return
			}
			v.skipped.Add(int64(wait))
		}
		next.remove()
		next.ring()
		next.call.unparkIfCancelled()
	}
}

func (v *Virtual) nextAlarm() (*alarm, time.Duration) {
	now := v.now()
	next, wait := v.alarms.first(now)
	deadline, left := v.deadlines.first(now.Add(-v.advanced))
	if left < wait {
		return deadline, left
	}
	return next, wait
}

// skipDelay returns how long the next skip must wait, if nothing else happens.
func (v *Virtual) skipDelay() time.Duration {
	areAllParked := v.running == 0 && v.parked > 0
	if !v.canSkip || !areAllParked || v.holds > 0 {
		return clock.Forever
	}
	return startGrace - time.Since(v.graceStart)
}

// updateAfter replaces the timer with one that calls update after d of real time.
func (v *Virtual) updateAfter(d time.Duration) {
	if v.timer != nil {
		v.timer.Stop()
		v.timer = nil
	}
	if d != clock.Forever {
		v.timer = time.AfterFunc(d, func() { v.update(func() {}) })
	}
}
