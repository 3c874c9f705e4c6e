package qwetty_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/limitertest"
	"github.com/qwetty-go/qwetty/internal/testkit"
	"github.com/qwetty-go/qwetty/mock"
)

func TestLimiterConformance(t *testing.T) {
	limitertest.Run(t, func(*testing.T) (a, b qwetty.Limiter, setTime func(time.Time)) {
		l := qwetty.NewLimiter(60, time.Minute)
		return l, l, func(time.Time) {}
	})
}

// watched counts the calls of a limiter's Take, and can fail.
type watched struct {
	qwetty.Limiter
	takes atomic.Int64
	down  atomic.Bool
}

func watch() *watched { return &watched{Limiter: qwetty.NewLimiter(60, time.Minute)} }

var errDown = errors.New("down")

func (w *watched) Take(ctx context.Context, r qwetty.SlotRequest) (qwetty.SlotGrant, error) {
	w.takes.Add(1)
	if w.down.Load() {
		return qwetty.SlotGrant{}, errDown
	}
	return w.Limiter.Take(ctx, r)
}

func (w *watched) Done(ctx context.Context, o qwetty.SlotOutcome) error {
	if w.down.Load() {
		return errDown
	}
	return w.Limiter.Done(ctx, o)
}

func (s *script) order() string {
	var names []string
	for _, r := range s.requests {
		names = append(names, strings.TrimPrefix(r.URL.Path, "/api/v1/"))
	}
	return strings.Join(names, " ")
}

