// The client's default transport is under test, so it must trust the test's certificate.
//go:debug x509usefallbackroots=1

package faults

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"flag"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"runtime"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
)

var (
	messages = flag.Int("messages", 400, "how many messages each test sends")
	seed     = flag.Uint64("seed", 1, "the seed of the mix of faults")
)

const (
	workers        = 16
	attemptTimeout = 300 * time.Millisecond
	storedReply    = `{"success":true,"data":{"id":"m1","text":"stored"}}`
)

var certificate tls.Certificate // for 127.0.0.1

func TestMain(m *testing.M) {
	srv := httptest.NewTLSServer(nil)
	roots := x509.NewCertPool()
	roots.AddCert(srv.Certificate())
	x509.SetFallbackRoots(roots)
	certificate = srv.TLS.Certificates[0]
	srv.Close()
	os.Exit(m.Run())
}

// A ledger is what the server has stored, and the dice for its faults.
type ledger struct {
	mu     sync.Mutex
	rng    *rand.Rand
	deck   []int
	stored map[int]int
}

func newLedger() *ledger {
	return &ledger{rng: rand.New(rand.NewPCG(*seed, 0)), stored: map[int]int{}}
}

// draw returns one of n faults for one request in five, and else -1. It deals
// from a deck, so that even a short run meets every fault.
func (l *ledger) draw(n int) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.deck) == 0 {
		l.deck = l.rng.Perm(5 * n)
	}
	card := l.deck[0]
	if l.deck = l.deck[1:]; card >= n {
		return -1
	}
	return card
}

// store keeps a message whose body is whole.
func (l *ledger) store(body []byte) bool {
	var m struct{ Content string }
	if json.Unmarshal(body, &m) != nil {
		return false
	}
	n, err := strconv.Atoi(strings.TrimSpace(m.Content))
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stored[n]++
	return err == nil
}

// sendAll sends the messages, checks the promise, and returns how many of
// nginx's own pages came, by status.
func sendAll(t *testing.T, url string, l *ledger, opts ...qwetty.Option) map[int]int {
	goroutines := runtime.NumGoroutine()
	var mu sync.Mutex
	pages := map[int]int{}
	c, err := qwetty.NewClient(append([]qwetty.Option{
		qwetty.WithAPIKey("fault-test-key"), qwetty.WithBaseURL(url), qwetty.WithRateLimit(1e6, time.Second),
		qwetty.WithBackoff(2*time.Millisecond, 20*time.Millisecond), qwetty.WithAttemptTimeout(attemptTimeout),
		qwetty.WithHooks(qwetty.Hooks{OnAttempt: func(_ context.Context, a qwetty.Attempt) {
			mu.Lock()
			defer mu.Unlock()
			var api *qwetty.APIError
			if errors.As(a.Err, &api) && bytes.Contains(api.Body, []byte("nginx")) {
				pages[a.StatusCode]++
			}
		}}),
	}, opts...)...)
	if err != nil {
		t.Fatal(err)
	}

	results := make([]error, *messages)
	var next atomic.Int64
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			for n := int(next.Add(1)) - 1; n < len(results); n = int(next.Add(1)) - 1 {
				// Some bodies take several writes, so that a fault can fall inside one.
				content := strconv.Itoa(n) + strings.Repeat(" ", []int{0, 0, 0, 40_000}[n%4])
				_, results[n] = c.Messages.Send(t.Context(), "c1", qwetty.MessageSendParams{Content: content})
			}
		})
	}
	wg.Wait()

	// The server is still up, and has a goroutine for each open connection. So
	// this also waits until it has stored all that it ever will.
	if !testkit.Eventually(func() bool {
		c.CloseIdleConnections()
		return runtime.NumGoroutine() <= goroutines
	}) {
		var dump strings.Builder
		_ = pprof.Lookup("goroutine").WriteTo(&dump, 1)
		t.Errorf("goroutines or connections are left:\n%s", &dump)
	}
	l.check(t, results)
	return pages
}

func (l *ledger) check(t *testing.T, results []error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var sent, failed, unknown, unknownStored int
	for n, err := range results {
		switch times := l.stored[n]; {
		case times > 1:
			t.Errorf("message %d was stored %d times: %v", n, times, err)
		case errors.Is(err, qwetty.ErrOutcomeUnknown):
			unknown, unknownStored = unknown+1, unknownStored+times
		case err == nil && times == 1:
			sent++
		case err != nil && times == 0:
			failed++
		default:
			t.Errorf("message %d was stored %d times, with the error %v", n, times, err)
		}
	}
	t.Logf("%d sent, %d surely not sent, %d unknown, of which %d were stored", sent, failed, unknown, unknownStored)
	if sent < len(results)/10 {
		t.Error("too few got through to show anything")
	}
}
