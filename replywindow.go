package qwetty

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/qwetty-go/qwetty/internal/walk"
	"github.com/qwetty-go/qwetty/internal/wire"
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
	err = s.client.run(ctx, listMessages.name, func(ctx context.Context, c call) error {
		settings, err := c.defaults.with(opts)
		if err != nil {
			return err
		}
		return c.readNewest(ctx, chatID, settings, func(batch []Message, page walk.Page) (isEnough bool) {
			since := cmp.Or(page.Date, page.Sent).Add(-replyWindow)
			for _, m := range batch {
				if m.Direction() == DirectionInbound && m.time().After(since) && m.time().Add(replyWindow).After(closes) {
					closes = m.time().Add(replyWindow)
				}
			}
			return !closes.IsZero() || slices.ContainsFunc(batch, func(m Message) bool { return !m.time().IsZero() && m.time().Before(since) })
		})
	})
	if err != nil {
		return time.Time{}, resumableIfEnded(listMessages.name, err)
	}
	return closes, nil
}

// readNewest walks a chat's messages inside a call, and in that call's lane, until
// visit has had enough.
func (c call) readNewest(ctx context.Context, chatID string, s settings, visit func([]Message, walk.Page) (isEnough bool)) error {
	w := walk.New(walk.Config{Limit: walk.MaxLimit, AppendOnly: true, KeepOrder: itemsInOrder(listMessages, ListParams{})})
	for !w.Done() {
		params, err := ListParams{}.forPage(w.Want()).values()
		if err != nil {
			return err
		}
		r, err := buildRequest(s, listMessages.with(chatID), params, nil)
		if err != nil {
			return err
		}
		var list wire.List[Message]
		err = c.do(ctx, r, decodeList(&list))
		if w.Failed(statusOf(err)) {
			continue
		}
		if err != nil {
			return err
		}
		page, fresh, err := walk.Take(w, list)
		if err != nil {
			return onRoute(r.route.name, err)
		}
		if visit(walk.Values(fresh), page) {
			break
		}
	}
	return nil
}
