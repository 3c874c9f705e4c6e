package qwetty_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
	"github.com/qwetty-go/qwetty/mock"
)

func every(d time.Duration) func() time.Duration { return func() time.Duration { return d } }

func atRandom(perMinute float64) func() time.Duration {
	rng := rand.New(rand.NewPCG(1, 0))
	return func() time.Duration { return time.Duration(rng.ExpFloat64() * float64(time.Minute) / perMinute) }
}

func TestASendBesideAWalkWaitsLittle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLoad(t, mock.WithWindow(mock.SlidingWindow))
		l.repeat(1, l.walk)
		wantP99(t, l.arrive(every(10*time.Second), l.send), 3*time.Second)
		l.wantFullUse(t)
	})
}

func TestAWalkBesideSendingLoopsGetsItsTurn(t *testing.T) {
	bubble(t, "one page beside one loop", func(t *testing.T) {
		l := newLoad(t, mock.WithWindow(mock.SlidingWindow))
		l.repeat(1, l.send)
		took := l.arrive(every(67*time.Second), l.walk)
		t.Logf("at worst %v", slices.Max(took).Round(ms))
		between(t, "the slowest walk", slices.Max(took), 0, time.Minute+time.Second)
		l.wantFullUse(t)
	})
	bubble(t, "a long walk beside two loops", func(t *testing.T) {
		l := newLoad(t, mock.WithWindow(mock.SlidingWindow))
		l.repeat(2, l.send)
		l.repeat(1, l.walk)
		l.wantFullUse(t)
		perMinute := float64(len(l.Requests())-len(l.Sent())) / loadMinutes
		t.Logf("%.1f pages a minute", perMinute)
		if perMinute < 8 {
			t.Errorf("%.1f pages a minute, want 8", perMinute)
		}
	})
}

func TestASendBesideACampaignWaitsLittle(t *testing.T) {
	if testing.Short() {
		t.Skip("a long run")
	}
	for _, c := range []struct {
		name           string
		gap            func() time.Duration
		workers, walks int
		p99            time.Duration
	}{
		{"every 10 s", every(10 * time.Second), 1, 0, 3 * time.Second},
		{"every 10 s", every(10 * time.Second), 8, 0, 3 * time.Second},
		{"every 10 s", every(10 * time.Second), 3000, 0, 3 * time.Second},
		{"20 a minute at random", atRandom(20), 1, 0, 5 * time.Second},
		{"20 a minute at random", atRandom(20), 8, 0, 5 * time.Second},
		{"20 a minute at random", atRandom(20), 3000, 0, 5 * time.Second},
		{"every 10 s, with a crawl too", every(10 * time.Second), 8, 1, 3 * time.Second},
	} {
		bubble(t, fmt.Sprintf("%s, %d workers", c.name, c.workers), func(t *testing.T) {
			l := newLoad(t, mock.WithWindow(mock.SlidingWindow))
			var taken atomic.Int64
			for range c.workers {
				l.wg.Go(func() {
					for taken.Add(1) <= 3000 {
						_, err := l.client.Messages.Send(t.Context(), l.chatID, hello, low)
						l.count(err)
					}
				})
			}
			l.repeat(c.walks, l.walk)
			wantP99(t, l.arrive(c.gap, l.send), c.p99)
			l.wantFullUse(t)
		})
	}
}

func TestEachLowerLaneGetsOneSlotInSix(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := always(t, respond(200, `{"data":[]}`), qwetty.WithRateLimit(1, time.Minute))
		var wg sync.WaitGroup
		direct := func() { _ = s.Do(t.Context(), "GET", "d", nil, nil) }
		bulk := func() { _ = s.Do(t.Context(), "GET", "l", nil, nil, low) }
		walk := func() { _, _ = qwetty.Paginate[string](s.Client, "w", qwetty.ListParams{}).Next(t.Context()) }
		inOrder(&wg, direct, bulk, bulk, bulk, walk, walk, walk)
		inOrder(&wg, slices.Repeat([]func(){direct}, 9)...)
		wg.Wait()
		if want := "d d d d d w l d d d d w l d w l"; s.order() != want {
			t.Errorf("order %s, want %s", s.order(), want)
		}
	})
}

