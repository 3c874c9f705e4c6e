package feed

import (
	"cmp"
	"context"
	"slices"

	"github.com/qwetty-go/qwetty/internal/walk"
)

// A chatReader reads one chat's messages from a time on, oldest first. It climbs,
// so that a long chat needs little memory and can be resumed. If the messages'
// times do not allow that, it walks the chat and sorts what it finds.
type chatReader[M any] struct {
	source Source[M]
	chatID string
	floor  int64
	climb  climb
	walk   *walk.Walk // nil while climbing
	found  []walk.Entry[M]
}

// step makes one request. It returns the page, and the messages to deliver.
func (c *chatReader[M]) step(ctx context.Context) (_ walk.Page, _ []walk.Entry[M], isLast bool, _ error) {
	if c.walk != nil {
		page, entries, err := c.source.step(ctx, c.walk, Request{ChatID: c.chatID})
		c.found = append(c.found, entries...)
		if err != nil || !c.walk.Done() {
			return page, nil, false, err
		}
		return page, c.oldestFirst(c.found), true, nil
	}
	req := c.climb.want()
	page, entries, err := c.source.page(ctx, Request{Request: req, ChatID: c.chatID})
	if err != nil {
		return page, nil, false, err
	}
	times, falling := timesOf(entries, createdAt)
	if !falling {
		c.climb.Reached = c.floor
	}
	if req.Page == 1 && page.IsWholeList() {
		return page, c.oldestFirst(entries), true, nil
	}
	if falling {
		if from, to, result := c.climb.got(page, times); result != givenUp {
			slices.Reverse(entries[from:to])
			return page, entries[from:to], result == finished, nil
		}
	}
	c.walk = walk.New(walk.Config{Limit: walk.MaxLimit, AppendOnly: true})
	return page, nil, false, nil
}

func (c *chatReader[M]) oldestFirst(entries []walk.Entry[M]) []walk.Entry[M] {
	entries = slices.Clone(entries)
	entries = slices.DeleteFunc(entries, func(e walk.Entry[M]) bool { return e.Created != 0 && e.Created < c.climb.Reached })
	slices.Reverse(entries)
	if !slices.ContainsFunc(entries, func(e walk.Entry[M]) bool { return e.Created == 0 }) {
		slices.SortStableFunc(entries, func(a, b walk.Entry[M]) int { return cmp.Compare(a.Created, b.Created) })
	}
	return entries
}
