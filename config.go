package qwetty

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/qwetty-go/qwetty/internal/clock"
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
	budget      int64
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
		settings: settings{policy: defaultPolicy},
		fixedKey: os.Getenv("QWETTY_API_KEY"),
		baseURL:  cmp.Or(os.Getenv("QWETTY_BASE_URL"), DefaultBaseURL),
		budget:   math.MaxInt64,
		clock:    clock.Real{},
	}
	for _, opt := range opts {
		if opt == nil {
			return nil, invalidf("an option is nil")
		}
		if err := opt.applyClient(c); err != nil {
			return nil, err
		}
	}
	return c, require(c.response == nil, "WithResponse belongs on a call, not on the client")
}

// credentials checks the key and the address that it will be sent to.
func (c *config) credentials() (keyFunc, *url.URL, error) {
	if rotating := c.rotatingKey; rotating != nil {
		baseURL, err := cleanBaseURL(c.baseURL, false)
		return func(ctx context.Context) (string, error) {
			key, err := rotating(ctx)
			if err != nil {
				return "", fmt.Errorf("getting the API key: %w", err)
			}
			return cleanKey(key, "the function of WithAPIKeyFunc returned an empty key")
		}, baseURL, err
	}
	key, err := cleanKey(c.fixedKey, "no API key: set QWETTY_API_KEY or use WithAPIKey")
	if err != nil {
		return nil, nil, err
	}
	baseURL, err := cleanBaseURL(c.baseURL, key == mocklink.APIKey)
	return func(context.Context) (string, error) { return key, nil }, baseURL, err
}

// trimPasted drops what comes along when a value is copied, or read from a file.
func trimPasted(s string) string {
	return strings.TrimFunc(s, func(r rune) bool { return isBlank(r) || r == '"' || r == '\'' })
}

// isBlank is true for spaces, and for invisible characters such as a byte order mark.
func isBlank(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }

func cleanKey(key, ifEmpty string) (string, error) {
	key = trimPasted(key)
	if words := strings.Fields(key); len(words) > 0 && strings.EqualFold(words[0], "Bearer") {
		key = trimPasted(key[len(words[0]):])
	}
	if strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", invalidf("the API key has a space, a control character or a character outside ASCII inside it")
	}
	return key, require(key != "", ifEmpty)
}

// cleanBaseURL never quotes the URL: it may hold a password, or be the key in
// the wrong variable.
func cleanBaseURL(text string, keyIsPublic bool) (*url.URL, error) {
	u, err := url.Parse(trimPasted(text))
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
		return nil, invalidf("the base URL must look like %s", DefaultBaseURL)
	case u.User != nil || u.RawQuery != "" || u.ForceQuery || u.Fragment != "":
		return nil, invalidf("the base URL must have no user, query or fragment")
	case u.Scheme == "http" && !isLoopback(u.Hostname()) && !keyIsPublic:
		return nil, invalidf("the base URL must use https: plain http would expose the key, so it is only for loopback and for the mock's key")
	}
	return u, nil
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return err == nil && addr.IsLoopback() || strings.EqualFold(host, "localhost")
}

func require(ok bool, problem string) error {
	if ok {
		return nil
	}
	return invalidf("%s", problem)
}
