package qwetty_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/mock"
)

// waitAfter repeats a job as advised for so long, and returns the last wait.
func waitAfter(t *testing.T, d time.Duration, job func() error) (wait time.Duration) {
	t.Helper()
	for start := time.Now(); time.Since(start) < d; time.Sleep(wait) {
		err := job()
		advice := qwetty.Advise(fmt.Errorf("the job: %w", err))
		if advice.Action != qwetty.ActionRetry {
			t.Fatalf("got %s for %v, want a retry", advice.Action, err)
		}
		wait = advice.After
	}
	return wait
}

func TestTheAdvisedWaitGrows(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		s, start, last := always(t, badGateway, oneAttempt), time.Now(), time.Second
		for time.Since(start) < 3*time.Hour {
			wait, want := qwetty.Advise(s.get(t.Context())).After, max(min(time.Since(start)/8, 10*time.Minute), time.Second)
			between(t, fmt.Sprint("the wait after ", time.Since(start)), wait, max(want*3/4, time.Second), want)
			time.Sleep(wait)
			last = wait
		}
		between(t, "the last wait", last, 450*time.Second, 10*time.Minute)
	})
}

func TestWhichFailuresSlowAJob(t *testing.T) {
	noKey := qwetty.WithAPIKeyFunc(func(context.Context) (string, error) { return "", errors.New("the vault is down") })
	get := func(ctx context.Context, s *script) error { return s.get(ctx) }
	notify := func(ctx context.Context, s *script) error {
		_, err := s.Messages.Notify(ctx, "k", customer, notice)
		return err
	}
	sendOnce := func(ctx context.Context, s *script) error {
		_, err := s.Messages.SendOnce(ctx, "k", "c1", hello)
		return err
	}
	crawl := func(ctx context.Context, s *script) error {
		_, err := collect(s.Chats.All(ctx, qwetty.ListParams{}))
		return err
	}
	for name, c := range map[string]struct {
		reply    http.HandlerFunc
		option   qwetty.Option
		job      func(context.Context, *script) error
		isSlowed bool
	}{
		"a 502":                     {badGateway, low, get, true},
		"a page of a crawl":         {badGateway, oneAttempt, crawl, true},
		"a lookup":                  {badGateway, oneAttempt, notify, true},
		"a request that hangs":      {slow(time.Hour, ok), oneAttempt, get, true},
		"a 500 that is not settled": {badGateway, oneAttempt, sendOnce, true},
		"a key function":            {ok, noKey, get, true},
		"the same, in Notify":       {ok, noKey, notify, true},
		"a 429 that names no wait":  {respond(429, ""), oneAttempt, get, true},
		"a 429 that names one":      {respond(429, "", "Retry-After", "30"), oneAttempt, get, false},
	} {
		bubble(t, name, func(t *testing.T) {
			s := always(t, c.reply, c.option, qwetty.WithLedger(qwetty.NewMemoryLedger()))
			wait := waitAfter(t, time.Hour, func() error { return c.job(within(t, 10*time.Second), s) })
			if (wait > 4*time.Minute) != c.isSlowed {
				t.Errorf("after an hour the wait is %v, want slowed: %t", wait, c.isSlowed)
			}
		})
	}
}

func TestAJobThatOnlyWaitsForASlotIsNotSlowed(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		s := always(t, ok, qwetty.WithRateLimit(1, 10*time.Second))
		wait := waitAfter(t, time.Hour, func() error {
			must(t, s.send(t.Context())) // another job is always first
			return s.get(within(t, time.Second))
		})
		between(t, "the wait", wait, time.Second, 11*time.Second)
	})
}

func TestALookupThatMakesProgressIsNotSlowed(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		s := newBookShop(t, 3000, mock.WithoutTimeSkip())
		s.OnRequest(func(mock.Request) { time.Sleep(1500 * time.Millisecond) })
		c := s.process()
		wait := waitAfter(t, 40*time.Second, func() error {
			_, err := c.Chats.FindByPhone(within(t, 5*time.Second), numberOf(noChat))
			return err
		})
		between(t, "the wait", wait, time.Second, time.Second)
	})
}

func TestEachCallHasItsOwnWait(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		isDown := true
		s := always(t, func(w http.ResponseWriter, r *http.Request) {
			if isDown && !strings.Contains(r.URL.Path, "healthy") {
				badGateway(w, r)
				return
			}
			ok(w, r)
		}, oneAttempt)
		get := func(id string, opts ...qwetty.RequestOption) error {
			_, err := s.Chats.Get(t.Context(), id, opts...)
			return err
		}
		stuck := func() error {
			must(t, get("healthy"))
			return get("a")
		}
		wantFresh := func(what string, err error) {
			t.Helper()
			between(t, what, qwetty.Advise(err).After, time.Second, time.Second)
		}
		between(t, "beside successes", waitAfter(t, time.Hour, stuck), 4*time.Minute, 8*time.Minute)
		wantFresh("another id", get("b"))
		wantFresh("another query", get("a", qwetty.WithQuery("x", "1")))
		between(t, "joined errors", qwetty.Advise(errors.Join(get("c"), stuck())).After, 4*time.Minute, 10*time.Minute)
		isDown = false
		must(t, get("a"))
		isDown = true
		wantFresh("after a success", get("a"))
		waitAfter(t, time.Hour, stuck)
		time.Sleep(time.Hour)
		wantFresh("after an hour without a try", get("a"))
	})
}

func TestAnOutageHoldsLowPriorityReads(t *testing.T) {
	for name, reply := range map[string]http.HandlerFunc{"a 502": badGateway, "Qwetty's 503": respond(503, `{"success":false}`, "Retry-After", "1")} {
		bubble(t, name, func(t *testing.T) {
			isDown := true
			s := always(t, func(w http.ResponseWriter, r *http.Request) {
				if isDown {
					reply(w, r)
					return
				}
				ok(w, r)
			}, oneAttempt)
			var err error
			for i := range 600 {
				_, err = s.Chats.Get(within(t, time.Second), fmt.Sprint(i), low)
				time.Sleep(time.Second)
			}
			if len(s.requests) > 20 || !strings.Contains(err.Error(), "reads are held") || strings.Contains(err.Error(), "write") || !qwetty.IsRetryable(err) {
				t.Errorf("%d requests and the error %v, want at most 20 and a held read", len(s.requests), err)
			}
			isDown = false
			must(t, s.get(within(t, time.Second))) // an ordinary read is not held, and its answer ends the hold
			must(t, s.get(within(t, 3*time.Second), low))
		})
	}
}

func TestTheWaitForAnUnstableListGrowsFromAMinute(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		next := 0
		s := always(t, func(w http.ResponseWriter, r *http.Request) {
			next++
			if r.URL.Query().Get("page") > "2" {
				fmt.Fprint(w, `{"data":[]}`)
				return
			}
			fmt.Fprintf(w, `{"data":[{"id":"%d"}]}`, next)
		})
		crawl := func() error {
			_, err := collect(s.Chats.All(t.Context(), qwetty.ListParams{}))
			return err
		}
		between(t, "the first wait", waitAfter(t, time.Second, crawl), time.Minute, time.Minute)
		between(t, "after an hour", waitAfter(t, time.Hour, crawl), 4*time.Minute, 8*time.Minute)
	})
}
