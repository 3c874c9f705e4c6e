package qwetty

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/qwetty-go/qwetty/internal/feed"
	"github.com/qwetty-go/qwetty/internal/phone"
	"github.com/qwetty-go/qwetty/internal/walk"
)

// FindByPhone returns the chat whose PlatformID is this phone number, or an error
// that matches [ErrNotFound]. Of several, it returns the most recently active that
// it knows of. The number needs its country code, as "+62 812-3456-7890" and
// "6281234567890" have.
//
// It tries a search first, which Qwetty may not apply to numbers. If that finds
// nothing, it walks the chats once and keeps an index of their numbers in the
// client. A later call then costs one request, or about three for a number that is
// not in the index. Concurrent calls share the walk, and a call that ends in the
// middle of it keeps its progress.
func (s *ChatService) FindByPhone(ctx context.Context, phoneNumber string, opts ...RequestOption) (*Chat, error) {
	number, err := phone.Parse(phoneNumber)
	if err != nil {
		return nil, invalidf("FindByPhone: %w", err)
	}
	if chat, err := s.findInIndex(ctx, number, opts); chat != nil || err != nil {
		return chat, err
	}
	// Only a round that begins after now can show that there is no such chat.
	roundsBefore := s.phones.RoundsBegun()
	if chat, err := s.findBySearch(ctx, number, opts); chat != nil || err != nil {
		return chat, err
	}
	chat, err := s.phones.Find(ctx, number, roundsBefore, sourceFor[Chat](s.client, listChats, opts))
	switch {
	case err != nil:
		return nil, lookupFailed(err)
	case chat == nil:
		return nil, fmt.Errorf("qwetty: FindByPhone: %w: no chat has this phone number", ErrNotFound)
	default:
		return chat.clone(), nil
	}
}

// lookupFailed keeps a 404 on the way from reading as "this customer has no chat".
func lookupFailed(err error) error {
	if errors.Is(err, ErrNotFound) {
		return fmt.Errorf("qwetty: FindByPhone could not read the chats: %s", err.Error())
	}
	return onRoute(listChats.name, err)
}

// findInIndex asks the server whether the chat still exists: a feed reports no deletions.
func (s *ChatService) findInIndex(ctx context.Context, number string, opts []RequestOption) (*Chat, error) {
	for chat := s.phones.Get(number); chat != nil; chat = s.phones.Get(number) {
		_, err := s.client.Messages.List(ctx, chat.ID, MessageListParams{Limit: 1}, opts...)
		if err == nil || errors.Is(err, ErrForbidden) { // a key may list chats without reading them
			return chat.clone(), nil
		}
		if !isChatGone(err) {
			return nil, lookupFailed(err)
		}
		s.phones.Remove(chat.ID)
	}
	return nil, nil
}

func (s *ChatService) findBySearch(ctx context.Context, number string, opts []RequestOption) (*Chat, error) {
	page, err := s.List(ctx, ListParams{Search: number, Limit: walk.MaxLimit}, opts...)
	if isRefusedPage(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var latest *Chat
	for i, chat := range page.Items {
		if phone.OfPlatformID(chat.PlatformID) == number && (latest == nil || chat.UpdatedAt.After(latest.UpdatedAt)) {
			latest = &page.Items[i]
		}
	}
	return latest, nil
}

func newPhoneIndex() *feed.Index[Chat] {
	return feed.NewIndex(func(chat *Chat) string { return phone.OfPlatformID(chat.PlatformID) })
}

// clone keeps callers from changing the index, and each other's results.
func (c Chat) clone() *Chat {
	c.Extra = maps.Clone(c.Extra)
	if c.Contact != nil {
		contact := *c.Contact
		contact.Extra = maps.Clone(contact.Extra)
		c.Contact = &contact
	}
	if c.Channel != nil {
		channel := *c.Channel
		channel.Extra = maps.Clone(channel.Extra)
		c.Channel = &channel
	}
	return &c
}
