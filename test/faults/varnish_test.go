package faults

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
)

// When Varnish loses its backend it answers 503 with Retry-After, even if the
// backend has stored the message.
func TestA503FromVarnishIsNotRetried(t *testing.T) {
	var posts atomic.Int64
	backend := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		posts.Add(1)
		panic(http.ErrAbortHandler)
	}))
	defer backend.Close()
	addr := testkit.StartVarnish(t, backend.Listener.Addr().String())
	c, err := qwetty.NewClient(qwetty.WithAPIKey("fault-test-key"), qwetty.WithBaseURL("http://"+addr))
	if err != nil {
		t.Fatal(err)
	}
	defer c.CloseIdleConnections()

	var reply qwetty.Response
	_, err = c.Messages.Send(t.Context(), "c1", qwetty.MessageSendParams{Content: "Hello"}, qwetty.WithResponse(&reply))

	if retryAfter := reply.Header.Get("Retry-After"); reply.StatusCode != http.StatusServiceUnavailable || retryAfter == "" {
		t.Errorf("Varnish answered %d with Retry-After %q, want a 503 with that header", reply.StatusCode, retryAfter)
	}
	if posts.Load() != 1 {
		t.Errorf("the backend got %d POSTs, want 1", posts.Load())
	}
	if !errors.Is(err, qwetty.ErrOutcomeUnknown) || qwetty.IsRetryable(err) {
		t.Errorf("got %v (retryable: %t), want ErrOutcomeUnknown, not retryable", err, qwetty.IsRetryable(err))
	}
}

func TestBehindVarnish(t *testing.T) {
	stored := newStore()
	backend := startBackend(t, stored, backendConfig{
		// Varnish keeps idle connections for a minute, which would look like a leak.
		idleTimeout: 200 * time.Millisecond,
		// After one refused connection Varnish answers 503 to everything for a while,
		// so the number of successes would depend on the machine's speed.
		noRestarts: true,
	})
	addr := testkit.StartVarnish(t, backend)
	pages := &errorPages{proxy: "Varnish"}
	sendAll(t, "http://"+addr, stored, minSent, pages.hook())
	pages.want(t, http.StatusServiceUnavailable)
}
