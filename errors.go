package qwetty

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/qwetty-go/qwetty/internal/throttle"
	"github.com/qwetty-go/qwetty/internal/walk"
	"github.com/qwetty-go/qwetty/internal/wire"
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
	// ErrShutdown ends the calls of a client after [Client.Shutdown]. Nothing was
	// sent, unless the error also matches ErrOutcomeUnknown.
	ErrShutdown = throttle.ErrShutdown
	// ErrKeyUsed means that the key of [MessageService.SendOnce] has already sent
	// a different message to this chat. Do not retry.
	ErrKeyUsed = errors.New("the key has already sent a different message to this chat")
)

// APIError is a reply that is not 2xx. Match it, and the other error types, as
// a pointer with [errors.As].
//
// Servers quote requests, so the error's text hides the request's ids, query values
// and texts. The fields keep them: think before you log those.
type APIError struct {
	StatusCode int
	// Message is the server's, as one short line without markup.
	Message string
	// Fields holds the complaints of a 422, by field.
	Fields map[string][]string
	// Body is the reply's, less any quote of the key or the query.
	Body []byte

	quota   bool
	summary string // Message and Fields as the error's text shows them
}

func (e *APIError) Error() string {
	status := statusLine(e.StatusCode)
	summary := e.summary
	if summary == "" { // made by hand, as in a test's stub
		summary = wire.Summarize(e.Message, e.Fields, wire.Redactor{})
	}
	if strings.Contains(status, summary) {
		return status
	}
	return status + ": " + summary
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
// start in time: no slot came free, a write would have started too close to its
// deadline, or writes are held during an outage. Only a 429 also matches [*APIError].
type RateLimitError struct {
	// RetryAfter is the least time to wait, or 0 if that is not known.
	RetryAfter time.Duration
	// Reset is when the limit opens again, or the zero time.
	Reset time.Time
	// Remaining and Limit are 0 if the server did not say.
	Remaining, Limit int

	reply error
	cause string // of a refusal that is not the rate limit's
}

func (e *RateLimitError) Error() string {
	wait := e.RetryAfter.Round(time.Millisecond)
	switch {
	case e.reply != nil:
		return e.reply.Error()
	case e.cause != "":
		return fmt.Sprintf("%s; try again in %v or later", e.cause, wait)
	case e.RetryAfter == 0:
		return "rate limit: no slot came free in time"
	default:
		return fmt.Sprintf("rate limit: no request can be sent for %v", wait)
	}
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
	message := e.Message
	var api *APIError
	if errors.As(e.reply, &api) {
		message = api.summary
	}
	return statusLine(http.StatusForbidden) + ": out of quota: " + message
}

// Unwrap returns the 403.
func (e *QuotaExceededError) Unwrap() error { return e.reply }

// DecodeError is a 2xx reply that holds no result: a login page, an empty body,
// success:false, data of the wrong shape, or a model without an id. So is a reply
// of more than 32 MiB, 10,000 items in its list or 500,000 JSON values in all.
type DecodeError struct {
	StatusCode int
	// Message is the envelope's message, or the title of an HTML page.
	Message string
	// Body is as in [APIError].
	Body []byte
	// Err says what is wrong with the reply.
	Err error

	summary string
}

func (e *DecodeError) Error() string {
	text := fmt.Sprintf("%s, but the reply cannot be used: %v", statusLine(e.StatusCode), e.Err)
	if summary := cmp.Or(e.summary, e.Message); summary != "" {
		text += ": " + summary
	}
	return text
}

// Unwrap returns Err.
func (e *DecodeError) Unwrap() error { return e.Err }

// IsRetryable reports whether the failure is transient and the call is safe to
// repeat later. It is false for the quota, for [ErrOutcomeUnknown], and when
// the caller's context has ended, unless its deadline passed in the wait for a slot.
//
// [MessageService.SendOnce] is always safe to repeat. For its errors, IsRetryable
// is true whenever a later call can finish the job without anyone's help. For it,
// [ChatService.FindByPhone] and [ChatService.ReplyWindow], that includes an ended context.
func IsRetryable(err error) bool {
	var (
		call    *callError
		limited *RateLimitError
		api     *APIError
	)
	switch {
	case errors.As(err, &call) && call.resumable:
		return call.retryable
	case errors.Is(err, ErrOutcomeUnknown), errors.Is(err, context.Canceled):
		return false
	case call != nil:
		return call.retryable
	default: // made by hand, as in a test's stub
		return errors.Is(err, ErrShutdown) || errors.As(err, &limited) || errors.As(err, &api) && wire.IsTransient(api.StatusCode)
	}
}

func statusLine(status int) string {
	return strings.TrimSpace(fmt.Sprintf("%d %s", status, http.StatusText(status)))
}