func TestTheLimiterCausesNoUnknownOutcome(t *testing.T) {
	for name, c := range map[string]struct {
		gap     func() time.Duration
		minSent int
	}{
		"55 a minute at random": {atRandom(55), 3100},
		"70 a minute at random": {atRandom(70), 3400}, // a slot stays empty if nobody comes in time
		"70 a minute evenly":    {func() time.Duration { return time.Minute / 70 }, 3600 * 97 / 100},
	} {
		bubble(t, name, func(t *testing.T) {
			l := newLoad(t, mock.WithWindow(mock.SlidingWindow))
			l.end = time.Now().Add(time.Hour)
			calls := len(l.arrive(c.gap, func() error {
				_, err := l.client.Messages.Send(within(t, 4*time.Second), l.chatID, hello)
				if err != nil && !qwetty.IsRetryable(err) {
					t.Errorf("got the error %v, want none or a retryable one", err)
				}
				return err
			}))
			t.Logf("%d of %d sent, %d unknown, %.1f%% of the limit", len(l.Sent()), calls, l.unknown.Load(), 100*l.share())
			if l.unknown.Load() > 0 || testkit.Count(l.Server, 429) > 0 || len(l.Sent()) < c.minSent {
				t.Errorf("%d unknown, %d 429s and %d sent; want none, none and %d", l.unknown.Load(), testkit.Count(l.Server, 429), len(l.Sent()), c.minSent)
			}
		})
	}
}

func TestTheReserveBeforeADeadline(t *testing.T) {
	for _, c := range []struct {
		name           string
		wait, deadline time.Duration
		sent           bool
	}{
		{"no wait", 0, ms, true},
		{"2 s are left", 10 * time.Second, 12 * time.Second, true},
		{"less than 2 s are left", 10 * time.Second, 11900 * ms, false},
		{"half is left", 500 * ms, time.Second, true},
		{"less than half is left", 600 * ms, time.Second, false},
	} {
		bubble(t, c.name, func(t *testing.T) {
			s := always(t, ok, qwetty.WithRateLimit(1, time.Minute))
			must(t, s.get(t.Context()))
			time.Sleep(time.Minute - c.wait)
			err := s.send(within(t, c.deadline))
			if c.sent {
				must(t, err)
				return
			}
			wantRefusal(t, err, "too close to the context's deadline")
			must(t, s.get(within(t, c.deadline))) // a read needs no reserve
			s.wantRequests(t, 2)
		})
	}
	bubble(t, "a backoff is a wait", func(t *testing.T) {
		s := play(t, then(respond(503, `{"success":false}`, "Retry-After", "8"), ok))
		err := s.send(within(t, 9500*ms))
		if as[*qwetty.APIError](t, err).StatusCode != 503 || !qwetty.IsRetryable(err) {
			t.Errorf("got %v, want the 503 as retryable", err)
		}
		s.wantRequests(t, 1)
	})
}

func wantRefusal(t *testing.T, err error, cause string) {
	t.Helper()
	limited := as[*qwetty.RateLimitError](t, err)
	if limited.RetryAfter <= 0 || !qwetty.IsRetryable(err) || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), "nothing was sent") {
		t.Errorf("got %v with RetryAfter %v, want a retryable refusal that says %q", err, limited.RetryAfter, cause)
	}
}

func TestTheQuotaEmptiesTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLoad(t)
		l.SetQuota(0)
		start := time.Now()
		errs := make([]error, 1000)
		for i := range errs {
			l.wg.Go(func() { errs[i] = l.send() })
		}
		l.wg.Wait()
		between(t, "the last failure", time.Since(start), 0, time.Second)
		distinct := map[*qwetty.QuotaExceededError]bool{}
		for _, err := range errs {
			distinct[as[*qwetty.QuotaExceededError](t, err)] = true
		}
		if len(l.Requests()) != 60 || len(distinct) != len(errs) {
			t.Errorf("%d requests and %d distinct errors, want 60 and 1000", len(l.Requests()), len(distinct))
		}
		l.SetQuota(1) // the plan was raised
		must(t, l.send())
	})
}

func TestShutdown(t *testing.T) {
	bubble(t, "leaves no send in doubt", func(t *testing.T) {
		l := newLoad(t)
		for range 100 {
			l.wg.Go(func() {
				err := l.send()
				l.count(err)
				if err != nil && (!errors.Is(err, qwetty.ErrShutdown) || !qwetty.IsRetryable(err)) {
					t.Errorf("got %v, want a retryable ErrShutdown", err)
				}
			})
		}
		time.Sleep(10 * ms)
		if got, want := l.client.Stats(), (qwetty.Stats{Requests: 60, Queued: 40, InFlight: 60}); got != want {
			t.Errorf("before: %+v, want %+v", got, want)
		}
		must(t, l.client.Shutdown(within(t, time.Second)))
		if got, want := l.client.Stats(), (qwetty.Stats{Requests: 60}); got != want || len(l.Sent()) != 60 {
			t.Errorf("after: %+v and %d sent, want %+v and 60", got, len(l.Sent()), want)
		}
		l.wg.Wait()
		if err := l.send(); !errors.Is(err, qwetty.ErrShutdown) || l.failed.Load() != 40 {
			t.Errorf("%d failed, want 40; a later call got %v", l.failed.Load(), err)
		}
		must(t, l.client.Shutdown(t.Context()))
	})
	for name, c := range map[string]struct {
		first     http.HandlerFunc
		retryable bool
	}{"a 429": {respond(429, limitBody), true}, "a doubtful attempt": {badGateway, false}} {
		bubble(t, "ends the wait after "+name, func(t *testing.T) {
			s := play(t, then(c.first, ok))
			time.AfterFunc(ms, func() { _ = s.Shutdown(t.Context()) })
			err := s.send(within(t, time.Hour), qwetty.WithAtLeastOnce())
			between(t, "the call", time.Since(s.requests[0].at), ms, ms)
			if !errors.Is(err, qwetty.ErrShutdown) || qwetty.IsRetryable(err) != c.retryable {
				t.Errorf("got %v, want ErrShutdown, retryable: %t", err, c.retryable)
			}
		})
	}
	bubble(t, "cancels nothing when its context ends", func(t *testing.T) {
		s := always(t, slow(10*time.Second, ok))
		result := make(chan error)
		go func() { result <- s.send(t.Context()) }()
		synctest.Wait()
		if err := s.Shutdown(within(t, time.Second)); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v, want the context's error", err)
		}
		must(t, <-result)
	})
}

