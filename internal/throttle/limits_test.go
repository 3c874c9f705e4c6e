package throttle

import (
	"testing"
	"time"

	"github.com/qwetty-go/qwetty/internal/ledger"
)

func TestOnlyALimiterThatStaysBusyIsGivenUp(t *testing.T) {
	var l limits
	for _, c := range []struct {
		after time.Duration
		want  bool
	}{{0, true}, {time.Hour, true}, {time.Hour + maxBusy/2, true}, {time.Hour + maxBusy, false}} {
		if got := l.isBrieflyBusy(start.Add(c.after), ledger.ErrBusy); got != c.want {
			t.Errorf("after %v: got briefly busy %t, want %t", c.after, got, c.want)
		}
	}
}
