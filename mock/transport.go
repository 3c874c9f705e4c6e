package mock

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
)

// Transport reaches the server in memory, whatever the URL's host. Use it to put
// a transport of your own in between.
func (s *Server) Transport() http.RoundTripper { return transport{s} }

// A transport serves on the caller's goroutine, so the clock can tell when the
// call waits.
type transport struct{ handler http.Handler }

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	in := req.Clone(ctx)
	if in.Body == nil {
		in.Body = http.NoBody
	}
	defer in.Body.Close()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	rec := httptest.NewRecorder()
	aborted := t.serve(rec, in)
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case aborted:
		return nil, io.ErrUnexpectedEOF
	}
	resp := rec.Result()
	resp.Request = req
	return resp, nil
}

func (t transport) serve(w http.ResponseWriter, r *http.Request) (aborted bool) {
	defer func() {
		p := recover()
		aborted = p == http.ErrAbortHandler //nolint:errorlint // net/http also compares with ==
		if p != nil && !aborted {
			panic(p)
		}
	}()
	t.handler.ServeHTTP(w, r)
	return false
}
