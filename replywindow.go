package qwetty

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/qwetty-go/qwetty/internal/walk"
)

const replyWindow = 24 * time.Hour

// ReplyWindow returns when free text stops being allowed in a chat: 24 hours after
// the customer's last message. It returns the zero time if the customer has not
// written in the last 24 hours. WhatsApp then takes only a template, and Instagram
// nothing. Web chat has no such window.
//
// It usually costs one request.
//
// Guide: https://docs.qwetty.com/en/inbox/channel-limitations
func (s *ChatService) ReplyWindow(ctx context.Context, chatID string, opts ...RequestOption) (closes time.Time, err error) {
	err = s.client.run(ctx, listMessages.name, opts, func(ctx context.Context, c call) error {
		_, err := c.readNewest(ctx, chatID, walk.MaxLimit, func(batch []Message, page walk.Page) (isEnough bool) {
			since := cmp.Or(page.Date, page.Sent).Add(-replyWindow)
			for _, m := range batch {
				if m.Direction() == DirectionInbound && m.time().After(since) && m.time().Add(replyWindow).After(closes) {
					closes = m.time().Add(replyWindow)
				}
			}
			return !closes.IsZero() || slices.ContainsFunc(batch, func(m Message) bool { return !m.time().IsZero() && m.time().Before(since) })
		})
		return err
	})
	if err != nil {
		return time.Time{}, resumable(listMessages.name, err)
	}
	return closes, nil
}

// readNewest walks a chat's messages inside a call, and in that call's lane, until
// visit has had enough.
func (c call) readNewest(ctx context.Context, chatID string, limit int, visit func([]Message, walk.Page) (isEnough bool)) (isAtEnd bool, _ error) {
	w := walk.New(walk.Config{Limit: limit, AppendOnly: true, KeepOrder: itemsInOrder(listMessages, ListParams{})})
	for !w.Done() {
		list, err := readList[Message](ctx, c, listMessages.with(chatID), ListParams{}.forPage(w.Want()))
		if w.Failed(statusOf(err)) {
			continue
		}
		if err != nil {
			return false, err
		}
		page, fresh, err := walk.Take(w, list)
		if err != nil {
			return false, onRoute(listMessages.name, err)
		}
		if visit(walk.Values(fresh), page) {
			break
		}
	}
	return w.Done(), nil
}
