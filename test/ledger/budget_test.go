package ledger

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
	"github.com/qwetty-go/qwetty/mock"
)

const day = 24 * time.Hour

var (
	low   = qwetty.WithLowPriority()
	hello = qwetty.MessageSendParams{Content: "Hello"}
)

func budgeted(srv *mock.Server, l qwetty.Ledger, n int, opts ...qwetty.Option) *qwetty.Client {
	return srv.Client(append(opts, qwetty.WithLedger(l), qwetty.WithLowPriorityBudget(n))...)
}

func wantLeft(t *testing.T, c *qwetty.Client, want int) {
	t.Helper()
	if got, err := c.LowPriorityBudgetLeft(t.Context()); got != want || err != nil {
		t.Errorf("%d requests are left (%v), want %d", got, err, want)
	}
}

// A kill cuts a process off from the ledger and the network, at a random write.
func TestFourProcessesWithTwentyRestartsSpendOneBudget(t *testing.T) {
	const budget = 2500
	onEveryBackend(t, func(t *testing.T, b backend) {
		connect, srv := b(t), mock.New(t, mock.WithoutRateLimit())
		for range 40 {
			srv.Fail(mock.AnyOp, append(slices.Repeat([]mock.Fault{mock.Pass()}, 50), mock.Status(500), mock.LostReply())...)
		}
		var wg sync.WaitGroup
		for p := range uint64(4) {
			l, rng := connect(t), rand.New(rand.NewPCG(p, 0))
			wg.Go(func() {
				for restarts := range 6 {
					killAt := int64(20 + rng.IntN(60))
					if restarts == 5 {
						killAt = 2 * budget
					}
					runProcess(t, srv, &watched{Ledger: l}, budget, killAt)
				}
			})
		}
		wg.Wait()
		t.Logf("%d requests", len(srv.Requests()))
		if got := len(srv.Requests()); got > budget || got < 2475 {
			t.Errorf("got %d requests, want 2,475 to 2,500", got)
		}
		wantLeft(t, budgeted(srv, connect(t), budget), 0)
	})
}

func runProcess(t *testing.T, srv *mock.Server, l *watched, budget int, killAt int64) {
	ctx, kill := context.WithCancel(t.Context())
	defer kill()
	network := testkit.Transport(func(r *http.Request) (*http.Response, error) {
		if l.writes.Load() >= killAt {
			l.isDown.Store(true)
			kill()
			return nil, errDown
		}
		return srv.Transport().RoundTrip(r)
	})
	c := budgeted(srv, l, budget, low, qwetty.WithoutRateLimit(), qwetty.WithHTTPClient(&http.Client{Transport: network}))
	for ctx.Err() == nil {
		err := list(ctx, c)
		if errors.Is(err, qwetty.ErrBudgetSpent) {
			return
		}
		if err != nil && qwetty.Advise(err).Action != qwetty.ActionRetry {
			t.Error(err)
			return
		}
	}
}

