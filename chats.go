package qwetty

import (
	"context"
	"encoding/json"
	"iter"
	"maps"
	"strings"
	"time"
)

// A Chat is a conversation with a customer on one channel.
//
// Schema: https://docs.qwetty.com/api/~schemas
type Chat struct {
	ID         string   `json:"id"`
	Type       ChatType `json:"type,omitempty"`
	Name       string   `json:"name,omitempty"`
	PlatformID string   `json:"platformId,omitempty"`
	ChannelID  string   `json:"channelId,omitempty"`
	ContactID  string   `json:"contactId,omitempty"`
	Avatar     string   `json:"avatar,omitempty"`
	// Contact and Channel are nil unless the server embeds them.
	Contact   *Contact  `json:"contact,omitempty"`
	Channel   *Channel  `json:"channel,omitempty"`
	CreatedAt time.Time `json:"createdAt,omitzero"`
	UpdatedAt time.Time `json:"updatedAt,omitzero"`
	// Extra holds unknown fields, and those whose value could not be read.
	Extra map[string]json.RawMessage `json:"extra,omitempty"`
}

// ChatType is the kind of a chat. Qwetty does not document its values.
type ChatType string

// ChatService reads chats.
type ChatService struct{ client *Client }

var (
	listChats = route{name: "GET /chats"}
	getChat   = route{name: "GET /chats/{id}", cacheable: true}
)

// List returns one page of chats.
//
// GET /chats, with the parameters of
// https://docs.qwetty.com/en/developers/pagination-and-filtering
func (s *ChatService) List(ctx context.Context, p ListParams, opts ...RequestOption) (*Page[Chat], error) {
	return fetchPage[Chat](ctx, s.client, listChats, p, opts)
}

// All crawls every chat, as a [Paginator] does. An error ends the iteration.
func (s *ChatService) All(ctx context.Context, p ListParams, opts ...RequestOption) iter.Seq2[Chat, error] {
	return all(ctx, func() *Paginator[Chat] { return s.Paginate(p, opts...) })
}

// Paginate crawls every chat in batches, and can be resumed.
func (s *ChatService) Paginate(p ListParams, opts ...RequestOption) *Paginator[Chat] {
	return newPaginator[Chat](s.client, listChats, p, opts)
}

// Changes reads the chats that were created or updated since an earlier [Feed].
func (s *ChatService) Changes(p ChangesParams, opts ...RequestOption) *Feed[Chat] {
	return changes[Chat](s.client, listChats, p, opts)
}

// Get returns one chat.
//
// GET /chats/{id} (inferred)
func (s *ChatService) Get(ctx context.Context, id string, opts ...RequestOption) (*Chat, error) {
	return fetch[Chat](ctx, s.client, getChat.with(id), nil, opts)
}

// checkChat asks for one message of a chat, which is the documented way to learn whether
// the chat exists. Give the error to isChatGone.
func (c call) checkChat(ctx context.Context, chatID string) error {
	_, err := readList[Message](ctx, c, listMessages.with(chatID), ListParams{Page: 1, Limit: 1})
	return err
}

// explainNotFound returns the error that the chat is gone, if that is what a 404 in other
// words meant. It returns err if the chat exists, or if the key may not ask.
func (c call) explainNotFound(ctx context.Context, chatID string, err error) error {
	if !mayMeanChatGone(err) {
		return err
	}
	checkErr := c.checkChat(ctx, chatID)
	if isChatGone(checkErr) || failsForNow(checkErr) {
		return checkErr
	}
	return err
}

func (c Chat) isConnected() bool {
	return c.Channel == nil || !strings.EqualFold(string(c.Channel.State), string(ChannelDisconnected))
}

// clone keeps callers from changing each other's results.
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
