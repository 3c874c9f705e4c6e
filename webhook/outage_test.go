package webhook_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/ledger"
	"github.com/qwetty-go/qwetty/webhook"
)

var errDown = errors.New("the database is down")

// A database is a ledger that takes latency for each operation, and may be down.
type database struct {
	qwetty.Ledger
	latency    time.Duration
	symptom    symptom
	outage     atomic.Pointer[outage]
	operations atomic.Int64
}

// A symptom is what an outage does.
type symptom struct {
	hangs       bool // an operation waits, and does not fail
	sparesReads bool
}

type outage struct {
	until time.Time
	err   error
}

func newDatabase(latency time.Duration) *database {
	db := &database{Ledger: qwetty.NewMemoryLedger(), latency: latency}
	db.outage.Store(&outage{})
	return db
}

func (db *database) failFor(d time.Duration, err error) {
	db.outage.Store(&outage{time.Now().Add(d), err})
}

// replica returns a handler with a pool of 4 connections of its own.
func (db *database) replica(t *testing.T, onMessage func()) *webhook.Handler {
	h := newHandler(t, webhook.WithStore(webhook.NewStore(pool{db, make(chan struct{}, 4)}, "shop")))
	h.OnMessage(func(context.Context, webhook.MessageEvent) error {
		onMessage()
		return nil
	})
	return h
}

type pool struct {
	db    *database
	inUse chan struct{}
}

func (p pool) roundTrip(ctx context.Context, isRead bool) error {
	p.db.operations.Add(1)
	select {
	case p.inUse <- struct{}{}:
		defer func() { <-p.inUse }()
	case <-ctx.Done():
		return ctx.Err()
	}
	down, wait := p.db.outage.Load(), p.db.latency
	if isRead && p.db.symptom.sparesReads {
		down = &outage{}
	}
	if p.db.symptom.hangs {
		wait += max(time.Until(down.until), 0)
	}
	select {
	case <-time.After(wait):
	case <-ctx.Done():
		return ctx.Err()
	}
	if time.Now().Before(down.until) {
		return down.err
	}
	return nil
}

func (p pool) Get(ctx context.Context, key string) ([]byte, error) {
	if err := p.roundTrip(ctx, true); err != nil {
		return nil, err
	}
	return p.db.Get(ctx, key)
}

func (p pool) Swap(ctx context.Context, key string, old, next []byte, keep time.Duration) (bool, error) {
	if err := p.roundTrip(ctx, false); err != nil {
		return false, err
	}
	return p.db.Swap(ctx, key, old, next, keep)
}

// A stream gives numbered messages to replicas in turn.
type stream struct {
	replicas []*webhook.Handler
	runs     atomic.Int64
	running  sync.WaitGroup
}

func newStream(t *testing.T, db *database, replicas int) *stream {
	s := &stream{}
	for range replicas {
		s.replicas = append(s.replicas, db.replica(t, func() { s.runs.Add(1) }))
	}
	return s
}

// deliver starts count deliveries, from the number first on. Their count of 200s is final after running.Wait.
func (s *stream) deliver(t *testing.T, first, count int, every time.Duration) *atomic.Int64 {
	var accepted atomic.Int64
	for n := first; n < first+count; n++ {
		s.running.Go(func() {
			body, start := fmt.Sprintf(`{"event":"message","data":{"id":"m%d"}}`, n), time.Now()
			if post(s.replicas[n%len(s.replicas)], signed(secret, body), body).Code == 200 {
				accepted.Add(1)
			}
			if took := time.Since(start); took >= 5*time.Second {
				t.Errorf("message %d: the reply took %v, want under 5s", n, took)
			}
		})
		time.Sleep(every)
	}
	return &accepted
}

// wantEachRunsOnce repeats all deliveries, once the leases of failed claims have ended.
func (s *stream) wantEachRunsOnce(t *testing.T, count int, every time.Duration) {
	t.Helper()
	time.Sleep(time.Minute)
	accepted := s.deliver(t, 0, count, every)
	s.running.Wait()
	if accepted.Load() != int64(count) || s.runs.Load() != int64(count) {
		t.Errorf("%d repeats were accepted, after %d runs in all; want %d of each", accepted.Load(), s.runs.Load(), count)
	}
	time.Sleep(time.Minute) // for the last writes
}

func TestDeliveriesAreAcceptedAgainAfterAnOutage(t *testing.T) {
	const ms, before, after = time.Millisecond, 10, 151
	for i, c := range []struct {
		latency, outage time.Duration
		replicas        int
	}{
		{50 * ms, 30 * time.Second, 1}, {50 * ms, 30 * time.Second, 3},
		{5 * ms, 30 * time.Second, 1}, {20 * ms, 30 * time.Second, 1}, {90 * ms, 30 * time.Second, 1},
		{50 * ms, 2 * time.Second, 1}, {50 * ms, 10 * time.Second, 1}, {50 * ms, 5 * time.Minute, 1}, {90 * ms, 2 * time.Minute, 3},
	} {
		for _, symptom := range []symptom{{}, {hangs: true}, {sparesReads: true}, {hangs: true, sparesReads: true}} {
			t.Run(fmt.Sprintf("%v, down for %v, %d replicas, %+v", c.latency, c.outage, c.replicas, symptom), func(t *testing.T) {
				if testing.Short() && i > 0 {
					t.Skip("a long simulation")
				}
				synctest.Test(t, func(t *testing.T) {
					db := newDatabase(c.latency)
					db.symptom = symptom
					s := newStream(t, db, c.replicas)
					every := 200 * ms / time.Duration(c.replicas) // 5 a second for each
					during := int(c.outage/every) + 1

					s.deliver(t, 0, before, every)
					db.failFor(c.outage, errDown)
					operations := db.operations.Load()
					s.deliver(t, before, during, every)
					operations = db.operations.Load() - operations
					accepted := s.deliver(t, before+during, after, every)
					s.running.Wait()

					t.Logf("%d of %d accepted afterwards; %d operations for %d deliveries in the outage", accepted.Load(), after, operations, during)
					if accepted.Load() != after {
						t.Errorf("%d were accepted after the outage, want all %d", accepted.Load(), after)
					}
					s.wantEachRunsOnce(t, before+during+after, every)
				})
			})
		}
	}
}

