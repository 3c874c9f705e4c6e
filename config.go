package qwetty

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/qwetty-go/qwetty/internal/clock"
	"github.com/qwetty-go/qwetty/internal/credentials"
	"github.com/qwetty-go/qwetty/internal/mocklink"
	"github.com/qwetty-go/qwetty/internal/throttle"
)

// DefaultBaseURL is the address of Qwetty's API.
const DefaultBaseURL = "https://api.qwetty.com/api/v1"

// A keyFunc returns the API key. A fixed key is kept in one too, so that
// printing a struct cannot show it.
type keyFunc func(context.Context) (string, error)

// config is what the options of a client add up to.
type config struct {
	settings
	fixedKey    string
	rotatingKey keyFunc // wins over fixedKey
	baseURL     string
	httpClient  *http.Client
	rate        throttle.Rate // zero unless an option set it
	limiter     Limiter
	ledger      Ledger
	countryCode string
	budget      int64
	lowBudget   int // negative without WithLowPriorityBudget
	cacheTTL    time.Duration
	logger      *slog.Logger
	hooks       []Hooks
	clock       clock.Clock
}

func init() {
	mocklink.WithClock = func(mockClock clock.Clock) any {
		return clientOption(func(c *config) error {
			c.clock = mockClock
			return nil
		})
	}
}

func newConfig(opts []Option) (*config, error) {
	c := &config{
		settings:  settings{policy: defaultPolicy},
		fixedKey:  os.Getenv("QWETTY_API_KEY"),
		baseURL:   cmp.Or(os.Getenv("QWETTY_BASE_URL"), DefaultBaseURL),
		budget:    math.MaxInt64,
		lowBudget: -1,
		clock:     clock.Real{},
	}
	for _, opt := range opts {
		if opt == nil {
			return nil, invalidf("an option is nil")
		}
		if err := opt.applyClient(c); err != nil {
			return nil, err
		}
	}
	if c.lowBudget >= 0 && c.ledger == nil {
		return nil, invalidf("WithLowPriorityBudget needs WithLedger, to count across restarts")
	}
	return c, require(c.response == nil, "WithResponse belongs on a call, not on the client")
}

// credentials checks the key and the address that it will be sent to.
func (c *config) credentials() (keyFunc, *url.URL, error) {
	if rotating := c.rotatingKey; rotating != nil {
		baseURL, err := credentials.BaseURL(c.baseURL, false)
		return func(ctx context.Context) (string, error) {
			text, failed := rotating(ctx)
			key, badKey := credentials.Key(text, "the function of WithAPIKeyFunc returned an empty key")
			if err := cmp.Or(failed, invalid(badKey)); err != nil {
				return "", fmt.Errorf("%w: %w", errNoKey, err)
			}
			return key, nil
		}, baseURL, err
	}
	key, badKey := credentials.Key(c.fixedKey, "no API key: set QWETTY_API_KEY or use WithAPIKey")
	baseURL, badURL := credentials.BaseURL(c.baseURL, key == mocklink.APIKey)
	return func(context.Context) (string, error) { return key, nil }, baseURL, cmp.Or(badKey, badURL)
}
