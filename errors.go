package qwetty

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/qwetty-go/qwetty/internal/list"
	"github.com/qwetty-go/qwetty/internal/throttle"
	"github.com/qwetty-go/qwetty/internal/wire"
)

// Match these with [errors.Is].
var (
	// ErrUnauthorized is a 401: the key is wrong or has expired.
	ErrUnauthorized = errors.New("unauthorized")
	// ErrForbidden is a 403 other than the quota's, such as a missing permission.
	ErrForbidden = errors.New("forbidden")
	// ErrNotFound is a 404. From Notify and FindByPhone, it means that the number has no chat.
	ErrNotFound = errors.New("not found")
	// ErrValidation is a 400, a 422, or an argument that the client refused to send.
	ErrValidation = errors.New("invalid request")

	// ErrOutcomeUnknown means that a write may or may not have been carried
	// out, so repeating it could message a customer twice. After any other
	// error, the write was not carried out. The same error also matches its
	// cause, so let [Advise] decide what to do.
	ErrOutcomeUnknown = errors.New("outcome unknown: the request may have been carried out")
	// ErrListUnstable ends a crawl that cannot be sure that it has seen every item. [Advise] says
	// to retry if the list changes too fast, and to fail if the server's paging is broken.
	ErrListUnstable = list.ErrUnstable
	// ErrChatsDoNotMove ends a round of [MessageService.Changes] on a server where a new message
	// does not move its chat's updatedAt. The feed would miss messages there.
	ErrChatsDoNotMove = list.ErrChatsDoNotMove
	// ErrBudgetSpent means that [WithLowPriorityBudget] or [WithRequestBudget] allows no more requests.
	ErrBudgetSpent = errors.New("the request budget is spent")
	// ErrShutdown ends the calls of a client after [Client.Shutdown]. Nothing was
	// sent, unless the error also matches ErrOutcomeUnknown.
	ErrShutdown = throttle.ErrShutdown
	// ErrKeyUsed means that the key of SendOnce or Notify has already sent a different
	// message, which is returned with it. This one was not sent: it needs a key of its own.
	ErrKeyUsed = errors.New("the key has already sent a different message to this customer")
	// ErrSendFailed means that Qwetty accepted the message of SendOnce or Notify with
	// the status FAILED. The customer got nothing, and the key is free.
	ErrSendFailed = errors.New("the message was stored with the status FAILED")
	// ErrChannelDisconnected means that Qwetty refused the message of SendOnce or Notify, and
	// that the chat's channel is disconnected. The key is free, and [Advise] says to retry in an hour.
	ErrChannelDisconnected = errors.New("the chat's channel is disconnected")
	// ErrNotSent is from [MessageService.Notified]: nothing has been sent under the key.
	ErrNotSent = errors.New("nothing has been sent under this key")
	// ErrWindowClosed means that the [Notification] has only a Text, and the customer's
	// 24 hours are over. Nothing was sent, and the key is free.
	ErrWindowClosed = errors.New("the customer has not written in the last 24 hours, and the notification has no template")
)

// errNoKey marks a failure of the function of [WithAPIKeyFunc].
var errNoKey = errors.New("getting the API key")

// An UnknownOutcomeError is the [ErrOutcomeUnknown] of a SendOnce or Notify that is
// unknown for good. It says where a person should look, and a repeat returns the same
// values. To send the message after all, use a new key.
type UnknownOutcomeError struct {
	ChatID string
	// AttemptedAt is zero if the ledger's record does not have it.
	AttemptedAt time.Time
	// MessageID is a message in the chat that may be ours, or "".
	MessageID string
}

func (e *UnknownOutcomeError) Error() string {
	return "the chat does not show whether the message was sent, so it will not be sent again"
}

// Unwrap returns [ErrOutcomeUnknown].
func (e *UnknownOutcomeError) Unwrap() error { return ErrOutcomeUnknown }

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

	summary     string // Message and Fields as the error's text shows them
	retryAfter  time.Duration
	fromQwetty  bool // the body is Qwetty's own envelope, so the reply is not a proxy's
	isFirstPage bool // set for a 404, unless it is to a later page of a list
	chatIsGone  bool // it shows that the chat of the request does not exist
	// unmatched keeps the status from matching its sentinel: the quota's 403 is not ErrForbidden,
	// and in Notify a 404 that does not show a missing chat is not ErrNotFound.
	unmatched bool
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
	if e.unmatched {
		return false
	}
	switch e.StatusCode {
	case http.StatusBadRequest, http.StatusUnprocessableEntity:
		return target == ErrValidation
	case http.StatusUnauthorized:
		return target == ErrUnauthorized
	case http.StatusForbidden:
		return target == ErrForbidden
	case http.StatusNotFound:
		return target == ErrNotFound
	}
	return false
}

// RateLimitError is a 429, or the client's own refusal of a call that could not
// start in time: no slot came free, a request would have started too close to the
// deadline, or it is held during an outage. Only a 429 also matches [*APIError].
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
	if api := find[*APIError](e.reply); api != nil {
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

// isChatGone reports whether Qwetty has said that the chat of a request does not exist.
func isChatGone(err error) bool {
	api := find[*APIError](err)
	return api != nil && api.chatIsGone
}

// mayMeanChatGone is true for a 404 of Qwetty's that does not say what is missing.
func mayMeanChatGone(err error) bool {
	api := find[*APIError](err)
	return api != nil && api.StatusCode == http.StatusNotFound && api.fromQwetty && !api.chatIsGone
}

// isProxys404 is true for a 404 that is not Qwetty's, in a method whose ErrNotFound means a missing chat.
func isProxys404(err error) bool {
	api := find[*APIError](err)
	return api != nil && api.StatusCode == http.StatusNotFound && api.unmatched && !api.fromQwetty
}

func statusLine(status int) string {
	return strings.TrimSpace(fmt.Sprintf("%d %s", status, http.StatusText(status)))
}
