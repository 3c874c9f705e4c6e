// Package transport makes one HTTP exchange through resty, and tells whether the
// request left. It never retries, and keeps net/http from doing so.
package transport

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/go-resty/resty/v2"

	"github.com/qwetty-go/qwetty/internal/wire"
)

// maxReplySize bounds a body after unpacking.
const maxReplySize = 32 << 20

// ErrTooLarge is a reply past the size limit.
var ErrTooLarge = fmt.Errorf("it is larger than %d MiB", maxReplySize>>20)

// A Transport sends requests. It is safe for concurrent use.
type Transport struct {
	resty     *resty.Client
	userAgent []string
}

// A Request is what to send.
type Request struct {
	Method, URL, Key string
	Header           http.Header
	Body             []byte // JSON, or nil
	// UntilSent, if not nil, ends the request too, but only while it has no connection.
	UntilSent context.Context
}

// A Result is what came of a request.
type Result struct {
	// Reply is nil if no status arrived.
	Reply *wire.Reply
	// Err comes from the connection, or from reading the body.
	Err error
	// NotSent says that the server surely did not process the request.
	NotSent bool
	// Permanent says that another attempt would fail in the same way.
	Permanent bool
}

// New returns a transport over a copy of base, or over a client of its own if base is nil.
func New(base *http.Client, userAgent string) *Transport {
	hc := http.Client{Transport: defaultTransport()}
	if base != nil {
		hc = *base // a copy, as resty changes it
	}
	if hc.Transport == nil {
		hc.Transport = http.DefaultTransport
	}
	// A redirect turns a POST into a GET that "succeeds", or takes the key along.
	hc.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

	rc := resty.NewWithClient(&hc).SetLogger(silentLogger{}).SetDoNotParseResponse(true)
	rc.SetPreRequestHook(func(_ *resty.Client, req *http.Request) error {
		req.GetBody = nil // with it, net/http replays writes that may have been carried out
		return nil
	})
	return &Transport{resty: rc, userAgent: []string{userAgent}}
}

func defaultTransport() *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 100,
		// A write on a connection that the server has just closed has an unknown outcome, so
		// we close first. Some servers close after 5 s, and a process that was frozen, as a
		// serverless one is, has not noticed. net/http checks this time by the wall clock.
		IdleConnTimeout: 4 * time.Second,
		// Without pings, every retry would use the same dead connection.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 15 * time.Second, PingTimeout: 10 * time.Second},
	}
}

// CloseIdleConnections closes the connections that no request is using.
func (t *Transport) CloseIdleConnections() { t.resty.GetClient().CloseIdleConnections() }

// Send puts one request on the wire and reads its reply. cancel must end ctx: it
// is how a replay by net/http is stopped.
func (t *Transport) Send(ctx context.Context, cancel context.CancelFunc, r Request) Result {
	if ctx.Err() != nil {
		return Result{Err: ctx.Err(), NotSent: true}
	}
	ctx, trace := withTrace(ctx, cancel)
	if r.UntilSent != nil {
		if err := r.UntilSent.Err(); err != nil {
			return Result{Err: err, NotSent: true}
		}
		stop := context.AfterFunc(r.UntilSent, trace.cancelIfConnecting)
		defer stop()
	}
	reply, err := t.roundTrip(ctx, r)
	var badCertificate *tls.CertificateVerificationError
	switch {
	case err == nil, reply != nil:
		return Result{Reply: reply, Err: err}
	case trace.replayed.Load():
		return Result{Err: ErrDropped}
	case errors.As(err, &badCertificate), errors.Is(err, http.ErrSchemeMismatch):
		return Result{Err: err, NotSent: true, Permanent: true}
	default:
		return Result{Err: err, NotSent: trace.neverConnected() || provesUnprocessed(err)}
	}
}

var jsonType = []string{"application/json"}

func (t *Transport) roundTrip(ctx context.Context, r Request) (*wire.Reply, error) {
	req := t.resty.R().SetContext(ctx)
	req.Header["Accept"] = jsonType
	req.Header["User-Agent"] = t.userAgent
	req.Header["Authorization"] = []string{"Bearer " + r.Key}
	if r.Body != nil {
		req.Header["Content-Type"] = jsonType
		req.SetBody(r.Body)
	}
	maps.Copy(req.Header, r.Header)

	resp, err := req.Execute(r.Method, r.URL)
	if err != nil {
		var withURL *url.Error
		if errors.As(err, &withURL) {
			err = withURL.Err // the URL may hold a phone number
		}
		return nil, err
	}
	raw := resp.RawResponse
	defer raw.Body.Close()
	reply := &wire.Reply{Status: raw.StatusCode, Header: raw.Header}
	if raw.StatusCode == http.StatusSwitchingProtocols {
		return reply, nil // its body is the bare connection, which ignores every deadline
	}
	reply.Body, err = readBody(raw.Body)
	return reply, err
}

// provesUnprocessed recognises the errors after which net/http would have been
// right to replay the request, had we let it. It exports no types for them.
func provesUnprocessed(err error) bool {
	text := err.Error()
	return strings.Contains(text, "Transport received Server's graceful shutdown GOAWAY") ||
		strings.Contains(text, "; REFUSED_STREAM") ||
		strings.Contains(text, "net/http: cannot rewind body")
}

// buffers are reused for reading, unless a reply has made one large.
var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func readBody(body io.Reader) (string, error) {
	buf := buffers.Get().(*bytes.Buffer)
	buf.Reset()
	_, err := buf.ReadFrom(io.LimitReader(body, maxReplySize+1))
	if buf.Len() > maxReplySize {
		return "", ErrTooLarge
	}
	if buf.Cap() <= 1<<20 {
		defer buffers.Put(buf)
	}
	return buf.String(), err
}

type silentLogger struct{}

func (silentLogger) Errorf(string, ...any) {}
func (silentLogger) Warnf(string, ...any)  {}
func (silentLogger) Debugf(string, ...any) {}
