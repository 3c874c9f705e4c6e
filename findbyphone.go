package qwetty

import (
	"context"

	"github.com/qwetty-go/qwetty/internal/phone"
)

// FindByPhone returns the WhatsApp chat of a phone number, or an error that matches
// [ErrNotFound]. Of several that it has seen, it prefers a connected one, then one with
// this very spelling, and then the most recently active. The number needs its country
// code, as "+62 812-3456-7890" has, unless the client has [WithCountryCode].
//
// It costs one request if Qwetty's search finds the number, which is not documented.
// Otherwise it crawls the chats, latest first, into an index: 1.2 requests for each 100
// chats, once. A call that ends in the middle keeps its progress. With [WithLedger] the index
// is saved, so other processes need not crawl. After that a call costs one to three requests,
// and a round of [ChatService.Changes] if the process is new, the index is an hour old, or the
// number has no chat.
//
// The chat has at least ID and PlatformID. With [WithLowPriority], the call may not know of
// a chat from the last 5 minutes.
func (s *ChatService) FindByPhone(ctx context.Context, phoneNumber string, opts ...RequestOption) (*Chat, error) {
	return run(ctx, s.client, listChats.name, opts, func(ctx context.Context, c call) (*Chat, error) {
		number, err := c.parsePhone(phoneNumber)
		if err != nil {
			return nil, err
		}
		c.history.setName(number.Key, c.extraQuery.Encode())
		c.permit = c.newPermit(ctx, listChats)
		defer c.permit.Return()
		chat, err := c.findByPhone(ctx, number)
		if err != nil {
			return nil, resumable(listChats.name, err)
		}
		return chat, nil
	})
}

func (c call) findByPhone(ctx context.Context, number phone.Number) (*Chat, error) {
	owner, err := c.owner(ctx)
	if err != nil {
		return nil, err
	}
	l := c.newLookup(owner, number, "", func(ctx context.Context) error { return c.takePermit(ctx, listChats) })
	defer l.close()
	matches, err := l.findChecked(ctx, 1)
	if err != nil {
		return nil, err
	}
	if best := matches[0]; best.Chat != nil {
		return best.Chat.clone(), nil
	}
	return &Chat{ID: matches[0].ID, PlatformID: number.Digits}, nil
}

// NormalizePhone returns one text for all spellings of a phone number, such as
// "+6281234567890", or an error that matches [ErrValidation]. It makes no request, and Notify
// takes the result with any country code or none.
//
// It is for comparing numbers: in Brazil, Mexico and Argentina it may lack a digit that is
// optional on WhatsApp, but that a caller must dial.
func (c *Client) NormalizePhone(phoneNumber string) (string, error) {
	number, err := c.parsePhone(phoneNumber)
	if err != nil {
		return "", err
	}
	normal := "+" + number.Key
	if _, err := c.parsePhone(normal); err != nil { // without its leading 0 it may be too short
		return "", err
	}
	return normal, nil
}

func (c *Client) parsePhone(text string) (phone.Number, error) {
	number, err := phone.Parse(text, c.countryCode)
	return number, invalid(err)
}
