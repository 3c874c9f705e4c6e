package transport

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

// serveWithIdleLimit answers until a request comes too late. It then hangs up, which is how a
// frozen process learns that the server closed the connection seconds ago.
func serveWithIdleLimit(conn net.Conn, limit time.Duration) {
	defer conn.Close()
	in := bufio.NewReader(conn)
	for {
		idleSince := time.Now()
		r, err := http.ReadRequest(in)
		if err != nil {
			return
		}
		_, _ = io.Copy(io.Discard, r.Body)
		if time.Since(idleSince) >= limit {
			return
		}
		_, _ = io.WriteString(conn, "HTTP/1.1 201 Created\r\nContent-Length: 0\r\n\r\n")
	}
}

func TestASendAfterAFreezeDoesNotUseAConnectionThatTheServerHasClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, dials := defaultTransport(), 0
		pool.Proxy = nil
		pool.DialContext = func(context.Context, string, string) (net.Conn, error) {
			dials++
			client, server := net.Pipe()
			go serveWithIdleLimit(server, 5*time.Second)
			return client, nil
		}
		transport := New(&http.Client{Transport: pool}, "test")
		defer transport.CloseIdleConnections()
		for _, seconds := range []time.Duration{0, 3, 7, 12, 22} {
			time.Sleep(seconds * time.Second)
			ctx, cancel := context.WithCancel(t.Context())
			result := transport.Send(ctx, cancel, Request{Method: http.MethodPost, URL: "http://qwetty.invalid/", Body: []byte("{}")})
			cancel()
			if result.Err != nil {
				t.Errorf("after %d s: %v", seconds, result.Err)
			}
		}
		if dials != 4 {
			t.Errorf("%d connections, want 4: the one that was idle for 3 s is used again", dials)
		}
	})
}

func TestARequestThatIsStillConnectingIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			<-t.Context().Done()
			return nil, t.Context().Err()
		}}
		untilSent, stop := context.WithTimeout(t.Context(), time.Second)
		defer stop()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		start := time.Now()
		result := New(&http.Client{Transport: pool}, "test").Send(ctx, cancel, Request{Method: http.MethodPost, URL: "http://qwetty.invalid/", UntilSent: untilSent})
		if !result.NotSent || time.Since(start) != time.Second {
			t.Errorf("got %+v after %v, want not sent after a second", result, time.Since(start))
		}
	})
}
