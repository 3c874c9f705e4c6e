package list

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// Times within closeEnough of each other belong to one event, and times more than farApart to two.
const (
	closeEnough = int64(5 * time.Second)
	farApart    = int64(time.Minute)
)

// A chatReader reads one chat's messages from a time on, oldest first. It climbs, so that
// a long chat needs little memory and can be resumed. If that fails, it collects the rest.
type chatReader[M any] struct {
	*Walk[M]
	found []dated[M]
}

type dated[M any] struct {
	message M
	created int64
}

func newChatReader[M any](source Source[M], since int64) *chatReader[M] {
	return &chatReader[M]{Walk: newRound(source, Config{Plan: newMessagesPlan, IsChat: true}, round{Since: since})}
}

// step reads a page, and returns it with the messages to deliver.
func (c *chatReader[M]) step(ctx context.Context) (Page, []M, error) {
	b, err := c.Step(ctx)
	for i, m := range b.Items {
		c.found = append(c.found, dated[M]{m, b.Keys[i].Created})
	}
	if err != nil || c.More() && c.Stage != newMessages {
		return b.Page, nil, err
	}
	slices.Reverse(c.found)
	if !slices.ContainsFunc(c.found, func(d dated[M]) bool { return d.created == 0 }) {
		slices.SortStableFunc(c.found, func(a, b dated[M]) int { return cmp.Compare(a.created, b.created) })
	}
	messages := make([]M, len(c.found))
	for i, d := range c.found {
		messages[i] = d.message
	}
	c.found = nil
	return b.Page, messages, nil
}

// vote returns 1 if a message has moved the chat's updatedAt, -1 if one has not, and
// otherwise 0. A recent message may have come after the chat was listed.
func vote(chat Key, messages []Key, began int64) (v int) {
	for _, m := range messages {
		after := m.Created - chat.Updated
		isReply := chat.Created != 0 && m.Created-chat.Created > farApart // and not what created the chat
		switch {
		case m.Created == 0 || chat.Updated == 0:
		case after > farApart && m.Created < began-lookBack:
			return -1
		case isReply && max(after, -after) <= closeEnough:
			v = 1
		}
	}
	return v
}
