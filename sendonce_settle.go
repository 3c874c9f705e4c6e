package qwetty

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/qwetty-go/qwetty/internal/once"
	"github.com/qwetty-go/qwetty/internal/walk"
)

// While a call waits for a look it reads the ledger now and then, as another
// process may settle the attempt first.
const (
	minLedgerPoll = 50 * time.Millisecond
	maxLedgerPoll = 5 * time.Second
)

// settle takes one step towards a verdict on the chat's open attempt, which may be
// of another key or process: it waits a while, or it looks at the chat.
func (j *onceJob) settle(ctx context.Context) error {
	chat, now := j.book.Chat, j.clock.Now()
	chat.Attempt.Settle = max(chat.Attempt.Settle, j.request.settleTime)
	a := chat.Attempt
	j.hasWaited = true
	number, due := a.NextLook(j.process, now)
	if now.Before(due) {
		return j.waitForLook(ctx, now, due)
	}
	isFinal := number == once.FinalLook
	if !isFinal {
		// The count is in the ledger, so that all who wait share the looks.
		isOurs, err := j.book.Update(ctx, a.ID, func(c *once.Chat) bool {
			isNew := c.Attempt.Looks <= number
			c.Attempt.Looks = number + 1
			return isNew
		})
		if err != nil || !isOurs {
			return err
		}
	}

	look, messages, err := j.look(ctx, chat, isFinal)
	state, messageID, refusal := once.Open, "", 0
	switch {
	case err == nil:
		state, messageID = once.Judge(chat, look, j.process)
	case errors.Is(err, ErrForbidden) && (a.Ended || isFinal):
		state, refusal = once.Unknown, http.StatusForbidden
	case errors.Is(err, ErrNotFound) && (a.Ended || isFinal):
		state, refusal = once.Unknown, http.StatusNotFound
	case isFinal || needsAFix(err) || j.throttle.Interrupted(ctx) != nil:
		return fmt.Errorf("the chat could not be read to settle an attempt: %w", unwrapCall(err))
	}
	if state == once.Open && isFinal {
		return errors.New("the chat was read too slowly to settle an attempt")
	}
	if state == once.Open {
		return nil
	}
	if i := slices.IndexFunc(messages, func(m Message) bool { return m.ID == messageID }); i >= 0 && j.book.Outcome().State == once.Open {
		j.sent = &messages[i]
		j.sent.ChatID = cmp.Or(j.sent.ChatID, j.chatID)
	}
	_, err = j.book.Update(ctx, a.ID, func(c *once.Chat) bool {
		// If the sender has recorded the attempt's end meanwhile, the verdict used the wrong settle time.
		hasSameEnd := c.Attempt.End.Equal(a.End)
		c.Attempt.State, c.Attempt.MessageID, c.Attempt.Refusal = state, messageID, refusal
		if until := a.End.Add(a.Settle); refusal != 0 && until.After(c.UnreadUntil) {
			c.UnreadUntil = until
		}
		c.Remember(messageID)
		if len(messages) > 0 {
			c.Remember(messages[0].ID)
		}
		return hasSameEnd || state == once.Sent
	})
	return err
}

func (j *onceJob) waitForLook(ctx context.Context, now, due time.Time) error {
	if !due.Equal(j.announced) {
		j.announced = due
		w := Wait{Route: j.request.route.name, Reason: WaitSettle, Duration: due.Sub(now)}
		if j.lastFailure != nil {
			w.Err = j.lastFailure.cause
		}
		j.observer.wait(ctx, w)
	}
	poll := min(max(now.Sub(j.book.Chat.Attempt.Start)/2, minLedgerPoll), maxLedgerPoll)
	return j.throttle.Sleep(ctx, j.clock, min(due.Sub(now), poll))
}

// look reads the chat back to the start of its open attempt.
func (j *onceJob) look(ctx context.Context, chat once.Chat, isFinal bool) (once.Look, []Message, error) {
	s := j.request.settings
	s.extraQuery, s.response = nil, nil // they were meant for the send
	if !isFinal {
		s.maxAttempts = 1 // another look follows anyway
	}
	look := once.Look{ChatID: j.chatID}
	var messages []Message
	err := j.readNewest(ctx, j.chatID, s, func(batch []Message, page walk.Page) (isEnough bool) {
		if look.SentAt.IsZero() {
			look.SentAt, look.ReceivedAt = page.Sent, page.Sent.Add(page.Took)
			look.Date, look.Total = page.Date, page.Total
		}
		if page.HasTotal {
			look.Total = min(look.Total, page.Total)
		}
		messages = append(messages, batch...)
		for _, m := range batch {
			look.Messages = append(look.Messages, once.Message{
				ID: m.ID, Text: m.Text, Time: m.time(),
				IsTemplate: strings.EqualFold(string(m.Type), string(MessageTemplate)), Inbound: m.Direction() == DirectionInbound,
			})
		}
		return look.IsEnough(chat, j.process)
	})
	return look, messages, err
}

// unwrapCall returns the causes of a request's error, for a call that has a route of its own.
func unwrapCall(err error) error {
	var end *callError
	switch {
	case !errors.As(err, &end):
		return err
	case end.last != nil && end.stop != nil:
		return fmt.Errorf("%w; %w", end.last, end.stop)
	default:
		return cmp.Or(end.last, end.stop)
	}
}
