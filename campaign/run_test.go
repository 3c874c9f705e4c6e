package campaign_test

import (
	"context"
	"errors"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/campaign"
	"github.com/qwetty-go/qwetty/mock"
)

func TestRun(t *testing.T) {
	inShop(t, "it sends roughly in order, and a repeat is free", func(t *testing.T, s *shop) {
		n := size(10, 50)
		for range n {
			s.add(3, connected)
			s.add(1, noChat)
		}
		o := s.finish(counts{campaign.Sent: 3 * n, campaign.NoChat: n})
		for i, r := range o.results {
			if r.Line > i+10 {
				t.Errorf("result %d is of line %d", i, r.Line)
			}
		}
		s.atMost("seconds", int(o.took.Seconds()), o.requests*11/10+2)

		for line := 4; line <= len(s.list); line += 4 {
			s.addChat(line, connected)
			s.Receive(chatOf(line), "Hello")
		}
		s.finish(counts{campaign.Sent: 4 * n})
		s.atMost("requests of a repeat", s.finish(counts{campaign.Sent: 4 * n}).requests, 0)
	})

	inShop(t, "any message under the key counts", func(t *testing.T, s *shop) {
		s.add(2, connected)
		s.Receive(chatOf(1), "Hello")
		if _, err := s.client().Messages.Notify(t.Context(), s.cfg.Key, phoneOf(1), qwetty.Notification{Text: "Hi"}); err != nil {
			t.Fatal(err)
		}
		s.finish(counts{campaign.Sent: 2})
		s.list[1].Variables["name"] = "Renamed"
		s.atMost("requests", s.finish(counts{campaign.Sent: 2}).requests, 0)
	})

	inShop(t, "an unknown outcome is never sent again", func(t *testing.T, s *shop) {
		s.add(1, connected)
		s.Fail(mock.SendMessage, mock.LostReply())
		s.intercept = func(r *http.Request) *http.Response {
			if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/messages") {
				return failure(http.StatusForbidden)
			}
			return nil
		}
		for range 2 {
			var unknown *qwetty.UnknownOutcomeError
			if err := s.finish(counts{campaign.Unknown: 1}).results[0].Err; !errors.As(err, &unknown) || unknown.ChatID != chatOf(1) {
				t.Errorf("got %v, want an UnknownOutcomeError with the chat", err)
			}
		}
		s.expectPlan(s.plan(s.campaign(s.client())), 1, 0, 0)
	})

	inShop(t, "scattered faults lose nobody", func(t *testing.T, s *shop) {
		n := size(30, 200)
		s.add(n, connected)
		for _, fault := range []mock.Fault{mock.LostReply(), mock.Status(500), mock.LandsLate(time.Minute), mock.RateLimited(10 * time.Minute), mock.Unavailable(time.Second), mock.Slow(time.Minute)} {
			s.Fail(mock.SendMessage, mock.Pass(), mock.Pass(), fault)
		}
		s.Fail(mock.ListChats, mock.Status(502))
		s.atMost("requests", s.finish(counts{campaign.Sent: n}).requests, n+30)
		s.AssertFaultsUsed(t)
	})

	inShop(t, "two runs at once", func(t *testing.T, s *shop) {
		n := size(20, 200)
		s.add(n, connected)
		s.add(5, noChat)
		limiter := qwetty.WithLimiter(qwetty.NewSharedLimiter(s.ledger, "shop", 60, time.Minute))
		here, elsewhere := s.campaign(s.client(limiter)), s.campaign(s.client(limiter))
		var wg sync.WaitGroup
		for _, c := range []*campaign.Campaign{here, here, elsewhere} {
			wg.Go(func() { s.expect(s.run(t.Context(), c), counts{campaign.Sent: n, campaign.NoChat: 5}, nil) })
		}
		wg.Wait()
		s.atMost("requests", len(s.Requests()), n*12/10+10)
	})
}

