package qwetty

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/qwetty-go/qwetty/internal/walk"
)

// Match these with [errors.Is].
var (
	// ErrUnauthorized is a 401: the key is wrong or has expired.
	ErrUnauthorized = errors.New("unauthorized")
	// ErrForbidden is a 403 other than the quota's, such as a missing permission.
	ErrForbidden = errors.New("forbidden")
	// ErrNotFound is a 404.
	ErrNotFound = errors.New("not found")
	// ErrValidation is a 400, a 422, or an argument that the client refused to send.
	ErrValidation = errors.New("invalid request")

	// ErrOutcomeUnknown means that a write may or may not have been carried
	// out, so repeating it could message a customer twice. After any other
	// error, the write was not carried out. Test for it first: the same error
	// also matches its cause.
	ErrOutcomeUnknown = errors.New("outcome unknown: the request may have been carried out")
	// ErrListUnstable ends a walk that cannot vouch for having seen every item.
	ErrListUnstable = walk.ErrUnstable
	// ErrBudgetSpent means that [WithRequestBudget] allows no more requests.
	ErrBudgetSpent = errors.New("the request budget is spent")
)

// APIError is a reply that is not 2xx. Match it, and the other error types, as
// a pointer with [errors.As].
type APIError struct {
	StatusCode int
	// Message is the server's, as one short line without markup.
	Message string
	// Fields holds the complaints of a 422, by field.
	Fields map[string][]string
	// Body is the reply's, less any quote of the key or the query.
	Body []byte

	quota bool
}

func (e *APIError) Error() string {
	text := statusLine(e.StatusCode)
	if !strings.Contains(text, e.Message) {
		text += ": " + e.Message
	}
	var fields []string
	for _, name := range slices.Sorted(maps.Keys(e.Fields)) {
		fields = append(fields, name+": "+strings.Join(e.Fields[name], ", "))
	}
	if len(fields) > 0 {
		text += " [" + oneLine(strings.Join(fields, "; ")) + "]"
	}
	return text
}

// Is matches the sentinel for the status.
func (e *APIError) Is(target error) bool {
	switch e.StatusCode {
	case http.StatusBadRequest, http.StatusUnprocessableEntity:
		return target == ErrValidation
	case http.StatusUnauthorized:
		return target == ErrUnauthorized
	case http.StatusForbidden:
		return target == ErrForbidden && !e.quota
	case http.StatusNotFound:
		return target == ErrNotFound
	}
	return false
}

// RateLimitError is a 429, or the client's own refusal of a call that could not
// get a slot in time. Only a 429 also matches [*APIError].
type RateLimitError struct {
	// RetryAfter is the least time to wait, or 0 if that is not known.
	RetryAfter time.Duration
	// Reset is when the limit opens again, or the zero time.
	Reset time.Time
	// Remaining and Limit are 0 if the server did not say.
	Remaining, Limit int

	reply error
}

func (e *RateLimitError) Error() string {
	if e.reply != nil {
		return e.reply.Error()
	}
	if e.RetryAfter == 0 {
		return "rate limit: no slot came free in time"
	}
	return fmt.Sprintf("rate limit: no request can be sent for %v", e.RetryAfter.Round(time.Millisecond))
}

// Unwrap returns the 429, if there was one.
func (e *RateLimitError) Unwrap() error { return e.reply }

// QuotaExceededError means that the organization has used its requests for the
// month. It is never retried, and does not match [ErrForbidden].
type QuotaExceededError struct {
	// Message is the server's.
	Message string

	reply error
}

func (e *QuotaExceededError) Error() string {
	return statusLine(http.StatusForbidden) + ": out of quota: " + e.Message
}

// Unwrap returns the 403.
func (e *QuotaExceededError) Unwrap() error { return e.reply }

// DecodeError is a 2xx reply that holds no result: a login page, an empty body,
// success:false, data of the wrong shape, or more than 32 MiB.
type DecodeError struct {
	StatusCode int
	// Message and Body are as in [APIError].
	Message string
	Body    []byte
	// Err says what is wrong with the reply.
	Err error
}

func (e *DecodeError) Error() string {
	text := fmt.Sprintf("%s, but the reply cannot be used: %v", statusLine(e.StatusCode), e.Err)
	if e.Message != "" {
		text += ": " + e.Message
	}
	return text
}

// Unwrap returns Err.
func (e *DecodeError) Unwrap() error { return e.Err }

// IsRetryable reports whether the failure is transient and the call is safe to
// repeat later. It is false for the quota, for [ErrOutcomeUnknown], and when
// the caller's context has ended, unless its deadline passed in the wait for a slot.
func IsRetryable(err error) bool {
	var (
		call    *callError
		limited *RateLimitError
		api     *APIError
	)
	switch {
	case errors.Is(err, ErrOutcomeUnknown), errors.Is(err, context.Canceled):
		return false
	case errors.As(err, &call):
		return call.retryable
	default: // made by hand, as in a test's stub
		return errors.As(err, &limited) || errors.As(err, &api) && isTransientStatus(api.StatusCode)
	}
}

// A callError is how a call ended.
type callError struct {
	route     string
	attempts  int
	last      error // what the last attempt met, if there was one
	stop      error // the caller's own limit that cut the call short, if one did
	unknown   bool
	retryable bool
}

func (e *callError) Unwrap() []error {
	errs := []error{e.last, e.stop, nil}
	if e.unknown {
		errs[2] = ErrOutcomeUnknown
	}
	return slices.DeleteFunc(errs, func(err error) bool { return err == nil })
}

func (e *callError) Error() string {
	var parts []string
	for _, err := range e.Unwrap() {
		parts = append(parts, err.Error())
	}
	count := fmt.Sprintf("%d attempts", e.attempts)
	if e.attempts == 1 {
		count = "1 attempt"
	}
	return fmt.Sprintf("qwetty: %s: %s (%s)", e.route, strings.Join(slices.Compact(parts), "; "), count)
}

func statusLine(status int) string {
	return strings.TrimSpace(fmt.Sprintf("%d %s", status, http.StatusText(status)))
}

// invalidf reports a bad argument or option.
func invalidf(format string, args ...any) error {
	return fmt.Errorf("qwetty: %w: %w", ErrValidation, fmt.Errorf(format, args...))
}
