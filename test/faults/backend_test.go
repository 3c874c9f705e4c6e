package faults

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty/internal/testkit"
)

func TestHTTP1(t *testing.T) {
	stored := newStore()
	addr := startBackend(t, stored, backendConfig{})
	sendAll(t, "http://"+addr, stored, minSent)
}

func TestHTTP2(t *testing.T) {
	stored := newStore()
	addr := startBackend(t, stored, backendConfig{tls: http2Config()})
	sendAll(t, "https://"+addr, stored, minSentMultiplexed)
}

func http2Config() *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{certificate}, NextProtos: []string{"h2"}}
}

type connKey struct{}

// reset closes a connection with a TCP reset.
func reset(conn net.Conn) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	_ = conn.(*net.TCPConn).SetLinger(0)
	_ = conn.Close()
}

// The faults of the backend, which is a net/http server.
const (
	resetBeforeBody = iota
	resetDuringBody
	resetAfterStore
	resetDuringReply
	abortAfterStore // closes an HTTP/1 connection, and resets an HTTP/2 stream
	trickleInTime
	trickleTooLong
	stallAfterStore
	failAfterStore
	unavailableAfterStore // a 503 with Retry-After, but without Qwetty's body
	refuseWith429
	refuseWith503
	backendFaults
)

func serveWithFault(w http.ResponseWriter, r *http.Request, stored *store, fault int) {
	conn := r.Context().Value(connKey{}).(net.Conn)
	switch fault {
	case resetDuringBody:
		_, _ = io.CopyN(io.Discard, r.Body, r.ContentLength/2)
		fallthrough
	case resetBeforeBody:
		reset(conn)
		return
	case refuseWith429:
		askToRetry(w, r, http.StatusTooManyRequests, refusalReply)
		return
	case refuseWith503:
		askToRetry(w, r, http.StatusServiceUnavailable, refusalReply)
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler) // the client or the proxy has gone
	}
	stored.add(body)
	switch fault {
	case resetDuringReply:
		trickle(w, r, storedReply[:10], 0)
		fallthrough
	case resetAfterStore:
		reset(conn)
	case abortAfterStore:
		panic(http.ErrAbortHandler)
	case trickleInTime:
		trickle(w, r, storedReply, 100*time.Microsecond)
	case trickleTooLong:
		trickle(w, r, storedReply, attemptTimeout/10)
	case stallAfterStore:
		select {
		case <-r.Context().Done():
		case <-time.After(2 * attemptTimeout): // Varnish would wait for a minute
		}
		panic(http.ErrAbortHandler)
	case failAfterStore:
		w.WriteHeader(http.StatusInternalServerError)
	case unavailableAfterStore:
		askToRetry(w, r, http.StatusServiceUnavailable, "<html>Try again</html>")
	default:
		_, _ = io.WriteString(w, storedReply)
	}
}

func askToRetry(w http.ResponseWriter, r *http.Request, status int, body string) {
	_, _ = io.Copy(io.Discard, r.Body)
	w.Header().Set("Retry-After", "0.002")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body)
}

// trickle writes the start of storedReply, or all of it, one byte at a time.
func trickle(w http.ResponseWriter, r *http.Request, text string, pause time.Duration) {
	w.Header().Set("Content-Length", strconv.Itoa(len(storedReply)))
	for i := 0; i < len(text) && r.Context().Err() == nil; i++ {
		_, _ = io.WriteString(w, text[i:i+1])
		_ = http.NewResponseController(w).Flush()
		time.Sleep(pause)
	}
}

// The backend restarts after this many requests: gracefully and abruptly in turn.
const restartEvery = 150

type backendConfig struct {
	tls         *tls.Config   // nil for plain HTTP/1
	idleTimeout time.Duration // zero to keep idle connections open
	noRestarts  bool
}

// startBackend serves sends with faults until the test ends.
func startBackend(t *testing.T, stored *store, cfg backendConfig) (addr string) {
	addr = testkit.FreeAddr(t)
	faults := newFaultMix(backendFaults)
	restart := make(chan struct{}, 1)
	var requests atomic.Int64
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if cfg.tls != nil && r.ProtoMajor != 2 {
			t.Errorf("the client used %s, want HTTP/2", r.Proto)
		}
		count := requests.Add(1)
		if count%restartEvery == 0 && !cfg.noRestarts {
			select {
			case restart <- struct{}{}:
			default: // one is already due
			}
		}
		serveWithFault(w, r, stored, faults.next())
	})
	start := func() *http.Server {
		srv := &http.Server{
			Handler:     handler,
			IdleTimeout: cfg.idleTimeout,
			ErrorLog:    log.New(io.Discard, "", 0),
			ConnContext: func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) },
		}
		listener := listen(t, addr, cfg.tls)
		go func() { _ = srv.Serve(listener) }()
		return srv
	}

	srv, stopped := start(), make(chan struct{})
	go func() {
		defer close(stopped)
		for graceful := true; ; graceful = !graceful {
			select {
			case <-t.Context().Done():
				_ = srv.Close()
				return
			case <-restart:
			}
			if graceful {
				ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
				_ = srv.Shutdown(ctx)
				cancel()
			}
			_ = srv.Close()
			srv = start()
		}
	}()
	t.Cleanup(func() { <-stopped })
	return addr
}

func listen(t *testing.T, addr string, secure *tls.Config) (l net.Listener) {
	// Just after a restart, an outgoing connection may be using the port.
	listening := testkit.Eventually(func() bool {
		var err error
		l, err = net.Listen("tcp", addr)
		return err == nil
	})
	if !listening {
		panic("cannot listen on " + addr + " in " + t.Name())
	}
	if secure != nil {
		return tls.NewListener(l, secure)
	}
	return l
}