func TestAStoppedRunResumes(t *testing.T) {
	n := size(30, 200)
	var quota *qwetty.QuotaExceededError
	for name, c := range map[string]struct {
		// stop returns the client and the context of a run that stops early.
		stop   func(*shop) (*qwetty.Client, context.Context)
		isWhy  func(error) bool
		action qwetty.Action
	}{
		"a deadline": {func(s *shop) (*qwetty.Client, context.Context) {
			ctx, cancel := context.WithTimeout(s.t.Context(), 15*time.Second)
			s.t.Cleanup(cancel)
			return s.client(), ctx
		}, is(context.DeadlineExceeded), qwetty.ActionRetry},
		"a context that has ended": {func(s *shop) (*qwetty.Client, context.Context) {
			ctx, cancel := context.WithCancel(s.t.Context())
			cancel()
			return s.client(), ctx
		}, is(context.Canceled), qwetty.ActionRetry},
		"a shutdown": {func(s *shop) (*qwetty.Client, context.Context) {
			client := s.client()
			time.AfterFunc(15*time.Second, func() { _ = client.Shutdown(context.Background()) })
			return client, s.t.Context()
		}, is(qwetty.ErrShutdown), qwetty.ActionRetry},
		"a spent budget": {func(s *shop) (*qwetty.Client, context.Context) {
			return s.client(qwetty.WithLowPriorityBudget(15)), s.t.Context()
		}, is(qwetty.ErrBudgetSpent), qwetty.ActionBlocked},
		"the quota": {func(s *shop) (*qwetty.Client, context.Context) {
			s.SetQuota(15)
			return s.client(), s.t.Context()
		}, func(err error) bool { return errors.As(err, &quota) }, qwetty.ActionBlocked},
	} {
		inShop(t, name, func(t *testing.T, s *shop) {
			s.add(n, connected)
			client, ctx := c.stop(s)
			o := s.run(ctx, s.campaign(client))
			if !c.isWhy(o.err) || qwetty.Advise(o.err).Action != c.action {
				t.Errorf("got %v, want that reason, advised as %s", o.err, c.action)
			}
			sent := len(s.Sent())
			if o.counts[campaign.Sent] != sent || o.counts[campaign.Pending] != n-sent {
				t.Errorf("got %v, want %d sent and the rest pending", o.counts, sent)
			}
			s.atMost("seconds", int(o.took.Seconds()), 20)
			s.SetQuota(-1)
			s.atMost("requests of the resume", s.finish(counts{campaign.Sent: n}).requests, n-sent+10)
		})
	}

	inShop(t, "those who have the message are never pending", func(t *testing.T, s *shop) {
		s.add(1, noChat)
		s.add(10, connected)
		s.finish(counts{campaign.NoChat: 1, campaign.Sent: 10})
		o := s.run(t.Context(), s.campaign(s.client(qwetty.WithLowPriorityBudget(0))))
		s.expect(o, counts{campaign.Pending: 1, campaign.Sent: 10}, qwetty.ErrBudgetSpent)
	})

	// A process dies just before or just after its send has arrived, and writes nothing more.
	for name, hasArrived := range map[string]bool{"a crash before a send": false, "a crash after a send": true} {
		inShop(t, name, func(t *testing.T, s *shop) {
			s.add(n, connected)
			ctx, crash := context.WithCancel(t.Context())
			defer crash()
			s.intercept = func(r *http.Request) *http.Response {
				if r.Method != http.MethodPost || len(s.Sent()) < n/2 {
					return nil
				}
				s.ledger.setDown(true)
				crash()
				if hasArrived {
					return nil
				}
				return failure(http.StatusBadGateway)
			}
			s.run(ctx, s.campaign(s.client()))
			s.intercept = nil
			s.ledger.setDown(false)
			if done := s.plan(s.campaign(s.client())).Done; hasArrived && done >= len(s.Sent()) {
				t.Errorf("the ledger knows of all %d messages, so the crash left none in doubt", done)
			}
			s.finish(counts{campaign.Sent: n})
		})
	}
}

