package mockclock

import (
	"context"
	"time"
)

// maxHold is the most real time for which Measure keeps the clock from skipping. The measured
// function may be waiting for a call that has another context, and that call needs the clock
// to skip.
const maxHold = 100 * time.Millisecond

// holdKey finds a clock's hold in a context.
type holdKey struct{ clock *Virtual }

// A hold keeps the clock from skipping while a measured function runs its own code.
// It is suspended during each SDK call of that function, and for good at its end.
type hold struct {
	clock       *Virtual
	suspensions int // the hold applies while this is 0
}

// Measure runs f, and returns how long it took on this clock. The clock skips for
// the calls that f makes with ctx. Other calls wait for f to return, so that a
// quick f does not look slow because of their waits.
func (v *Virtual) Measure(ctx context.Context, f func(ctx context.Context)) time.Duration {
	h := &hold{clock: v}
	var start time.Time
	v.update(func() {
		v.holds++
		start = v.now()
	})
	release := func() { v.update(func() { h.addSuspensions(1) }) }
	timer := time.AfterFunc(maxHold, release)
	defer timer.Stop()
	defer release()

	f(context.WithValue(ctx, holdKey{v}, h))
	return v.Now().Sub(start)
}

// addSuspensions adds n, which may be negative. It needs the clock's lock. h may be nil.
func (h *hold) addSuspensions(n int) {
	if h == nil {
		return
	}
	if h.suspensions == 0 {
		h.clock.holds--
	}
	h.suspensions += n
	if h.suspensions == 0 {
		h.clock.holds++
	}
}
