package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http/httptrace"
	"sync/atomic"
)

// ErrDropped is a request that net/http would have replayed on another connection.
var ErrDropped = errors.New("the server dropped the request without a reply")

// A trace follows one request through net/http. An error's type does not tell
// whether the request left, and net/http replays a read without any sign.
type trace struct {
	hooks  httptrace.ClientTrace
	cancel context.CancelFunc

	wantedConn, gotConn, wroteHeaders, replayed atomic.Bool
}

func withTrace(ctx context.Context, cancel context.CancelFunc) (context.Context, *trace) {
	t := &trace{cancel: cancel}
	t.hooks = httptrace.ClientTrace{GetConn: t.onGetConn, GotConn: t.onGotConn, WroteHeaders: t.onWroteHeaders}
	return httptrace.WithClientTrace(ctx, &t.hooks), t
}

func (t *trace) neverConnected() bool { return t.wantedConn.Load() && !t.gotConn.Load() }

func (t *trace) cancelIfConnecting() {
	if t.neverConnected() {
		t.cancel()
	}
}

func (t *trace) onWroteHeaders() { t.wroteHeaders.Store(true) }

// onGetConn ends the attempt when net/http starts over with a request that it
// has written. That replay would bypass the rate limit and the budget.
func (t *trace) onGetConn(string) {
	t.wantedConn.Store(true)
	if t.wroteHeaders.Load() {
		t.replayed.Store(true)
		t.cancel()
	}
}

// onGotConn closes the connection of a replay, because HTTP/1 writes to an idle
// connection before it looks at the context. Other requests share an HTTP/2 one.
func (t *trace) onGotConn(info httptrace.GotConnInfo) {
	t.gotConn.Store(true)
	if t.replayed.Load() && !isHTTP2(info.Conn) {
		_ = info.Conn.Close() // the attempt has failed already
	}
}

func isHTTP2(conn net.Conn) bool {
	secure, ok := conn.(*tls.Conn)
	return ok && secure.ConnectionState().NegotiatedProtocol == "h2"
}
