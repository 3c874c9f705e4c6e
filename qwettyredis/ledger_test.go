package qwettyredis_test

import (
	"context"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/ledgertest"
	"github.com/qwetty-go/qwetty/internal/testkit"
	"github.com/qwetty-go/qwetty/qwettyredis"
)

func TestLedgerConformance(t *testing.T) {
	run := func(t *testing.T, addr string, advance func(time.Duration)) {
		ledgertest.Run(t, qwettyredis.NewLedger(dial(t, addr), "shop"), qwettyredis.NewLedger(dial(t, addr), "shop"), advance)
	}
	t.Run("miniredis", func(t *testing.T) {
		m := miniredis.RunT(t)
		run(t, m.Addr(), m.FastForward)
	})
	t.Run("real", func(t *testing.T) { run(t, testkit.StartRedis(t), nil) })
}

// The key and the record are frozen: never change them.
func TestLedgerFormat1Opens(t *testing.T) {
	const key = "qwetty:ledger:8d9001d32c6a703d:key"
	m := miniredis.RunT(t)
	l := qwettyredis.NewLedger(dial(t, m.Addr()), "shop")
	_ = m.Set(key, "1:ZK4QJ7N2WXM3TB6YHD5RCFVGLA:a:b")
	ledgertest.WantValue(t, qwettyredis.NewLedger(dial(t, m.Addr()), "another shop"), "key", nil)
	ledgertest.WantValue(t, l, "key", []byte("a:b"))
	ledgertest.WantSwap(t, l, "key", []byte("a:b"), []byte("c"), true)
	if got := m.TTL(key).Truncate(time.Second); got != time.Hour {
		t.Errorf("the record lasts %v, want an hour", got)
	}

	_ = m.Set(key, "2:a:b")
	value, err := l.Get(t.Context(), "key")
	if err == nil {
		t.Errorf("a record of format 2 gave %q, want an error", value)
	}
	ledgertest.WantSwap(t, l, "key", nil, []byte("c"), false)
}

// A hookedConn calls afterRead when Redis has answered. An error
// drops the answer and the connection.
type hookedConn struct {
	net.Conn
	afterRead func() error
}

func (c hookedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err != nil {
		return n, err
	}
	if err := c.afterRead(); err != nil {
		_ = c.Close()
		return 0, err
	}
	return n, nil
}

func dialHooked(t *testing.T, addr string, afterRead func() error) *redis.Client {
	rdb := redis.NewClient(&redis.Options{Addr: addr, Dialer: func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		return hookedConn{conn, afterRead}, err
	}})
	t.Cleanup(func() { _ = rdb.Close() })
	return rdb
}

func TestASwapThatIsRepeatedAfterALostReplySucceeds(t *testing.T) {
	var loseReply atomic.Bool
	l := qwettyredis.NewLedger(dialHooked(t, miniredis.RunT(t).Addr(), func() error {
		lose := loseReply.Swap(false)
		if lose {
			return io.EOF
		}
		return nil
	}), "shop")
	ledgertest.WantSwap(t, l, "loads the script", nil, nil, true)
	var old []byte
	for _, next := range [][]byte{[]byte("created"), []byte("replaced")} {
		loseReply.Store(true)
		ledgertest.WantSwap(t, l, "key", old, next, true)
		ledgertest.WantValue(t, l, "key", next)
		old = next
	}
}

func TestTheLedgerStopsWaitingWhenItsContextEnds(t *testing.T) {
	stalled := make(chan struct{})
	l := qwettyredis.NewLedger(dialHooked(t, miniredis.RunT(t).Addr(), func() error {
		select {
		case stalled <- struct{}{}:
		case <-t.Context().Done():
		}
		<-t.Context().Done()
		return io.EOF
	}), "shop")
	blocked := func() { <-stalled }
	ledgertest.WantCancel(t, blocked, func(ctx context.Context) error {
		_, err := l.Get(ctx, "key")
		return err
	})
	ledgertest.WantCancel(t, blocked, func(ctx context.Context) error {
		_, err := l.Swap(ctx, "key", nil, []byte("a"), time.Hour)
		return err
	})
}

// refusedClients returns clients of a working Redis, by a word that the refusal must have.
func refusedClients(t *testing.T) map[string]redis.Scripter {
	ring := redis.NewRing(&redis.RingOptions{Addrs: map[string]string{"a": miniredis.RunT(t).Addr()}})
	t.Cleanup(func() { _ = ring.Close() })
	type wrapped struct{ *redis.Ring }
	return map[string]redis.Scripter{"redis.Ring": ring, "shard": wrapped{ring}, "nil": nil}
}

func TestTheLedgerAndTheLimiterRefuseARing(t *testing.T) {
	for want, rdb := range refusedClients(t) {
		l := qwettyredis.NewLedger(rdb, "shop")
		_, getErr := l.Get(t.Context(), "key")
		_, swapErr := l.Swap(t.Context(), "key", nil, []byte("a"), time.Hour)
		_, takeErr := qwettyredis.NewLimiter(rdb, "shop", 60, time.Minute).Take(t.Context(), qwetty.SlotRequest{})
		_, withLedger := qwetty.NewClient(qwetty.WithAPIKey("key"), qwetty.WithLedger(l))
		_, withLimiter := qwetty.NewClient(qwetty.WithAPIKey("key"), qwetty.WithLimiter(qwettyredis.NewLimiter(rdb, "shop", 60, time.Minute)))
		for _, err := range []error{getErr, swapErr, takeErr, withLedger, withLimiter} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%T gave the error %v, want one with %q", rdb, err, want)
			}
		}
	}
}
