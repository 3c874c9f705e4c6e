package qwetty_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/mock"
)

func TestAdviseOnErrorsMadeByHand(t *testing.T) {
	for want, errs := range map[qwetty.Action][]error{
		qwetty.ActionReview:  {qwetty.ErrOutcomeUnknown, &qwetty.UnknownOutcomeError{}, errors.Join(qwetty.ErrOutcomeUnknown, qwetty.ErrForbidden), qwetty.ErrKeyUsed},
		qwetty.ActionBlocked: {&qwetty.QuotaExceededError{}, qwetty.ErrBudgetSpent, qwetty.ErrUnauthorized, &qwetty.APIError{StatusCode: 403}},
		qwetty.ActionRetry:   {context.Canceled, context.DeadlineExceeded, qwetty.ErrListUnstable, qwetty.ErrChannelDisconnected, qwetty.ErrShutdown, &qwetty.RateLimitError{}, &qwetty.APIError{StatusCode: 502}},
		qwetty.ActionFail:    {errors.New("other"), qwetty.ErrNotFound, qwetty.ErrValidation, qwetty.ErrSendFailed, qwetty.ErrNotSent, &qwetty.DecodeError{}},
	} {
		for _, err := range errs {
			got := qwetty.Advise(fmt.Errorf("the job: %w", err))
			if got.Action != want || (got.After > 0) != (want == qwetty.ActionRetry) {
				t.Errorf("%v: got %+v, want %s, with a wait only for a retry", err, got, want)
			}
		}
	}
	if got := qwetty.Advise(nil); got != (qwetty.Advice{Action: qwetty.ActionDone}) {
		t.Errorf("nil: got %+v, want done", got)
	}
}

func TestAdviseOnTheErrorsOfCalls(t *testing.T) {
	retry := func(after time.Duration) qwetty.Advice {
		return qwetty.Advice{Action: qwetty.ActionRetry, After: after}
	}
	review, blocked, fail := qwetty.Advice{Action: qwetty.ActionReview}, qwetty.Advice{Action: qwetty.ActionBlocked}, qwetty.Advice{Action: qwetty.ActionFail}
	noKey := qwetty.WithAPIKeyFunc(func(context.Context) (string, error) { return "", errors.New("the vault is down") })
	for name, c := range map[string]struct {
		reply               http.HandlerFunc
		option              qwetty.Option
		get, send, sendOnce qwetty.Advice
	}{
		"a 429":           {respond(429, limitBody), low, retry(42 * time.Second), retry(42 * time.Second), retry(42 * time.Second)},
		"an invited 503":  {respond(503, `{"success":false}`, "Retry-After", "90"), low, retry(90 * time.Second), retry(90 * time.Second), retry(90 * time.Second)},
		"a 502":           {badGateway, low, retry(time.Second), review, retry(time.Second)},
		"a timeout":       {slow(time.Hour, ok), low, retry(time.Second), review, retry(time.Second)},
		"a 422":           {respond(422, ""), low, fail, fail, fail},
		"a 401":           {respond(401, ""), low, blocked, blocked, blocked},
		"the quota":       {respond(403, `{"message":"Monthly quota exceeded"}`), low, blocked, blocked, blocked},
		"a spent budget":  {ok, qwetty.WithRequestBudget(0), blocked, blocked, blocked},
		"no key just now": {ok, noKey, retry(time.Second), retry(time.Second), retry(time.Second)},
	} {
		bubble(t, name, func(t *testing.T) {
			connect := func() *script {
				return always(t, c.reply, oneAttempt, c.option, qwetty.WithLedger(qwetty.NewMemoryLedger()))
			}
			get, send := connect().get(within(t, 10*time.Second)), connect().send(within(t, 10*time.Second))
			_, sendOnce := connect().Messages.SendOnce(within(t, 10*time.Second), "k", "c1", hello)
			for err, want := range map[error]qwetty.Advice{get: c.get, send: c.send, sendOnce: c.sendOnce} {
				if got := qwetty.Advise(err); got != want {
					t.Errorf("%v: got %+v, want %+v", err, got, want)
				}
			}
		})
	}
}

func TestReviewWinsAmongJoinedErrors(t *testing.T) {
	s := newOnceShop(t)
	s.Fail(mock.SendMessage, mock.LostReply(), mock.Status(502))
	_, forGood := s.client.Messages.Send(t.Context(), s.chat, qwetty.MessageSendParams{Content: "First"})
	_, unsettled := s.send(within(t, 10*time.Second), "k")
	alone, joined := qwetty.Advise(unsettled).Action, qwetty.Advise(errors.Join(unsettled, forGood)).Action
	if alone != qwetty.ActionRetry || joined != qwetty.ActionReview {
		t.Errorf("got %s alone and %s joined, want retry and review", alone, joined)
	}
}
