package qwetty

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/qwetty-go/qwetty/internal/list"
	"github.com/qwetty-go/qwetty/internal/once"
	"github.com/qwetty-go/qwetty/internal/wire"
)

// reader returns the call with the settings for the reads that go with a send.
func (o *onceCall) reader() call {
	c := o.call
	c.response = nil // it was meant for the send
	// A parameter of the client's, such as a tenant, may decide which chats there are.
	// The call's value counts, as the send goes with that one.
	c.extraQuery = url.Values{}
	for name := range c.defaults.extraQuery {
		if !slices.Contains([]string{"page", "limit", "search", "sort", "order"}, name) {
			c.extraQuery[name] = o.extraQuery[name]
		}
	}
	c.header = overlay(c.header, http.Header{"Cache-Control": {"no-cache"}})
	return c
}

// Look implements once.Caller.
func (o *onceCall) Look(ctx context.Context, chatID string, limit int, isEnough func(once.Look) bool) (once.Look, error) {
	c, isFinal := o.reader(), isEnough != nil
	c.notFoundMeansNoChat = true
	if !isFinal {
		c.maxAttempts = 1
	}
	o.seen = nil
	look, err := o.readChat(ctx, c.newestMessages(chatID, limit), isEnough)
	switch {
	case err == nil, errors.Is(err, ErrListUnstable): // IsWhole is then false, which the verdict allows for
		return look, nil
	case !isFinal && isServersAnswer(err):
		return once.Look{}, nil
	case isChatGone(err):
		return look, once.Refusal(http.StatusNotFound)
	case errors.Is(err, ErrForbidden) && find[*APIError](err).fromQwetty:
		return look, once.Refusal(http.StatusForbidden)
	default:
		return look, err
	}
}

func (o *onceCall) readChat(ctx context.Context, walk *list.Walk[Message], isEnough func(once.Look) bool) (look once.Look, _ error) {
	total := 0 // the lowest that a page gave, as messages may arrive meanwhile
	for {
		b, err := walk.Step(ctx)
		if err != nil {
			return look, err
		}
		if look.SentAt.IsZero() {
			look.Exchange, total = exchangeOf(b.Reply), b.Total
		}
		if b.Reply != nil {
			total = min(total, b.Total)
		}
		o.seen = append(o.seen, b.Items...)
		for _, m := range b.Items {
			look.Messages = append(look.Messages, m.evidence())
		}
		look.IsWhole = !walk.More() && len(look.Messages) >= total
		if !walk.More() || isEnough == nil || isEnough(look) {
			return look, nil
		}
	}
}

// SeesChat implements once.Caller.
func (o *onceCall) SeesChat(ctx context.Context, chatID string) (bool, error) {
	err := o.reader().checkChat(ctx, chatID)
	if isChatGone(err) {
		return false, nil
	}
	return err == nil, err
}

// Template implements once.Caller.
func (o *onceCall) Template(ctx context.Context, id string, insist bool) (string, error) {
	c := o.reader()
	c.notFoundMeansNoChat = false
	var t Template
	err := c.fetchInto(ctx, getTemplate.with(id).fresh(), nil, &t)
	mayNotBeRead := errors.Is(err, ErrForbidden) || errors.Is(err, ErrNotFound)
	if mayNotBeRead || !insist && isServersAnswer(err) {
		return "", nil
	}
	return t.Content, err
}

// isServersAnswer is true if the server failed this one read. It is false if the call itself
// must stop, or if every request would fail.
func isServersAnswer(err error) bool {
	end := find[*callError](err)
	stopsEveryRequest := isQuota(err) || errors.Is(err, ErrUnauthorized)
	return end != nil && end.stop == nil && !stopsEveryRequest
}

func (m Message) evidence() once.Message {
	return once.Message{
		ID: m.ID, Type: m.Type.canonical(), Text: m.Text, Time: m.time(),
		Inbound: m.Direction() == DirectionInbound, Failed: strings.EqualFold(string(m.Status), string(StatusFailed)),
	}
}

// exchangeOf counts a reply from a cache as made when the cache got it.
func exchangeOf(r *wire.Reply) once.Exchange {
	return once.Exchange{SentAt: r.SentAt.Add(-r.Age()), ReceivedAt: r.ReceivedAt, Date: r.Date()}
}
