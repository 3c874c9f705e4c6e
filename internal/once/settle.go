package once

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/qwetty-go/qwetty/internal/clock"
)

const (
	// The first look comes soon after the attempt has ended or timed out, for a lost reply.
	// Before that, the chat may show a message that the reply will yet call failed.
	firstLook = 500 * time.Millisecond
	// finalLook is the number of the look after the settle time. Two come before it.
	finalLook = 2

	// While a job waits for a look it reads the ledger now and then, as another process
	// may settle the attempt first.
	minLedgerPoll = 50 * time.Millisecond
	maxLedgerPoll = 5 * time.Second
	// waitForTemplate bounds how long a failing read of a template holds up a chat.
	waitForTemplate = time.Hour

	// A cache may ignore no-cache, so each look at a chat asks for the next of these page
	// sizes. Other reads ask for 100.
	minLookLimit, lookLimits = 51, 49
)

// settledAt returns when a message of this attempt would surely show in the chat,
// on the clock of the given process.
func (a Attempt) settledAt(process string) time.Time {
	if process == a.Process {
		return a.End.Add(a.Settle)
	}
	return a.End.Add(a.Settle + slack)
}

// nextLook returns the number of the next look at the chat, and when it is due.
// Of several that are overdue, it returns the last.
func (a Attempt) nextLook(process string, now time.Time) (number int, due time.Time) {
	first := a.End.Add(min(firstLook, a.Settle/8))
	times := [...]time.Time{first, first.Add(a.Settle / 4), a.settledAt(process)}
	number = min(max(a.Looks, 0), finalLook)
	for number < finalLook && !now.Before(times[number+1]) {
		number++
	}
	return number, times[number]
}

func nextLookLimit(last int) int {
	if last < minLookLimit {
		return minLookLimit + rand.N(lookLimits) // a record without LookLimit does not say which size was used last
	}
	return minLookLimit + (last+1-minLookLimit)%lookLimits
}

// settle takes one step towards a verdict on the chat's open attempt, which may be
// of another key or process: it waits a while, or it looks at the chat.
func (j *Job) settle(ctx context.Context) error {
	chat, now := j.openChat(), j.Clock.Now()
	number, due := chat.Attempt.nextLook(j.Sender.process, now)
	if now.Before(due) {
		return j.waitForLook(ctx, now, due)
	}
	if err := j.Caller.TakePermit(ctx); err != nil {
		return err
	}
	isFinal := number == finalLook
	// The looks are counted in the ledger, so that of all who wait only one makes each early look.
	isOurs, err := j.book.update(ctx, chat.Attempt.ID, func(c *Chat) bool {
		isNew := c.Attempt.Looks <= number
		c.Attempt.Looks, c.LookLimit = min(number+1, finalLook), nextLookLimit(c.LookLimit)
		return isNew || isFinal
	})
	if err != nil || !isOurs {
		return err
	}

	seen, err := j.look(ctx, chat, isFinal)
	verdict := Outcome{Message: chat.Attempt.Message}
	verdict.State, verdict.MessageID = seen.verdict()
	switch {
	case j.book.mayBeForeign && errors.Is(err, Refusal(http.StatusForbidden)):
		// A verdict could not be stored, and the API key may get its permission later.
		return Temporary(fmt.Errorf("an attempt could not be settled, as the API key may not read the chat: %w", err))
	case errors.As(err, &verdict.Refusal):
		verdict.State, verdict.MessageID = Unknown, ""
	case err != nil:
		return Temporary(fmt.Errorf("an attempt could not be settled: %w", err))
	case verdict.State == Sent:
	case !isFinal:
		return nil
	case seen.SentAt.Before(due):
		return Temporary(errors.New("an attempt could not be settled: a cache answered with an old copy of the chat"))
	}
	return j.storeVerdict(ctx, chat.Attempt, verdict, seen.Messages)
}

// openChat returns the chat's record, with what this job can add to it.
func (j *Job) openChat() Chat {
	chat := j.book.chat
	chat.Attempt.Settle = max(chat.Attempt.Settle, j.SettleTime)
	chat.RowSkew = j.rowSkew(chat)
	for _, d := range j.Drafts {
		if d.Hash(j.book.chatID) == chat.Attempt.Message { // a record without Type has too little to recognize a template
			chat.Attempt.Content = d.content(j.book.chatID)
		}
	}
	return chat
}

func (j *Job) waitForLook(ctx context.Context, now, due time.Time) error {
	if !due.Equal(j.announced) {
		j.announced = due
		j.Caller.OnWait(ctx, due.Sub(now))
	}
	poll := min(max(now.Sub(j.book.chat.Attempt.Start)/2, minLedgerPoll), maxLedgerPoll)
	return clock.Sleep(ctx, j.Clock, min(due.Sub(now), poll), j.Caller.Interrupted)
}

// look reads the chat, and the attempt's template if a message may be made from it.
func (j *Job) look(ctx context.Context, chat Chat, isFinal bool) (check, error) {
	var isEnough func(Look) bool
	if isFinal {
		isEnough = func(l Look) bool { return newCheck(j.book.chatID, chat, l).isEnough() }
	}
	l, err := j.Caller.Look(ctx, j.book.chatID, j.book.chat.LookLimit, isEnough)
	c := newCheck(j.book.chatID, chat, l)
	if err == nil && c.needsTemplate() {
		giveUpAt := chat.Attempt.settledAt(j.Sender.process).Add(waitForTemplate)
		c.template, err = j.Caller.Template(ctx, chat.Attempt.Content.Template, isFinal && j.Clock.Now().Before(giveUpAt))
	}
	return c, err
}

func (j *Job) storeVerdict(ctx context.Context, a Attempt, verdict Outcome, seen []Message) error {
	if verdict.State == Unknown {
		verdict.AttemptedAt = a.Start.UTC()
	}
	if verdict.Refusal != 0 && j.book.mayBeForeign {
		j.book.chat.Attempt.Outcome = verdict // for this job alone: the chat's own organization can settle it
		return nil
	}
	_, err := j.book.update(ctx, a.ID, func(c *Chat) bool {
		// If the sender has recorded the attempt's end meanwhile, the verdict used the wrong settle time.
		hasSameEnd := c.Attempt.End.Equal(a.End)
		c.Attempt.Outcome = verdict
		if verdict.Refusal != 0 {
			c.UnreadUntil = a.End.Add(a.Settle)
		}
		for _, m := range slices.Backward(seen[:min(len(seen), maxKnown)]) {
			c.remember(m.ID)
		}
		if verdict.State == Sent && !slices.Contains(c.Known, verdict.MessageID) {
			c.remember(verdict.MessageID)
		}
		return hasSameEnd || verdict.State == Sent
	})
	return err
}
