package clock

import (
	"context"
	"slices"
	"sort"
	"sync"
	"time"
)

// startGrace lets goroutines that were started together all begin their calls
// before time moves.
const startGrace = time.Millisecond

// Virtual is the system's clock plus an offset, so it also works inside
// testing/synctest. When every call in progress is parked, it skips to the
// earliest alarm.
type Virtual struct {
	skip bool

	mu        sync.Mutex
	offset    time.Duration
	alarms    []*alarm    // soonest first
	timer     *time.Timer // for alarms that no skip reaches
	running   int
	parked    map[*virtualCall]context.Context
	lastBegin time.Time
	ready     []func() // from AfterFunc, due and not yet run
}

type alarm struct {
	due  time.Time
	ring func() // runs under the clock's lock
}

// NewVirtual returns a clock at the present time. Without skip, only Advance
// moves it ahead of the system's.
func NewVirtual(skip bool) *Virtual {
	return &Virtual{skip: skip, parked: map[*virtualCall]context.Context{}}
}

// Now returns the clock's time.
func (v *Virtual) Now() time.Time {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.now()
}

// Advance moves the clock forward by d, and runs the functions that are then due.
func (v *Virtual) Advance(d time.Duration) {
	v.update(func() {
		v.running++ // keeps them for this goroutine
		v.offset += d
	})
	v.finish()
}

// Tick moves the clock forward by a nanosecond, and returns the time. Unlike
// Advance it runs nothing, so the caller may hold locks.
func (v *Virtual) Tick() (now time.Time) {
	v.update(func() {
		v.offset++
		now = v.now()
	})
	return now
}

// AfterFunc runs f once d has passed: before Advance or the next call returns,
// so that a test need not wait for it, or in a new goroutine if there is no call.
func (v *Virtual) AfterFunc(d time.Duration, f func()) {
	v.update(func() {
		v.set(d, func() {
			if v.running == 0 && len(v.parked) == 0 {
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

// WithTimeout returns a context that ends after d on this clock, with the
// cause context.DeadlineExceeded.
func (v *Virtual) WithTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	var a *alarm
	v.update(func() { a = v.set(d, func() { cancel(context.DeadlineExceeded) }) })
	return ctx, func() {
		v.update(func() { v.unset(a) })
		cancel(nil)
	}
}

func (v *Virtual) now() time.Time { return time.Now().Add(v.offset) }

func (v *Virtual) set(d time.Duration, ring func()) *alarm {
	a := &alarm{due: v.now().Add(d), ring: ring}
	i := sort.Search(len(v.alarms), func(i int) bool { return v.alarms[i].due.After(a.due) })
	v.alarms = slices.Insert(v.alarms, i, a)
	return a
}

func (v *Virtual) unset(a *alarm) {
	if i := slices.Index(v.alarms, a); i >= 0 {
		v.alarms = slices.Delete(v.alarms, i, i+1)
	}
}

// update makes a change under the lock, then rings what is due and skips as
// far as it may.
func (v *Virtual) update(change func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	change()
	if v.timer != nil {
		v.timer.Stop()
	}
	for len(v.alarms) > 0 {
		next := v.alarms[0]
		wait := next.due.Sub(v.now())
		if wait > 0 {
			if hold := v.holdSkip(wait); hold > 0 {
				v.timer = time.AfterFunc(min(wait, hold), func() { v.update(func() {}) })
				return
			}
			v.offset += wait
		}
		v.alarms = v.alarms[1:]
		next.ring()
	}
}

// holdSkip returns how long a skip of d must be put off, if nothing else happens.
func (v *Virtual) holdSkip(d time.Duration) time.Duration {
	if !v.skip || v.running > 0 || len(v.parked) == 0 {
		return Forever
	}
	if grace := startGrace - time.Since(v.lastBegin); grace > 0 {
		return grace
	}
	for _, ctx := range v.parked {
		if ctx.Err() != nil {
			return Forever // that call is about to run
		}
		if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) <= d {
			return Forever // deadlines are real, and this one would come first
		}
	}
	return 0
}
