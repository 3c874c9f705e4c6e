package qwetty

import (
	"context"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/qwetty-go/qwetty/internal/cache"
	"github.com/qwetty-go/qwetty/internal/clock"
	"github.com/qwetty-go/qwetty/internal/once"
	"github.com/qwetty-go/qwetty/internal/throttle"
	"github.com/qwetty-go/qwetty/internal/transport"
)

// A Client calls the Qwetty API. It is safe for concurrent use, and should be
// shared: the rate limit is counted per client.
type Client struct {
	Chats     *ChatService
	Contacts  *ContactService
	Messages  *MessageService
	Templates *TemplateService

	apiKey         keyFunc
	baseURL        string
	baseURLHasPath bool
	defaults       settings

	clock        clock.Clock
	throttle     *throttle.Throttle
	transport    *transport.Transport
	cache        *cache.Cache[policy] // nil without WithCache
	observer     *observer
	counters     *counters
	lowBudget    *lowBudget // nil without WithLowPriorityBudget
	countryCode  string
	phoneIndexes *sync.Map // a *phonebook.Index for each owner
	firstKeyHash *atomic.Pointer[string]
	streaks      *throttle.Streaks

	// These are nil without WithLedger.
	ledger Ledger
	sender *once.Sender
}

// NewClient returns a client. The key comes from [WithAPIKey] or else
// QWETTY_API_KEY, and the address from [WithBaseURL], QWETTY_BASE_URL or else
// [DefaultBaseURL]. It sends no request.
func NewClient(opts ...Option) (*Client, error) {
	cfg, err := newConfig(opts)
	if err != nil {
		return nil, err
	}
	apiKey, baseURL, err := cfg.credentials()
	if err != nil {
		return nil, invalid(err)
	}
	c := &Client{
		apiKey:         apiKey,
		baseURL:        strings.TrimRight(baseURL.String(), "/"),
		baseURLHasPath: strings.Trim(baseURL.Path, "/") != "",
		defaults:       cfg.settings,
		clock:          cfg.clock,
		transport:      transport.New(cfg.httpClient, "qwetty-go/"+Version),
		observer:       &observer{logger: cfg.logger, hooks: cfg.hooks},
		countryCode:    cfg.countryCode,
		phoneIndexes:   &sync.Map{},
		firstKeyHash:   &atomic.Pointer[string]{},
		streaks:        &throttle.Streaks{},
		ledger:         cfg.ledger,
		counters:       &counters{},
	}
	c.throttle = newThrottle(cfg, c.observer)
	c.counters.budget.Store(cfg.budget)
	if cfg.cacheTTL > 0 {
		c.cache = cache.New[policy](cfg.cacheTTL)
	}
	if cfg.lowBudget >= 0 {
		c.lowBudget = &lowBudget{ledger: cfg.ledger, limit: cfg.lowBudget, turn: make(chan struct{}, 1)}
	}
	if cfg.ledger != nil {
		c.sender = once.NewSender(cfg.ledger)
	}
	c.Chats = &ChatService{client: c}
	c.Contacts = &ContactService{client: c}
	c.Messages = &MessageService{client: c}
	c.Templates = &TemplateService{client: c}
	return c, nil
}

// Do calls any endpoint, with the same limit, retries and errors as the typed
// methods. GET, HEAD and OPTIONS are reads, and any other method is a write.
//
// The path is relative to the base URL, as in "/channels"; pass each id in it
// through [net/url.PathEscape]. The body, if not nil, is encoded as JSON. A
// []byte or an [io.Reader] must hold JSON, and is sent as it is; so is a string
// that holds a JSON object or list.
//
// The reply's data is decoded into out: tolerantly for this package's models,
// and by encoding/json for other types. With a nil out, a 204 or a success
// without data is enough.
func (c *Client) Do(ctx context.Context, method, path string, body, out any, opts ...RequestOption) error {
	rt := parseRoute(strings.ToUpper(method), path)
	if v := reflect.ValueOf(out); out != nil && (v.Kind() != reflect.Pointer || v.IsNil()) {
		rt.err = invalidf("out must be nil or a pointer that is not nil, got %T", out)
	}
	_, err := run(ctx, c, rt.name, opts, func(ctx context.Context, c call) (any, error) { return out, c.fetchInto(ctx, rt, body, out) })
	return err
}

// Response is the last HTTP reply of a call. See [WithResponse].
type Response struct {
	// StatusCode is 0 if no reply came.
	StatusCode int
	Header     http.Header
	Body       []byte
	// Attempts is 0 if nothing was sent, as when the cache answered.
	Attempts int
}

// Shutdown stops the client without leaving a send in doubt, as cancelling its
// context would. Calls that are queued or waiting, and all later calls, end with
// [ErrShutdown]. Shutdown waits for the requests in flight, and then closes idle
// connections. If ctx ends first, it returns that error and cancels nothing.
func (c *Client) Shutdown(ctx context.Context) error {
	defer c.CloseIdleConnections()
	return c.throttle.Shutdown(ctx)
}

// CloseIdleConnections closes the connections that no call is using. They close
// by themselves after 4 seconds, and the client stays usable.
func (c *Client) CloseIdleConnections() { c.transport.CloseIdleConnections() }

// Stats is a snapshot of a client, for a gauge or a health page.
type Stats struct {
	// Requests counts those sent since the client was made, retries included.
	Requests int
	// Queued calls wait for a slot, or for an outage to end.
	Queued int
	// InFlight requests wait for their reply.
	InFlight int
}

// Stats returns the client's counts. It is cheap, and sends nothing.
func (c *Client) Stats() Stats {
	return Stats{Requests: int(c.counters.requests.Load()), Queued: c.throttle.Queued(), InFlight: int(c.counters.inFlight.Load())}
}

type counters struct {
	requests, inFlight atomic.Int64
	budget             atomic.Int64 // the requests that are left
}

func (c *counters) budgetIsSpent() bool { return c.budget.Load() <= 0 }

func (c *counters) takeFromBudget() bool {
	left := c.budget.Add(-1)
	if left < 0 {
		c.budget.Add(1)
	}
	return left >= 0
}
