// The client's default transport is under test, so it must trust the test's certificate.
//go:debug x509usefallbackroots=1

package faults

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"flag"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"sync"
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
	attemptTimeout = 600 * time.Millisecond
)

// The percentage of sends that must succeed, so that a client cannot pass by calling
// every outcome unknown. One request in five meets a fault. A send that timed out
// counts as a failure, unless the machine stalled for a quarter of its timeout.
const (
	minSent = 60
	// When the backend drops an HTTP/2 connection, every send on it is in doubt.
	minSentMultiplexed = 25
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

// A result is how a send ended.
type result struct {
	err     error
	starved bool
}

// send always uses one chat, so that no run waits for the hold on writes.
func send(ctx context.Context, c *qwetty.Client, number int, stalls func() time.Duration) result {
	content := strconv.Itoa(number)
	if number%4 == 3 {
		content += strings.Repeat(" ", 40_000) // several writes, so that a fault can fall between them
	}
	before := stalls()
	_, err := c.Messages.Send(ctx, "c1", qwetty.MessageSendParams{Content: content})
	return result{err: err, starved: stalls()-before > attemptTimeout/4}
}

// sendAll sends the numbered messages, and checks each result against what the server stored.
func sendAll(t *testing.T, url string, stored *store, minPercentSent int, opts ...qwetty.Option) {
	t.Helper()
	stalls := testkit.Stalls(t)
	goroutines := runtime.NumGoroutine()
	c, err := qwetty.NewClient(slices.Concat([]qwetty.Option{
		qwetty.WithAPIKey("fault-test-key"), qwetty.WithBaseURL(url), qwetty.WithRateLimit(1e6, time.Second),
		qwetty.WithBackoff(2*time.Millisecond, 20*time.Millisecond), qwetty.WithAttemptTimeout(attemptTimeout),
		qwetty.WithMaxWait(50 * time.Millisecond),
	}, opts)...)
	if err != nil {
		t.Fatal(err)
	}

	results := make([]result, *messages)
	numbers := make(chan int)
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			for number := range numbers {
				results[number] = send(t.Context(), c, number, stalls)
			}
		})
	}
	for number := range results {
		numbers <- number
	}
	close(numbers)
	wg.Wait()

	// The server is still up, and has a goroutine for each open connection. So
	// this also waits until it has stored all that it ever will.
	allClosed := testkit.Eventually(func() bool {
		c.CloseIdleConnections()
		return runtime.NumGoroutine() <= goroutines
	})
	if !allClosed {
		var dump strings.Builder
		_ = pprof.Lookup("goroutine").WriteTo(&dump, 1)
		t.Errorf("goroutines or connections are left:\n%s", &dump)
	}
	checkResults(t, results, stored, minPercentSent)
}

func checkResults(t *testing.T, results []result, stored *store, minPercentSent int) {
	t.Helper()
	var sent, notSent, unknown, unknownStored, starved int
	for number, r := range results {
		err, times := r.err, stored.count(number)
		isUnknown := errors.Is(err, qwetty.ErrOutcomeUnknown)
		var api *qwetty.APIError
		hasReply := errors.As(err, &api)
		timedOut := errors.Is(err, context.DeadlineExceeded) || hasReply && api.StatusCode == http.StatusGatewayTimeout
		if timedOut && r.starved {
			starved++
		}
		switch {
		case times > 1:
			t.Errorf("message %d was stored %d times, want at most once; error: %v", number, times, err)
		case isUnknown && hasReply && string(api.Body) == refusalReply:
			t.Errorf("message %d: got %v, want a retry after the server's own refusal", number, err)
		case isUnknown:
			unknown++
			unknownStored += times
		case err == nil && times == 0:
			t.Errorf("message %d was never stored, but its send succeeded", number)
		case err == nil:
			sent++
		case times == 1:
			t.Errorf("message %d was stored: got %v, want success or ErrOutcomeUnknown", number, err)
		default:
			notSent++
		}
	}
	t.Logf("%d sent, %d surely not sent, %d unknown, of which %d were stored; %d timed out in a stall", sent, notSent, unknown, unknownStored, starved)
	want := max(len(results)-starved, len(results)/2) * minPercentSent / 100
	if sent < want {
		t.Errorf("%d of %d sends succeeded, want at least %d", sent, len(results), want)
	}
}

// errorPages counts the error pages that a proxy wrote itself, by status.
type errorPages struct {
	proxy string // as its pages name it

	mu     sync.Mutex
	counts map[int]int
}

func (p *errorPages) hook() qwetty.Option {
	p.counts = map[int]int{}
	return qwetty.WithHooks(qwetty.Hooks{OnAttempt: func(_ context.Context, a qwetty.Attempt) {
		var api *qwetty.APIError
		if errors.As(a.Err, &api) && bytes.Contains(api.Body, []byte(p.proxy)) {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.counts[a.StatusCode]++
		}
	}})
}

// want checks that the run met the pages that it is meant to test.
func (p *errorPages) want(t *testing.T, statuses ...int) {
	t.Helper()
	t.Logf("%s's own pages, by status: %v", p.proxy, p.counts)
	for _, status := range statuses {
		if p.counts[status] == 0 {
			t.Errorf("%s never sent its %d page, want at least one", p.proxy, status)
		}
	}
}
