package mockclock_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qwetty-go/qwetty/internal/clock"
	"github.com/qwetty-go/qwetty/internal/mockclock"
)

// sleep is a whole call that waits for d.
func sleep(ctx context.Context, v *mockclock.Virtual, d time.Duration) error {
	ctx, call := v.Begin(ctx)
	defer call.End()
	return clock.Sleep(ctx, call, d, context.Context.Err)
}

func wantAbout(t *testing.T, what string, got, want time.Duration) {
	t.Helper()
	if got.Round(time.Second) != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestSkipsUseUpADeadlineWithinOneCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := mockclock.NewVirtual(true)
		parent, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		start := v.Now()
		ctx, call := v.Begin(parent)
		defer call.End()
		attempt, cancelAttempt := call.WithTimeout(ctx, time.Hour)
		defer cancelAttempt()

		for _, left := range []time.Duration{7, 4, 1} {
			call.Park(ctx, 3*time.Second)
			deadline, _ := ctx.Deadline()
			wantAbout(t, "time left", time.Until(deadline), left*time.Second)
		}
		call.Park(attempt, clock.Forever)
		wantAbout(t, "the call took", v.Now().Sub(start), 10*time.Second)
		if !errors.Is(ctx.Err(), context.DeadlineExceeded) || !errors.Is(attempt.Err(), context.DeadlineExceeded) || parent.Err() != nil {
			t.Errorf("got errors %v, %v and %v in the parent, want two timeouts and nil", ctx.Err(), attempt.Err(), parent.Err())
		}
	})
}

func TestADeadlineCountsSkipsFromItsFirstCallAndNeverAdvance(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := mockclock.NewVirtual(true)
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		child, cancelChild := context.WithCancel(ctx)
		defer cancelChild()
		for _, step := range []struct {
			name string
			ctx  context.Context
			wait time.Duration
			want error
		}{
			{"another context, before the first call", t.Context(), time.Hour, nil},
			{"the first call", ctx, 4 * time.Second, nil},
			{"a child", child, 4 * time.Second, nil},
			{"past the deadline", ctx, 4 * time.Second, context.DeadlineExceeded},
			{"no time left", child, 0, context.DeadlineExceeded},
		} {
			if err := sleep(step.ctx, v, step.wait); !errors.Is(err, step.want) {
				t.Errorf("%s: got %v, want %v", step.name, err, step.want)
			}
			v.Advance(time.Hour)
		}
	})
}

func TestAFreshDeadlineIsWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := mockclock.NewVirtual(true)
		for i := range 5 {
			ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
			if err := sleep(ctx, v, 3*time.Second); err != nil {
				t.Errorf("call %d: got %v, want nil", i+1, err)
			}
			cancel()
		}
	})
}

func TestMeasureCountsOnlyTheWaitsOfItsFunction(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := mockclock.NewVirtual(true)
		wantAbout(t, "a call with its context", v.Measure(t.Context(), func(ctx context.Context) { _ = sleep(ctx, v, time.Minute) }), time.Minute)
		wantAbout(t, "a call with another context", v.Measure(t.Context(), func(context.Context) { _ = sleep(t.Context(), v, time.Minute) }), time.Minute)

		var other sync.WaitGroup
		other.Go(func() { _ = sleep(t.Context(), v, time.Minute) })
		wantAbout(t, "another goroutine's call", v.Measure(t.Context(), func(context.Context) { time.Sleep(50 * time.Millisecond) }), 0)
		other.Wait()
	})
}

// BenchmarkParkedCalls measures one timeout, one wait and one skip, while other
// calls are parked with an alarm and a deadline each.
func BenchmarkParkedCalls(b *testing.B) {
	const year = 365 * 24 * time.Hour
	for _, parked := range []int{100, 10_000, 100_000} {
		b.Run(fmt.Sprint(parked), func(b *testing.B) {
			v := mockclock.NewVirtual(true)
			ctx, cancel := context.WithTimeout(b.Context(), 2*year)
			ctx, call := v.Begin(ctx)
			var others sync.WaitGroup
			for range parked {
				ctx, call := v.Begin(ctx)
				others.Go(func() {
					call.Park(ctx, year)
					call.End()
				})
			}
			call.Park(ctx, time.Minute) // returns once the others are parked
			for b.Loop() {
				attempt, cancel := call.WithTimeout(ctx, time.Minute)
				call.Park(attempt, time.Millisecond)
				cancel()
			}
			cancel()
			others.Wait()
			call.End()
		})
	}
}