func is(target error) func(error) bool { return func(err error) bool { return errors.Is(err, target) } }

func TestLeavingTheLoop(t *testing.T) {
	for name, leave := range map[string]func(){"break": func() {}, "a panic": func() { panic("in the loop") }} {
		inShop(t, name, func(t *testing.T, s *shop) {
			s.add(30, connected)
			s.Fail(mock.SendMessage, mock.Slow(20*time.Second), mock.Status(502))
			c := s.campaign(s.client())
			start := time.Now()
			var requests int
			func() {
				defer func() { _ = recover() }()
				for _, err := range c.Run(t.Context()) {
					if err != nil {
						t.Error(err)
					}
					requests = len(s.Requests())
					leave()
					break
				}
			}()
			s.atMost("seconds", int(time.Since(start).Seconds()), 25)
			synctest.Wait()
			stacks := make([]byte, 1<<20)
			if text := string(stacks[:runtime.Stack(stacks, true)]); strings.Contains(text, "qwetty/campaign.") {
				t.Errorf("a goroutine is left:\n%s", text)
			}
			time.Sleep(time.Hour)
			s.atMost("later requests, which were on their way", len(s.Requests())-requests, 1)
			if done := s.plan(c).Done; done != len(s.Sent()) {
				t.Errorf("the ledger knows of %d messages, want all %d: the slow send must get its reply", done, len(s.Sent()))
			}
			s.finish(counts{campaign.Sent: 30})
		})
	}

	inShop(t, "at any kind of result", func(t *testing.T, s *shop) {
		s.add(2, connected)
		s.finish(counts{campaign.Sent: 2})
		s.add(3, noChat)
		s.list[4].Phone = "none"
		c := s.campaign(s.client(qwetty.WithLowPriorityBudget(0)))
		for last := 1; last <= 6; last++ {
			pairs := 0
			for _, err := range c.Run(t.Context()) { // Go panics if Run yields after the break
				pairs++
				if (err != nil) != (pairs == 6) {
					t.Errorf("pair %d has the error %v, want one only in the last", pairs, err)
				}
				if pairs == last {
					break
				}
			}
			if pairs != last {
				t.Errorf("got %d pairs, want %d", pairs, last)
			}
		}
	})

	inShop(t, "a slow loop is no outage", func(t *testing.T, s *shop) {
		s.add(7, connected)
		for _, err := range s.campaign(s.client()).Run(t.Context()) {
			if err != nil {
				t.Error(err)
			}
			time.Sleep(4 * time.Hour)
		}
		s.atMost("left out", 7-len(s.received()), 0)
	})
}

