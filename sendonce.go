package qwetty

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/qwetty-go/qwetty/internal/clock"
	"github.com/qwetty-go/qwetty/internal/once"
	"github.com/qwetty-go/qwetty/internal/throttle"
	"github.com/qwetty-go/qwetty/internal/wire"
)

// SendOnce sends a message so that the customer gets it once. Call it with the same
// key and chat as often as you like, from any process that shares the ledger of
// [WithLedger], also after a crash. The key names the job, as "order-42-shipped"
// does. It belongs to its chat, and is remembered for 30 days.
//
// A healthy send costs one request. After an attempt in doubt, SendOnce reads the
// chat to see whether the message is there, and sends it again if it is still
// missing after [WithSettleTime]. It waits as long as ctx allows, and so do other
// calls for that chat. Nothing happens between calls.
//
// A result without an error has at least ID and ChatID: the message has been sent,
// by this call or an earlier one. Test an error in this order:
//
//   - [IsRetryable]: call again later with the same key.
//   - [*QuotaExceededError], [ErrUnauthorized] or [ErrBudgetSpent]: call again once
//     the cause is fixed. These and the retryable errors also match
//     ErrOutcomeUnknown if the call saw an unsettled attempt of the key.
//   - [ErrOutcomeUnknown]: the chat does not show whether it was sent, or may not
//     be read. It is never sent again.
//   - [ErrKeyUsed]: the key has sent a different message to this chat.
//   - Any other: it was not sent, and the key is free.
//
// [WithAtLeastOnce] is ignored. docs/sending.md lists what the promise rests on.
//
// POST /chats/{id}/messages: https://docs.qwetty.com/api/messages
func (s *MessageService) SendOnce(ctx context.Context, key, chatID string, p MessageSendParams, opts ...RequestOption) (m *Message, err error) {
	err = s.client.run(ctx, sendMessage.name, func(ctx context.Context, c call) error {
		job, err := newOnceJob(ctx, c, key, chatID, p, opts)
		if err != nil {
			return err
		}
		m, err = job.run(ctx)
		job.request.storeResponse(job.lastReply, job.attempts)
		return err
	})
	return m, err
}

// A onceJob is one call of SendOnce. This file sends, and sendonce_settle.go finds
// out what became of an attempt in doubt.
type onceJob struct {
	call
	request *request
	chatID  string
	message string // the hash of what is to be sent
	content once.Content
	book    *once.Book

	timeAtStart time.Duration
	hasWaited   bool
	announced   time.Time // the end of the last wait that the hooks were told of

	attempts    int
	attemptID   string
	lastReply   *wire.Reply
	lastFailure *failure
	recordErr   error    // why the ledger lacks the last attempt's end
	sent        *Message // by this call, or as a look found it
}

func newOnceJob(ctx context.Context, c call, key, chatID string, p MessageSendParams, opts []RequestOption) (*onceJob, error) {
	switch {
	case c.ledger == nil:
		return nil, invalidf("SendOnce needs WithLedger, to remember across a crash what it has sent")
	case strings.TrimFunc(key, wire.IsBlank) == "":
		return nil, invalidf("SendOnce needs a key that is not empty")
	}
	r, err := c.newRequest(sendMessage.with(chatID), nil, p, opts)
	if err != nil {
		return nil, err
	}
	r.atLeastOnce = false
	job := &onceJob{call: c, request: r, chatID: chatID, book: once.NewBook(c.ledger, chatID, key), timeAtStart: throttle.TimeLeft(ctx)}
	kind := strings.ToUpper(string(cmp.Or(p.Type, MessageText)))
	job.content = once.TextContent(chatID, p.Content)
	if p.TemplateID != "" {
		kind, job.content = string(MessageTemplate), once.TemplateContent(chatID, p.Variables)
	}
	// This hash is stored. Who sends a message does not make it a different one.
	maps, err := json.Marshal(struct {
		Variables map[string]string `json:"variables,omitempty"`
		Extra     map[string]any    `json:"extra,omitempty"`
	}{p.Variables, p.Extra})
	if err != nil {
		return nil, invalidf("%s: %w", r.route.name, err)
	}
	job.message = once.Hash(chatID, kind, p.Content, p.TemplateID, string(maps))
	return job, nil
}

func (j *onceJob) run(ctx context.Context) (*Message, error) {
	place := j.chatQueue.Join(once.Line{ChatID: j.chatID, LowPriority: j.request.lowPriority}, j.clock.Wake)
	defer place.Leave()
	for {
		isFirst := place.IsFirst()
		if err := j.book.Load(ctx); err != nil {
			return j.stopped(ctx, err)
		}
		var err error
		switch outcome := j.book.Outcome(); {
		case outcome.State == once.Sent || outcome.State == once.Unknown:
			return j.result(outcome)
		case !isFirst:
			err = j.waitInLine(ctx, place)
		case j.book.Chat.Attempt.State == once.Open:
			err = j.settle(ctx)
		case j.attempts >= j.request.maxAttempts:
			err = errors.New("the chat shows that the message was not sent")
		default:
			if isOver, err := j.post(ctx); isOver {
				return j.sent, err
			}
		}
		if err != nil {
			return j.stopped(ctx, err)
		}
	}
}

func (j *onceJob) waitInLine(ctx context.Context, place once.Place) error {
	j.observer.wait(ctx, Wait{Route: j.request.route.name, Reason: WaitSettle})
	j.hasWaited = true
	for !place.IsFirst() && j.throttle.Interrupted(ctx) == nil {
		j.clock.Park(ctx, clock.Forever)
	}
	return j.throttle.Interrupted(ctx)
}