func TestDeliveriesAreAcceptedOnASlowLedger(t *testing.T) {
	const count = 30
	for _, latency := range []time.Duration{200, 400, 500, 600, 700} {
		for _, replicas := range []int{1, 3} {
			latency := latency * time.Millisecond
			t.Run(fmt.Sprintf("%v, %d replicas", latency, replicas), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					s := newStream(t, newDatabase(latency), replicas)
					every := 2 * time.Second / time.Duration(replicas)
					accepted := s.deliver(t, 0, count, every)
					s.running.Wait()
					t.Logf("%d of %d accepted", accepted.Load(), count)
					if accepted.Load() != count {
						t.Errorf("%d were accepted, want all %d", accepted.Load(), count)
					}
					s.wantEachRunsOnce(t, count, every)
				})
			})
		}
	}
}

func TestALedgerThatIsTooSlowLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := newDatabase(time.Second)
		s := newStream(t, slow, 1)
		accepted := s.deliver(t, 0, 30, 2*time.Second)
		s.running.Wait()
		if accepted.Load() != 0 || s.runs.Load() != 0 {
			t.Errorf("%d were accepted and %d ran, want none", accepted.Load(), s.runs.Load())
		}
		fast := newDatabase(time.Millisecond)
		fast.Ledger = slow.Ledger
		newStream(t, fast, 1).wantEachRunsOnce(t, 30, time.Second)
	})
}

func TestAClosedDatabaseIsLeftAlone(t *testing.T) {
	for name, c := range map[string]struct {
		replicas int
		callback time.Duration
	}{
		"one replica":                 {1, time.Second},
		"three replicas":              {3, time.Second},
		"a callback that takes hours": {1, 2 * time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				db := newDatabase(time.Millisecond)
				for n := range c.replicas {
					h := db.replica(t, func() { time.Sleep(c.callback) })
					go wantStatus(t, h, fmt.Sprintf(`{"event":"message","data":{"id":"m%d"}}`, n), 200)
				}
				time.Sleep(500 * time.Millisecond) // the callbacks are running
				db.failFor(1000*time.Hour, ledger.ErrClosed)
				db.operations.Store(0)
				wantStatus(t, db.replica(t, func() {}), message, 503)
				time.Sleep(time.Hour)
				t.Logf("%d operations in an hour", db.operations.Load())
				if db.operations.Load() >= 20 {
					t.Errorf("got %d operations in an hour, want under 20", db.operations.Load())
				}
				time.Sleep(c.callback)
			})
		})
	}
}

func TestAResultIsRetriedEverMoreSlowlyUntilItWouldExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := newDatabase(0)
		finish, err := webhook.NewStore(pool{db, make(chan struct{}, 1)}, "shop").Claim(t.Context(), "id", 72*time.Hour)
		if err != nil {
			t.Fatal(err)
		}
		db.failFor(1000*time.Hour, errDown)
		if err := finish(true); !errors.Is(err, errDown) {
			t.Fatalf("finish gave %v, want the ledger's error", err)
		}
		var hourly []int64
		for range 74 {
			db.operations.Store(0)
			time.Sleep(time.Hour)
			hourly = append(hourly, db.operations.Load())
		}
		first, second, last, afterwards := hourly[0], hourly[1], hourly[71], hourly[73]
		t.Logf("%d tries in hour 1, %d in hour 2, %d in hour 72, %d in hour 74", first, second, last, afterwards)
		if first > 3000 || second > 700 || last <= 60 || last > 80 || afterwards != 0 {
			t.Error("want at most 3000, at most 700, 61 to 80, and none")
		}
	})
}

func TestDeliveriesAreAcceptedAgainAfterMoreCameThanTheLedgerCanTake(t *testing.T) {
	for _, perSecond := range []int{15, 30, 100} { // the pool has room for 10
		t.Run(fmt.Sprint(perSecond, " a second"), func(t *testing.T) {
			if testing.Short() && perSecond > 15 {
				t.Skip("a long simulation")
			}
			synctest.Test(t, func(t *testing.T) {
				const every, draining, after = 200 * time.Millisecond, 50, 151
				s, burst := newStream(t, newDatabase(50*time.Millisecond), 1), 20*perSecond
				inBurst := s.deliver(t, 0, burst, time.Second/time.Duration(perSecond))
				atFirst := s.deliver(t, burst, draining, every)
				accepted := s.deliver(t, burst+draining, after, every)
				s.running.Wait()
				t.Logf("accepted: %d of %d in the burst, %d of %d in the next 10 s, then %d of %d",
					inBurst.Load(), burst, atFirst.Load(), draining, accepted.Load(), after)
				if accepted.Load() != after {
					t.Errorf("%d were accepted from 10 s after the burst, want all %d", accepted.Load(), after)
				}
				s.wantEachRunsOnce(t, burst+draining+after, every)
			})
		})
	}
}
