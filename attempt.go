package qwetty

import (
	"context"
	"errors"
	"net/http"
	"strings"
)

// An attempter is the last stage. It sends once, and returns a decoded reply or
// a *failure.
type attempter struct {
	sender   *sender
	observer *observer
}

func (a *attempter) do(ctx context.Context, r *request) (*reply, error) {
	r.attempts, r.sent = r.attempts+1, r.call.Now()
	x := a.sender.send(ctx, r)
	err := a.judge(r, x)
	a.observer.attempt(ctx, r, x.reply, err)
	return x.reply, err
}

func (a *attempter) judge(r *request, x exchange) error {
	rep := x.reply
	switch {
	case rep != nil && !rep.ok():
		// The status settles it, even if the body was cut.
		return classifyReply(rep, a.apiError(r, rep), r.call.Now())
	case x.err != nil && !errors.Is(x.err, errTooLarge):
		return classifyTransport(x)
	}
	err := x.err
	if err == nil && r.method != http.MethodHead {
		err = r.decode(rep)
	}
	if err == nil {
		return nil
	}
	said := a.apiError(r, rep)
	return &failure{
		cause:    &DecodeError{StatusCode: rep.status, Message: said.Message, Body: said.Body, Err: err},
		doubtful: true,
	}
}

// apiError reads what the server said, less the key and the query, which
// servers like to quote.
func (a *attempter) apiError(r *request, rep *reply) *APIError {
	private := []string{a.sender.key()}
	if len(private[0]) < minQuotedKey {
		private = nil
	}
	if r.rawQuery != "" {
		private = append(private, r.rawQuery)
	}
	return readAPIError(rep, func(text string) string {
		for _, p := range private {
			text = strings.ReplaceAll(text, p, "…")
		}
		return text
	})
}

// minQuotedKey is the length below which a key is a test's stand-in, such as
// "k", and hiding it would only garble the server's words.
const minQuotedKey = 8
