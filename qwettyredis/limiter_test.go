package qwettyredis_test

import (
	"context"
	"errors"
	"net"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/limitertest"
	"github.com/qwetty-go/qwetty/internal/testkit"
	"github.com/qwetty-go/qwetty/mock"
	"github.com/qwetty-go/qwetty/qwettyredis"
)

func dial(t *testing.T, addr string) *redis.Client {
	rdb := redis.NewClient(&redis.Options{Addr: addr})
	t.Cleanup(func() { _ = rdb.Close() })
	return rdb
}

func newLimiter(t *testing.T, m *miniredis.Miniredis, name string) qwetty.Limiter {
	return qwettyredis.NewLimiter(dial(t, m.Addr()), name, 60, time.Minute)
}

func list(ctx context.Context, c *qwetty.Client) error {
	_, err := c.Chats.List(ctx, qwetty.ListParams{})
	return err
}

func TestLimiterConformance(t *testing.T) {
	limitertest.Run(t, func(t *testing.T) (a, b qwetty.Limiter, setTime func(time.Time)) {
		m := miniredis.RunT(t)
		// Redis is an hour off the callers' time, which must not matter.
		return newLimiter(t, m, "shop"), newLimiter(t, m, "shop"), func(now time.Time) { m.SetTime(now.Add(time.Hour)) }
	})
}

func TestRedisHoldsNoKeyAndForgetsIdleState(t *testing.T) {
	m, srv := miniredis.RunT(t), mock.New(t)
	for _, name := range []string{srv.APIKey(), "another"} {
		if err := list(t.Context(), srv.Client(qwetty.WithLimiter(newLimiter(t, m, name)))); err != nil {
			t.Fatal(err)
		}
	}
	if len(m.Keys()) != 2 || strings.Contains(m.Dump(), srv.APIKey()) {
		t.Errorf("want two keys, without the API key; Redis holds:\n%s", m.Dump())
	}
	m.FastForward(61 * time.Second)
	if len(m.Keys()) != 2 {
		t.Errorf("just after the window: got the keys %q, want both still there", m.Keys())
	}
	m.FastForward(time.Minute)
	if len(m.Keys()) != 0 {
		t.Errorf("want no keys after two idle windows; Redis holds:\n%s", m.Dump())
	}
}

const shopKey = "qwetty:limit:8d9001d32c6a703d" // of the limiter named "shop"

// The fixtures are what earlier releases stored. Never regenerate them.
func TestStoredStateStillOpens(t *testing.T) {
	type step struct {
		at     time.Duration
		client uint64
		wait   time.Duration
	}
	start := time.Date(2027, 1, 15, 8, 0, 0, 0, time.UTC)
	for fixture, steps := range map[string][]step{
		// One slot in flight, one cooling, a pause, a share of 3 and a cap of 30.
		"limit-format1.json": {{wait: 10500 * time.Millisecond}, {at: 20 * time.Second}, {at: 20 * time.Second, wait: 40 * time.Second}},
		// A share of 3 with one slot cooling. Client 7 has a direct ticket, and client 8
		// a low-priority one that is owed a slot. Both lapse after a second.
		"limit-format1-tickets.json": {{client: 9, wait: time.Second}, {client: 7}, {client: 9, wait: time.Second}, {at: time.Second, client: 9}},
		// A share of 3 that was cut from a limit of 4, with three slots cooling. It does not bind a limit of 60.
		"limit-format1-cut.json": {{}, {}},
	} {
		saved, err := os.ReadFile("testdata/" + fixture)
		if err != nil {
			t.Fatal(err)
		}
		m := miniredis.RunT(t)
		l := newLimiter(t, m, "shop")
		_ = m.Set(shopKey, string(saved))
		for i, s := range steps {
			m.SetTime(start.Add(s.at))
			g, err := l.Take(t.Context(), qwetty.SlotRequest{ID: uint64(i), Client: s.client, MaxWait: time.Minute})
			if err != nil || g.Wait != s.wait {
				t.Errorf("%s, step %d: got a wait of %v and the error %v, want %v", fixture, i, g.Wait, err, s.wait)
			}
		}
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	m := miniredis.RunT(t)
	_ = m.Set(shopKey, `{"format":2}`)
	_, err := newLimiter(t, m, "shop").Take(t.Context(), qwetty.SlotRequest{})
	if err == nil || !strings.Contains(err.Error(), "newer version") {
		t.Errorf("got %v, want an error that asks for a newer version", err)
	}
}

func TestACancelledTakeGivesItsSlotBack(t *testing.T) {
	m := miniredis.RunT(t)
	l := qwettyredis.NewLimiter(dial(t, m.Addr()), "shop", 1, time.Minute)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	m.Lock() // so that Redis cannot answer first
	_, err := l.Take(ctx, qwetty.SlotRequest{ID: 1})
	m.Unlock()
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("the cancelled Take: got %v, want context.Canceled", err)
	}
	g, err := l.Take(t.Context(), qwetty.SlotRequest{ID: 2})
	if err != nil || g.Wait > 0 {
		t.Errorf("the next Take: got %+v and the error %v, want a slot", g, err)
	}
}

// withHungRedis runs f in virtual time, on a client whose Redis never answers.
func withHungRedis(t *testing.T, f func(*testing.T, *qwetty.Client)) {
	synctest.Test(t, func(t *testing.T) {
		// go-redis would look up its default host, and the resolver outlives the bubble.
		rdb := redis.NewClient(&redis.Options{Addr: "127.0.0.1:1", Dialer: func(context.Context, string, string) (net.Conn, error) {
			conn, _ := net.Pipe() // nobody reads the other end
			return conn, nil
		}})
		defer time.Sleep(time.Minute) // for go-redis to give up
		defer rdb.Close()
		var log testkit.Buffer
		srv := mock.New(t, mock.WithoutTimeSkip())
		f(t, srv.Client(qwetty.WithLimiter(qwettyredis.NewLimiter(rdb, "shop", 60, time.Minute)), qwetty.WithLogger(log.Logger())))
		if testkit.Count(srv, 429) > 0 || !strings.Contains(log.String(), "pacing alone") {
			t.Errorf("got %d 429s, want none and a warning in the log:\n%s", testkit.Count(srv, 429), &log)
		}
	})
}

func TestAHungRedisFailsNoCallWithAShortDeadline(t *testing.T) {
	withHungRedis(t, func(t *testing.T, c *qwetty.Client) {
		for range 8 {
			ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
			if err := list(ctx, c); err != nil {
				t.Error(err)
			}
			cancel()
			time.Sleep(time.Second)
		}
	})
}

func TestAHungRedisCostsOneSecondAndNo429(t *testing.T) {
	withHungRedis(t, func(t *testing.T, c *qwetty.Client) {
		start := time.Now()
		for i := range 130 {
			if err := list(t.Context(), c); err != nil {
				t.Fatal(err)
			}
			if i == 59 && time.Since(start) != time.Second {
				t.Errorf("60 calls took %v, want 1s", time.Since(start))
			}
		}
	})
}
