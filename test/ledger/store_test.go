package ledger

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
	"github.com/qwetty-go/qwetty/mock"
	"github.com/qwetty-go/qwetty/qwettyredis"
	"github.com/qwetty-go/qwetty/webhook"
)

const lease = 30 * time.Second

// A replica is a store whose ledger can fail.
type replica struct {
	*watched
	store webhook.Store
}

func newReplica(l qwetty.Ledger) replica {
	w := &watched{Ledger: l}
	return replica{w, webhook.NewStore(w, "shop")}
}

func (r replica) claim(t *testing.T, want error) (finish func(bool) error) {
	t.Helper()
	finish, err := r.store.Claim(t.Context(), "id", time.Hour)
	if !errors.Is(err, want) {
		t.Fatalf("Claim gave the error %v, want %v", err, want)
	}
	return finish
}

func newHandler(t *testing.T, store webhook.Store, onMessage func(webhook.MessageEvent) error) *webhook.Handler {
	h, err := webhook.NewHandler("secret", webhook.WithStore(store), webhook.WithLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		t.Fatal(err)
	}
	h.OnMessage(func(_ context.Context, e webhook.MessageEvent) error { return onMessage(e) })
	return h
}

func TestStoreConformance(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, backend backend) {
		for name, test := range map[string]func(t *testing.T, a, b replica){
			"a handled delivery is remembered for its time": testRemembers,
			"a claim is renewed while its holder lives":     testRenews,
			"a dead replica's claim ends":                   testDeadReplica,
			"the result is stored once the ledger is back":  testLateResult,
			"a claim whose reply is late is given back":     testStall(0),
			"so is one that arrives after its release":      testStall(5 * time.Second),
			"a damaged record is kept":                      testDamagedDelivery,
		} {
			t.Run(name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					connect := backend(t)
					test(t, newReplica(connect(t)), newReplica(connect(t)))
					time.Sleep(2 * lease) // for the retries to end
				})
			})
		}
		t.Run("three replicas", func(t *testing.T) {
			connect := backend(t)
			testThreeReplicas(t, func() webhook.Store { return webhook.NewStore(connect(t), "shop") })
		})
	})
	t.Run("Redis's own store", func(t *testing.T) {
		addr := testkit.StartRedis(t)
		testThreeReplicas(t, func() webhook.Store { return qwettyredis.NewStore(dialRedis(t, addr), "shop") })
	})
}

func testRemembers(t *testing.T, a, b replica) {
	_ = a.claim(t, nil)(false)
	finish := b.claim(t, nil)
	a.claim(t, webhook.ErrClaimed)
	_ = finish(true)
	time.Sleep(59 * time.Minute)
	a.claim(t, webhook.ErrHandled)
	_ = replica{store: webhook.NewStore(a, "another shop")}.claim(t, nil)(false)
	time.Sleep(time.Minute + time.Second)
	_ = a.claim(t, nil)(false)
}

func testRenews(t *testing.T, a, b replica) {
	finish := a.claim(t, nil)
	for range 20 {
		time.Sleep(7 * time.Second)
		b.claim(t, webhook.ErrClaimed)
	}
	_ = finish(false)
	_ = b.claim(t, nil)(false)
}

func testDeadReplica(t *testing.T, a, b replica) {
	stale := a.claim(t, nil)
	a.isDown.Store(true)
	time.Sleep(lease - time.Second)
	b.claim(t, webhook.ErrClaimed)
	time.Sleep(2 * time.Second)
	finish := b.claim(t, nil)

	a.isDown.Store(false) // it was only frozen
	time.Sleep(lease)
	_ = stale(false)
	a.claim(t, webhook.ErrClaimed)
	_ = finish(true)
}

func testLateResult(t *testing.T, a, b replica) {
	finish := a.claim(t, nil)
	a.isDown.Store(true)
	if err := finish(true); !errors.Is(err, errDown) {
		t.Errorf("finish gave %v, want the ledger's error", err)
	}
	time.Sleep(10 * time.Minute)
	a.isDown.Store(false)
	time.Sleep(time.Second)
	b.claim(t, webhook.ErrHandled)
}

func testStall(writeAfter time.Duration) func(*testing.T, replica, replica) {
	return func(t *testing.T, a, _ replica) {
		runs := 0
		srv := mock.New(t, mock.WithoutTimeSkip())
		srv.SetWebhook(newHandler(t, a.store, func(webhook.MessageEvent) error {
			runs++
			return nil
		}), "secret")
		stall := func(swap func()) {
			time.Sleep(writeAfter)
			swap()
		}
		a.aroundSwap.Store(&stall)
		start := time.Now()
		srv.Receive(srv.AddChat(qwetty.Chat{}).ID, "Hi")
		took := time.Since(start)
		time.Sleep(writeAfter + time.Second)
		srv.Redeliver()
		if d := srv.Deliveries(); d[0].Status != 503 || took > 2*time.Second || d[1].Status != 200 || runs != 1 {
			t.Errorf("got %d after %v, then %d and %d runs; want 503 within 2 s, then 200 and one run", d[0].Status, took, d[1].Status, runs)
		}
	}
}

func testDamagedDelivery(t *testing.T, a, _ replica) {
	finish := a.claim(t, nil)
	withDamage(t, a, a.onlyKey(t), func(damage string) {
		_, claimErr := a.store.Claim(t.Context(), "id", time.Hour)
		for _, err := range []error{claimErr, finish(true), finish(false)} {
			if err == nil || !strings.Contains(err.Error(), "damaged") {
				t.Errorf("%q: got %v, want an error that names the damage", damage, err)
			}
		}
		synctest.Wait()
	})
}

// testThreeReplicas gives each delivery to all replicas at once. Its first run fails.
func testThreeReplicas(t *testing.T, connect func() webhook.Store) {
	var failedOnce sync.Map
	var handled atomic.Int64
	var replicas []http.Handler
	for range 3 {
		replicas = append(replicas, newHandler(t, connect(), func(e webhook.MessageEvent) error {
			if _, again := failedOnce.LoadOrStore(e.ID, true); !again {
				return errors.New("not yet")
			}
			handled.Add(1)
			return nil
		}))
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

func TestAStoreWithoutALedgerIsRefused(t *testing.T) {
	if _, err := webhook.NewHandler("secret", webhook.WithStore(webhook.NewStore(nil, "shop"))); err == nil {
		t.Error("got no error, want a refusal")
	}
}
