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
		t.Errorf("Redis holds:\n%s", m.Dump())
	}
	if m.FastForward(61 * time.Second); len(m.Keys()) != 2 {
		t.Error("the state expired as soon as its window ended")
	}
	if m.FastForward(time.Minute); len(m.Keys()) != 0 {
		t.Errorf("Redis still holds:\n%s", m.Dump())
	}
}

// The fixture has one slot in flight, one cooling, a pause, a share of 3 and a
// cap of 30. Never regenerate it.
func TestStoredStateStillOpens(t *testing.T) {
	const key = "qwetty:limit:8d9001d32c6a703d"
	saved, err := os.ReadFile("testdata/limit-format1.json")
	if err != nil {
		t.Fatal(err)
	}
	m, start := miniredis.RunT(t), time.Date(2027, 1, 15, 8, 0, 0, 0, time.UTC)
	l := newLimiter(t, m, "shop")
	_ = m.Set(key, string(saved))
	for i, c := range []struct{ at, wait time.Duration }{{0, 10500 * time.Millisecond}, {20 * time.Second, 0}, {20 * time.Second, 40 * time.Second}} {
		m.SetTime(start.Add(c.at))
		if g, err := l.Take(t.Context(), qwetty.SlotRequest{ID: uint64(i), MaxWait: time.Minute}); err != nil || g.Wait != c.wait {
			t.Errorf("step %d: %+v, error %v", i, g, err)
		}
	}
	_ = m.Set(key, `{"format":2}`)
	if _, err := l.Take(t.Context(), qwetty.SlotRequest{}); err == nil || !strings.Contains(err.Error(), "newer version") {
		t.Errorf("a newer format: %v", err)
	}
}

func TestACancelledTakeGivesItsSlotBack(t *testing.T) {
	l := qwettyredis.NewLimiter(dial(t, miniredis.RunT(t).Addr()), "shop", 1, time.Minute)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := l.Take(ctx, qwetty.SlotRequest{ID: 1}); !errors.Is(err, context.Canceled) {
		t.Skip("Redis answered before the cancellation was seen")
	}
	if g, err := l.Take(t.Context(), qwetty.SlotRequest{ID: 2}); err != nil || g.Wait > 0 {
		t.Errorf("%+v, error %v", g, err)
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
			t.Errorf("%d refused; log:\n%s", testkit.Count(srv, 429), &log)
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
				t.Errorf("60 calls took %v", time.Since(start))
			}
		}
	})
}
