package mock_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
	"github.com/qwetty-go/qwetty/mock"
)

func TestManyCallersSkipWithoutAFalseTimeout(t *testing.T) {
	for range 20 {
		srv := mock.New(t)
		chat, c, start := srv.AddChat(qwetty.Chat{}), srv.Client(), srv.Now()
		srv.Fail(mock.SendMessage, mock.Slow(20*time.Second), mock.Slow(time.Second))
		var wg sync.WaitGroup
		for range 150 {
			wg.Go(func() {
				if _, err := c.Messages.Send(t.Context(), chat.ID, hello); err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		if took := srv.Now().Sub(start); len(srv.Sent()) != 150 || testkit.Count(srv, 429) > 0 || took < 2*time.Minute || took > 3*time.Minute {
			t.Fatalf("%d sent, %d refused, in %v", len(srv.Sent()), testkit.Count(srv, 429), took)
		}
	}
}

func TestSlowMeetsTheAttemptTimeoutOnTheMocksClock(t *testing.T) {
	srv := mock.New(t)
	chat, start := srv.AddChat(qwetty.Chat{}), srv.Now()
	srv.Fail(mock.SendMessage, mock.Slow(time.Hour))
	err := send(t, srv, chat.ID, hello)
	if took := srv.Now().Sub(start); !errors.Is(err, qwetty.ErrOutcomeUnknown) || !errors.Is(err, context.DeadlineExceeded) || took > time.Minute {
		t.Errorf("after %v: %v", took, err)
	}
	srv.AssertSent(t, mock.Sent{ChatID: chat.ID, MessageSendParams: hello})
}

func TestASlowReplyDoesNotSkipPastADeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := mock.New(t)
		chat := srv.AddChat(qwetty.Chat{})
		for delay, want := range map[time.Duration]error{time.Second: nil, 20 * time.Second: qwetty.ErrOutcomeUnknown} {
			srv.Fail(mock.SendMessage, mock.Slow(delay))
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
			if _, err := srv.Client().Messages.Send(ctx, chat.ID, hello); !errors.Is(err, want) {
				t.Errorf("a delay of %v: error %v", delay, err)
			}
			cancel()
		}
	})
}

func TestACancelledCallDoesNotMoveTheClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := mock.New(t)
		srv.Fail(mock.ListChats, mock.RateLimited(42*time.Second))
		ctx, cancel := context.WithCancel(t.Context())
		c := srv.Client(qwetty.WithHooks(qwetty.Hooks{OnWait: func(context.Context, qwetty.Wait) { cancel() }}))
		_, err := c.Chats.List(ctx, qwetty.ListParams{})
		if time.Sleep(time.Second); !errors.Is(err, context.Canceled) || !srv.Now().Equal(time.Now()) {
			t.Errorf("the clock is %v ahead, error %v", time.Until(srv.Now()), err)
		}
	})
}

func TestWithoutTimeSkipAWaitLastsUntilAdvance(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv, start := mock.New(t, mock.WithoutTimeSkip()), time.Now()
		srv.Fail(mock.ListChats, mock.RateLimited(42*time.Second))
		time.AfterFunc(10*time.Second, func() { srv.Advance(time.Minute) })
		if _, err := srv.Client().Chats.List(t.Context(), qwetty.ListParams{}); err != nil || time.Since(start) != 10*time.Second {
			t.Errorf("after %v: %v", time.Since(start), err)
		}
	})
}
