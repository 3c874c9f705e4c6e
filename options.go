package qwetty

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/qwetty-go/qwetty/internal/ledger"
	"github.com/qwetty-go/qwetty/internal/phone"
	"github.com/qwetty-go/qwetty/internal/throttle"
)

// An Option configures a [Client]. Every [RequestOption] is one too. Where two
// set the same thing, the later wins; hooks add up.
type Option interface {
	applyClient(*config) error
}

type clientOption func(*config) error

func (o clientOption) applyClient(c *config) error { return o(c) }

// WithAPIKey sets the key, in place of QWETTY_API_KEY. Spaces, line ends, quotes
// and a "Bearer " around it are dropped.
func WithAPIKey(key string) Option {
	return clientOption(func(c *config) error {
		c.fixedKey, c.rotatingKey = key, nil
		return nil
	})
}

// WithAPIKeyFunc asks f for the key before each attempt, so that the key can
// rotate. It must be quick and safe for concurrent use, and its keys must belong
// to one organization. They are cleaned like that of [WithAPIKey]. If f fails,
// the call ends with its error and sends nothing.
func WithAPIKeyFunc(f func(context.Context) (string, error)) Option {
	return clientOption(func(c *config) error {
		c.rotatingKey = f
		return require(f != nil, "WithAPIKeyFunc: the function is nil")
	})
}

// WithBaseURL sets the API's address, in place of QWETTY_BASE_URL or
// [DefaultBaseURL]. Plain http is allowed only for loopback, and for the mock's key.
func WithBaseURL(baseURL string) Option {
	return clientOption(func(c *config) error {
		c.baseURL = baseURL
		return nil
	})
}

// WithHTTPClient sends through a copy of hc that follows no redirect. Its
// transport must not retry: that could send a message twice. Give it an IdleConnTimeout
// of 4 seconds, as the default has, or a send may meet a connection that the server has
// closed, and end as unknown.
func WithHTTPClient(hc *http.Client) Option {
	return clientOption(func(c *config) error {
		c.httpClient = hc
		return require(hc != nil, "WithHTTPClient: the client is nil")
	})
}

// WithRateLimit paces the client at n requests in any span of per. The default
// is Qwetty's 60 a minute. Beside [WithLimiter] both limits hold, so this caps
// the client's part of the shared one.
func WithRateLimit(n int, per time.Duration) Option {
	return clientOption(func(c *config) error {
		c.rate = throttle.Rate{N: n, Per: per}
		return checkRate(n, per)
	})
}

func checkRate(n int, per time.Duration) error {
	return require(n > 0 && per > 0, "a rate limit needs a positive count and period")
}

// WithoutRateLimit turns the client's own pacing off. A limit from [WithLimiter]
// still holds, a 429 still pauses every caller, and an outage still holds writes.
func WithoutRateLimit() Option {
	return clientOption(func(c *config) error {
		c.rate = throttle.Rate{Per: time.Minute}
		return nil
	})
}

// WithLimiter makes the client share a limit with the other clients of l.
//
// If l has a method Validate() error, [NewClient] fails with its error.
func WithLimiter(l Limiter) Option {
	return clientOption(func(c *config) error {
		if l == nil {
			return invalidf("WithLimiter: the limiter is nil")
		}
		c.limiter = l
		return cmp.Or(invalid(ledger.Validate(l)), checkRate(l.Rate()))
	})
}

// WithLedger gives Notify, SendOnce and [WithLowPriorityBudget] their memory. All
// processes that may get the same job must share one. Notify and FindByPhone also save
// their index of phone numbers there.
//
// If l has a method Validate() error, [NewClient] fails with its error.
func WithLedger(l Ledger) Option {
	return clientOption(func(c *config) error {
		c.ledger = l
		return invalid(ledger.Validate(l))
	})
}

// WithCountryCode lets Notify and FindByPhone take the numbers of this country without
// its code: with "62" or "+62", also "0812 3456 7890" and "812 3456 7890". A foreign
// number then needs its + or 00.
func WithCountryCode(code string) Option {
	return clientOption(func(c *config) (err error) {
		c.countryCode, err = phone.ParseCode(code)
		return invalid(err)
	})
}

// WithRequestBudget lets the client make n attempts in all, to spare the monthly
// quota. Later calls send nothing and fail with [ErrBudgetSpent].
func WithRequestBudget(n int) Option {
	return clientOption(func(c *config) error {
		c.budget = int64(n)
		return require(n >= 0, "WithRequestBudget: the budget is negative")
	})
}

// WithCache keeps the results of the Get methods and of Templates.List for ttl,
// up to 1,000 replies and 16 MiB. Messages, crawls, Do and errors are never
// cached. Equal calls in flight share one request, and each caller gets its own
// copy. A write through this client drops the paths at and above its own.
func WithCache(ttl time.Duration) Option {
	return clientOption(func(c *config) error {
		c.cacheTTL = ttl
		return require(ttl > 0, "WithCache: the time to live must be positive")
	})
}

// WithLogger logs successful attempts at Debug, failed ones and waits at Info,
// and unreadable fields at Warn. A log has the route, the status and the kind of
// error, and never the server's words. Without a logger the client is silent,
// except that a failing [Limiter] or [Ledger] and a hook's panic go to [slog.Default].
func WithLogger(logger *slog.Logger) Option {
	return clientOption(func(c *config) error {
		c.logger = logger
		return require(logger != nil, "WithLogger: the logger is nil")
	})
}

// WithHooks reports each call, attempt and wait to h, after any earlier hooks.
func WithHooks(h Hooks) Option {
	return clientOption(func(c *config) error {
		c.hooks = append(c.hooks, h)
		return nil
	})
}
