package ledger

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/limitertest"
	"github.com/qwetty-go/qwetty/internal/testkit"
	"github.com/qwetty-go/qwetty/mock"
)

func newLimiter(l qwetty.Ledger) qwetty.Limiter {
	return qwetty.NewSharedLimiter(l, "shop", 60, time.Minute)
}

func list(ctx context.Context, c *qwetty.Client, opts ...qwetty.RequestOption) error {
	_, err := c.Chats.List(ctx, qwetty.ListParams{}, opts...)
	return err
}

func TestLimiterConformance(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, b backend) {
		limitertest.Run(t, func(t *testing.T) (_, _ qwetty.Limiter, _ func(time.Time)) {
			connect := b(t)
			return newLimiter(connect(t)), newLimiter(connect(t)), func(time.Time) {}
		})
	})
}

// callFor keeps so many callers busy on each client.
func callFor(t *testing.T, d time.Duration, callers int, clients ...*qwetty.Client) {
	ctx, cancel := context.WithCancel(t.Context())
	defer time.AfterFunc(d, cancel).Stop() // a deadline would refuse calls early
	var wg sync.WaitGroup
	for i := range callers * len(clients) {
		wg.Go(func() {
			for ctx.Err() == nil {
				if err := list(ctx, clients[i%len(clients)]); err != nil && ctx.Err() == nil {
					t.Error(err)
					return
				}
			}
		})
	}
	wg.Wait()
}

func TestFourReplicasOnPostgres(t *testing.T) {
	const limit, window, windows = 60, 2 * time.Second, 5
	connect := startPostgres(t)(t)
	srv := mock.New(t, mock.WithRateLimit(limit, window), mock.WithWindow(mock.StrictWindow), mock.WithoutTimeSkip())
	var clients []*qwetty.Client
	var ledgers []*watched
	for range 4 {
		l := &watched{Ledger: connect(t)}
		ledgers = append(ledgers, l)
		clients = append(clients, srv.Client(qwetty.WithLimiter(qwetty.NewSharedLimiter(l, "shop", limit, window))))
	}
	stalls := testkit.Stalls(t)
	callFor(t, windows*window-window/8, 50, clients...)

	requests := srv.Requests()
	if len(requests) < (windows-1)*limit || testkit.Count(srv, 429) > 0 {
		t.Fatalf("got %d requests and %d 429s, want at least %d and none", len(requests), testkit.Count(srv, 429), (windows-1)*limit)
	}
	// At full use, a request comes one window after the one that had its slot before.
	var cycles time.Duration
	for i, r := range requests[limit:] {
		cycles += r.Time.Sub(requests[i].Time)
	}
	used := float64(len(requests)-limit) * window.Seconds() / (cycles - limit*stalls()).Seconds()
	var writes int64
	for _, l := range ledgers {
		writes += l.writes.Load()
	}
	perRequest := float64(writes) / float64(len(requests))
	t.Logf("%d requests used %.1f%% of the limit, with %.1f writes each; the machine stalled for %v", len(requests), 100*used, perRequest, stalls())
	if used < 0.95 || perRequest > 5 {
		t.Errorf("got %.1f%% of the limit and %.1f writes for each request, want 95%% and at most 5", 100*used, perRequest)
	}
}

func TestABusyProcessRestartsWithoutA429(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, b backend) {
		connect, srv := b(t), mock.New(t, mock.WithWindow(mock.StrictWindow))
		start := srv.Now()
		for range 6 {
			c := srv.Client(qwetty.WithLimiter(newLimiter(connect(t))))
			for range 50 {
				if err := list(t.Context(), c); err != nil {
					t.Fatal(err)
				}
			}
		}
		if took := srv.Now().Sub(start); testkit.Count(srv, 429) > 0 || took > 4*time.Minute+20*time.Second {
			t.Errorf("300 requests took %v and got %d 429s, want four minutes and none", took, testkit.Count(srv, 429))
		}
	})
}

// skewed is the limiter of a process whose clock is off.
type skewed struct {
	qwetty.Limiter
	by time.Duration
}

func (s skewed) Take(ctx context.Context, r qwetty.SlotRequest) (qwetty.SlotGrant, error) {
	r.Now = r.Now.Add(s.by)
	return s.Limiter.Take(ctx, r)
}

func (s skewed) Done(ctx context.Context, o qwetty.SlotOutcome) error {
	o.Now = o.Now.Add(s.by)
	return s.Limiter.Done(ctx, o)
}

