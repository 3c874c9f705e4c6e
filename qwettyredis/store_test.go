package qwettyredis_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/ledgertest"
	"github.com/qwetty-go/qwetty/internal/testkit"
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

// stalling is a Redis whose first write is delayed until resume is closed.
type stalling struct {
	redis.Scripter
	runsFirst             bool // only the reply is delayed
	writes                atomic.Int64
	stalled, resume, done chan struct{}
}

func (s *stalling) EvalSha(ctx context.Context, sha string, keys []string, args ...any) *redis.Cmd {
	run := sync.OnceValue(func() *redis.Cmd { return s.Scripter.EvalSha(context.WithoutCancel(ctx), sha, keys, args...) })
	if isRead := len(args) == 1; isRead {
		return run()
	}
	defer func() { s.done <- struct{}{} }()
	if s.writes.Add(1) == 1 {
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
			if !testkit.Eventually(func() bool { return len(rdb.done) > 0 }) {
				t.Fatal("no release was sent, want one")
			}
			<-rdb.done
			close(rdb.resume)
			<-rdb.done
			claimAndRelease()
		})
	}
}

// claimAsVersion02 runs the script of that release, and returns the key's holder.
func claimAsVersion02(t *testing.T, rdb redis.Scripter, token string) string {
	holder, err := rdb.Eval(t.Context(), `
		if redis.call('GET', KEYS[2]) then return 'released' end
		local current = redis.call('GET', KEYS[1]) or ARGV[1]
		if current == ARGV[1] then redis.call('SET', KEYS[1], current, 'PX', ARGV[2]) end
		return current`, []string{deliveryKey, "qwetty:released:{" + deliveryKey + "}:" + token}, token, 30_000).Text()
	if err != nil {
		t.Fatal(err)
	}
	return holder
}

const deliveryKey = "qwetty:delivery:8d9001d32c6a703d:id" // in the store named "shop"

func TestReplicasOfTwoReleasesShareOneMemory(t *testing.T) {
	m := miniredis.RunT(t)
	rdb := dial(t, m.Addr())
	store := qwettyredis.NewStore(rdb, "shop")
	claim := func() (func(bool) error, error) { return store.Claim(t.Context(), "id", time.Hour) }

	finish, _ := claim()
	whileClaimed := claimAsVersion02(t, rdb, "claimed:OLD")
	_ = finish(false)
	afterRelease := claimAsVersion02(t, rdb, "claimed:OLD")
	_, whileTheirs := claim()
	m.FastForward(30 * time.Second)
	finish, _ = claim()
	_ = finish(true)
	afterwards := claimAsVersion02(t, rdb, "claimed:OLD")
	if whileClaimed == "claimed:OLD" || afterRelease != "claimed:OLD" || !errors.Is(whileTheirs, webhook.ErrClaimed) || afterwards != "handled" {
		t.Errorf("got %q, %q, %v and %q; want our claim, theirs, ErrClaimed and handled", whileClaimed, afterRelease, whileTheirs, afterwards)
	}
}

func TestDamagedValuesAreKept(t *testing.T) {
	for _, damage := range []string{"", "{", "done"} {
		m := miniredis.RunT(t)
		_, _ = m.Set(deliveryKey, damage), m.Set(shopKey, damage)
		_, claimErr := qwettyredis.NewStore(dial(t, m.Addr()), "shop").Claim(t.Context(), "id", time.Hour)
		_, takeErr := newLimiter(t, m, "shop").Take(t.Context(), qwetty.SlotRequest{})
		for key, err := range map[string]error{deliveryKey: claimErr, shopKey: takeErr} {
			m.CheckGet(t, key, damage)
			if err == nil || !strings.Contains(err.Error(), "damaged") {
				t.Errorf("%q: got %v, want an error that names the damage", damage, err)
			}
		}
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
	m.CheckGet(t, deliveryKey, "handled") // format 1
	m.FastForward(59 * time.Minute)
	claim(webhook.ErrHandled)
	m.FastForward(time.Minute)
	_ = claim(nil)(false)
}

func TestAHandledDeliveryIsRememberedOnceRedisIsBack(t *testing.T) {
	m := miniredis.RunT(t)
	finish, err := qwettyredis.NewStore(dial(t, m.Addr()), "shop").Claim(t.Context(), "id", time.Hour)
	if err != nil {
		t.Fatal(err)
	}
	m.SetError("down")
	err = finish(true)
	m.SetError("")
	isRemembered := testkit.Eventually(func() bool {
		value, _ := m.Get(deliveryKey)
		return value == "handled"
	})
	if err == nil || !isRemembered {
		t.Errorf("finish gave the error %v, and the result was stored later: %t; want an error and true", err, isRemembered)
	}
}
