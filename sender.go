package qwetty

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-resty/resty/v2"

	"github.com/qwetty-go/qwetty/internal/wire"
)

// maxReplySize bounds a body after unpacking.
const maxReplySize = 32 << 20

var errTooLarge = fmt.Errorf("it is larger than %d MiB", maxReplySize>>20)

// All requests share these. resty only reads a header that has what it would add.
var (
	readHeader  = http.Header{"Accept": {"application/json"}, "User-Agent": {"qwetty-go/" + Version}}
	writeHeader = overlay(readHeader, http.Header{"Content-Type": {"application/json"}})
)

// A sender makes one HTTP exchange through resty, whose retries, redirects,
// parsing and logging are all off.
type sender struct {
	resty   *resty.Client
	baseURL string
	key     secret
}

// An exchange is what came of sending a request.
type exchange struct {
	reply *reply // nil if no status arrived
	err   error  // from the transport, or from reading the body
	// neverLeft says that the request got no connection.
	neverLeft bool
}

func newSender(baseURL string, key secret, base *http.Client) *sender {
	var hc http.Client
	if base == nil {
		hc.Transport = newTransport()
	} else if hc = *base; hc.Transport == nil { // a copy, as resty changes it
		hc.Transport = http.DefaultTransport
	}
	// A redirect turns a POST into a GET that "succeeds", or takes the key along.
	hc.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

	rc := resty.NewWithClient(&hc).SetLogger(silentLogger{}).SetDoNotParseResponse(true)
	rc.SetPreRequestHook(func(_ *resty.Client, req *http.Request) error {
		req.Header.Set("Authorization", "Bearer "+key())
		req.GetBody = nil // with it, net/http replays writes that may have been carried out
		return nil
	})
	return &sender{resty: rc, baseURL: baseURL, key: key}
}

func newTransport() *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 100,
		// Bursts come 60 s apart, just when many servers close idle connections.
		// A write that races that close has an unknown outcome, so we close first.
		IdleConnTimeout: 30 * time.Second,
		// Without pings, every retry would use the same dead connection.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 15 * time.Second, PingTimeout: 10 * time.Second},
	}
}

func (s *sender) closeIdle() { s.resty.GetClient().CloseIdleConnections() }

func (s *sender) send(caller context.Context, r *request) exchange {
	ctx, cancel := r.call.WithTimeout(caller, r.attemptTimeout)
	defer cancel()

	// An error's type does not tell whether the request left. The trace does.
	var wanted, connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { wanted.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})

	rep, err := s.roundTrip(ctx, r)
	if err != nil && ctx.Err() != nil && caller.Err() == nil {
		err = fmt.Errorf("the attempt timed out after %v: %w", r.attemptTimeout, context.DeadlineExceeded)
	}
	return exchange{reply: rep, err: err, neverLeft: wanted.Load() && !connected.Load()}
}

func (s *sender) roundTrip(ctx context.Context, r *request) (*reply, error) {
	req := s.resty.R().SetContext(ctx)
	req.Header = overlay(readHeader, r.header)
	if r.body != nil {
		req.SetBody(r.body).Header = overlay(writeHeader, r.header)
	}
	target := s.baseURL + r.path
	if r.rawQuery != "" {
		target += "?" + r.rawQuery
	}

	resp, err := req.Execute(r.method, target)
	if err != nil {
		var quoted *url.Error
		if errors.As(err, &quoted) {
			err = quoted.Err // the URL may hold a phone number
		}
		return nil, err
	}
	raw := resp.RawResponse
	defer raw.Body.Close()
	body, err := readBody(raw.Body)
	return &reply{status: raw.StatusCode, header: raw.Header, body: body, decoder: wire.Decoder{Models: models}}, err
}

// buffers are reused for reading, unless a reply has made one large.
var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func readBody(body io.Reader) (string, error) {
	buf := buffers.Get().(*bytes.Buffer)
	buf.Reset()
	_, err := buf.ReadFrom(io.LimitReader(body, maxReplySize+1))
	if buf.Len() > maxReplySize {
		return "", errTooLarge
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
