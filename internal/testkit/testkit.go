// Package testkit has what the tests of several packages and modules share.
package testkit

import (
	"bytes"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty/mock"
)

// Transport makes a function an [http.RoundTripper].
type Transport func(*http.Request) (*http.Response, error)

// RoundTrip implements [http.RoundTripper].
func (f Transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// Distant returns a client whose requests take 20 to 400 ms each way. It is
// meant for testing/synctest.
func Distant(next http.RoundTripper, seed uint64) *http.Client {
	var mu sync.Mutex
	rng := rand.New(rand.NewPCG(seed, 0))
	travel := func() {
		mu.Lock()
		d := 20*time.Millisecond + time.Duration(rng.Int64N(int64(380*time.Millisecond)))
		mu.Unlock()
		time.Sleep(d)
	}
	return &http.Client{Transport: Transport(func(r *http.Request) (*http.Response, error) {
		travel()
		defer travel()
		return next.RoundTrip(r)
	})}
}

// Count returns how many of the server's answers had that status.
func Count(srv *mock.Server, status int) (n int) {
	for _, r := range srv.Requests() {
		if r.Status == status {
			n++
		}
	}
	return n
}

// A Buffer collects output from several goroutines.
type Buffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}

// Logger returns a logger that writes every level to b.
func (b *Buffer) Logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(b, &slog.HandlerOptions{Level: slog.LevelDebug}))
}

// Stalls returns a function that tells for how long a busy machine has kept this process
// from running. A test in real time allows for that much, and no more.
func Stalls(t testing.TB) func() time.Duration {
	const tick = 5 * time.Millisecond
	var total atomic.Int64
	go func() {
		for t.Context().Err() == nil {
			start := time.Now()
			time.Sleep(tick)
			total.Add(int64(max(time.Since(start)-2*tick, 0)))
		}
	}()
	return func() time.Duration { return time.Duration(total.Load()) }
}