func TestManyCallersGetExactlyTheBudget(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, b backend) {
		srv := mock.New(t, mock.WithoutRateLimit())
		c := budgeted(srv, b(t)(t), 150, low, qwetty.WithoutRateLimit())
		var wg sync.WaitGroup
		for range 300 {
			wg.Go(func() {
				if err := list(t.Context(), c); err != nil && !errors.Is(err, qwetty.ErrBudgetSpent) {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		if len(srv.Requests()) != 150 {
			t.Errorf("got %d requests, want 150", len(srv.Requests()))
		}
	})
}

func TestLiveSendsGoOnAfterTheBudget(t *testing.T) {
	srv, l := mock.New(t), &watched{Ledger: qwetty.NewMemoryLedger()}
	chat := srv.AddChat(qwetty.Chat{}).ID
	c := budgeted(srv, l, 1)
	srv.Fail(mock.SendMessage, mock.LostReply())
	_, err := c.Messages.SendOnce(t.Context(), "campaign", chat, hello, low)
	if !errors.Is(err, qwetty.ErrOutcomeUnknown) || qwetty.Advise(err).Action != qwetty.ActionBlocked {
		t.Fatalf("got %v, want an attempt in doubt that the budget keeps from being settled", err)
	}
	var wg sync.WaitGroup
	for i := range 200 { // most of these queue
		wg.Go(func() {
			if _, err := c.Messages.SendOnce(t.Context(), fmt.Sprint("order ", i), chat, qwetty.MessageSendParams{Content: fmt.Sprint(i)}); err != nil {
				t.Error(err)
			}
		})
		wg.Go(func() {
			if err := list(t.Context(), c, low); !errors.Is(err, qwetty.ErrBudgetSpent) {
				t.Errorf("a low-priority call gave %v, want ErrBudgetSpent", err)
			}
		})
	}
	wg.Wait()
	if _, err := c.Messages.SendOnce(t.Context(), "campaign", chat, hello, low); err != nil || len(srv.Sent()) != 201 {
		t.Errorf("got %v and %d messages, want the campaign's settled, and 201", err, len(srv.Sent()))
	}
	before := l.writes.Load()
	if err := list(t.Context(), c); err != nil || l.writes.Load() != before {
		t.Errorf("a live call gave %v and %d writes, want neither", err, l.writes.Load()-before)
	}
}

func TestEveryKindOfRequestCounts(t *testing.T) {
	srv := mock.New(t, mock.WithSampleData())
	c := budgeted(srv, qwetty.NewMemoryLedger(), 100)
	srv.Fail(mock.ListChats, mock.Status(503))
	srv.Fail(mock.SendMessage, mock.LostReply())
	if _, err := c.Messages.Notify(t.Context(), "key", "6200000000240", qwetty.Notification{Text: "Hello"}, low); err != nil {
		t.Fatal(err)
	}
	if _, err := c.Chats.FindByPhone(t.Context(), "6281234567890", low); !errors.Is(err, qwetty.ErrNotFound) {
		t.Fatal(err)
	}
	for _, err := range c.Contacts.All(t.Context(), qwetty.ListParams{}, low) {
		if err != nil {
			t.Fatal(err)
		}
	}
	wantLeft(t, c, 100-len(srv.Requests()))
}

func TestNoSpanOf31DaysHasMoreThanTheBudget(t *testing.T) {
	const budget = 100
	srv, rng := mock.New(t), rand.New(rand.NewPCG(1, 0))
	c := budgeted(srv, qwetty.NewMemoryLedger(), budget, low)
	for start := srv.Now(); srv.Now().Sub(start) < 330*day; srv.Advance(time.Duration(rng.Int64N(int64(4 * time.Hour)))) {
		if err := list(t.Context(), c); err != nil && !errors.Is(err, qwetty.ErrBudgetSpent) {
			t.Fatal(err)
		}
	}
	requests := srv.Requests()
	for i, r := range requests[budget:] {
		if span := r.Time.Sub(requests[i].Time); span <= 31*day {
			t.Fatalf("%d requests came within %v", budget+1, span)
		}
	}
	if len(requests) < 10*budget {
		t.Errorf("got %d requests in 330 days, want at least %d", len(requests), 10*budget)
	}
}

func TestTheErrorSaysWhenRequestsComeFree(t *testing.T) {
	srv, l := mock.New(t), qwetty.NewMemoryLedger()
	for range 3 {
		_ = list(t.Context(), budgeted(srv, l, 3), low)
		srv.Advance(day)
	}
	c := budgeted(srv, l, 2) // lowered, so two must come free
	err := list(t.Context(), c, low)
	free, parseErr := time.Parse(time.RFC3339, regexp.MustCompile(`\d{4}-\S+Z`).FindString(fmt.Sprint(err)))
	if parseErr != nil || qwetty.IsRetryable(err) {
		t.Fatalf("got %v, want a time, and no retry", err)
	}
	srv.Advance(free.Sub(srv.Now()) - time.Minute)
	wantLeft(t, c, 0)
	srv.Advance(time.Minute)
	wantLeft(t, c, 1)
	if err := list(t.Context(), budgeted(srv, l, 0), low); !errors.Is(err, qwetty.ErrBudgetSpent) {
		t.Errorf("a budget of 0 gave %v, want ErrBudgetSpent", err)
	}
}

func TestWhatIsNotSentIsGivenBack(t *testing.T) {
	srv, l := mock.New(t), qwetty.NewMemoryLedger()
	closed, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	_ = closed.Close()
	unreachable := budgeted(srv, l, 10, low, qwetty.WithHTTPClient(&http.Client{}), qwetty.WithBaseURL("http://"+closed.Addr().String()))
	if err := list(t.Context(), unreachable); err == nil {
		t.Fatal("got no error, want a refused connection")
	}
	wantLeft(t, unreachable, 10)

	c := budgeted(srv, failsFor{l, "chat:"}, 10, low)
	if _, err := c.Messages.SendOnce(t.Context(), "key", "chat", hello); !errors.Is(err, errDown) {
		t.Fatalf("got %v, want the failure to record the attempt", err)
	}
	wantLeft(t, c, 10)
}

type failsFor struct {
	qwetty.Ledger
	prefix string
}

func (f failsFor) Swap(ctx context.Context, key string, old, next []byte, keep time.Duration) (bool, error) {
	if strings.HasPrefix(key, f.prefix) {
		return false, errDown
	}
	return f.Ledger.Swap(ctx, key, old, next, keep)
}

func TestAFailingLedgerStopsOnlyLowPriorityCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv, l := mock.New(t, mock.WithoutTimeSkip()), &watched{Ledger: qwetty.NewMemoryLedger()}
		c := budgeted(srv, l, 10)
		wantStopped := func(cause string) {
			t.Helper()
			before := len(srv.Requests())
			_, err := c.Messages.Send(t.Context(), "chat", hello, low)
			if !qwetty.IsRetryable(err) || errors.Is(err, qwetty.ErrOutcomeUnknown) || !strings.Contains(err.Error(), cause) {
				t.Errorf("got %v, want a retryable error with %q", err, cause)
			}
			if err := list(t.Context(), c); err != nil || len(srv.Requests()) != before+1 {
				t.Errorf("got %v and %d requests, want only the live one", err, len(srv.Requests())-before)
			}
		}
		if err := list(t.Context(), c, low); err != nil {
			t.Fatal(err)
		}
		stall := func(func()) {}
		l.aroundSwap.Store(&stall)
		wantStopped("the ledger failed")
		withDamage(t, l, l.onlyKey(t), func(string) { wantStopped("damaged") })
		l.isDown.Store(true)
		wantStopped(errDown.Error())
	})
}

func TestABudgetNeedsALedger(t *testing.T) {
	key, l := qwetty.WithAPIKey("key"), qwetty.WithLedger(qwetty.NewMemoryLedger())
	_, noLedger := qwetty.NewClient(key, qwetty.WithLowPriorityBudget(1))
	_, negative := qwetty.NewClient(key, l, qwetty.WithLowPriorityBudget(-1))
	_, noBudget := mock.New(t).Client(l).LowPriorityBudgetLeft(t.Context())
	for _, err := range []error{noLedger, negative, noBudget} {
		if !errors.Is(err, qwetty.ErrValidation) {
			t.Errorf("got %v, want ErrValidation", err)
		}
	}
}
