package qwetty_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/mock"
)

// notifyAll starts a notification for each of n customers, and returns the function that waits for their errors.
func notifyAll(ctx context.Context, c *qwetty.Client, n int) (wait func() []error) {
	errs := make([]error, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { _, errs[i] = c.Messages.Notify(ctx, "order", numberOf(i), notice) })
	}
	return func() []error {
		wg.Wait()
		return errs
	}
}

func TestABurstOfSlotsGoesToCallsThatFinish(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		s := newBookShop(t, 100, mock.WithoutTimeSkip(), mock.WithPhoneSearch())
		for _, err := range notifyAll(within(t, 30*time.Second), s.process(), 100)() {
			if advice := qwetty.Advise(err); err != nil && (advice.Action != qwetty.ActionRetry || errors.Is(err, qwetty.ErrOutcomeUnknown)) {
				t.Errorf("got %v, want it unsent and worth a retry", err)
			}
		}
		if sent := len(s.Sent()); sent < 16 {
			t.Errorf("60 requests sent %d messages, want at least 16 of the 20 that they could", sent)
		}
	})
}

func TestCallsThatWaitToPrepareASendEndWithTheOthers(t *testing.T) {
	var quota *qwetty.QuotaExceededError
	for name, c := range map[string]struct {
		end     func(*bookShop, *qwetty.Client) error
		isRight func(error) bool
	}{
		"Shutdown": {
			func(_ *bookShop, c *qwetty.Client) error { return c.Shutdown(context.Background()) },
			func(err error) bool { return errors.Is(err, qwetty.ErrShutdown) },
		},
		"the quota": {
			func(s *bookShop, _ *qwetty.Client) error { s.SetQuota(0); return nil },
			func(err error) bool { return errors.As(err, &quota) },
		},
	} {
		bubble(t, name, func(t *testing.T) {
			s := newBookShop(t, 50, mock.WithoutTimeSkip(), mock.WithPhoneSearch())
			client := s.process(qwetty.WithRateLimit(1, time.Minute))
			wait := notifyAll(t.Context(), client, 50)
			synctest.Wait()
			if queued := client.Stats().Queued; queued != 50 {
				t.Errorf("%d calls are queued, want 50", queued)
			}
			must(t, c.end(s, client))
			for _, err := range wait() {
				if !c.isRight(err) {
					t.Fatalf("got %v", err)
				}
			}
			if len(s.Requests()) > 2 || client.Stats().Queued > 0 {
				t.Errorf("%d requests and %d calls queued, want at most 2 and none", len(s.Requests()), client.Stats().Queued)
			}
		})
	}
}

func TestNotifyGetsItsShareBesideOtherTraffic(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		s := newBookShop(t, 100, mock.WithoutTimeSkip(), mock.WithPhoneSearch())
		c, ctx := s.process(), within(t, 10*time.Minute)
		var wg sync.WaitGroup
		for i := range 100 {
			wg.Go(func() {
				for ctx.Err() == nil {
					if _, err := c.Chats.Get(ctx, s.ids[i]); err != nil {
						return
					}
				}
			})
		}
		notifyAll(ctx, c, 100)()
		wg.Wait()
		if sent := len(s.Sent()); sent < 30 {
			t.Errorf("%d messages in 600 requests, want at least 30", sent)
		}
	})
}
