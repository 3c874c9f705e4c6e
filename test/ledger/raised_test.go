package ledger

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
	"github.com/qwetty-go/qwetty/mock"
)

func TestALimitThatIsRaisedAfterA429IsUsedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := qwetty.NewMemoryLedger()
		before := mock.New(t, mock.WithoutTimeSkip())
		otherProgram, c := before.Client(), before.Client(qwetty.WithLimiter(newLimiter(l)))
		callFor(t, time.Second, 1, otherProgram)
		if err := list(t.Context(), c); err != nil || testkit.Count(before, 429) == 0 {
			t.Fatalf("got %v and %d 429s, want a call that waits out a 429", err, testkit.Count(before, 429))
		}
		time.Sleep(time.Minute - time.Second) // the slot is nearly free, and the record is still kept

		raised := mock.New(t, mock.WithRateLimit(600, time.Minute), mock.WithoutTimeSkip())
		callFor(t, 30*time.Second, 1, raised.Client(qwetty.WithLimiter(qwetty.NewSharedLimiter(l, "shop", 600, time.Minute))))
		if answered, refused := testkit.Count(raised, 200), testkit.Count(raised, 429); answered != 600 || refused > 0 {
			t.Errorf("the first window had %d answers and %d 429s, want 600 and none", answered, refused)
		}
	})
}
