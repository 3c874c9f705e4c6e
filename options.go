package qwetty

import (
	"log/slog"
	"net/http"
	"time"

	"github.com/qwetty-go/qwetty/internal/throttle"
)

// An Option configures a [Client]. Every [RequestOption] is one too. Where two
// set the same thing, the later wins.
type Option interface {
	applyClient(*config) error
}

type clientOption func(*config) error

func (o clientOption) applyClient(c *config) error { return o(c) }

// WithAPIKey sets the key, in place of QWETTY_API_KEY. Spaces, line ends, quotes
// and a "Bearer " around it are dropped.
func WithAPIKey(key string) Option {
	return clientOption(func(c *config) error {
		c.key = func() string { return key }
		return nil
	})
}

// WithBaseURL sets the API's address, in place of QWETTY_BASE_URL or
// [DefaultBaseURL]. Plain http is allowed for loopback only.
func WithBaseURL(baseURL string) Option {
	return clientOption(func(c *config) error {
		c.baseURL = baseURL
		return nil
	})
}

// WithHTTPClient sends through a copy of hc that follows no redirect. Its
// transport must not retry: that could send a message twice.
func WithHTTPClient(hc *http.Client) Option {
	return clientOption(func(c *config) error {
		c.httpClient = hc
		return require(hc != nil, "WithHTTPClient: the client is nil")
	})
}

// WithRateLimit paces the client at n requests in any span of per. The default
// is Qwetty's 60 a minute.
func WithRateLimit(n int, per time.Duration) Option {
	return clientOption(func(c *config) error {
		c.rate, c.limiter = throttle.Rate{N: n, Per: per}, nil
		return require(n > 0 && per > 0, "a rate limit needs a positive count and period")
	})
}

// WithoutRateLimit turns the pacing off. A 429 still pauses every caller.
func WithoutRateLimit() Option {
	return clientOption(func(c *config) error {
		c.rate, c.limiter = throttle.Rate{Per: time.Minute}, nil
		return nil
	})
}

// WithLimiter makes the client share a limit with the other clients of l.
func WithLimiter(l Limiter) Option {
	return clientOption(func(c *config) error {
		if l == nil {
			return invalidf("WithLimiter: the limiter is nil")
		}
		err := WithRateLimit(l.Rate()).applyClient(c)
		c.limiter = l
		return err
	})
}

// WithRequestBudget lets the client make n attempts in all, to spare the monthly
// quota. Later calls send nothing and fail with [ErrBudgetSpent].
func WithRequestBudget(n int) Option {
	return clientOption(func(c *config) error {
		c.budget = n
		return require(n >= 0, "WithRequestBudget: the budget is negative")
	})
}

// WithCache keeps the results of the Get methods and of Templates.List for ttl,
// up to 1,000 replies and 16 MiB. Messages, walks, Do and errors are never
// cached. Equal calls in flight share one request, and each caller gets its own
// copy. A write through this client drops the paths at and above its own.
func WithCache(ttl time.Duration) Option {
	return clientOption(func(c *config) error {
		c.cacheTTL = ttl
		return require(ttl > 0, "WithCache: the time to live must be positive")
	})
}

// WithLogger logs successful attempts at Debug, failed ones and waits at Info,
// and unreadable fields and a failing [Limiter] at Warn. The default is silence.
func WithLogger(logger *slog.Logger) Option {
	return clientOption(func(c *config) error {
		c.logger = logger
		return require(logger != nil, "WithLogger: the logger is nil")
	})
}

// WithHooks reports each attempt and each wait to h.
func WithHooks(h Hooks) Option {
	return clientOption(func(c *config) error {
		c.hooks = h
		return nil
	})
}

func require(ok bool, problem string) error {
	if ok {
		return nil
	}
	return invalidf("%s", problem)
}
