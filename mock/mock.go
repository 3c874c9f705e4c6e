// Package mock is a fake Qwetty server with state, for tests.
//
//	srv := mock.New(t)
//	chat := srv.AddChat(qwetty.Chat{Name: "Customer"})
//	srv.Fail(mock.SendMessage, mock.RateLimited(42*time.Second))
//
//	_, err := srv.Client().Messages.Send(ctx, chat.ID, qwetty.MessageSendParams{Content: "Hi"})
//
//	srv.AssertSent(t, mock.Sent{ChatID: chat.ID, MessageSendParams: qwetty.MessageSendParams{Content: "Hi"}})
//
// It enforces the key, permissions, validation, paging, the rate limit, the
// quota and the channels' rules. Where Qwetty's documentation is silent it
// follows docs/assumptions.md, which the live service has not confirmed.
//
// # Time
//
// The server and the clients that it configures share a clock. When all their
// calls are waiting, the clock skips ahead, so the 42 s above take no real time.
// Skipped time uses up a context's deadline, from the first call that carries
// it. [Server.Advance] does not. Only the SDK sees this: your own ctx.Err() stays
// nil. docs/testing.md says which tests need testing/synctest.
package mock

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/mockclock"
	"github.com/qwetty-go/qwetty/internal/mocklink"
)

const (
	apiKey   = mocklink.APIKey
	basePath = "/api/v1"
)

// A Server is a fake Qwetty. It is safe for concurrent use. Its methods panic
// on a mistake in the test itself, such as a message for a chat that was never added.
type Server struct {
	clock   *mockclock.Virtual
	builtin *http.ServeMux
	// memoryURL is the base URL of in-memory clients. Its host does not exist, so a test that
	// replaces the transport reaches no real server. It differs for each server, or two servers
	// on one ledger would pass for the same organization.
	memoryURL string

	mu          sync.Mutex
	store       *store
	custom      *http.ServeMux
	handlers    map[string]route // the routes of custom, by their pattern without wildcard names
	limit       limiter
	quota       int // negative for none
	permissions []Permission
	faults      map[Op][]Fault
	onRequest   func(Request)
	requests    []Request
	sent        []Sent
	late        []*lateSend // soonest first
	ties        *rand.Rand  // shuffles rows with equal sort keys; nil without WithUnstableTies
	closed      bool
	webhook     receiver
	deliveries  []Delivery
	loopback    *httptest.Server
}

// New starts a server that closes when the test ends. It has no data, unless
// given [WithSampleData].
func New(t testing.TB, opts ...Option) *Server {
	s := Start(opts...)
	t.Cleanup(s.Close)
	return s
}

// Start is [New] outside a test. Call Close when done.
func Start(opts ...Option) *Server {
	cfg := config{limit: limiter{n: 60, per: time.Minute}, permissions: allPermissions, skip: true}
	for _, opt := range opts {
		opt(&cfg)
	}
	s := &Server{
		clock:       mockclock.NewVirtual(cfg.skip),
		custom:      http.NewServeMux(),
		handlers:    map[string]route{},
		memoryURL:   fmt.Sprintf("https://%016x.qwetty-mock.invalid%s", rand.Uint64(), basePath),
		store:       newStore(cfg.phoneSearch),
		limit:       cfg.limit,
		quota:       -1,
		permissions: cfg.permissions,
		faults:      map[Op][]Fault{},
	}
	if cfg.unstableTies {
		s.ties = rand.New(rand.NewPCG(1, 2))
	}
	s.builtin = s.routes()
	if cfg.sample {
		s.addSampleData()
	}
	if cfg.uniqueIDs {
		s.store.idSuffix = fmt.Sprintf("_%016x", rand.Uint64())
	}
	return s
}

// Close stops the loopback listener, if [Server.URL] opened one. A send that
// lands after Close delivers no webhook.
func (s *Server) Close() {
	s.lock()
	loopback := s.loopback
	s.closed = true
	s.mu.Unlock()
	if loopback != nil {
		loopback.CloseClientConnections() // otherwise Close would wait for a Slow reply
		loopback.Close()
	}
}

// Client returns a client with [Server.Options], and opts on top. It has the
// SDK's default limit, whatever the server's is. As in production, it has no
// ledger unless opts give it one.
func (s *Server) Client(opts ...qwetty.Option) *qwetty.Client {
	c, err := qwetty.NewClient(append(s.Options(), opts...)...)
	if err != nil {
		panic("mock: " + err.Error())
	}
	return c
}

// Options connects a client to the server in memory, and puts it on the
// server's clock.
func (s *Server) Options() []qwetty.Option {
	return []qwetty.Option{
		mocklink.WithClock(s.clock).(qwetty.Option),
		qwetty.WithAPIKey(apiKey),
		qwetty.WithBaseURL(s.memoryURL),
		qwetty.WithHTTPClient(&http.Client{Transport: s.Transport()}),
	}
}

// URL returns the base URL of the server on loopback, and opens it on first use.
// A client that has only the URL waits in real time. It cannot be used inside
// testing/synctest.
func (s *Server) URL() string {
	s.lock()
	defer s.mu.Unlock()
	if s.loopback == nil {
		s.loopback = httptest.NewServer(s)
	}
	return s.loopback.URL + basePath
}

// APIKey returns the one key that the server accepts. It is no secret.
func (s *Server) APIKey() string { return apiKey }

// Setenv points QWETTY_API_KEY and QWETTY_BASE_URL at [Server.URL] for the test.
func (s *Server) Setenv(t testing.TB) {
	t.Setenv("QWETTY_API_KEY", apiKey)
	t.Setenv("QWETTY_BASE_URL", s.URL())
}

// Now returns the time on the server's clock.
func (s *Server) Now() time.Time { return s.clock.Now() }

// Advance moves the server's clock forward. It does not use up a context's deadline.
func (s *Server) Advance(d time.Duration) {
	if d < 0 {
		panic("mock: Advance: time cannot go back")
	}
	s.clock.Advance(d)
}

// SetQuota lets that many more requests through, and then answers with the
// quota's 403. A negative number removes the quota, which is the default.
func (s *Server) SetQuota(remaining int) {
	s.lock()
	defer s.mu.Unlock()
	s.quota = remaining
}

// changeTime returns the time of a change. It is later than all that came before,
// even inside testing/synctest, where time stands still.
func (s *Server) changeTime() time.Time {
	return s.clock.Tick().UTC()
}
