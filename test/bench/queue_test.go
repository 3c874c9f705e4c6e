package bench

import (
	"context"
	"io"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
)

// A gate is a limiter that refuses everyone until it is opened. Then it refuses
// once after every 60 slots, as the real limit does, but with almost no wait.
type gate struct {
	open  atomic.Bool
	asked atomic.Int64
}

func (*gate) Rate() (int, time.Duration) { return 1e9, time.Millisecond }

func (*gate) Done(context.Context, qwetty.SlotOutcome) error { return nil }

func (g *gate) Take(context.Context, qwetty.SlotRequest) (qwetty.SlotGrant, error) {
	if !g.open.Load() {
		return qwetty.SlotGrant{Wait: time.Millisecond}, nil
	}
	asked := g.asked.Add(1)
	if asked%61 == 0 {
		return qwetty.SlotGrant{Wait: time.Nanosecond}, nil
	}
	return qwetty.SlotGrant{}, nil
}

// fillAndDrain queues that many callers, cancels half of them, and serves the rest from memory.
func fillAndDrain(b *testing.B, callers int) {
	answer := testkit.Transport(func(*http.Request) (*http.Response, error) {
		body := strings.NewReader(`{"success":true,"data":{"id":"c"}}`)
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(body)}, nil
	})
	limiter := &gate{}
	c := newSDK(b, "https://qwetty-mock.invalid/api/v1", qwetty.WithLimiter(limiter), qwetty.WithHTTPClient(&http.Client{Transport: answer}))
	cancellable, cancel := context.WithCancel(context.Background())
	defer cancel()
	var served atomic.Int64
	var cancelled, others sync.WaitGroup
	for range callers / 2 {
		cancelled.Go(func() { _, _ = c.Chats.Get(cancellable, "c") })
		others.Go(func() {
			if _, err := c.Chats.Get(context.Background(), "c"); err == nil {
				served.Add(1)
			}
		})
	}
	for c.Stats().Queued < callers {
		runtime.Gosched()
	}
	cancel()
	cancelled.Wait()
	limiter.open.Store(true)
	others.Wait()
	if int(served.Load()) != callers/2 || c.Stats().Requests != callers/2 {
		b.Fatalf("%d calls succeeded in %d requests, want %d of each", served.Load(), c.Stats().Requests, callers/2)
	}
}

// BenchmarkQueue reports how the time for one caller grows with the queue. The
// same 100,000 callers come in queues of each size.
func BenchmarkQueue(b *testing.B) {
	const callers = 100_000
	spent := map[int]time.Duration{}
	for b.Loop() {
		for _, size := range []int{1000, 10_000, 100_000} {
			runtime.GC() // so that no size pays for the one before
			start := time.Now()
			for range callers / size {
				fillAndDrain(b, size)
			}
			spent[size] += time.Since(start)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(spent[1000].Microseconds())/float64(b.N*callers), "µs/caller@1k")
	b.ReportMetric(float64(spent[10_000])/float64(spent[1000]), "10k÷1k")
	b.ReportMetric(float64(spent[100_000])/float64(spent[1000]), "100k÷1k")
}
