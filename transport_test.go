package qwetty_test

import (
	"compress/gzip"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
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
)

// A loopback is a plain server on a real socket, with counters.
type loopback struct {
	*httptest.Server
	requests, connections atomic.Int64
}

func newLoopback(t *testing.T, h http.HandlerFunc) *loopback {
	l := &loopback{}
	l.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		l.requests.Add(1)
		h(w, r)
	}))
	l.Config.ErrorLog = log.New(io.Discard, "", 0)
	l.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			l.connections.Add(1)
		}
	}
	t.Cleanup(l.Close)
	return l
}

func serve(t *testing.T, h http.HandlerFunc) (*loopback, *qwetty.Client) {
	l := newLoopback(t, h)
	l.Start()
	return l, connect(t, l.URL, qwetty.WithoutRateLimit(), noWait)
}

func TestTheCallersHTTPClientIsUntouchedAndNoCookieIsKept(t *testing.T) {
	l, c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if len(r.Cookies()) > 0 {
			t.Errorf("got the cookies %v, want none", r.Cookies())
		}
		respond(200, okChat, "Set-Cookie", "a=b")(w, r)
	})
	theirs := &http.Client{}
	for _, c := range []*qwetty.Client{c, c, connect(t, l.URL, qwetty.WithHTTPClient(theirs))} {
		_, err := c.Chats.Get(t.Context(), "c1")
		must(t, err)
	}
	if theirs.Transport != nil || theirs.CheckRedirect != nil || theirs.Jar != nil {
		t.Errorf("got the caller's client %+v, want it unchanged", theirs)
	}
}

func TestNoRedirectIsFollowed(t *testing.T) {
	for _, status := range []int{301, 302, 303, 307, 308} {
		l, c := serve(t, respond(status, "", "Location", "/moved"))
		_, err := c.Messages.Send(t.Context(), "c1", hello)
		if as[*qwetty.APIError](t, err).StatusCode != status || !strings.Contains(err.Error(), "/moved") || l.requests.Load() != 1 {
			t.Errorf("got %d requests and the error %v, want 1 and a %d that names /moved", l.requests.Load(), err, status)
		}
	}
}

func TestRepliesAreLimitedAfterUnpacking(t *testing.T) {
	for padding, fits := range map[int]bool{32<<20 - len(okChat): true, 32<<20 - len(okChat) + 1: false} {
		l, c := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			zw, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
			_, _ = io.WriteString(zw, okChat+strings.Repeat(" ", padding))
			_ = zw.Close()
		})
		_, err := c.Chats.Get(t.Context(), "c1")
		if fits {
			must(t, err)
		} else if !strings.Contains(as[*qwetty.DecodeError](t, err).Error(), "32 MiB") || l.requests.Load() != 1 {
			t.Errorf("one byte too many: got %d requests and the error %v, want 1 and an error that names 32 MiB", l.requests.Load(), err)
		}
	}
}

func TestConnectionsAreReusedAlsoAfterErrors(t *testing.T) {
	const callers = 16
	var arrived sync.WaitGroup
	l, c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		arrived.Done()
		arrived.Wait()
		respond(404, strings.Repeat("x", 100_000))(w, r)
	})
	for range 6 {
		arrived.Add(callers)
		var wg sync.WaitGroup
		for range callers {
			wg.Go(func() { _, _ = c.Chats.Get(t.Context(), "c1") })
		}
		wg.Wait()
	}
	if n := l.connections.Load(); n > 2*callers {
		t.Errorf("got %d connections for %d callers, want at most %d", n, callers, 2*callers)
	}
}

func TestTheAttemptTimeoutCoversTheBody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := connect(t, "https://qwetty.invalid", qwetty.WithHTTPClient(&http.Client{
			Transport: testkit.Transport(func(r *http.Request) (*http.Response, error) {
				body, w := io.Pipe()
				context.AfterFunc(r.Context(), func() { w.CloseWithError(r.Context().Err()) })
				return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
			}),
		}))
		start := time.Now()
		if _, err := c.Messages.Send(t.Context(), "c1", hello); !errors.Is(err, qwetty.ErrOutcomeUnknown) {
			t.Errorf("got the error %v, want ErrOutcomeUnknown", err)
		}
		between(t, "the call", time.Since(start), 30*time.Second, 30*time.Second)
	})
}

func TestADroppedConnectionNeverRepeatsAWrite(t *testing.T) {
	l, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			panic(http.ErrAbortHandler)
		}
		ok(w, r)
	})
	// net/http replays on a reused connection, and this header allows it to replay a POST.
	for _, opt := range []qwetty.RequestOption{noWait, qwetty.WithHeader("Idempotency-Key", "1")} {
		for _, body := range []any{hello, nil} {
			c := connect(t, l.URL) // a new one, as doubtful writes in a row are held
			_, err := c.Chats.Get(t.Context(), "c1")
			must(t, err)
			l.requests.Store(0)
			if err := c.Do(t.Context(), "POST", "/a", body, nil, opt); !errors.Is(err, qwetty.ErrOutcomeUnknown) || l.requests.Load() != 1 {
				t.Errorf("body %v: got %d POSTs and the error %v, want 1 and ErrOutcomeUnknown", body, l.requests.Load(), err)
			}
		}
	}
}