// distant is a ledger whose calls take time.
type distant struct{ qwetty.Ledger }

func (d distant) Get(ctx context.Context, key string) ([]byte, error) {
	time.Sleep(7 * time.Millisecond)
	defer time.Sleep(3 * time.Millisecond)
	return d.Ledger.Get(ctx, key)
}

func TestAnHourWithClocksThatDiffer(t *testing.T) {
	if testing.Short() {
		t.Skip("a long run")
	}
	for name, c := range map[string]struct {
		skews   []time.Duration
		max429s int
	}{
		"not at all":   {skews: []time.Duration{0, 0, 0, 0}}, // a slow ledger must not push the clocks ahead
		"by 2 s":       {skews: []time.Duration{0, 2 * time.Second, 0, time.Second}, max429s: 5},
		"by two hours": {skews: []time.Duration{-time.Hour, 0, time.Hour}, max429s: 5},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				srv, l := mock.New(t, mock.WithWindow(mock.StrictWindow), mock.WithoutTimeSkip()), distant{qwetty.NewMemoryLedger()}
				var clients []*qwetty.Client
				for i, skew := range c.skews {
					network := &http.Client{Transport: srv.Transport()}
					if skew != 0 {
						network = testkit.Distant(srv.Transport(), uint64(i))
					}
					clients = append(clients, srv.Client(qwetty.WithLimiter(skewed{newLimiter(l), skew}), qwetty.WithHTTPClient(network)))
				}
				callFor(t, time.Hour, 5, clients...)
				time.Sleep(time.Second) // for the last batch
				answered, refused := testkit.Count(srv, 200), testkit.Count(srv, 429)
				t.Logf("%d requests were answered, and %d got a 429", answered, refused)
				if answered < 3600*9/10 || refused > c.max429s {
					t.Errorf("got %d answers and %d 429s, want 90%% of 3,600 and at most %d", answered, refused, c.max429s)
				}
			})
		})
	}
}

func TestAClientPacesAloneWhileTheLedgerFails(t *testing.T) {
	srv, l := mock.New(t, mock.WithWindow(mock.StrictWindow)), &watched{Ledger: qwetty.NewMemoryLedger()}
	var log testkit.Buffer
	c := srv.Client(qwetty.WithLimiter(newLimiter(l)), qwetty.WithLogger(log.Logger()))
	for i := range 300 {
		l.isDown.Store(i/100 == 1)
		if err := list(t.Context(), c); err != nil {
			t.Fatal(err)
		}
	}
	if testkit.Count(srv, 429) > 0 || !strings.Contains(log.String(), "pacing alone") || !strings.Contains(log.String(), "is back") {
		t.Errorf("got %d 429s, want none, and the failure and the recovery in the log", testkit.Count(srv, 429))
	}
}

func TestADamagedLimitIsKept(t *testing.T) {
	srv, l := mock.New(t), &watched{Ledger: qwetty.NewMemoryLedger()}
	limiter := qwetty.NewSharedLimiter(l, srv.APIKey(), 60, time.Minute)
	if err := list(t.Context(), srv.Client(qwetty.WithLimiter(limiter))); err != nil || strings.Contains(l.onlyKey(t), srv.APIKey()) {
		t.Fatalf("got %v and the key %q, want no error and a hash of the name", err, l.onlyKey(t))
	}
	withDamage(t, l, l.onlyKey(t), func(damage string) {
		var log testkit.Buffer
		err := list(t.Context(), srv.Client(qwetty.WithLimiter(limiter), qwetty.WithLogger(log.Logger())))
		if err != nil || !strings.Contains(log.String(), "damaged") || !strings.Contains(log.String(), l.onlyKey(t)) {
			t.Errorf("%q: got %v, want a call that goes out, and the record's key in the log:\n%s", damage, err, &log)
		}
	})
}

func TestALimiterThatCannotWorkIsRefused(t *testing.T) {
	for _, l := range []qwetty.Limiter{newLimiter(nil), qwetty.NewSharedLimiter(qwetty.NewMemoryLedger(), "shop", 0, time.Minute)} {
		if _, err := qwetty.NewClient(qwetty.WithAPIKey("key"), qwetty.WithLimiter(l)); qwetty.Advise(err).Action != qwetty.ActionFail {
			t.Errorf("got %v, want a refusal", err)
		}
	}
}