func TestAnOutage(t *testing.T) {
	failing := func(isHit func(*http.Request) bool, answer func() *http.Response) func(*shop) func(bool) {
		return func(s *shop) func(bool) {
			var isDown atomic.Bool
			s.intercept = func(r *http.Request) *http.Response {
				if isDown.Load() && isHit(r) {
					return answer()
				}
				return nil
			}
			return isDown.Store
		}
	}
	all := func(*http.Request) bool { return true }
	sends := func(r *http.Request) bool { return r.Method == http.MethodPost }
	// Each returns the switch of its outage.
	for name, prepare := range map[string]func(*shop) func(isDown bool){
		"502 from a proxy": failing(all, func() *http.Response { return reply(502, "Bad Gateway") }),
		"404 from a proxy": failing(all, func() *http.Response { return reply(404, "no route") }),
		"500 to sends":     failing(sends, func() *http.Response { return failure(500) }),
		"503 with a wait": failing(all, func() *http.Response {
			r := failure(503)
			r.Header.Set("Retry-After", "1")
			return r
		}),
		"the ledger":         func(s *shop) func(bool) { return s.ledger.setDown },
		"a read-only ledger": func(s *shop) func(bool) { return s.ledger.failsWrites.Store },
	} {
		for when, after := range map[string]time.Duration{"at the start": 0, "midway": 12 * time.Second} {
			inShop(t, name+" "+when, func(t *testing.T, s *shop) {
				n, minutes := size(8, 100), size(15, 60)
				for range n {
					s.add(2, connected)
					s.add(1, noChat)
				}
				const firstTries = 10 // the requests before the pauses are long
				setDown := prepare(s)
				c := s.campaign(s.client())
				setDown(after == 0)
				var wg sync.WaitGroup
				wg.Go(func() {
					time.Sleep(after)
					setDown(true)
					before := s.requests.Load()
					time.Sleep(time.Duration(minutes) * time.Minute)
					s.atMost("requests meanwhile", int(s.requests.Load()-before), 5*minutes+firstTries)
					s.atMost("failed ledger operations", int(s.ledger.failures.Load()), 40*minutes)
					setDown(false)
				})
				o := s.run(t.Context(), c)
				wg.Wait()
				s.expect(o, counts{campaign.Sent: 2 * n, campaign.NoChat: n}, nil)
				s.atMost("minutes after it", int(o.took.Minutes())-minutes, 2*n/60+6)
			})
		}
	}

	inShop(t, "of over three hours", func(t *testing.T, s *shop) {
		s.add(20, connected)
		c := s.campaign(s.client())
		s.ledger.setDown(true)
		o := s.run(t.Context(), c)
		s.expect(o, counts{campaign.Pending: 20}, errLedgerDown)
		if o.took != 3*time.Hour || qwetty.Advise(o.err).Action != qwetty.ActionRetry {
			t.Errorf("got %v after %v, want a retry after three hours", o.err, o.took)
		}
		s.ledger.setDown(false)
		s.finish(counts{campaign.Sent: 20})
	})
}

// Only a row from further on can succeed here: the broken ones alone take longer than a run's patience.
func TestALongBrokenStretchKeepsNobodyOut(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes many simulated hours")
	}
	inShop(t, "200 of 300", func(t *testing.T, s *shop) {
		s.add(300, connected)
		s.breakChats(func(line int) bool { return line <= 200 })
		o := s.run(t.Context(), s.campaign(s.client()))
		s.expect(o, counts{campaign.Sent: 100, campaign.Pending: 200}, o.err)
	})
}

// breakChats makes the messages of some chats answer 500, to sends and to reads.
func (s *shop) breakChats(isBroken func(line int) bool) {
	broken := map[string]bool{}
	for _, r := range s.list {
		broken["/api/v1/chats/"+chatOf(r.Line)+"/messages"] = isBroken(r.Line)
	}
	s.intercept = func(r *http.Request) *http.Response {
		if broken[r.URL.Path] {
			return failure(500)
		}
		return nil
	}
}

func TestChatsThatAlwaysFailDoNotKeepOutTheOthers(t *testing.T) {
	for name, isBroken := range map[string]func(line int) bool{
		"first":     func(line int) bool { return line <= 12 },
		"scattered": func(line int) bool { return line%8 == 0 },
	} {
		inShop(t, name, func(t *testing.T, s *shop) {
			s.add(100, connected)
			s.breakChats(isBroken)
			var wg sync.WaitGroup
			wg.Go(func() {
				time.Sleep(12 * time.Minute)
				s.atMost("healthy chats without the message after 12 minutes", 88-len(s.Sent()), 0)
			})
			o := s.run(t.Context(), s.campaign(s.client()))
			wg.Wait()
			s.expect(o, counts{campaign.Sent: 88, campaign.Pending: 12}, o.err)
			if qwetty.Advise(o.err).Action != qwetty.ActionRetry {
				t.Errorf("got %v, want it advised as a retry", o.err)
			}
			s.atMost("requests", o.requests, 100+5*int(o.took.Minutes()))
			s.intercept = nil
			s.finish(counts{campaign.Sent: 100})
		})
	}
}
