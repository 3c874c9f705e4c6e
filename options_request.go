package qwetty

import (
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/qwetty-go/qwetty/internal/wire"
)

// A RequestOption configures one call, or all of them when given to [NewClient].
type RequestOption interface {
	Option
	applyRequest(*settings) error
}

// settings is what the request options add up to.
type settings struct {
	policy
	header     http.Header
	extraQuery url.Values
	response   *Response
	// notFoundMeansNoChat keeps any other 404 from matching ErrNotFound.
	notFoundMeansNoChat bool
}

// A policy is how hard a call tries.
type policy struct {
	maxAttempts              int
	backoffBase, backoffMax  time.Duration
	attemptTimeout, maxWait  time.Duration
	settleTime               time.Duration
	atLeastOnce, lowPriority bool
	gracefulCancel           bool
}

var defaultPolicy = policy{
	maxAttempts:    5,
	backoffBase:    500 * time.Millisecond,
	backoffMax:     8 * time.Second,
	attemptTimeout: 30 * time.Second,
	maxWait:        2 * time.Minute,
	settleTime:     2 * time.Minute,
}

// with returns s with a call's options on top.
func (s settings) with(opts []RequestOption) (settings, error) {
	if len(opts) == 0 {
		return s, nil
	}
	call := s
	call.header, call.extraQuery = nil, nil
	for _, opt := range opts {
		if opt == nil {
			return s, invalidf("an option is nil")
		}
		if err := opt.applyRequest(&call); err != nil {
			return s, err
		}
	}
	call.header, call.extraQuery = overlay(s.header, call.header), overlay(s.extraQuery, call.extraQuery)
	return call, nil
}

func overlay[M ~map[string][]string](base, top M) M {
	if len(top) == 0 {
		return base
	}
	both := M{}
	maps.Copy(both, base)
	maps.Copy(both, top)
	return both
}

type requestOption func(*settings) error

func (o requestOption) applyClient(c *config) error    { return o(&c.settings) }
func (o requestOption) applyRequest(s *settings) error { return o(s) }

// WithMaxAttempts sets how often a call, or a page of a crawl, is tried. The
// default is 5, and 1 turns retries off.
func WithMaxAttempts(n int) RequestOption {
	return requestOption(func(s *settings) error {
		s.maxAttempts = n
		return require(n >= 1, "WithMaxAttempts: a call needs at least 1 attempt")
	})
}

// WithBackoff sets the wait where the server names none: base, doubling up to
// limit, plus up to a quarter. The default is 500 ms and 8 s.
func WithBackoff(base, limit time.Duration) RequestOption {
	return requestOption(func(s *settings) error {
		s.backoffBase, s.backoffMax = base, limit
		return require(base > 0 && limit >= base, "WithBackoff: the base must be positive, and no more than the limit")
	})
}

// WithAttemptTimeout bounds one request, from dialling to the end of the reply.
// The default is 30 s. Only the context bounds the whole call.
func WithAttemptTimeout(d time.Duration) RequestOption {
	return requestOption(func(s *settings) error {
		s.attemptTimeout = min(d, wire.MaxHint)
		return require(d > 0, "WithAttemptTimeout: the timeout must be positive")
	})
}

// WithMaxWait sets the longest single wait that the server may impose, and the
// longest that a request is held during an outage. Past it, a call returns its
// error. The default is 2 minutes; with 0 a call never waits for either. It does
// not bound the wait for a slot.
func WithMaxWait(d time.Duration) RequestOption {
	return requestOption(func(s *settings) error {
		s.maxWait = min(d, wire.MaxHint)
		return require(d >= 0, "WithMaxWait: the wait is negative")
	})
}

// WithAtLeastOnce retries a write as if it were a read, for where a duplicate
// beats a loss. If the call still fails after an attempt that may have been
// carried out, the error matches [ErrOutcomeUnknown].
func WithAtLeastOnce() RequestOption {
	return requestOption(func(s *settings) error {
		s.atLeastOnce = true
		return nil
	})
}

// WithLowPriority is for bulk work, such as a campaign. Its calls go after ordinary
// calls and crawls, and are spread evenly, so that an urgent call always finds a
// slot soon. They still get one slot in six, and all that nobody else wants. During an
// outage their reads are held too, as all writes are.
func WithLowPriority() RequestOption {
	return requestOption(func(s *settings) error {
		s.lowPriority = true
		return nil
	})
}

// WithGracefulCancel lets a write that has left get its reply although the context ends, so
// that stopping a worker leaves no send in doubt. That takes at most [WithAttemptTimeout].
// The context still ends every wait and every read.
func WithGracefulCancel() RequestOption {
	return requestOption(func(s *settings) error {
		s.gracefulCancel = true
		return nil
	})
}

// WithSettleTime sets how long a message that went out may take to show in its
// chat. [MessageService.SendOnce] waits that long before it believes that a
// doubtful attempt failed, so too short a time can send a message twice. The
// default is 2 minutes.
func WithSettleTime(d time.Duration) RequestOption {
	return requestOption(func(s *settings) error {
		s.settleTime = min(d, wire.MaxHint)
		return require(d > 0, "WithSettleTime: the time must be positive")
	})
}

var headerName = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")

// WithHeader sets a header. Authorization and Accept-Encoding are the client's
// own, and are refused.
func WithHeader(name, value string) RequestOption {
	return requestOption(func(s *settings) error {
		switch {
		case !headerName.MatchString(name):
			return invalidf("WithHeader: the name has a character that a header's name cannot have")
		case strings.ContainsFunc(value, unicode.IsControl):
			return invalidf("WithHeader: the value of %s has a control character", name)
		case strings.EqualFold(name, "Authorization"), strings.EqualFold(name, "Accept-Encoding"):
			return invalidf("WithHeader: the client sets %s itself", name)
		}
		s.header = overlay(s.header, http.Header{http.CanonicalHeaderKey(name): {value}})
		return nil
	})
}

// WithQuery adds a query parameter. Repeat it for several values. A call's
// values replace the client's of the same name. The reads of SendOnce and Notify carry
// only the names that the client has.
func WithQuery(name, value string) RequestOption {
	return requestOption(func(s *settings) error {
		if s.extraQuery == nil {
			s.extraQuery = url.Values{}
		}
		s.extraQuery.Add(name, value)
		return require(name != "", "WithQuery: the name is empty")
	})
}

// WithResponse stores the call's last reply in dst, also when the call fails. On
// a crawl it holds the latest page. It is for calls only.
func WithResponse(dst *Response) RequestOption {
	return requestOption(func(s *settings) error {
		s.response = dst
		return require(dst != nil, "WithResponse: the destination is nil")
	})
}