func TestQueue(t *testing.T) {
	one := qwetty.WithRateLimit(1, time.Minute)
	emptyList := respond(200, `{"data":[]}`)
	call := func(t *testing.T, s *script, path string) func() {
		return func() {
			if err := s.Do(t.Context(), "GET", path, nil, nil); err != nil {
				t.Errorf("GET %s: got the error %v, want none", path, err)
			}
		}
	}
	bubble(t, "direct calls go ahead of walks", func(t *testing.T) {
		s := always(t, emptyList, one)
		var wg sync.WaitGroup
		inOrder(&wg, call(t, s, "a"), func() { _, _ = collect(s.Chats.All(t.Context(), qwetty.ListParams{})) }, call(t, s, "b"), call(t, s, "c"))
		wg.Wait()
		if s.order() != "a b c chats" {
			t.Errorf("got the order %q, want a b c chats", s.order())
		}
	})
	bubble(t, "a retry keeps its place", func(t *testing.T) {
		s := play(t, then(slow(time.Second, respond(429, "", "Retry-After", "100")), emptyList), one)
		var wg sync.WaitGroup
		inOrder(&wg, call(t, s, "a"), call(t, s, "b"), call(t, s, "c"))
		wg.Wait()
		if s.order() != "a a b c" {
			t.Errorf("got the order %q, want a a b c", s.order())
		}
	})
	bubble(t, "a call that cannot be served in time fails at once", func(t *testing.T) {
		s := always(t, ok, one)
		var wg sync.WaitGroup
		inOrder(&wg, call(t, s, "a"), call(t, s, "b"), call(t, s, "c"))
		start := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), 179*time.Second)
		defer cancel()
		err := s.send(ctx)
		var api *qwetty.APIError
		if as[*qwetty.RateLimitError](t, err).RetryAfter != 3*time.Minute || errors.As(err, &api) || !qwetty.IsRetryable(err) {
			t.Errorf("got the error %v, want a retryable refusal by the client with a RetryAfter of 3m", err)
		}
		between(t, "the refusal", time.Since(start), 0, 0)

		ctx, cancel = context.WithTimeout(t.Context(), 182*time.Second)
		defer cancel()
		must(t, s.send(ctx, qwetty.WithMaxWait(0)))
		wg.Wait()
	})
	bubble(t, "a call behind less than a window of callers also fails at once", func(t *testing.T) {
		s := always(t, ok)
		for range 60 {
			time.Sleep(time.Second)
			must(t, s.get(t.Context()))
		}
		var wg sync.WaitGroup
		inOrder(&wg, slices.Repeat([]func(){call(t, s, "a")}, 40)...)
		start := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), 40*time.Second)
		defer cancel()
		between(t, "RetryAfter", as[*qwetty.RateLimitError](t, s.send(ctx)).RetryAfter, 41*time.Second, 41*time.Second)
		between(t, "the refusal", time.Since(start), 0, 0)

		ctx, cancel = context.WithTimeout(t.Context(), 43*time.Second)
		defer cancel()
		must(t, s.send(ctx))
		wg.Wait()
	})
	bubble(t, "a deadline that passes in the queue leaves a read retryable", func(t *testing.T) {
		s := always(t, slow(25*time.Second, ok), one) // which no forecast knows
		var wg sync.WaitGroup
		inOrder(&wg, slices.Repeat([]func(){call(t, s, "a")}, 4)...)
		ctx, cancel := context.WithTimeout(t.Context(), 241*time.Second)
		defer cancel()
		err := s.get(ctx)
		mustBe[*qwetty.RateLimitError](t, err)
		if !qwetty.IsRetryable(err) || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got the error %v, want a retryable DeadlineExceeded", err)
		}
		wg.Wait()
	})
	bubble(t, "every queued call reports its wait", func(t *testing.T) {
		s := always(t, ok)
		var wg sync.WaitGroup
		for range 100 {
			wg.Go(call(t, s, "a"))
		}
		wg.Wait()
		if len(s.waits) != 40 || slices.ContainsFunc(s.waits, func(w qwetty.Wait) bool { return w.Reason != qwetty.WaitRateLimit || w.Duration != time.Minute }) {
			t.Errorf("got %d waits, want 40 of a minute for the rate limit: %+v", len(s.waits), s.waits)
		}
	})
	bubble(t, "a pause reaches those who are already queued", func(t *testing.T) {
		s := play(t, then(slow(time.Second, respond(429, limitBody)), ok), one)
		var wg sync.WaitGroup
		inOrder(&wg, call(t, s, "a"), call(t, s, "b"))
		start := time.Now()
		mustBe[*qwetty.RateLimitError](t, s.get(t.Context(), qwetty.WithMaxWait(10*time.Second)))
		between(t, "the refusal", time.Since(start), time.Second, time.Second)
		wg.Wait()
	})
	bubble(t, "a pause holds without a limit too, and for exactly the longest wait", func(t *testing.T) {
		s := play(t, then(respond(429, limitBody), ok), qwetty.WithoutRateLimit(), qwetty.WithMaxWait(42*time.Second))
		var wg sync.WaitGroup
		inOrder(&wg, call(t, s, "a"), call(t, s, "b"))
		wg.Wait()
		between(t, "the pause", s.requests[1].at.Sub(s.requests[0].at), 42*time.Second, 43*time.Second)
		if s.waits[0].Reason != qwetty.WaitRetryAfter || s.waits[1].Reason != qwetty.WaitPause {
			t.Errorf("got the waits %+v, want WaitRetryAfter and then WaitPause", s.waits)
		}
	})
}

func TestFiveHundredSendsAreServedInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := mock.New(t, mock.WithoutTimeSkip())
		chat := srv.AddChat(qwetty.Chat{})
		distant := testkit.Distant(srv.Transport(), 1).Transport
		var mu sync.Mutex
		left := make([]time.Time, 500)
		c := srv.Client(qwetty.WithHTTPClient(&http.Client{Transport: testkit.Transport(func(r *http.Request) (*http.Response, error) {
			i, _ := strconv.Atoi(r.Header.Get("N"))
			mu.Lock()
			left[i] = time.Now()
			mu.Unlock()
			return distant.RoundTrip(r)
		})}))
		var wg sync.WaitGroup
		for i := range left {
			inOrder(&wg, func() { _, _ = c.Messages.Send(t.Context(), chat.ID, hello, qwetty.WithHeader("N", strconv.Itoa(i))) })
		}
		wg.Wait()
		if len(srv.Sent()) != 500 || testkit.Count(srv, 429) > 0 || !slices.IsSortedFunc(left, time.Time.Compare) {
			t.Errorf("got %d sent and %d refused, want 500 in order and 0; they left at %v", len(srv.Sent()), testkit.Count(srv, 429), left)
		}
	})
}

