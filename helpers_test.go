package qwetty_test

import (
	"context"
	"errors"
	"io"
	"iter"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
)

const (
	testKey   = "sk_test_0123456789"
	okChat    = `{"success":true,"data":{"id":"c1"}}`
	limitBody = `{"success": false, "message": "Too many requests. Please retry after 42 seconds.", "retryAfter": 42}`
	ms        = time.Millisecond
)

var (
	hello = qwetty.MessageSendParams{Content: "Hello"}

	ok          = respond(200, okChat)
	unavailable = respond(503, `{"success":false,"message":"Down for maintenance"}`)
	badGateway  = respond(502, "<html><title>Bad Gateway</title>")

	oneAttempt = qwetty.WithMaxAttempts(1)
	noWait     = qwetty.WithBackoff(1, 1)
	low        = qwetty.WithLowPriority()
)

// bubble runs a subtest in virtual time.
func bubble(t *testing.T, name string, f func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, f) })
}

// respond is a handler with a literal reply. The headers are names and values in turn.
func respond(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// A script is a plain server in memory. It plays its handlers in order, and
// repeats the last.
type script struct {
	*qwetty.Client

	mu       sync.Mutex
	requests []seen
	waits    []qwetty.Wait
}

type seen struct {
	*http.Request
	body string
	at   time.Time
}

func play(t *testing.T, handlers []http.HandlerFunc, opts ...qwetty.Option) *script {
	t.Helper()
	s := &script{}
	transport := testkit.Transport(func(r *http.Request) (*http.Response, error) {
		var body []byte
		if r.Body != nil {
			body, _ = io.ReadAll(r.Body)
		}
		s.mu.Lock()
		h := handlers[min(len(s.requests), len(handlers)-1)]
		s.requests = append(s.requests, seen{r, string(body), time.Now()})
		s.mu.Unlock()
		rec := httptest.NewRecorder()
		h(rec, r)
		if r.Context().Err() != nil {
			return nil, r.Context().Err()
		}
		return rec.Result(), nil
	})
	hooks := qwetty.Hooks{OnWait: func(_ context.Context, w qwetty.Wait) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.waits = append(s.waits, w)
	}}
	s.Client = connect(t, "https://qwetty.invalid/api/v1", append([]qwetty.Option{
		qwetty.WithHTTPClient(&http.Client{Transport: transport}), qwetty.WithHooks(hooks),
	}, opts...)...)
	return s
}

func always(t *testing.T, h http.HandlerFunc, opts ...qwetty.Option) *script {
	t.Helper()
	return play(t, []http.HandlerFunc{h}, opts...)
}

func then(handlers ...http.HandlerFunc) []http.HandlerFunc { return handlers }

func connect(t *testing.T, url string, opts ...qwetty.Option) *qwetty.Client {
	t.Helper()
	c, err := qwetty.NewClient(append([]qwetty.Option{qwetty.WithAPIKey(testKey), qwetty.WithBaseURL(url)}, opts...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.CloseIdleConnections)
	return c
}

func (s *script) get(ctx context.Context, opts ...qwetty.RequestOption) error {
	_, err := s.Chats.Get(ctx, "c1", opts...)
	return err
}

func (s *script) send(ctx context.Context, opts ...qwetty.RequestOption) error {
	_, err := s.Messages.Send(ctx, "c1", hello, opts...)
	return err
}

func (s *script) wantRequests(t *testing.T, n int) {
	t.Helper()
	if len(s.requests) != n {
		t.Errorf("requests: got %d, want %d", len(s.requests), n)
	}
}

// slow answers after d, unless the request ends first.
func slow(d time.Duration, h http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-time.After(d):
			h(w, r)
		case <-r.Context().Done():
		}
	}
}

// inOrder starts each function once the one before is blocked or has returned.
func inOrder(wg *sync.WaitGroup, fs ...func()) {
	for _, f := range fs {
		wg.Go(f)
		synctest.Wait()
	}
}

// within returns a context with a deadline.
func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

// captureDefaultLog collects what goes to slog.Default during the test.
func captureDefaultLog(t *testing.T) *testkit.Buffer {
	log, before := new(testkit.Buffer), slog.Default()
	slog.SetDefault(log.Logger())
	t.Cleanup(func() { slog.SetDefault(before) })
	return log
}

func as[E error](t *testing.T, err error) E {
	t.Helper()
	var target E
	if !errors.As(err, &target) {
		t.Fatalf("got the error %v, want a %T", err, target)
	}
	return target
}

func mustBe[E error](t *testing.T, err error) {
	t.Helper()
	_ = as[E](t, err)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("got the error %v, want none", err)
	}
}

func between(t *testing.T, what string, got, low, high time.Duration) {
	t.Helper()
	if got < low || got > high {
		t.Errorf("%s is %v, want %v to %v", what, got, low, high)
	}
}

func collect[T any](seq iter.Seq2[T, error]) (items []T, err error) {
	for item, itemErr := range seq {
		err = errors.Join(err, itemErr)
		if itemErr == nil {
			items = append(items, item)
		}
	}
	return items, err
}
