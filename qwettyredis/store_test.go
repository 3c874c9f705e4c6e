package qwettyredis_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/mock"
	"github.com/qwetty-go/qwetty/qwettyredis"
	"github.com/qwetty-go/qwetty/webhook"
)

func TestClaims(t *testing.T) {
	m := miniredis.RunT(t)
	s := qwettyredis.NewStore(dial(t, m.Addr()), "shop")
	claim := func(want error) func(bool) error {
		t.Helper()
		finish, err := s.Claim(t.Context(), "id", time.Hour)
		if !errors.Is(err, want) {
			t.Fatalf("error %v, want %v", err, want)
		}
		return finish
	}
	_ = claim(nil)(false)
	stale := claim(nil)
	claim(webhook.ErrClaimed)

	m.FastForward(30 * time.Second) // as if its holder had died
	finish := claim(nil)
	_ = stale(false)
	claim(webhook.ErrClaimed)

	_ = finish(true)
	m.CheckGet(t, "qwetty:delivery:8d9001d32c6a703d:id", "handled") // format 1
	m.FastForward(59 * time.Minute)
	claim(webhook.ErrHandled)
	m.FastForward(time.Minute)
	_ = claim(nil)(false)
}

// flaky is a Redis that fails so many scripts, and records the values of the rest.
type flaky struct {
	redis.Scripter
	failures atomic.Int64
	written  chan any
}

func (f *flaky) EvalSha(_ context.Context, _ string, _ []string, args ...any) *redis.Cmd {
	if f.failures.Add(-1) >= 0 {
		return redis.NewCmdResult(nil, errors.New("down"))
	}
	f.written <- args[0]
	return redis.NewCmdResult(args[0], nil)
}

func TestAHandledDeliveryIsRememberedOnceRedisIsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // which fails if the write never comes
		rdb := &flaky{written: make(chan any, 1)}
		finish, err := qwettyredis.NewStore(rdb, "shop").Claim(t.Context(), "id", time.Hour)
		if err != nil {
			t.Fatal(err)
		}
		<-rdb.written
		rdb.failures.Store(1000)
		if err, value := finish(true), <-rdb.written; err == nil || value != "handled" {
			t.Errorf("wrote %v, error %v", value, err)
		}
	})
}

func TestThreeReplicasHandleADeliveryOnce(t *testing.T) {
	t.Run("miniredis", func(t *testing.T) { testReplicas(t, miniredis.RunT(t).Addr()) })
	t.Run("real", func(t *testing.T) { testReplicas(t, startRedis(t).addr) })
}

// testReplicas gives each delivery to all replicas at once. Its first run fails.
func testReplicas(t *testing.T, addr string) {
	var failedOnce sync.Map
	var handled atomic.Int64
	var replicas []http.Handler
	for range 3 {
		h, err := webhook.NewHandler("secret",
			webhook.WithStore(qwettyredis.NewStore(dial(t, addr), "shop")), webhook.WithLogger(slog.New(slog.DiscardHandler)))
		if err != nil {
			t.Fatal(err)
		}
		h.OnMessage(func(_ context.Context, e webhook.MessageEvent) error {
			if _, again := failedOnce.LoadOrStore(e.ID, true); !again {
				return errors.New("not yet")
			}
			handled.Add(1)
			return nil
		})
		replicas = append(replicas, h)
	}

	srv := mock.New(t)
	srv.SetWebhook(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var wg sync.WaitGroup
		for _, h := range replicas {
			clone := r.Clone(r.Context())
			clone.Body = io.NopCloser(bytes.NewReader(body))
			wg.Go(func() { h.ServeHTTP(httptest.NewRecorder(), clone) })
		}
		wg.Wait()
	}), "secret")
	chat := srv.AddChat(qwetty.Chat{})
	for range 30 {
		srv.Receive(chat.ID, "Hi")
	}
	srv.Redeliver()
	srv.Redeliver()
	if handled.Load() != 30 {
		t.Errorf("30 deliveries were handled %d times", handled.Load())
	}
}