// A farLimiter answers after a delay, as Redis does from another zone.
type farLimiter struct{ qwetty.Limiter }

func (l farLimiter) Take(ctx context.Context, r qwetty.SlotRequest) (qwetty.SlotGrant, error) {
	time.Sleep(2 * ms)
	r.Now = time.Now()
	return l.Limiter.Take(ctx, r)
}

func TestClientsOfOneLimiterTakeTurns(t *testing.T) {
	for name, c := range map[string]struct {
		bulk  []qwetty.RequestOption
		limit time.Duration
	}{"beside direct sends": {nil, 2 * time.Minute}, "beside a campaign": {[]qwetty.RequestOption{low}, 5 * time.Second}} {
		bubble(t, name, func(t *testing.T) {
			l, shared := newLoad(t, mock.WithWindow(mock.SlidingWindow)), watch()
			near := l.Client(qwetty.WithHTTPClient(testkit.Distant(l.Transport(), 2)), qwetty.WithLimiter(shared))
			l.client = l.Client(qwetty.WithHTTPClient(testkit.Distant(l.Transport(), 3)), qwetty.WithLimiter(farLimiter{shared}))
			l.repeat(50, func() error {
				_, err := near.Messages.Send(t.Context(), l.chatID, hello, c.bulk...)
				return err
			})
			took := l.arrive(every(20*time.Second), l.send)
			t.Logf("at worst %v, with %d questions for %d requests", slices.Max(took).Round(ms), shared.takes.Load(), len(l.Requests()))
			between(t, "the far client's longest call", slices.Max(took), 0, c.limit)
			l.wantFullUse(t)
			if int(shared.takes.Load()) > 4*len(l.Requests()) {
				t.Errorf("got %d calls of the limiter for %d requests, want at most 4 for each", shared.takes.Load(), len(l.Requests()))
			}
		})
	}
}

func TestRequestBudget(t *testing.T) {
	one := qwetty.WithRateLimit(1, time.Minute)
	bubble(t, "counts attempts", func(t *testing.T) {
		s := play(t, then(ok, unavailable), qwetty.WithRequestBudget(3), one)
		must(t, s.get(t.Context()))
		mustBe[*qwetty.RateLimitError](t, s.get(within(t, time.Second))) // costs nothing

		err := s.get(t.Context())
		mustBe[*qwetty.APIError](t, err)
		if !errors.Is(err, qwetty.ErrBudgetSpent) || qwetty.IsRetryable(err) {
			t.Errorf("the call that spent the budget: got the error %v, want ErrBudgetSpent that is not retryable", err)
		}
		if err := s.send(t.Context()); !errors.Is(err, qwetty.ErrBudgetSpent) || errors.Is(err, qwetty.ErrOutcomeUnknown) {
			t.Errorf("a later send: got the error %v, want ErrBudgetSpent without ErrOutcomeUnknown", err)
		}
		between(t, "the time after the last attempt", time.Since(s.requests[2].at), 0, 0)
		s.wantRequests(t, 3)
	})
	bubble(t, "is not held by a queued call", func(t *testing.T) {
		s := play(t, then(slow(time.Second, unavailable), ok), qwetty.WithRequestBudget(2), one)
		queued, cancel := context.WithCancel(t.Context())
		time.AfterFunc(ms, func() { _ = s.get(queued) })
		time.AfterFunc(10*time.Second, cancel)
		must(t, s.get(t.Context()))
	})
	bubble(t, "empties the queue once it is spent", func(t *testing.T) {
		s := always(t, ok, qwetty.WithRequestBudget(2), one)
		var wg sync.WaitGroup
		start := time.Now()
		inOrder(&wg, slices.Repeat([]func(){func() { _ = s.get(t.Context()) }}, 5)...)
		wg.Wait()
		between(t, "the last refusal", time.Since(start), time.Minute, time.Minute)
		s.wantRequests(t, 2)
	})
}
