package qwetty

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/qwetty-go/qwetty/internal/feed"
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
	round round[T] // nil if err is set
	route string
	given string
	err   error // a bad cursor or option
}

type round[T any] interface {
	More() bool
	Next(context.Context) ([]T, error)
	Cursor() string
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
	if err != nil {
		return nil, onRoute(f.route, err)
	}
	return batch, nil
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
	return f.round.Cursor()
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
	return newFeed(c, rt, rt.name, p, opts, func(start feed.Start) (round[T], error) {
		return feed.NewRound(sourceFor[T](c, rt, opts), start)
	})
}

func messageChanges(c *Client, p ChangesParams, opts []RequestOption) *Feed[Message] {
	return newFeed(c, listChats, listMessages.name, p, opts, func(start feed.Start) (round[Message], error) {
		return feed.NewMessages(sourceFor[Chat](c, listChats, opts), sourceFor[Message](c, listMessages, opts), start)
	})
}

func newFeed[T any](c *Client, rt route, name string, p ChangesParams, opts []RequestOption, open func(feed.Start) (round[T], error)) *Feed[T] {
	f := &Feed[T]{route: name, given: p.Cursor}
	r, err := c.newListRequest(rt, ListParams{}, opts)
	if err != nil {
		f.err = err
		return f
	}
	opened, err := open(feed.Start{Name: name + "?" + r.rawQuery, Cursor: p.Cursor, Since: p.Since})
	if err != nil {
		f.err = invalidf("%s: %w", name, err)
		return f
	}
	f.round = opened
	return f
}

func sourceFor[T any](c *Client, rt route, opts []RequestOption) feed.Source[T] {
	rt.walk = true
	opts = slices.Clone(opts)
	return feed.Source[T]{
		Fetch: func(ctx context.Context, want feed.Request) (wire.List[T], error) {
			var params ListParams
			if want.ByUpdate {
				params = ListParams{Sort: "updatedAt", Order: OrderDesc}
			}
			rt := rt
			if want.ChatID != "" {
				rt = rt.with(want.ChatID)
			}
			return fetchList[T](ctx, c, rt, params.forPage(want.Request), opts)
		},
		Status: statusOf,
		IsGone: isChatGone,
	}
}

// onRoute names the route in an error of a walk or a feed. A call's own error does that already.
func onRoute(route string, err error) error {
	var call *callError
	if errors.As(err, &call) || errors.Is(err, ErrValidation) {
		return err
	}
	return fmt.Errorf("qwetty: %s: %w", route, err)
}
