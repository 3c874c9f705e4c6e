package qwetty

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/qwetty-go/qwetty/internal/list"
)

const replyWindow = 24 * time.Hour

var errUnreadableTime = errors.New("a time of the customer's message cannot be read, as when it has no time zone, so the 24 hours cannot be counted")

// ReplyWindow returns when free text stops being allowed in a chat: 24 hours after
// the customer's last message. It returns the zero time if the customer has not
// written in the last 24 hours. WhatsApp then takes only a template, and Instagram
// nothing. Web chat has no such window.
//
// It usually costs one request, and fails if the answer rests on a time that cannot be read.
//
// Guide: https://docs.qwetty.com/en/inbox/channel-limitations
func (s *ChatService) ReplyWindow(ctx context.Context, chatID string, opts ...RequestOption) (closes time.Time, err error) {
	return run(ctx, s.client, listMessages.name, opts, func(ctx context.Context, c call) (time.Time, error) {
		closes, _, err := c.replyWindow(ctx, chatID)
		if err != nil {
			return closes, resumable(listMessages.name, err)
		}
		return closes, nil
	})
}

// replyWindow returns when the window closes on the server's clock and on ours, or zero times.
func (c call) replyWindow(ctx context.Context, chatID string) (closes, closesHere time.Time, _ error) {
	var w window
	for walk := c.newestMessages(chatID, list.MaxLimit); walk.More() && !w.isDecided; {
		b, err := walk.Step(ctx)
		if err != nil {
			return closes, closesHere, err
		}
		if w.since.IsZero() {
			serverTime := b.Reply.ServerTime()
			w.since, w.skew = serverTime.Add(-replyWindow), serverTime.Sub(b.Reply.ReceivedAt)
		}
		w.add(b.Items)
	}
	switch {
	case w.doubt.After(w.since):
		return closes, closesHere, errUnreadableTime
	case w.isOpen:
		return w.since.Add(replyWindow), w.since.Add(replyWindow - w.skew), nil
	default:
		return closes, closesHere, nil
	}
}

// newestMessages returns a crawl over a chat's messages within a call, at that call's priority.
func (c call) newestMessages(chatID string, limit int) *list.Walk[Message] {
	return list.New(pagesWithin[Message](c, listMessages.with(chatID)), list.Config{Plan: list.OnlyOwnOrder, MaxLimit: limit, IsChat: true})
}

// A window finds the customer's last message among messages that come newest first.
type window struct {
	// since is 24 hours ago or, once the window is open, when the customer wrote.
	since time.Time
	skew  time.Duration // how far the server's clock is ahead of ours
	// doubt is the latest that a message with an unreadable time can be.
	doubt             time.Time
	listedAt          time.Time // the time of the last message that had one
	isOpen, isDecided bool
}

func (w *window) add(messages []Message) {
	for _, m := range messages {
		w.listedAt = cmp.Or(m.time(), w.listedAt)
		if m.Direction() != DirectionInbound {
			continue
		}
		// Qwetty may store a message long after it was written, so the earliest time counts.
		times := slices.DeleteFunc([]time.Time{m.CreatedAt, m.SendAt, m.ReceivedAt, w.listedAt}, time.Time.IsZero)
		wrote := slices.MinFunc(append(times, w.since.Add(2*replyWindow)), time.Time.Compare)
		isUnreadable := m.Extra["createdAt"] != nil || m.Extra["sendAt"] != nil || m.Extra["receivedAt"] != nil
		switch {
		case isUnreadable && wrote.After(w.doubt):
			w.doubt = wrote
		case !isUnreadable && wrote.After(w.since):
			w.since, w.isOpen = wrote, true
		}
	}
	isPast := !w.listedAt.IsZero() && !w.listedAt.After(w.since)
	w.isDecided = isPast || w.doubt.After(w.since)
}
