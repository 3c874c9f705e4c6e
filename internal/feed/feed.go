// Package feed reads what has changed in a list since an earlier round.
//
// It does no I/O of its own: a [Source] fetches the pages.
//
//   - round.go: one round over a list. It climbs if it can, and else walks the
//     whole list and filters.
//   - climb.go: from the oldest change up to page 1, so that an item which changes
//     again can only move ahead of the reader.
//   - order.go: the proof that the server sorts by updatedAt, which a climb needs.
//   - messages.go: a round over the chats, and the new messages of each.
//   - chat.go: one chat's messages, oldest first.
//   - index.go: a lookup table that rounds keep up to date.
//   - cursor.go: the stored format.
package feed

import (
	"context"
	"time"

	"github.com/qwetty-go/qwetty/internal/walk"
	"github.com/qwetty-go/qwetty/internal/wire"
)

// lookBack is how far a round reaches before the start of the previous one. A row
// gets its timestamp before it is committed, so it can show up late.
const lookBack = int64(5 * time.Minute)

// A Request names a page.
type Request struct {
	walk.Request
	// ByUpdate asks for the most recently updated first, if the order is walk.ListOrder.
	ByUpdate bool
	// ChatID is set for a page of messages.
	ChatID string
}

// A Source fetches pages of one list.
type Source[T any] struct {
	Fetch func(context.Context, Request) (wire.List[T], error)
	// Status returns the HTTP status in an error of Fetch, or 0.
	Status func(error) int
	// IsGone is true for the answer that a chat does not exist.
	IsGone func(error) bool
}

// Start says where a feed begins.
type Start struct {
	// Name identifies the feed, so that it can refuse the cursors of others.
	Name   string
	Cursor string
	Since  time.Time
}

// step fetches the page that a walk wants, and returns it and its new entries.
func (s Source[T]) step(ctx context.Context, w *walk.Walk, req Request) (walk.Page, []walk.Entry[T], error) {
	req.Request = w.Want()
	l, err := s.Fetch(ctx, req)
	if !s.IsGone(err) && w.Failed(s.Status(err)) {
		return walk.Page{}, nil, nil
	}
	if err != nil {
		return walk.Page{}, nil, err
	}
	return walk.Take(w, l)
}

// page fetches a page for a climb. One past the end is empty, even if the server refuses it.
func (s Source[T]) page(ctx context.Context, req Request) (walk.Page, []walk.Entry[T], error) {
	l, err := s.Fetch(ctx, req)
	if walk.IsRefusal(s.Status(err)) && req.Page > 1 {
		return walk.Page{}, nil, nil
	}
	if err != nil {
		return walk.Page{}, nil, err
	}
	page, entries := walk.Read(l, req.Request)
	return page, entries, nil
}
