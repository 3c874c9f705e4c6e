package qwetty

import (
	"context"
	"errors"
	"time"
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
// It finds the chat as [ChatService.FindByPhone] does. With a Text it also reads the chat,
// and sends the template once less than an hour of the 24 is left, or if Qwetty refuses the
// text. A repeat costs no request.
//
// Give any error to [Advise]. Besides those of SendOnce, there are [ErrNotFound] for a number
// without a chat, and [ErrWindowClosed]. After both, the key is free.
func (s *MessageService) Notify(ctx context.Context, key, phone string, n Notification, opts ...RequestOption) (*Message, error) {
	return run(ctx, s.client, sendMessage.name, opts, func(ctx context.Context, c call) (*Message, error) {
		o, err := newOnceCall(ctx, c, key, "any", n.messages()...)
		if err != nil {
			return nil, err
		}
		l, err := newLookup(o.reader(), phone)
		if err != nil {
			return nil, err
		}
		o.choose = func(ctx context.Context, chatID string) (MessageSendParams, time.Time, error) {
			return n.choose(ctx, o.reader(), chatID)
		}
		return o.result(o.job.Notify(ctx, l.number.Key, l))
	})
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
func (n Notification) choose(ctx context.Context, c call, chatID string) (_ MessageSendParams, until time.Time, err error) {
	if n.Text == "" {
		return n.template(), until, nil
	}
	_, until, err = c.replyWindow(ctx, chatID)
	hasTemplate := n.TemplateID != ""
	if hasTemplate {
		until = until.Add(-minWindowLeft)
	}
	switch {
	case err == nil && c.clock.Now().Before(until):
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
	l.forget(chatID)
	return true
}
