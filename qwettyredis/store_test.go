package qwettyredis_test

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/ledgertest"
	"github.com/qwetty-go/qwetty/internal/testkit"
	"github.com/qwetty-go/qwetty/mock"
	"github.com/qwetty-go/qwetty/qwettyredis"
	"github.com/qwetty-go/qwetty/webhook"
)

func newHandler(t *testing.T, rdb redis.Scripter) *webhook.Handler {
	t.Helper()
	store := qwettyredis.NewStore(rdb, "shop")
	h, err := webhook.NewHandler("secret", webhook.WithStore(store), webhook.WithLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		t.Fatal(err)
	}
	return h
}

// countRuns sets callbacks that count their runs.
func countRuns(h *webhook.Handler) *int {
	runs := 0
	count := func() error { //nolint:unparam // the callbacks return it
		runs++
		return nil
	}
	h.OnMessage(func(context.Context, webhook.MessageEvent) error { return count() })
	h.OnStatus(func(context.Context, webhook.StatusEvent) error { return count() })
	h.OnOther(func(context.Context, webhook.Event) error { return count() })
	return &runs
}

func deliver(h http.Handler, body string) (status int) {
	mac := hmac.New(sha256.New, []byte("secret"))
	mac.Write([]byte(body))
	req := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
	req.Header.Set("X-Qwetty-Signature", hex.EncodeToString(mac.Sum(nil)))
	rec := httptest.NewRecorder()
	h.ServeHTTP(rec, req)
	return rec.Code
}

// The fixtures are frozen: never change them. Format 1 has the ids of whole
// deliveries, and format 2 adds those of messages and of list items.
func TestStoredDeliveriesStillCountAsHandled(t *testing.T) {
	for _, name := range []string{"testdata/deliveries-format1.json", "testdata/deliveries-format2.json"} {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		var fixture struct {
			Bodies []string
			Redis  map[string]string
		}
		if err := json.Unmarshal(text, &fixture); err != nil || len(fixture.Bodies) == 0 {
			t.Fatalf("%s: no bodies, error %v", name, err)
		}
		m := miniredis.RunT(t)
		for key, value := range fixture.Redis {
			_ = m.Set(key, value)
		}
		h := newHandler(t, dial(t, m.Addr()))
		runs := countRuns(h)
		for _, body := range fixture.Bodies {
			status := deliver(h, body)
			if status != 200 || *runs != 0 {
				t.Errorf("%s: %s gave status %d and %d runs, want 200 and none", name, body, status, *runs)
			}
		}
	}
}

func TestTheStoreRefusesARing(t *testing.T) {
	for want, rdb := range refusedClients(t) {
		store := qwettyredis.NewStore(rdb, "shop")
		_, startErr := webhook.NewHandler("secret", webhook.WithStore(store))
		_, claimErr := store.Claim(t.Context(), "id", time.Hour)
		for _, err := range []error{startErr, claimErr} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%T gave the error %v, want one with %q", rdb, err, want)
			}
		}
	}
}

// stalling is a Redis whose first script is delayed until resume is closed.
type stalling struct {
	redis.Scripter
	runsFirst             bool // only the reply is delayed
	calls                 atomic.Int64
	stalled, resume, done chan struct{}
}

func (s *stalling) EvalSha(ctx context.Context, sha string, keys []string, args ...any) *redis.Cmd {
	run := sync.OnceValue(func() *redis.Cmd { return s.Scripter.EvalSha(context.WithoutCancel(ctx), sha, keys, args...) })
	defer func() { s.done <- struct{}{} }()
	call := s.calls.Add(1)
	if call == 1 {
		if s.runsFirst {
			run()
		}
		close(s.stalled)
		<-s.resume
	}
	return run()
}

func TestAnAbandonedClaimIsGivenBack(t *testing.T) {
	for name, runsFirst := range map[string]bool{"its reply is late": true, "it arrives after its release": false} {
		t.Run(name, func(t *testing.T) {
			direct := dial(t, miniredis.RunT(t).Addr())
			claimAndRelease := func() {
				finish, err := qwettyredis.NewStore(direct, "shop").Claim(t.Context(), "id", time.Hour)
				if err != nil {
					t.Fatalf("Claim gave the error %v, want a free id", err)
				}
				_ = finish(false)
			}
			claimAndRelease() // loads the scripts

			rdb := &stalling{Scripter: direct, runsFirst: runsFirst,
				stalled: make(chan struct{}), resume: make(chan struct{}), done: make(chan struct{}, 10)}
			ledgertest.WantCancel(t, func() { <-rdb.stalled }, func(ctx context.Context) error {
				_, err := qwettyredis.NewStore(rdb, "shop").Claim(ctx, "id", time.Hour)
				return err
			})
			if !testkit.Eventually(func() bool { return len(rdb.done) == 1 }) {
				t.Fatal("no release was sent, want one")
			}
			close(rdb.resume)
			<-rdb.done
			<-rdb.done
			claimAndRelease()
		})
	}
}

func TestClaims(t *testing.T) {
	m := miniredis.RunT(t)
	s := qwettyredis.NewStore(dial(t, m.Addr()), "shop")
	claim := func(want error) func(bool) error {
		t.Helper()
		finish, err := s.Claim(t.Context(), "id", time.Hour)
		if !errors.Is(err, want) {
			t.Fatalf("Claim gave the error %v, want %v", err, want)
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

// flaky is a Redis that fails a number of scripts, and records the values of the rest.
type flaky struct {
	redis.Scripter
	failures atomic.Int64
	written  chan any
}

func (f *flaky) EvalSha(_ context.Context, _ string, _ []string, args ...any) *redis.Cmd {
	left := f.failures.Add(-1)
	if left >= 0 {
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
		err = finish(true)
		value := <-rdb.written
		if err == nil || value != "handled" {
			t.Errorf("finish gave the error %v and later wrote %v, want an error and then handled", err, value)
		}
	})
}

func TestThreeReplicasHandleADeliveryOnce(t *testing.T) {
	t.Run("miniredis", func(t *testing.T) { testReplicas(t, miniredis.RunT(t).Addr()) })
	t.Run("real", func(t *testing.T) { testReplicas(t, testkit.StartRedis(t)) })
}

// testReplicas gives each delivery to all replicas at once. Its first run fails.
func testReplicas(t *testing.T, addr string) {
	var failedOnce sync.Map
	var handled atomic.Int64
	var replicas []http.Handler
	for range 3 {
		h := newHandler(t, dial(t, addr))
		h.OnMessage(func(_ context.Context, e webhook.MessageEvent) error {
			_, again := failedOnce.LoadOrStore(e.ID, true)
			if !again {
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
		t.Errorf("30 deliveries were handled %d times, want 30", handled.Load())
	}
}
