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
	l := newLedger()
	sendAll(t, "http://"+startBackend(t, l, nil), l)
}

func TestHTTP2(t *testing.T) {
	l := newLedger()
	sendAll(t, "https://"+startBackend(t, l, http2Config()), l)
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
	refuseWith429
	refuseWith503
	backendFaults
)

func (l *ledger) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	conn, fault := r.Context().Value(connKey{}).(net.Conn), l.draw(backendFaults)
	switch fault {
	case resetDuringBody:
		_, _ = io.CopyN(io.Discard, r.Body, r.ContentLength/2)
		fallthrough
	case resetBeforeBody:
		reset(conn)
		return
	case refuseWith429, refuseWith503:
		w.Header().Set("Retry-After", "0.002")
		w.WriteHeader(map[int]int{refuseWith429: 429, refuseWith503: 503}[fault])
		return
	}
	if body, err := io.ReadAll(r.Body); err != nil || !l.store(body) {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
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
		<-r.Context().Done()
	case failAfterStore:
		w.WriteHeader(http.StatusInternalServerError)
	default:
		_, _ = io.WriteString(w, storedReply)
	}
}

func trickle(w http.ResponseWriter, r *http.Request, text string, pause time.Duration) {
	w.Header().Set("Content-Length", strconv.Itoa(len(storedReply)))
	for i := 0; i < len(text) && r.Context().Err() == nil; i++ {
		_, _ = io.WriteString(w, text[i:i+1])
		_ = http.NewResponseController(w).Flush()
		time.Sleep(pause)
	}
}

// restartEvery so many requests, the backend stops: in turn gracefully and at once.
const restartEvery = 150

func startBackend(t *testing.T, l *ledger, secure *tls.Config) (addr string) {
	addr = testkit.FreeAddr(t)
	restart := make(chan struct{}, 1)
	var requests atomic.Int64
	start := func() *http.Server {
		srv := &http.Server{
			Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if secure != nil && r.ProtoMajor != 2 {
					t.Errorf("the client spoke %s", r.Proto)
				}
				if requests.Add(1)%restartEvery == 0 && len(restart) == 0 {
					restart <- struct{}{}
				}
				l.ServeHTTP(w, r)
			}),
			ErrorLog:    log.New(io.Discard, "", 0),
			ConnContext: func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) },
		}
		listener := listen(t, addr, secure)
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
	// Just after a restart, a dial may have borrowed the port.
	if !testkit.Eventually(func() bool {
		var err error
		l, err = net.Listen("tcp", addr)
		return err == nil
	}) {
		panic("cannot listen on " + addr + " in " + t.Name())
	}
	if secure != nil {
		return tls.NewListener(l, secure)
	}
	return l
}