func TestCancelledCallersLeakNothingAndCostLittle(t *testing.T) {
	const callers = 10_000
	synctest.Test(t, func(t *testing.T) { // which fails on a goroutine that is left
		l := watch()
		s := always(t, ok, qwetty.WithLimiter(l))
		cancelled, cancel := context.WithCancel(t.Context())
		var wg sync.WaitGroup
		var failed atomic.Int64
		for i := range 60 + callers {
			ctx := t.Context()
			if i >= 60 && i%2 == 0 {
				ctx = cancelled
			}
			wg.Go(func() {
				if err := s.get(ctx); errors.Is(err, context.Canceled) {
					failed.Add(1)
				}
			})
			if i == 59 {
				wg.Wait()
			}
		}
		start := time.Now()
		time.AfterFunc(time.Second, cancel)
		wg.Wait()
		s.wantRequests(t, 60+callers/2)
		minutes := time.Duration(callers/2+59) / 60
		between(t, "the time for the rest", time.Since(start), minutes*time.Minute, minutes*time.Minute)
		if int(failed.Load()) != callers/2 || int(l.takes.Load()) > callers || len(s.waits) > 2*callers {
			t.Errorf("got %d cancelled, %d calls of the limiter and %d waits, want %d, at most %d and at most %d",
				failed.Load(), l.takes.Load(), len(s.waits), callers/2, callers, 2*callers)
		}
	})
}

func TestASharedLimiter(t *testing.T) {
	run := func(t *testing.T, srv *mock.Server, clients ...*qwetty.Client) {
		before := testkit.Count(srv, 200)
		var wg sync.WaitGroup
		for i := range 150 {
			wg.Go(func() { _, _ = clients[i%len(clients)].Chats.List(t.Context(), qwetty.ListParams{}) })
		}
		wg.Wait()
		refused, served := testkit.Count(srv, 429), testkit.Count(srv, 200)-before
		if refused > 0 || served != 150 {
			t.Errorf("got %d refused and %d served, want 0 and 150", refused, served)
		}
	}
	t.Run("is kept by all, on the mock's clock", func(t *testing.T) {
		srv, shared := mock.New(t), qwetty.WithLimiter(qwetty.NewLimiter(60, time.Minute))
		run(t, srv, srv.Client(shared), srv.Client(shared), srv.Client(shared))
	})
	t.Run("may fail and come back", func(t *testing.T) {
		srv, l := mock.New(t), watch()
		var log testkit.Buffer
		c := srv.Client(qwetty.WithLimiter(l), qwetty.WithLogger(log.Logger()))
		for _, down := range []bool{false, true, false} {
			l.down.Store(down)
			run(t, srv, c)
		}
		if text := log.String(); strings.Count(text, "pacing alone") != 1 || strings.Count(text, "is back") != 1 {
			t.Errorf("got this log, want one line for the failure and one for the recovery:\n%s", text)
		}
	})
}

func TestASharedLimitAndTheClientsOwnBothHold(t *testing.T) {
	for name, c := range map[string]struct {
		own  qwetty.Option
		want int
	}{"WithRateLimit": {qwetty.WithRateLimit(30, time.Minute), 30}, "WithoutRateLimit": {qwetty.WithoutRateLimit(), 60}} {
		for _, ownFirst := range []bool{true, false} {
			bubble(t, fmt.Sprint(name, ", first: ", ownFirst), func(t *testing.T) {
				shared := qwetty.WithLimiter(qwetty.NewLimiter(60, time.Minute))
				opts := []qwetty.Option{shared, c.own}
				if ownFirst {
					slices.Reverse(opts)
				}
				capped, other := always(t, ok, opts...), always(t, ok, shared)
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				for _, s := range []*script{capped, other} {
					for range 100 {
						_ = s.get(ctx) // those without a slot fail at once
					}
				}
				capped.wantRequests(t, c.want)
				other.wantRequests(t, 60-c.want)
			})
		}
	}
}

