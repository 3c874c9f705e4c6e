package ledger

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestRetryWaitsLongerAndEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const tryTakes = 10 * time.Millisecond
		var starts []time.Time
		err := Retry(func() (bool, error) {
			starts = append(starts, time.Now())
			time.Sleep(tryTakes)
			return false, nil
		})
		if !errors.Is(err, ErrFailed) || len(starts) != 100 {
			t.Fatalf("got %v after %d tries, want ErrFailed after 100", err, len(starts))
		}
		waited := func(from, to int) time.Duration {
			return starts[to].Sub(starts[from]) - time.Duration(to-from)*tryTakes
		}
		first, early, late := waited(0, 1), waited(0, 20), waited(79, 99)
		if first != 0 || early <= 0 || late <= early || late > 20*maxConflictWait {
			t.Errorf("the first wait took %v, the first 20 %v and the last 20 %v; want none, then waits that grow to a bound", first, early, late)
		}
	})
}
