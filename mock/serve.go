package mock

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
)

// maxBodySize bounds a request. Qwetty's own limit is not known.
const maxBodySize = 1 << 20

// A Request is one that the server received.
type Request struct {
	Op     Op
	Method string
	// Path is below the base URL, as in "/chats".
	Path  string
	Query url.Values
	Time  time.Time
	// Status is the server's answer, even if the reply was then lost.
	Status int
}

// Requests returns every request so far, in order of arrival.
func (s *Server) Requests() []Request {
	s.lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// OnRequest runs f before each request is served, in place of any earlier f. It
// may call the server's methods, for instance to change a list between two
// pages of a crawl. The request's Status is still 0.
func (s *Server) OnRequest(f func(Request)) {
	s.lock()
	defer s.mu.Unlock()
	s.onRequest = f
}

// Handle serves an endpoint that the SDK does not know, or replaces one that it
// does. The pattern is an [http.ServeMux] pattern below the base URL, such as
// "GET /channels/{id}". The key, the limit, the quota and faults still apply.
// A replaced endpoint keeps its Op, but stores nothing: [Server.Sent] misses its sends.
// Of two calls with one pattern, the later wins.
func (s *Server) Handle(pattern string, h http.Handler) {
	pattern = strings.Replace(pattern, basePath+"/", "/", 1)
	s.lock()
	defer s.mu.Unlock()
	s.handlers[wildcardName.ReplaceAllString(pattern, "{")] = route{pattern, func(w http.ResponseWriter, r *http.Request) {
		op := OtherOp
		builtin, _ := s.builtin.Handler(r)
		if g, ok := builtin.(gated); ok {
			op = g.op
		}
		s.gate(op, h).ServeHTTP(w, r)
	}}
	s.custom = http.NewServeMux() // a mux cannot replace a handler
	for _, r := range s.handlers {
		s.custom.Handle(r.pattern, r.handler)
	}
}

var wildcardName = regexp.MustCompile(`\{\w+`)

type route struct {
	pattern string
	handler http.HandlerFunc
}

// ServeHTTP serves the API under /api/v1, for a listener of your own.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !strings.HasPrefix(r.URL.Path, basePath+"/") {
		failure(http.StatusNotFound, "Route not found: the API is under "+basePath).ServeHTTP(w, r)
		return
	}
	http.StripPrefix(basePath, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.lock()
		mux := s.custom
		s.mu.Unlock()
		if _, pattern := mux.Handler(r); pattern == "" {
			mux = s.builtin
		}
		mux.ServeHTTP(w, r)
	})).ServeHTTP(w, r)
}

// A gated handler is the result of gate. It keeps its op, so that Handle can give the same Op
// to a handler that replaces it.
type gated struct {
	op Op
	http.HandlerFunc
}

// gate wraps h in what every endpoint shares: the request log, the key, faults,
// the rate limit and the quota.
func (s *Server) gate(op Op, h http.Handler) gated {
	return gated{op, func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(io.LimitReader(r.Body, maxBodySize+1))
		if err != nil {
			panic(http.ErrAbortHandler) // the request never arrived whole
		}
		r.Body = io.NopCloser(bytes.NewReader(body))

		index := s.record(op, r)
		fault, handler := s.admit(op, r, h)
		if len(body) > maxBodySize {
			handler = failure(http.StatusRequestEntityTooLarge, "Request body is larger than 1 MiB")
		}
		r = r.WithContext(context.WithValue(r.Context(), landsAfterKey{}, fault.landsAfter))
		// The reply is buffered, so that a fault can delay or drop it after the work is done.
		held := httptest.NewRecorder()
		held.Header().Set("Date", s.Now().UTC().Format(http.TimeFormat))
		handler.ServeHTTP(held, r)
		s.lock()
		s.requests[index].Status = held.Code
		s.mu.Unlock()

		if fault.delay > 0 {
			s.clock.Delay(r.Context(), fault.delay)
		}
		if fault.lose {
			panic(http.ErrAbortHandler)
		}
		maps.Copy(w.Header(), held.Header())
		w.WriteHeader(held.Code)
		_, _ = held.Body.WriteTo(w) // the client may have gone
	}}
}

func (s *Server) record(op Op, r *http.Request) (index int) {
	s.lock()
	req := Request{Op: op, Method: r.Method, Path: r.URL.Path, Query: r.URL.Query(), Time: s.Now()}
	s.requests = append(s.requests, req)
	index, hook := len(s.requests)-1, s.onRequest
	s.mu.Unlock()
	if hook != nil {
		hook(req)
	}
	return index
}

// admit returns the request's fault, and h or the refusal to serve in its place.
func (s *Server) admit(op Op, r *http.Request, h http.Handler) (Fault, http.Handler) {
	key, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	switch {
	case !ok:
		return Pass(), failure(http.StatusUnauthorized, "Missing or invalid Authorization header")
	case key != apiKey:
		return Pass(), failure(http.StatusUnauthorized, "Invalid or expired API key")
	}
	s.lock()
	defer s.mu.Unlock()
	now := s.Now()
	fault, wait := s.nextFault(op), s.limit.admit(now)
	switch {
	case fault.status == http.StatusTooManyRequests && fault.retryAfter > 0:
		return fault, tooManyRequests(s.limit.n, now, fault.retryAfter)
	case fault.status != 0:
		return fault, failure(fault.status, http.StatusText(fault.status)).retryAfter(fault.retryAfter)
	case wait > 0:
		return fault, tooManyRequests(s.limit.n, now, wait)
	case s.quota == 0:
		return fault, failure(http.StatusForbidden, "Monthly API request quota exceeded")
	case s.quota > 0:
		s.quota--
	}
	if _, canLandLate := h.(sendHandler); fault.landsAfter > 0 && !canLandLate {
		return fault, gatewayTimeout()
	}
	return fault, h
}
