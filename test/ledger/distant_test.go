package ledger

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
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

// A remote ledger answers each call after its latency, give or take a fifth.
type remote struct {
	qwetty.Ledger
	latency time.Duration
}

// travel is the way to the ledger, or back.
func (r remote) travel(ctx context.Context) error {
	select {
	case <-time.After(r.latency*2/5 + rand.N(r.latency/5)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r remote) Get(ctx context.Context, key string) ([]byte, error) {
	if err := r.travel(ctx); err != nil {
		return nil, err
	}
	value, err := r.Ledger.Get(ctx, key)
	return value, errors.Join(err, r.travel(ctx))
}

func (r remote) Swap(ctx context.Context, key string, old, next []byte, keep time.Duration) (bool, error) {
	if err := r.travel(ctx); err != nil {
		return false, err
	}
	swapped, err := r.Ledger.Swap(ctx, key, old, next, keep)
	return swapped, errors.Join(err, r.travel(ctx))
}

// callWithDeadlines is callFor with a deadline for each call. A call that fails is followed
// by the next after a second.
func callWithDeadlines(t *testing.T, d, deadline time.Duration, callers int, clients ...*qwetty.Client) {
	end := time.Now().Add(d)
	var wg sync.WaitGroup
	for i := range callers * len(clients) {
		wg.Go(func() {
			for time.Now().Before(end) {
				ctx, cancel := context.WithTimeout(t.Context(), deadline)
				err := list(ctx, clients[i%len(clients)])
				cancel()
				if err == nil {
					continue
				}
				if qwetty.Advise(err).Action != qwetty.ActionRetry {
					t.Errorf("got the error %v, want one that can be retried", err)
				}
				time.Sleep(time.Second)
			}
		})
	}
	wg.Wait()
}

// A fleet is a number of busy replicas that share a limit of 60 a minute.
type fleet struct {
	replicas int
	latency  time.Duration // of the ledger
	deadline time.Duration // of each call, or 0
}

func (f fleet) String() string {
	return fmt.Sprintf("%d replicas, ledger %v, deadline %v", f.replicas, f.latency, f.deadline)
}

// A fleetResult is what a fleet did in 20 minutes.
type fleetResult struct {
	percent  float64 // of the limit
	refused  int     // with a 429
	warnings int     // that the limiter failed
}

func (f fleet) run(t *testing.T) (r fleetResult) {
	const minutes = 20
	synctest.Test(t, func(t *testing.T) {
		srv := mock.New(t, mock.WithWindow(mock.StrictWindow), mock.WithoutTimeSkip())
		l := remote{qwetty.NewMemoryLedger(), f.latency}
		var log testkit.Buffer
		var clients []*qwetty.Client
		for range f.replicas {
			clients = append(clients, srv.Client(qwetty.WithLimiter(newLimiter(l)), qwetty.WithLogger(log.Logger())))
		}
		if f.deadline == 0 {
			callFor(t, minutes*time.Minute, 5, clients...)
		} else {
			callWithDeadlines(t, minutes*time.Minute, f.deadline, 5, clients...)
		}
		time.Sleep(time.Hour) // for the last batches
		r.percent = 100 * float64(testkit.Count(srv, 200)) / (60 * minutes)
		r.refused, r.warnings = testkit.Count(srv, 429), strings.Count(log.String(), "pacing alone")
	})
	t.Logf("%v: %.1f%% of the limit, %d 429s, %d warnings", f, r.percent, r.refused, r.warnings)
	return r
}

const ms = time.Millisecond

func TestReplicasOnADistantLedger(t *testing.T) {
	if testing.Short() {
		t.Skip("a long run")
	}
	for f, minPercent := range map[fleet]float64{
		{2, 20 * ms, 0}:  95,
		{2, 100 * ms, 0}: 95,
		{4, 50 * ms, 0}:  95,
		{8, 20 * ms, 0}:  95,
		{8, 100 * ms, 0}: 95,
		{4, 200 * ms, 0}: 90,
		{4, 600 * ms, 0}: 40, // a read and a write take longer than the second between two slots

		{2, 100 * ms, 5 * time.Second}: 95,
		{4, 20 * ms, 5 * time.Second}:  95,
		{8, 50 * ms, 5 * time.Second}:  95,
		{8, 100 * ms, 5 * time.Second}: 85,
	} {
		t.Run(f.String(), func(t *testing.T) {
			if r := f.run(t); r.percent <= minPercent || r.refused > 0 || r.warnings > 0 {
				t.Errorf("got %+v, want over %.0f%% of the limit, no 429 and no warning", r, minPercent)
			}
		})
	}
}

func TestReplicasPaceAloneOnALedgerTooSlowForTheirDeadlines(t *testing.T) {
	if testing.Short() {
		t.Skip("a long run")
	}
	for _, f := range []fleet{{2, 200 * ms, 5 * time.Second}, {4, 600 * ms, 5 * time.Second}} {
		if r := f.run(t); r.percent < 60 || r.warnings == 0 {
			t.Errorf("%v: got %+v, want 60%% of the limit, and a warning", f, r)
		}
	}
}

// A contested ledger loses so many swaps, as if other replicas always wrote first.
type contested struct {
	qwetty.Ledger
	losses atomic.Int64
}

func (c *contested) Swap(ctx context.Context, key string, old, next []byte, keep time.Duration) (bool, error) {
	if c.losses.Add(-1) >= 0 {
		return false, nil
	}
	return c.Ledger.Swap(ctx, key, old, next, keep)
}

// withContestedLedger runs f in virtual time, on a client whose ledger is 50 ms away.
func withContestedLedger(t *testing.T, losses int64, f func(t *testing.T, c *qwetty.Client, log *testkit.Buffer)) {
	synctest.Test(t, func(t *testing.T) {
		l := &contested{Ledger: qwetty.NewMemoryLedger()}
		l.losses.Store(losses)
		var log testkit.Buffer
		srv := mock.New(t, mock.WithoutTimeSkip())
		f(t, srv.Client(qwetty.WithLimiter(newLimiter(remote{l, 50 * ms})), qwetty.WithLogger(log.Logger())), &log)
		time.Sleep(time.Hour) // for the last batches
	})
}

func TestLostSwapsAreNoOutage(t *testing.T) {
	for _, deadline := range []time.Duration{time.Hour, 5 * time.Second} {
		withContestedLedger(t, 25, func(t *testing.T, c *qwetty.Client, log *testkit.Buffer) {
			ctx, cancel := context.WithTimeout(t.Context(), deadline)
			defer cancel()
			start := time.Now()
			err := list(ctx, c)
			if took := time.Since(start); err != nil || took < 2*time.Second || strings.Contains(log.String(), "pacing alone") {
				t.Errorf("with a deadline of %v: got %v after %v, want a call that waits for its slot, and no warning:\n%s", deadline, err, took, log)
			}
		})
	}
}

func TestEndlessLostSwapsEndInPacingAlone(t *testing.T) {
	withContestedLedger(t, math.MaxInt64, func(t *testing.T, c *qwetty.Client, log *testkit.Buffer) {
		start := time.Now()
		err := list(t.Context(), c)
		if took := time.Since(start); err != nil || took > 15*time.Second || !strings.Contains(log.String(), "refuses every Swap") {
			t.Errorf("got %v after %v, want a call that goes out within 15 s, and the cause in the log:\n%s", err, took, log)
		}
	})
	withContestedLedger(t, math.MaxInt64, func(t *testing.T, c *qwetty.Client, log *testkit.Buffer) {
		callWithDeadlines(t, 150*time.Second, 2*time.Second, 1, c)
		if c.Stats().Requests == 0 || !strings.Contains(log.String(), "pacing alone") {
			t.Errorf("calls with deadlines made %d requests in 150 s, want some, and a warning", c.Stats().Requests)
		}
	})
}

// slowDone is a limiter whose Done takes until its context ends.
type slowDone struct {
	qwetty.Limiter
	takes atomic.Int64
}

func (l *slowDone) Take(ctx context.Context, r qwetty.SlotRequest) (qwetty.SlotGrant, error) {
	l.takes.Add(1)
	return l.Limiter.Take(ctx, r)
}

func (l *slowDone) Done(ctx context.Context, _ qwetty.SlotOutcome) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestATimeoutOfDoneIsNoOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := &slowDone{Limiter: qwetty.NewLimiter(60, time.Minute)}
		c := mock.New(t, mock.WithoutTimeSkip()).Client(qwetty.WithLimiter(l))
		for range 5 {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			err := list(ctx, c)
			cancel()
			if err != nil {
				t.Fatal(err)
			}
		}
		if got := l.takes.Load(); got != 5 {
			t.Errorf("%d of 5 calls asked the limiter, want all", got)
		}
	})
}
