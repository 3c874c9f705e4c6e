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
		took := srv.Now().Sub(start)
		if len(srv.Sent()) != 150 || testkit.Count(srv, 429) > 0 || took < 2*time.Minute || took > 3*time.Minute {
			t.Fatalf("got %d sent and %d refused in %v, want 150 and 0 in 2 to 3 minutes", len(srv.Sent()), testkit.Count(srv, 429), took)
		}
	}
}

func TestSlowMeetsTheAttemptTimeoutOnTheMocksClock(t *testing.T) {
	srv := mock.New(t)
	chat, start := srv.AddChat(qwetty.Chat{}), srv.Now()
	srv.Fail(mock.SendMessage, mock.Slow(time.Hour))
	err := send(t, srv, chat.ID, hello)
	took := srv.Now().Sub(start)
	if !errors.Is(err, qwetty.ErrOutcomeUnknown) || !errors.Is(err, context.DeadlineExceeded) || took > time.Minute {
		t.Errorf("got %v after %v, want a timeout with an unknown outcome within a minute", err, took)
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
				t.Errorf("a delay of %v: got %v, want %v", delay, err, want)
			}
			cancel()
		}
	})
}

// bothClocks runs a case with skipped time, and with time that really passes.
func bothClocks(t *testing.T, f func(*testing.T, *mock.Server)) {
	for name, opts := range map[string][]mock.Option{"skipped": nil, "not skipped": {mock.WithoutTimeSkip()}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { f(t, mock.New(t, opts...)) })
		})
	}
}

func TestRetriesUseUpADeadline(t *testing.T) {
	bothClocks(t, func(t *testing.T, srv *mock.Server) {
		limited := mock.RateLimited(3 * time.Second)
		srv.Fail(mock.ListChats, limited, limited, limited)
		ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
		defer cancel()
		_, err := srv.Client().Chats.List(ctx, qwetty.ListParams{})
		var refusal *qwetty.RateLimitError
		if !errors.As(err, &refusal) || len(srv.Requests()) != 2 {
			t.Errorf("got %v after %d requests, want a rate limit error after 2", err, len(srv.Requests()))
		}
	})
}

func TestManyCallsShareOneDeadline(t *testing.T) {
	bothClocks(t, func(t *testing.T, srv *mock.Server) {
		chat, c := srv.AddChat(qwetty.Chat{}), srv.Client()
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		defer cancel()
		for range 1000 {
			_, _ = c.Messages.Send(ctx, chat.ID, hello) // most are refused
		}
		if len(srv.Sent()) != 120 {
			t.Errorf("got %d sent in 2 minutes, want 120", len(srv.Sent()))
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
		time.Sleep(time.Second)
		if !errors.Is(err, context.Canceled) || !srv.Now().Equal(time.Now()) {
			t.Errorf("got %v with the clock %v ahead, want a cancelled call and no skip", err, time.Until(srv.Now()))
		}
	})
}

func TestWithoutTimeSkipAWaitLastsUntilAdvance(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv, start := mock.New(t, mock.WithoutTimeSkip()), time.Now()
		srv.Fail(mock.ListChats, mock.RateLimited(42*time.Second))
		time.AfterFunc(10*time.Second, func() { srv.Advance(time.Minute) })
		_, err := srv.Client().Chats.List(t.Context(), qwetty.ListParams{})
		if err != nil || time.Since(start) != 10*time.Second {
			t.Errorf("got %v after %v, want nil after 10s", err, time.Since(start))
		}
	})
}
