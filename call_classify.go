package qwetty

import (
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/qwetty-go/qwetty/internal/throttle"
	"github.com/qwetty-go/qwetty/internal/transport"
	"github.com/qwetty-go/qwetty/internal/wire"
)

// A failure is a failed attempt, with all that the loop needs to decide on a retry.
type failure struct {
	cause     error
	transient bool          // another attempt may go better
	doubtful  bool          // the server may have carried the request out
	hint      time.Duration // the wait that the server asked for, or 0
}

// classify decodes a successful attempt and returns nil, or says how it failed.
func (c *Client) classify(r *request, key string, result transport.Result, decode func() error) *failure {
	reply, err := result.Reply, result.Err
	hide := wire.Redactor{Key: key, RawQuery: r.rawQuery, IDs: r.route.ids, Body: r.body}
	switch {
	case reply != nil && !reply.OK(): // the status settles it, even if the body was cut
		problem := reply.Problem(hide)
		if reply.Status == http.StatusNotFound && !c.baseURLHasPath {
			problem.Summary += " (the base URL has no path, and Qwetty's ends in /api/v1)"
		}
		return classifyStatus(r, reply, problem)
	case err != nil && !errors.Is(err, transport.ErrTooLarge):
		return &failure{cause: redactError(err, hide), transient: !result.Permanent, doubtful: !result.NotSent}
	}
	if err == nil && r.method != http.MethodHead {
		err = decode()
	}
	if err == nil {
		return nil
	}
	problem := reply.Problem(hide)
	cause := &DecodeError{StatusCode: reply.Status, Message: problem.Message, Body: problem.Body, Err: err, summary: problem.Summary}
	return &failure{cause: cause, doubtful: true}
}

func classifyStatus(r *request, reply *wire.Reply, problem wire.Problem) *failure {
	status, hint := reply.Status, reply.Hint()
	api := &APIError{
		StatusCode: status, Message: problem.Message, Fields: problem.Fields, Body: problem.Body,
		summary: problem.Summary, retryAfter: hint.Wait, fromQwetty: reply.SaysFailure(),
	}
	failed := &failure{cause: api, transient: wire.IsTransient(status), doubtful: !reply.ProvesRefusal(), hint: hint.Wait}
	switch {
	case status == http.StatusTooManyRequests:
		failed.cause = &RateLimitError{RetryAfter: hint.Wait, Reset: hint.Reset, Limit: hint.Limit, Remaining: hint.Remaining, reply: api}
	case status == http.StatusForbidden && problem.Quota:
		api.unmatched = true
		failed.cause = &QuotaExceededError{Message: api.Message, reply: api}
	case status == http.StatusNotFound:
		api.isFirstPage = r.isFirstPage()
		api.chatIsGone = r.showsChatGone(api)
		api.unmatched = r.notFoundMeansNoChat && !api.chatIsGone
	}
	return failed
}

// showsChatGone judges a 404. To page 1 of a chat's messages, nothing but the chat can be
// missing, whatever words Qwetty uses. To a later page, a 404 may mean "past the end".
// Elsewhere the route or a template may be missing, so only the documented words count.
func (r *request) showsChatGone(api *APIError) bool {
	saysSo := strings.Contains(strings.ToLower(api.Message), "chat not found")
	if r.route.name != listMessages.name {
		return saysSo
	}
	return api.isFirstPage && (saysSo || api.fromQwetty)
}

func (r *request) isFirstPage() bool {
	query, _ := url.ParseQuery(r.rawQuery) // encodeQuery wrote it
	return !query.Has("page") || query.Get("page") == "1"
}

// slotOutcome is what the limiter learns from an attempt.
func slotOutcome(reply *wire.Reply, failed *failure) throttle.Outcome {
	outcome := throttle.Outcome{Answered: reply != nil}
	if failed == nil {
		return outcome
	}
	if limited := find[*RateLimitError](failed.cause); limited != nil {
		outcome.Refused, outcome.RetryAfter = true, limited.RetryAfter
		if limited.RetryAfter > 0 || limited.Remaining == 0 { // with requests left and no wait, the headers are not about the limit that refused
			outcome.Limit = limited.Limit
		}
	}
	return outcome
}

// quickCancel is the time within which a cancelled attempt says nothing about the server.
const quickCancel = 2 * time.Second

// healthOf is what the hold learns from an attempt.
func healthOf(r *request, reply *wire.Reply, failed *failure, cancelled bool, took time.Duration) throttle.Health {
	switch {
	case failed == nil:
		return throttle.Healthy
	case r.lowPriority && reply != nil && (reply.Status == http.StatusServiceUnavailable || isProxys404(failed.cause)):
		return throttle.Doubtful // these leave nothing in doubt, but each retry spends the budget
	case reply != nil && !failed.doubtful && !failed.transient:
		return throttle.Healthy
	case !failed.doubtful, reply == nil && cancelled && took <= quickCancel:
		return throttle.Unclear
	default:
		return throttle.Doubtful
	}
}
