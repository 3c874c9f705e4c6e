package qwetty

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/qwetty-go/qwetty/internal/once"
	"github.com/qwetty-go/qwetty/internal/phone"
)

// A Notification is what [MessageService.Notify] tells a customer. It needs a Text, a TemplateID or both.
type Notification struct {
	// Text is sent while the customer's 24 hours are open.
	Text string
	// TemplateID is sent otherwise, and always if there is no Text.
	TemplateID string
	// Variables fill the template.
	Variables map[string]string
}

// With less of the 24 hours left, a template is preferred: a text may still have to wait for a slot.
const minWindowLeft = time.Hour

// Notify gets one message to the WhatsApp chat of a phone number. It has the promise of
// [MessageService.SendOnce], but the key belongs to the number: in any spelling, whichever
// chats it has, and whether a try picks the text or the template. A key that SendOnce has
// used in a chat that the lookup finds is used here too.
//
// It finds the chat as [ChatService.FindByPhone] does, at that cost. With a Text it also reads
// the chat, and sends the template once less than an hour of the 24 is left, or if the text is
// refused or fails. If Qwetty's search finds the number, a template costs two requests and a
// text three. A repeat costs none.
//
// Give any error to [Advise]. Besides those of SendOnce, there are [ErrNotFound] for a number
// without a chat, and [ErrWindowClosed]. After both, the key is free.
func (s *MessageService) Notify(ctx context.Context, key, phoneNumber string, n Notification, opts ...RequestOption) (*Message, error) {
	return run(ctx, s.client, sendMessage.name, opts, func(ctx context.Context, c call) (*Message, error) {
		o, err := newOnceCall(ctx, c, key)
		if err != nil {
			return nil, err
		}
		defer o.permit.Return()
		if err := o.setMessages("any", n.messages()...); err != nil {
			return nil, err
		}
		number, owner, err := o.identify(ctx, phoneNumber)
		if err != nil {
			return nil, err
		}
		o.choose = func(ctx context.Context, chatID string) (MessageSendParams, time.Time, error) {
			return n.choose(ctx, o, chatID)
		}
		l := o.reader().newLookup(owner, number, key, o.job.Prepare)
		defer l.close()
		chatID, outcome, err := o.job.Notify(ctx, number.Key, l)
		if outcome.State == once.Sent && o.job.Attempts > 0 {
			l.book.Confirm(chatID)
		}
		return o.result(chatID, outcome, err)
	})
}

// Notified says what [MessageService.Notify] has done for a number under a key. It never sends,
// and never waits for an attempt to be settled. It reads the ledger, and makes a request only
// if another API key has used the same key and number there.
//
// The result has only ID and ChatID: give them to [MessageService.Get] for the message's status.
// The error is [ErrNotSent] if the key is free, and [*UnknownOutcomeError] if its outcome is
// unknown for good. While an attempt is open, it matches [ErrOutcomeUnknown] and is advised as a retry.
func (s *MessageService) Notified(ctx context.Context, key, phoneNumber string) (*Message, error) {
	sent, err := run(ctx, s.client, listMessages.name, nil, func(ctx context.Context, c call) (*Message, error) {
		o, err := newOnceCall(ctx, c, key)
		if err != nil {
			return nil, err
		}
		defer o.permit.Return()
		number, _, err := o.identify(ctx, phoneNumber)
		if err != nil {
			return nil, err
		}
		chatID, outcome, err := o.job.Notified(ctx, number.Key)
		switch {
		case err != nil:
			return nil, resumable(listMessages.name, err)
		case outcome.State == once.Sent:
			return &Message{ID: outcome.MessageID, ChatID: chatID}, nil
		case outcome.State == once.Unknown:
			return nil, o.unknown(chatID, outcome)
		case outcome.State == once.Open:
			return nil, &callError{route: sendMessage.name, unknown: true, resumable: true}
		default:
			return nil, nil // hooks and traces must not count this answer as a failure
		}
	})
	if sent == nil && err == nil {
		return nil, fmt.Errorf("qwetty: %w", ErrNotSent)
	}
	return sent, err
}

// identify says for whose customer the job is.
func (o *onceCall) identify(ctx context.Context, phoneNumber string) (phone.Number, owner, error) {
	number, err := o.parsePhone(phoneNumber)
	if err != nil {
		return number, owner{}, err
	}
	o.history.setName(o.job.Key, number.Key, o.extraQuery.Encode())
	owner, err := o.reader().owner(ctx)
	if err != nil {
		return number, owner, resumable(sendMessage.name, err)
	}
	o.job.Owner = owner.name()
	return number, owner, nil
}

func (n Notification) text() MessageSendParams { return MessageSendParams{Content: n.Text} }

func (n Notification) template() MessageSendParams {
	return MessageSendParams{TemplateID: n.TemplateID, Variables: n.Variables}
}

// messages returns all that may be sent, for checking. An empty notification fails as an empty text.
func (n Notification) messages() []MessageSendParams {
	hasTemplate := n.TemplateID != "" || len(n.Variables) > 0
	switch {
	case !hasTemplate:
		return []MessageSendParams{n.text()}
	case n.Text == "":
		return []MessageSendParams{n.template()}
	default:
		return []MessageSendParams{n.text(), n.template()}
	}
}

// choose returns the message for a chat, and until when that choice holds, or the zero time.
func (n Notification) choose(ctx context.Context, o *onceCall, chatID string) (_ MessageSendParams, until time.Time, err error) {
	if n.Text == "" {
		return n.template(), until, nil
	}
	if err := o.job.Prepare(ctx); err != nil {
		return MessageSendParams{}, until, err
	}
	_, until, err = o.reader().replyWindow(ctx, chatID)
	hasTemplate := n.TemplateID != ""
	if hasTemplate {
		until = until.Add(-minWindowLeft)
	}
	switch {
	case err == nil && o.clock.Now().Before(until):
		return n.text(), until, nil
	case hasTemplate && (err == nil || errors.Is(err, errUnreadableTime)):
		return n.template(), time.Time{}, nil
	case err == nil:
		err = ErrWindowClosed
	}
	return MessageSendParams{}, until, err
}

// Find implements once.Finder.
func (l *lookup) Find(ctx context.Context) (ids []string, _ error) {
	chats, err := l.findChecked(ctx, 2) // the send will show whether an only chat exists
	for _, c := range chats {
		ids = append(ids, c.ID)
	}
	return ids, err
}

// IsGone implements once.Finder.
func (l *lookup) IsGone(chatID string, err error) bool {
	if chatID == "" || !isChatGone(err) {
		return false
	}
	l.book.Forget(chatID)
	return true
}
