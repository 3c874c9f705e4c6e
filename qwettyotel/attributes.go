package qwettyotel

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.39.0"

	"github.com/qwetty-go/qwetty"
)

const (
	outcomeKey     = attribute.Key("qwetty.outcome")
	actionKey      = attribute.Key("qwetty.action")
	lowPriorityKey = attribute.Key("qwetty.low_priority")
	waitReasonKey  = attribute.Key("qwetty.wait.reason")
)

// cancelled is the outcome of a call that its caller cancelled. The call has an error, but
// OpenTelemetry's conventions do not count it as a failure.
const cancelled = "cancelled"

var knownMethods = []string{"CONNECT", "DELETE", "GET", "HEAD", "OPTIONS", "PATCH", "POST", "PUT", "QUERY", "TRACE"}

// routeAttributes describes a route such as "GET /chats/{id}", followed by more.
func routeAttributes(route string, more ...attribute.KeyValue) []attribute.KeyValue {
	method, template, _ := strings.Cut(route, " ")
	if !slices.Contains(knownMethods, method) {
		method = "_OTHER"
	}
	return append([]attribute.KeyValue{semconv.HTTPRequestMethodKey.String(method), semconv.URLTemplate(template)}, more...)
}

func isFailure(err error) bool { return err != nil && outcomeOf(err) != cancelled }

func attemptAttributes(a qwetty.Attempt) []attribute.KeyValue {
	attrs := routeAttributes(a.Route)
	if a.StatusCode != 0 {
		attrs = append(attrs, semconv.HTTPResponseStatusCode(a.StatusCode))
	}
	switch {
	case a.StatusCode >= http.StatusMultipleChoices:
		attrs = append(attrs, semconv.ErrorTypeKey.String(strconv.Itoa(a.StatusCode)))
	case isFailure(a.Err):
		attrs = append(attrs, semconv.ErrorTypeKey.String(outcomeOf(a.Err)))
	}
	return attrs
}

// outcomeOf names the kind of an error. Its text is never recorded, as it may
// quote the server. One error can match several cases, so their order matters.
func outcomeOf(err error) string {
	var (
		quota       *qwetty.QuotaExceededError
		limited     *qwetty.RateLimitError
		undecodable *qwetty.DecodeError
		api         *qwetty.APIError
	)
	switch {
	case err == nil:
		return "ok"
	case errors.Is(err, qwetty.ErrOutcomeUnknown):
		return "unknown"
	case errors.As(err, &quota):
		return "quota"
	case errors.Is(err, qwetty.ErrShutdown):
		return "shutdown"
	case errors.Is(err, qwetty.ErrBudgetSpent):
		return "budget_spent"
	case errors.Is(err, context.Canceled):
		return cancelled
	case errors.As(err, &limited):
		return "rate_limited"
	case errors.Is(err, context.DeadlineExceeded):
		return "timeout"
	case errors.Is(err, qwetty.ErrUnauthorized):
		return "unauthorized"
	case errors.Is(err, qwetty.ErrForbidden):
		return "forbidden"
	case errors.Is(err, qwetty.ErrNotFound):
		return "not_found"
	case errors.Is(err, qwetty.ErrValidation), errors.Is(err, qwetty.ErrKeyUsed):
		return "invalid"
	case errors.As(err, &undecodable):
		return "bad_reply"
	case errors.As(err, &api) && api.StatusCode >= http.StatusInternalServerError:
		return "server_error"
	default:
		return "other"
	}
}
