package qwetty

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/qwetty-go/qwetty/internal/once"
	"github.com/qwetty-go/qwetty/internal/throttle"
	"github.com/qwetty-go/qwetty/internal/wire"
)

// SendOnce sends a message so that the customer gets it once. Call it with the same
// key and chat as often as you like, from any process that shares the ledger of
// [WithLedger], also after a crash. The key names the job, as "order-42-shipped"
// does. It can be used once in each chat, and is remembered for at least 100 days.
//
// A healthy send costs one request. After an attempt in doubt, SendOnce reads the
// chat to see whether the message is there, and sends it again if it is still
// missing after [WithSettleTime]. It waits as long as ctx allows, and so do other
// calls for that chat. Nothing happens between calls.
//
// A result has at least ID and ChatID: the message has been sent, by this call or an
// earlier one. Give any error to [Advise]. Those of SendOnce's own are [ErrKeyUsed],
// [ErrSendFailed], [ErrChannelDisconnected] and [*UnknownOutcomeError]. An error also matches
// [ErrOutcomeUnknown] while the key has an attempt that a later call must settle.
//
// [WithAtLeastOnce] is ignored. docs/sending.md lists what the promise rests on.
//
// POST /chats/{id}/messages: https://docs.qwetty.com/api/messages
func (s *MessageService) SendOnce(ctx context.Context, key, chatID string, p MessageSendParams, opts ...RequestOption) (*Message, error) {
	return run(ctx, s.client, sendMessage.name, opts, func(ctx context.Context, c call) (*Message, error) {
		o, err := newOnceCall(ctx, c, key)
		if err != nil {
			return nil, err
		}
		defer o.permit.Return()
		if err := o.setMessages(chatID, p); err != nil {
			return nil, err
		}
		c.history.setName(key, chatID)
		outcome, err := o.job.Send(ctx, chatID)
		return o.result(chatID, outcome, err)
	})
}

// A onceCall makes the requests of a once.Job, and translates its outcome.
type onceCall struct {
	call
	job    *once.Job
	choose chooser
	// fallback is the template to send if Qwetty refuses the text, or nil.
	fallback *MessageSendParams

	timeAtStart time.Duration
	lastReply   *wire.Reply
	lastFailure error
	seen        []Message // by the latest send or look
}

// A chooser returns the message for a chat, and until when that choice holds, or the zero time.
type chooser func(ctx context.Context, chatID string) (MessageSendParams, time.Time, error)

func always(p MessageSendParams) chooser {
	return func(context.Context, string) (MessageSendParams, time.Time, error) { return p, time.Time{}, nil }
}

// newOnceCall returns the call for a key. Its permit's Return must follow.
func newOnceCall(ctx context.Context, c call, key string) (*onceCall, error) {
	switch {
	case c.sender == nil:
		return nil, invalidf("SendOnce and Notify need WithLedger, to remember across a crash what they have sent")
	case strings.TrimFunc(key, wire.IsBlank) == "":
		return nil, invalidf("SendOnce and Notify need a key that is not empty")
	}
	c.atLeastOnce, c.notFoundMeansNoChat = false, true
	c.permit = c.newPermit(ctx, sendMessage)
	o := &onceCall{call: c, timeAtStart: throttle.TimeLeft(ctx)}
	o.job = &once.Job{
		Sender: c.sender, Caller: o, Clock: c.clock, Key: key,
		LowPriority: c.lowPriority, MaxAttempts: c.maxAttempts, AttemptTimeout: c.attemptTimeout, SettleTime: c.settleTime,
	}
	return o, nil
}

// setMessages checks the messages that the call may send to a chat. It chooses the first,
// and a second is the fallback.
func (o *onceCall) setMessages(chatID string, messages ...MessageSendParams) error {
	o.choose = always(messages[0])
	if len(messages) > 1 {
		o.fallback = &messages[1]
	}
	for _, p := range messages {
		if _, err := o.newRequest(sendMessage.with(chatID), nil, p); err != nil {
			return err
		}
		o.job.Drafts = append(o.job.Drafts, p.draft())
	}
	return nil
}

func (p MessageSendParams) draft() once.Draft {
	d := once.Draft{Type: p.Type.canonical(), Text: p.Content, TemplateID: p.TemplateID, Variables: p.Variables, Extra: p.Extra}
	if p.TemplateID != "" {
		d.Type = once.TypeTemplate
	}
	return d
}

func (t MessageType) canonical() string { return strings.ToUpper(string(cmp.Or(t, MessageText))) }

// TakePermit implements once.Caller.
func (o *onceCall) TakePermit(ctx context.Context) error { return o.takePermit(ctx, sendMessage) }

// Interrupted implements once.Caller.
func (o *onceCall) Interrupted(ctx context.Context) error { return o.throttle.Interrupted(ctx) }

// OnWait implements once.Caller.
func (o *onceCall) OnWait(ctx context.Context, d time.Duration) {
	o.permit.Return()
	o.observer.wait(ctx, Wait{Route: sendMessage.name, Reason: WaitSettle, Duration: d, Err: o.lastFailure})
}

// OnLostRecord implements once.Caller.
func (o *onceCall) OnLostRecord(ctx context.Context, err error) {
	o.observer.log(ctx, slog.LevelWarn, "qwetty: the ledger failed to record an attempt's end; the next SendOnce to that chat will settle it",
		slog.String("error", err.Error()))
}

// result turns the end of the job into that of the method.
func (o *onceCall) result(chatID string, outcome once.Outcome, cause error) (*Message, error) {
	o.storeResponse(o.lastReply, o.job.Attempts)
	switch {
	case cause != nil:
		return nil, o.unfinished(outcome, cause)
	case outcome.State == once.Unknown:
		return nil, o.unknown(chatID, outcome)
	}
	sent := Message{ID: outcome.MessageID}
	for _, m := range o.seen {
		if m.ID == sent.ID {
			sent = m
		}
	}
	sent.ChatID = cmp.Or(sent.ChatID, chatID)
	if o.job.Wanted(chatID, outcome) {
		return &sent, nil
	}
	return &sent, &callError{route: sendMessage.name, attempts: o.job.Attempts, stop: ErrKeyUsed}
}

// unknown is the error of a key whose outcome is unknown for good.
func (o *onceCall) unknown(chatID string, outcome once.Outcome) error {
	end := &callError{route: sendMessage.name, attempts: o.job.Attempts, unknown: true}
	end.stop = &UnknownOutcomeError{ChatID: chatID, AttemptedAt: outcome.AttemptedAt, MessageID: outcome.MessageID}
	if outcome.Refusal != 0 {
		refusal := &APIError{StatusCode: int(outcome.Refusal)}
		refusal.unmatched = refusal.StatusCode == http.StatusNotFound // ErrNotFound would say that the key is free
		end.last = fmt.Errorf("the chat may not be read: %w", refusal)
	}
	return end
}

// unfinished is the error of a job whose key is still free, or has an attempt to settle.
func (o *onceCall) unfinished(outcome once.Outcome, cause error) error {
	end := resumable(sendMessage.name, cause)
	end.attempts, end.unknown = o.job.Attempts, outcome.State == once.Open
	if end.last == nil && (end.unknown || once.IsTemporary(cause)) {
		end.last = o.lastFailure // what left an attempt in doubt
	}
	return end
}