func TestACutBodyIsJudgedByItsStatus(t *testing.T) {
	for status, inDoubt := range map[int]bool{200: true, 400: false} {
		_, c := serve(t, respond(status, `{"succ`, "Content-Length", "100"))
		if _, err := c.Messages.Send(t.Context(), "c1", hello); err == nil || errors.Is(err, qwetty.ErrOutcomeUnknown) != inDoubt {
			t.Errorf("a send with status %d: got the error %v, want one with ErrOutcomeUnknown: %t", status, err, inDoubt)
		}
	}
	l, c := serve(t, respond(200, `{"succ`, "Content-Length", "100"))
	if _, err := c.Chats.Get(t.Context(), "c1"); !errors.Is(err, io.ErrUnexpectedEOF) || l.requests.Load() != 5 {
		t.Errorf("a read: got %d requests and the error %v, want 5 and ErrUnexpectedEOF", l.requests.Load(), err)
	}
}

func TestAWriteThatNeverLeftIsRetried(t *testing.T) {
	check := func(t *testing.T, c *qwetty.Client) {
		var resp qwetty.Response
		_, err := c.Messages.Send(t.Context(), "c1", hello, qwetty.WithResponse(&resp))
		if resp.Attempts != 5 || !qwetty.IsRetryable(err) {
			t.Errorf("got %d attempts and the error %v, want 5 and a retryable error", resp.Attempts, err)
		}
	}
	t.Run("refused", func(t *testing.T) {
		l, c := serve(t, ok)
		l.Close()
		check(t, c)
	})
	bubble(t, "a dial that hangs", func(t *testing.T) {
		check(t, connect(t, "https://qwetty.invalid", qwetty.WithHTTPClient(&http.Client{Transport: &http.Transport{
			DialContext: func(context.Context, string, string) (net.Conn, error) {
				<-t.Context().Done()
				return nil, t.Context().Err()
			},
		}})))
	})
}

func TestABadCertificateIsFinal(t *testing.T) {
	l := newLoopback(t, ok)
	l.StartTLS()
	_, err := connect(t, l.URL, noWait).Messages.Send(t.Context(), "c1", hello)
	mustBe[*tls.CertificateVerificationError](t, err)
	if l.connections.Load() != 1 || qwetty.IsRetryable(err) || errors.Is(err, qwetty.ErrOutcomeUnknown) {
		t.Errorf("got %d connections and the error %v, want 1 and a final error without ErrOutcomeUnknown", l.connections.Load(), err)
	}
}

func TestTheClientWritesNothingToStderr(t *testing.T) {
	if testkit.Role() != "" {
		_, c := serve(t, unavailable)
		_, _ = c.Chats.Get(t.Context(), "c1")
		return
	}
	var stderr strings.Builder
	cmd := testkit.Child(t, "client", "-test.run=^"+t.Name()+"$")
	cmd.Stderr = &stderr
	if err := cmd.Run(); err != nil || stderr.Len() > 0 {
		t.Errorf("got the error %v and the stderr %q, want neither", err, stderr.String())
	}
}

func TestEveryRequestOnTheWireIsCounted(t *testing.T) {
	const warm = 50
	var arrived sync.WaitGroup
	arrived.Add(warm)
	l, c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/dropped") {
			panic(http.ErrAbortHandler)
		}
		arrived.Done()
		arrived.Wait()
		ok(w, r)
	})
	var wg sync.WaitGroup
	for range warm {
		wg.Go(func() { _, _ = c.Chats.Get(t.Context(), "c1") })
	}
	wg.Wait()

	for _, attempts := range []int{1, 5} {
		before := c.Stats().Requests
		_, err := c.Chats.Get(t.Context(), "dropped", qwetty.WithMaxAttempts(attempts))
		if got := c.Stats().Requests - before; got != attempts {
			t.Errorf("requests with WithMaxAttempts(%d): got %d, want all of them made", attempts, got)
		}
		if got := int(l.requests.Load()); got != c.Stats().Requests || !qwetty.IsRetryable(err) {
			t.Errorf("%d attempts: got a count of %d and the error %v, want the server's count of %d and a retryable error", attempts, c.Stats().Requests, err, got)
		}
	}
}

func TestAnUnsolicitedUpgradeEndsTheCall(t *testing.T) {
	_, c := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		_, _ = io.Copy(io.Discard, conn) // until the client hangs up
	})
	_, err := c.Messages.Send(t.Context(), "c1", hello)
	if as[*qwetty.APIError](t, err).StatusCode != 101 || !errors.Is(err, qwetty.ErrOutcomeUnknown) {
		t.Errorf("got %v, want a 101 with an unknown outcome", err)
	}
}