func TestALimitPerMinuteIsNotTakenForOnePerHour(t *testing.T) {
	srv := mock.New(t)
	c, start := srv.Client(qwetty.WithRateLimit(1000, time.Hour)), srv.Now()
	for range 300 {
		_, err := c.Chats.List(t.Context(), qwetty.ListParams{})
		must(t, err)
	}
	between(t, "300 calls", srv.Now().Sub(start), 4*time.Minute, 5*time.Minute)
}

var windows = []mock.Window{mock.FixedWindow, mock.ClockWindow, mock.SlidingWindow, mock.BlockingWindow, mock.StrictWindow}

func TestTheLimitIsUsedFullyAndNeverTripped(t *testing.T) {
	for _, window := range windows {
		for _, callers := range []int{1, 50} {
			bubble(t, fmt.Sprintf("window %d, %d callers", window, callers), func(t *testing.T) {
				l := newLoad(t, mock.WithWindow(window))
				l.repeat(callers, l.send)
				share := l.share()
				t.Logf("%.1f%% of the limit", 100*share)
				if refused := testkit.Count(l.Server, 429); refused > 0 || share < 0.98 || l.failed.Load() > 0 {
					t.Errorf("got %d refused, %d failed and %.1f%% of the limit used, want 0, 0 and at least 98%%", refused, l.failed.Load(), 100*share)
				}
			})
		}
	}
}

func TestNoCallFailsWhenTheLimitIsNotOurs(t *testing.T) {
	if testing.Short() {
		t.Skip("a long run")
	}
	for _, window := range windows {
		for _, callers := range []int{1, 50} {
			for name, limit := range map[string]int{"another client on the key": 60, "a lower limit": 30} {
				bubble(t, fmt.Sprintf("%s, window %d, %d callers", name, window, callers), func(t *testing.T) {
					l := newLoad(t, mock.WithWindow(window), mock.WithRateLimit(limit, time.Minute))
					l.repeat(callers, l.send)
					if limit == 60 {
						l.repeat(1, func() error {
							time.Sleep(3 * time.Second)
							_ = l.Client(qwetty.WithMaxAttempts(1)).Do(t.Context(), "GET", "/contacts", nil, nil)
							return nil
						})
					}
					l.wg.Wait()
					refused := 0
					for _, r := range l.Requests() {
						if r.Op == mock.SendMessage && r.Status == http.StatusTooManyRequests {
							refused++
						}
					}
					t.Logf("%d sent, %d refused", len(l.Sent()), refused)
					if l.failed.Load() > 0 || refused > 100 || len(l.Sent()) < 20*loadMinutes {
						t.Errorf("got %d failed, %d refused and %d sent, want 0, at most 100 and at least %d", l.failed.Load(), refused, len(l.Sent()), 20*loadMinutes)
					}
				})
			}
		}
	}
}

func TestA429ForManyIsOnePauseAndNoStampede(t *testing.T) {
	for _, window := range windows {
		bubble(t, fmt.Sprint("window ", window), func(t *testing.T) {
			l := newLoad(t, mock.WithWindow(window))
			for c := l.Client(); len(l.Requests()) < 60; { // someone else has used it all
				must(t, c.Do(t.Context(), "GET", "/chats", nil, nil))
			}
			for range 200 {
				l.wg.Go(func() { _ = l.send() })
			}
			l.wg.Wait()
			if len(l.Sent()) != 200 || testkit.Count(l.Server, 429) > 60 {
				t.Errorf("got %d sent and %d refused, want 200 and at most 60", len(l.Sent()), testkit.Count(l.Server, 429))
			}
		})
	}
}
