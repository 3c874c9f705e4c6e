package qwetty

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/qwetty-go/qwetty/internal/list"
	"github.com/qwetty-go/qwetty/internal/wire"
)

// ChangesParams says where a [Feed] begins. With neither field, it reads everything.
type ChangesParams struct {
	// Cursor is from an earlier Feed of the same kind. It wins over Since.
	Cursor string
	// Since is compared with the server's timestamps, less a look-back of 5 minutes.
	Since time.Time
}

// A Feed is one round of reading what has changed. Whatever was created or updated
// before the round began, and after the previous round began, arrives in it. A
// round always ends.
//
// Items may repeat, so store them by id. Deletions are not reported, nor are later
// changes of a message's status. A Feed is not safe for concurrent use.
type Feed[T any] struct {
	client *Client
	round  round[T] // nil if err is set
	route  string
	name   string // of the feed that a cursor belongs to
	given  string
	err    error // a bad cursor or option
}

type round[T any] interface {
	More() bool
	Next(context.Context) ([]T, error)
	Cursor(name string) string
	Progress() (done, total int)
}

// More reports whether Next has more to do. It stays true after an error.
func (f *Feed[T]) More() bool { return f.err != nil || f.round.More() }

// Next returns the next batch, which is empty only at the end of the round. After
// an error, Next tries again. It fails for a cursor that is damaged, of a newer
// format, or from another feed.
func (f *Feed[T]) Next(ctx context.Context) ([]T, error) {
	if f.err != nil {
		return nil, f.err
	}
	batch, err := f.round.Next(ctx)
	return batch, f.client.endListStep(ctx, f.route, f.name, !f.More(), err)
}

// Cursor returns the feed's place, after all that Next has returned. One from the
// middle of a round goes on with it, and one from its end starts the next. It is
// ASCII text of at most 4 KB, holds at most one id and no other data of an item,
// and opens in every later version of this SDK. Store it once the last batch is
// safely handled.
func (f *Feed[T]) Cursor() string {
	if f.err != nil {
		return f.given
	}
	return f.round.Cursor(f.name)
}

// Progress returns how many items have been returned, and an estimate of all that
// will be, or 0 while there is none. A feed of messages counts chats.
func (f *Feed[T]) Progress() (done, total int) {
	if f.err != nil {
		return 0, 0
	}
	return f.round.Progress()
}

// Skip passes over the chat that Next has just failed on, and returns its id. Its
// messages of this round are lost. If no one chat was the cause, it returns "".
func (f *Feed[T]) Skip() (chatID string) {
	if messages, ok := f.round.(interface{ Skip() string }); ok {
		return messages.Skip()
	}
	return ""
}

func changes[T any](c *Client, rt route, p ChangesParams, opts []RequestOption) *Feed[T] {
	return newFeed(c, rt, rt.name, p, opts, func(start list.Start) (round[T], error) {
		return list.NewChanges(pagesOf[T](c, rt, ListParams{}, opts), start)
	})
}

func messageChanges(c *Client, p ChangesParams, opts []RequestOption) *Feed[Message] {
	opts = slices.Clone(opts)
	messages := list.ChatSource[Message]{
		Of: func(chatID string) list.Source[Message] {
			return askingTwiceIfGone(pagesOf[Message](c, listMessages.with(chatID), ListParams{}, opts))
		},
		IsGone: isChatGone,
		OnOddChat: func(ctx context.Context) {
			c.observer.log(ctx, slog.LevelWarn, "qwetty: a chat has a message that did not move its updatedAt")
		},
	}
	return newFeed(c, listChats, listMessages.name, p, opts, func(start list.Start) (round[Message], error) {
		return list.NewMessages(pagesOf[Chat](c, listChats, ListParams{}, opts), messages, start)
	})
}

// askingTwiceIfGone keeps one stray 404 from making a feed pass over a chat's messages for good.
func askingTwiceIfGone(source list.Source[Message]) list.Source[Message] {
	fetch := source.Fetch
	source.Fetch = func(ctx context.Context, want list.Request) (wire.List[Message], error) {
		page, err := fetch(ctx, want)
		if isChatGone(err) {
			return fetch(ctx, want)
		}
		return page, err
	}
	return source
}

func newFeed[T any](c *Client, rt route, routeName string, p ChangesParams, opts []RequestOption, open func(list.Start) (round[T], error)) *Feed[T] {
	f := &Feed[T]{client: c, route: routeName, given: p.Cursor}
	r, err := c.nameList(rt, ListParams{}, opts)
	if err != nil {
		f.err = err
		return f
	}
	f.name = routeName + "?" + r.rawQuery
	opened, err := open(list.Start{Name: f.name, Cursor: p.Cursor, Since: p.Since})
	if err != nil {
		f.err = invalidf("%s: %w", routeName, err)
		return f
	}
	f.round = opened
	return f
}
