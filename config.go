package qwetty

import (
	"cmp"
	"log/slog"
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

func init() {
	mocklink.WithClock = func(clk clock.Clock) any {
		return clientOption(func(c *config) error {
			c.clock = clk
			return nil
		})
	}
}

// A secret is a closure, so that no printing of a struct can show it.
type secret func() string

// config is what the options of a client add up to.
type config struct {
	settings
	key        secret
	baseURL    string
	httpClient *http.Client
	rate       throttle.Rate
	limiter    Limiter
	budget     int // negative for none
	cacheTTL   time.Duration
	logger     *slog.Logger
	hooks      Hooks
	clock      clock.Clock
}

func newConfig(opts []Option) (*config, error) {
	c := &config{
		settings: settings{policy: defaultPolicy},
		key:      func() string { return os.Getenv("QWETTY_API_KEY") },
		baseURL:  cmp.Or(os.Getenv("QWETTY_BASE_URL"), DefaultBaseURL),
		rate:     throttle.Rate{N: 60, Per: time.Minute},
		budget:   -1,
		logger:   slog.New(slog.DiscardHandler),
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
	if c.response != nil {
		return nil, invalidf("WithResponse belongs on a call, not on the client")
	}
	key, err := cleanKey(c.key())
	if err != nil {
		return nil, err
	}
	c.key = func() string { return key }
	c.baseURL, err = cleanBaseURL(c.baseURL, key == mocklink.APIKey)
	return c, err
}

func (c *config) newSlots() *slots {
	return &slots{own: &memoryLimiter{rate: c.rate}, shared: c.limiter, logger: c.logger}
}

// unpaste drops what comes along when a value is copied, or read from a file.
func unpaste(s string) string {
	return strings.TrimFunc(s, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("\"'\ufeff\u200b", r) })
}

func cleanKey(key string) (string, error) {
	key = unpaste(key)
	if words := strings.Fields(key); len(words) > 0 && strings.EqualFold(words[0], "Bearer") {
		key = unpaste(key[len(words[0]):])
	}
	if key == "" {
		return "", invalidf("no API key: set QWETTY_API_KEY or use WithAPIKey")
	}
	if strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", invalidf("the API key has a space, a control character or a character outside ASCII inside it")
	}
	return key, nil
}

// cleanBaseURL never quotes the URL: it may hold a password, or be the key in
// the wrong variable.
func cleanBaseURL(text string, keyIsPublic bool) (string, error) {
	u, err := url.Parse(unpaste(text))
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
		return "", invalidf("the base URL must look like %s", DefaultBaseURL)
	case u.User != nil || u.RawQuery != "" || u.ForceQuery || u.Fragment != "":
		return "", invalidf("the base URL must have no user, query or fragment")
	case u.Scheme == "http" && !isLoopback(u.Hostname()) && !keyIsPublic:
		return "", invalidf("the base URL must use https: plain http would expose the key, and is for loopback only")
	}
	return strings.TrimRight(u.String(), "/"), nil
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return err == nil && addr.IsLoopback() || strings.EqualFold(host, "localhost")
}
