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
// client. A later call then costs one or two requests, or about three for a number
// that is not in the index. Concurrent calls share the walk, and a call that ends in the
// middle of it keeps its progress.
func (s *ChatService) FindByPhone(ctx context.Context, phoneNumber string, opts ...RequestOption) (*Chat, error) {
	chat, err := s.findByPhone(ctx, phoneNumber, opts)
	if err != nil {
		return nil, resumable(listChats.name, err)
	}
	return chat, nil
}

func (s *ChatService) findByPhone(ctx context.Context, phoneNumber string, opts []RequestOption) (*Chat, error) {
	number, err := phone.Parse(phoneNumber)
	if err != nil {
		return nil, invalidf("FindByPhone: %w", err)
	}
	index, err := s.phoneIndex(opts)
	if err != nil {
		return nil, err
	}
	// Only a round that begins after now can show that there is no such chat.
	roundsBefore := index.RoundsBegun()
	wasIndexed := index.Get(number) != nil
	if !wasIndexed || !index.SearchMisses.Load() {
		if chat, err := s.findBySearch(ctx, number, opts); chat != nil || err != nil {
			return chat, err
		}
	}
	chat, err := s.findInIndex(ctx, index, number, opts)
	if chat != nil && wasIndexed {
		index.SearchMisses.Store(true)
	}
	if chat == nil && err == nil {
		chat, err = index.Find(ctx, number, roundsBefore, sourceFor[Chat](s.client, listChats, opts))
	}
	switch {
	case errors.Is(err, ErrNotFound): // which must not read as "this customer has no chat"
		return nil, fmt.Errorf("qwetty: FindByPhone could not list the chats: %s", err.Error())
	case err != nil:
		return nil, onRoute(listChats.name, err)
	case chat == nil:
		return nil, fmt.Errorf("qwetty: FindByPhone: %w: no chat has this phone number", ErrNotFound)
	default:
		return chat.clone(), nil
	}
}

func (s *ChatService) phoneIndex(opts []RequestOption) (*feed.Index[Chat], error) {
	r, err := s.client.newListRequest(listChats, ListParams{}, opts)
	if err != nil {
		return nil, err
	}
	stored, _ := s.phoneIndexes.LoadOrStore(r.rawQuery, feed.NewIndex(numberOf))
	index, _ := stored.(*feed.Index[Chat])
	return index, nil
}

func numberOf(chat *Chat) string { return phone.OfPlatformID(chat.PlatformID) }

// findInIndex asks the server whether the chat is still there: a feed reports no deletions.
func (s *ChatService) findInIndex(ctx context.Context, index *feed.Index[Chat], number string, opts []RequestOption) (*Chat, error) {
	for indexed := index.Get(number); indexed != nil; indexed = index.Get(number) {
		chat, err := s.Get(ctx, indexed.ID, opts...)
		switch {
		case err == nil && numberOf(chat) == number:
			return chat, nil
		case err == nil && chat.PlatformID != "", isChatGone(err):
			index.Remove(indexed.ID)
		case err == nil, errors.Is(err, ErrNotFound): // this route is inferred, and may not exist
			return indexed, nil
		default:
			return nil, err
		}
	}
	return nil, nil
}

func (s *ChatService) findBySearch(ctx context.Context, number string, opts []RequestOption) (*Chat, error) {
	page, err := s.List(ctx, ListParams{Search: number, Limit: walk.MaxLimit}, opts...)
	if walk.IsRefusal(statusOf(err)) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var latest *Chat
	for i, chat := range page.Items {
		if numberOf(&chat) == number && (latest == nil || chat.UpdatedAt.After(latest.UpdatedAt)) {
			latest = &page.Items[i]
		}
	}
	return latest, nil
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
