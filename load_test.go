package qwetty_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
	"github.com/qwetty-go/qwetty/mock"
)

// A load is half an hour of calls to a server that is 20 to 400 ms away. It
// belongs inside synctest.
type load struct {
	*mock.Server
	client *qwetty.Client
	chatID string
	end    time.Time
	wg     sync.WaitGroup

	failed, unknown atomic.Int64
}

const loadMinutes = 30

func newLoad(t *testing.T, opts ...mock.Option) *load {
	time.Sleep(17 * time.Second) // off the minute
	l := &load{Server: mock.New(t, append(opts, mock.WithoutTimeSkip())...), end: time.Now().Add(loadMinutes * time.Minute)}
	l.client = l.Client(qwetty.WithHTTPClient(testkit.Distant(l.Transport(), 1)))
	l.chatID = l.AddChat(qwetty.Chat{}).ID
	return l
}

func (l *load) count(err error) {
	if err != nil {
		l.failed.Add(1)
	}
	if errors.Is(err, qwetty.ErrOutcomeUnknown) {
		l.unknown.Add(1)
	}
}

// repeat makes the call in a loop from so many goroutines, until the end.
func (l *load) repeat(callers int, call func() error) {
	for range callers {
		l.wg.Go(func() {
			for time.Now().Before(l.end) {
				l.count(call())
			}
		})
	}
}

// arrive starts the call after each gap until the end, and waits for all of the
// load. It returns how long the calls took, shortest first.
func (l *load) arrive(gap func() time.Duration, call func() error) []time.Duration {
	var mu sync.Mutex
	var took []time.Duration
	for time.Now().Before(l.end) {
		time.Sleep(gap())
		l.wg.Go(func() {
			start := time.Now()
			l.count(call())
			mu.Lock()
			defer mu.Unlock()
			took = append(took, time.Since(start))
		})
	}
	l.wg.Wait()
	slices.Sort(took)
	return took
}

func (l *load) send() error {
	_, err := l.client.Messages.Send(context.Background(), l.chatID, hello)
	return err
}

func (l *load) walk() error {
	_, err := collect(l.client.Chats.All(context.Background(), qwetty.ListParams{}))
	return err
}

// share returns the part of the limit that was used up to the end, in whole windows.
func (l *load) share() float64 {
	l.wg.Wait()
	requests := slices.DeleteFunc(l.Requests(), func(r mock.Request) bool { return r.Time.After(l.end) })
	last := (len(requests) - 1) / 60 * 60
	return float64(last) / 60 / requests[last].Time.Sub(requests[0].Time).Minutes()
}

// wantFullUse wants no 429, no failed call, and 97% of the limit used.
func (l *load) wantFullUse(t *testing.T) {
	t.Helper()
	share, refused := l.share(), testkit.Count(l.Server, 429)
	t.Logf("%.1f%% of the limit", 100*share)
	if share < 0.97 || refused > 0 || l.failed.Load() > 0 {
		t.Errorf("%.1f%% of the limit, %d 429s and %d failed calls; want 97%% and none", 100*share, refused, l.failed.Load())
	}
}

func wantP99(t *testing.T, sorted []time.Duration, limit time.Duration) {
	t.Helper()
	p99 := sorted[len(sorted)*99/100]
	t.Logf("median %v, p99 %v", sorted[len(sorted)/2].Round(ms), p99.Round(ms))
	between(t, "p99", p99, 0, limit)
}
