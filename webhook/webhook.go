// Package webhook receives Qwetty's events.
//
//	h, err := webhook.NewHandler(os.Getenv("QWETTY_WEBHOOK_SECRET"))
//	...
//	h.OnMessage(func(ctx context.Context, e webhook.MessageEvent) error { ... })
//	http.Handle("POST /webhook", h)
//
// A [Handler] checks the signature, and runs a callback once for each event,
// however often it is delivered. [Parse] only checks and decodes, for other
// frameworks. Qwetty does not promise to retry a failed delivery:
// [Handler.Replay] catches up on the messages that were missed.
//
// A callback's context ends after 4 seconds, inside the 5 that Qwetty waits. A
// send can take longer, so a callback should queue a job. An error or a panic
// gives a 500, and the callback runs again if Qwetty retries. The exception is an
// error for which [qwetty.Advise] gives ActionReview: a second run could message the
// customer twice, or would meet [qwetty.ErrKeyUsed] again, so the event counts as handled.
//
// The signature's header and the payload's keys are not documented, and this
// package has not met the live service. See docs/assumptions.md.
package webhook

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/qwetty-go/qwetty/internal/ledger"
)

const (
	maxBodySize = 1 << 20
	// retention is how long a delivery is remembered. An older one is refused, as
	// it could be a replay attack.
	retention = 72 * time.Hour

	// These keep every answer within the 5 s that Qwetty waits. All claims and
	// callbacks of a delivery end within callbackTimeout, and each claim within
	// claimTimeout. The handler then waits up to finishTimeout for each result to
	// be stored, and it holds at most three claims at a time.
	callbackTimeout = 4 * time.Second
	claimTimeout    = 1500 * time.Millisecond
	finishTimeout   = 300 * time.Millisecond
)

// The reasons why a delivery is refused. Match them with [errors.Is].
var (
	ErrSignature = errors.New("webhook: the signature is missing or wrong")
	ErrTooLarge  = errors.New("webhook: the body is larger than 1 MiB")
	ErrMalformed = errors.New("webhook: the body is not a JSON object")
	ErrExpired   = errors.New("webhook: the delivery is older than 72 hours")
)

var errEncoding = fmt.Errorf("%w: its Content-Encoding is not supported", ErrMalformed)

// Parse checks a delivery's signature against the raw body, and decodes it. It
// does not drop duplicates: use the message's id, or else [Event.ID], for that. Of
// the options, only those about signatures apply.
func Parse(secret string, header http.Header, body []byte, opts ...Option) (Event, error) {
	cfg, err := newConfig(secret, opts)
	if err != nil {
		return Event{}, err
	}
	return cfg.parse(header, body)
}

func (c *config) parse(header http.Header, body []byte) (Event, error) {
	if len(body) > maxBodySize {
		return Event{}, ErrTooLarge
	}
	// A middleware may have unpacked the body, and left the header.
	if encoding := header.Get("Content-Encoding"); encoding != "" && !json.Valid(body) {
		return Event{}, fmt.Errorf("%w: %.40q", errEncoding, encoding)
	}
	if !c.signed(header, body) {
		return Event{}, ErrSignature
	}
	e, err := readEvent(body)
	if err == nil && !e.Timestamp.IsZero() && time.Since(e.Timestamp) > retention {
		return Event{}, ErrExpired
	}
	return e, err
}

// An Option configures [NewHandler] or [Parse].
type Option func(*config) error

type config struct {
	signers []signer
	header  string // the signature's header; if empty, any with "signature" in its name
	store   Store
	logger  *slog.Logger
}

func newConfig(secret string, opts []Option) (*config, error) {
	c := &config{store: newMemoryStore(), logger: slog.Default()}
	for _, opt := range append([]Option{WithSecret(secret)}, opts...) {
		if opt == nil {
			return nil, errors.New("webhook: an option is nil")
		}
		if err := opt(c); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// WithSecret accepts another secret as well, while you rotate the secret.
func WithSecret(secret string) Option {
	return func(c *config) error {
		signers, err := newSigners(secret)
		c.signers = append(c.signers, signers...)
		return err
	}
}

// WithSignatureHeader looks for the signature in this header only. By default
// it may be in any header with "signature" in its name.
func WithSignatureHeader(name string) Option {
	return func(c *config) error {
		c.header = name
		return require(name != "", "the signature header's name is empty")
	}
}

// WithStore remembers deliveries in s, which replicas can share. The default
// is the handler's own memory of the last 100,000 or more.
//
// If s has a method Validate() error, [NewHandler] fails with its error.
func WithStore(s Store) Option {
	return func(c *config) error {
		c.store = s
		return cmp.Or(require(s != nil, "the store is nil"), ledger.Validate(s))
	}
}

// WithLogger sets where refusals and failed callbacks are logged. The default
// is [slog.Default], as there is no caller to return them to.
func WithLogger(logger *slog.Logger) Option {
	return func(c *config) error {
		c.logger = logger
		return require(logger != nil, "the logger is nil")
	}
}

func require(ok bool, problem string) error {
	if ok {
		return nil
	}
	return errors.New("webhook: " + problem)
}