// post sends, and retries what was surely not carried out. The call is not over if
// an attempt ends in doubt, or if another call came first.
func (j *onceJob) post(ctx context.Context) (isOver bool, _ error) {
	j.recordErr = nil
	var m Message
	h := handler{
		decode:          func(d *wire.Decoder, reply *wire.Reply) error { return d.Data(reply, &m) },
		beforeSend:      j.recordStart,
		afterSend:       func(ctx context.Context, a attempt) { j.recordEnd(ctx, a, m.ID) },
		earlierAttempts: j.attempts,
	}
	if j.hasWaited {
		h.timeAtStart = j.timeAtStart
	}
	_, _, err := j.send(ctx, j.request, h)
	var end *callError
	switch {
	case !errors.As(err, &end):
		m.ChatID = cmp.Or(m.ChatID, j.chatID)
		j.sent = &m
		return true, nil
	case end.unknown, errors.Is(end.stop, once.ErrTaken):
		return false, nil
	case j.recordErr != nil: // the attempt is still open in the ledger, so the key is not free
		j.sent, err = j.stopped(ctx, j.recordErr)
		return true, err
	}
	wasRefused := end.last != nil && !j.lastFailure.transient
	end.resumable = true
	end.retryable = !wasRefused && !needsAFix(end.stop) && (end.retryable || ctx.Err() != nil || errors.Is(end.stop, once.ErrLedger))
	return true, end
}

// recordStart runs when the slot is granted, so that a crash in the queue costs nothing.
func (j *onceJob) recordStart(ctx context.Context) error {
	now := j.clock.Now().Round(0) // records are compared by the wall clock
	j.attemptID = rand.Text()
	err := j.book.Begin(ctx, once.Attempt{
		Outcome: once.Outcome{Message: j.message}, ID: j.attemptID, Process: j.process, Content: j.content,
		Start: now, End: now.Add(j.request.attemptTimeout), Settle: j.request.settleTime,
	})
	// The attempt's timer is not enough: it stands still while the machine sleeps.
	if err == nil && j.clock.Now().Sub(now) >= j.request.attemptTimeout {
		err = fmt.Errorf("%w: recording the attempt took longer than its timeout", once.ErrLedger)
	}
	if errors.Is(err, once.ErrLedger) { // the record may be there, and would hold up the chat
		_ = j.record(ctx, true, func(c *once.Chat) { c.Attempt.State = once.NotSent })
	}
	return err
}

func (j *onceJob) recordEnd(ctx context.Context, a attempt, messageID string) {
	j.attempts, j.lastReply, j.lastFailure = j.attempts+1, a.reply, a.failed
	now := j.clock.Now().Round(0)
	j.recordErr = j.record(ctx, false, func(c *once.Chat) {
		switch {
		case a.failed == nil:
			c.Attempt.State, c.Attempt.MessageID = once.Sent, messageID
			c.Remember(messageID)
		case a.failed.doubtful:
			c.Attempt.End, c.Attempt.Ended = now, true
		default:
			c.Attempt.State = once.NotSent
		}
	})
}

const (
	recordTimeout = 5 * time.Second
	recordTries   = 3
)

// record writes what became of this call's attempt, even if the caller has gone.
// If that fails the attempt stays open, and whoever comes next settles it.
func (j *onceJob) record(ctx context.Context, loadFirst bool, change func(*once.Chat)) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	write := func() error {
		if loadFirst {
			if err := j.book.Load(ctx); err != nil {
				return err
			}
		}
		_, err := j.book.Update(ctx, j.attemptID, func(c *once.Chat) bool {
			change(c)
			return true
		})
		return err
	}
	err := write()
	for try := 1; err != nil && try < recordTries && ctx.Err() == nil; try++ {
		err = write()
	}
	if err != nil {
		j.observer.log(ctx, slog.LevelWarn, "qwetty: the ledger failed to record an attempt's end; the next SendOnce to that chat will settle it",
			slog.String("error", err.Error()))
	}
	return err
}

// result is for a key that has done all that it ever will.
func (j *onceJob) result(outcome once.Outcome) (*Message, error) {
	end := &callError{route: j.request.route.name, attempts: j.attempts}
	switch {
	case outcome.State == once.Unknown:
		end.unknown, end.stop = true, errors.New("the chat does not show whether the message was sent, so it will not be sent again")
		if outcome.Refusal != 0 {
			end.stop = fmt.Errorf("the chat may not be read, so the message will not be sent again: %w", &APIError{StatusCode: outcome.Refusal})
		}
		return nil, end
	case outcome.Message != j.message:
		end.stop = ErrKeyUsed
		return nil, end
	case j.sent != nil && j.sent.ID == outcome.MessageID:
		return j.sent, nil
	default:
		return &Message{ID: outcome.MessageID, ChatID: j.chatID}, nil
	}
}

// stopped is for a call that cannot go on for now.
func (j *onceJob) stopped(ctx context.Context, cause error) (*Message, error) {
	outcome := j.book.Outcome()
	if outcome.State == once.Sent || outcome.State == once.Unknown {
		return j.result(outcome) // it was settled just before, so the cause no longer matters
	}
	end := &callError{route: j.request.route.name, attempts: j.attempts, stop: cause, resumable: true}
	end.unknown = outcome.State == once.Open
	if j.lastFailure != nil {
		end.last = j.lastFailure.cause
	}
	end.retryable = !needsAFix(end.stop) && !needsAFix(end.last)
	if interruption := j.throttle.Interrupted(ctx); interruption != nil && end.retryable {
		end.stop = interruption
	}
	return nil, end
}

// needsAFix is true for the errors that repeating a call does not cure.
func needsAFix(err error) bool {
	return isQuota(err) || errors.Is(err, ErrUnauthorized) || errors.Is(err, ErrBudgetSpent)
}
