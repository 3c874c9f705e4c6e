package qwetty

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/qwetty-go/qwetty/internal/list"
	"github.com/qwetty-go/qwetty/internal/wire"
)

// A Message is one message in a chat, from either side.
//
// Schema: https://docs.qwetty.com/api/~schemas
type Message struct {
	ID         string `json:"id"`
	ChatID     string `json:"chatId,omitempty"`
	PlatformID string `json:"platformId,omitempty"`
	// SenderID is the member of the organization who sent it. See Direction.
	SenderID string `json:"senderId,omitempty"`
	// Text is what was sent as Content.
	Text   string        `json:"text,omitempty"`
	Type   MessageType   `json:"type,omitempty"`
	Status MessageStatus `json:"status,omitempty"`
	// SendAt, ReceivedAt and ReadAt say when it was sent, when it reached its
	// recipient, and when the recipient read it.
	SendAt     time.Time       `json:"sendAt,omitzero"`
	ReceivedAt time.Time       `json:"receivedAt,omitzero"`
	ReadAt     time.Time       `json:"readAt,omitzero"`
	ReplyToID  string          `json:"replyToId,omitempty"`
	Metadata   json.RawMessage `json:"metadata,omitempty"`
	CreatedAt  time.Time       `json:"createdAt,omitzero"`
	UpdatedAt  time.Time       `json:"updatedAt,omitzero"`
	// Extra holds unknown fields, and those whose value could not be read.
	Extra map[string]json.RawMessage `json:"extra,omitempty"`
}

// MessageType is the kind of a message's content.
type MessageType string

// The documented types. Others may occur.
const (
	MessageText     MessageType = "TEXT"
	MessageImage    MessageType = "IMAGE"
	MessageDocument MessageType = "DOCUMENT"
	MessageAudio    MessageType = "AUDIO"
	MessageVideo    MessageType = "VIDEO"
	MessageTemplate MessageType = "TEMPLATE"
)

// MessageStatus is how far a message has come.
type MessageStatus string

// The statuses. They are assumed, and others may occur.
const (
	StatusPending   MessageStatus = "PENDING"
	StatusSent      MessageStatus = "SENT"
	StatusFailed    MessageStatus = "FAILED"
	StatusDelivered MessageStatus = "DELIVERED"
	StatusRead      MessageStatus = "READ"
)

// After reports whether s is further on than other, in the order of the
// constants. Status events can arrive in any order. An unknown status comes
// before all of them.
func (s MessageStatus) After(other MessageStatus) bool {
	order := []MessageStatus{StatusPending, StatusSent, StatusFailed, StatusDelivered, StatusRead}
	rank := func(s MessageStatus) int { return slices.Index(order, MessageStatus(strings.ToUpper(string(s)))) }
	return rank(s) > rank(other)
}

// Direction says who wrote a message.
type Direction string

// The directions.
const (
	DirectionInbound  Direction = "inbound"  // the customer
	DirectionOutbound Direction = "outbound" // the organization
	DirectionUnknown  Direction = "unknown"
)

// Direction infers who wrote m. A message with a SenderID is outbound, because
// only members of the organization have one. Without it, a message that has
// ReceivedAt is inbound. A bot that answers only [DirectionInbound] never
// answers itself.
func (m Message) Direction() Direction {
	// A value that could not be read is in Extra, and still counts as set.
	switch {
	case m.SenderID != "" || m.Extra["senderId"] != nil:
		return DirectionOutbound
	case !m.ReceivedAt.IsZero() || m.Extra["receivedAt"] != nil:
		return DirectionInbound
	default:
		return DirectionUnknown
	}
}

// time returns when m entered its chat, or the zero time.
func (m Message) time() time.Time { return cmp.Or(m.CreatedAt, m.SendAt, m.ReceivedAt) }

// MessageListParams selects from a chat's messages, as [ListParams] does.
type MessageListParams struct {
	Page, Limit int
}

func (p MessageListParams) general() ListParams { return ListParams{Page: p.Page, Limit: p.Limit} }

// MessageSendParams is a message to send. Zero values are not sent.
type MessageSendParams struct {
	// Content is required for a text. All text must be valid UTF-8.
	Content string
	// Type defaults to MessageText.
	Type MessageType
	// SenderID defaults to the organization's first member.
	SenderID string
	// TemplateID makes the type MessageTemplate.
	TemplateID string
	// Variables fill the template, so they need a TemplateID.
	Variables map[string]string
	// Extra holds more fields for the body. The name of a field above is an error.
	Extra map[string]any
}

func (p MessageSendParams) check() error {
	isText := p.Type == "" || strings.EqualFold(string(p.Type), string(MessageText))
	switch {
	case strings.TrimFunc(p.TemplateID, wire.IsBlank) != "":
	case p.TemplateID != "" || strings.EqualFold(string(p.Type), string(MessageTemplate)):
		return errors.New("a template message needs a TemplateID")
	case len(p.Variables) > 0:
		return errors.New("the message has Variables but no TemplateID, so nothing would fill them in")
	case isText && strings.TrimFunc(p.Content, wire.IsBlank) == "":
		return errors.New("a text message needs Content that is not blank")
	}
	return wire.CheckValue("MessageSendParams", p)
}

func (p MessageSendParams) fields() (map[string]any, error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	fields := map[string]any{}
	maps.Copy(fields, p.Extra)
	for _, f := range []struct {
		name  string
		value any
		isSet bool
	}{
		{"content", p.Content, p.Content != ""},
		{"type", p.Type, p.Type != ""},
		{"senderId", p.SenderID, p.SenderID != ""},
		{"templateId", p.TemplateID, p.TemplateID != ""},
		// The name of this field is not documented, so both likely ones are sent.
		{"templateVariables", p.Variables, len(p.Variables) > 0},
		{"variables", p.Variables, len(p.Variables) > 0},
	} {
		if _, clash := p.Extra[f.name]; clash {
			return nil, fmt.Errorf("the message's Extra has %q, which belongs to a typed field", f.name)
		}
		if f.isSet {
			fields[f.name] = f.value
		}
	}
	return fields, nil
}

// MessageService reads and sends messages.
type MessageService struct{ client *Client }

var (
	listMessages = route{name: "GET /chats/{id}/messages"}
	sendMessage  = route{name: "POST /chats/{id}/messages"}
)

// List returns one page of a chat's messages, newest first.
//
// GET /chats/{id}/messages: https://docs.qwetty.com/api/messages
func (s *MessageService) List(ctx context.Context, chatID string, p MessageListParams, opts ...RequestOption) (*Page[Message], error) {
	return fetchPage[Message](ctx, s.client, listMessages.with(chatID), p.general(), opts)
}

// All crawls a chat's messages, newest first, as a [Paginator] does. An error
// ends the iteration.
func (s *MessageService) All(ctx context.Context, chatID string, p MessageListParams, opts ...RequestOption) iter.Seq2[Message, error] {
	return all(ctx, func() *Paginator[Message] { return s.Paginate(chatID, p, opts...) })
}

// Paginate crawls a chat's messages in batches, and can be resumed.
func (s *MessageService) Paginate(chatID string, p MessageListParams, opts ...RequestOption) *Paginator[Message] {
	return newPaginator[Message](s.client, listMessages.with(chatID), p.general(), opts)
}

// Changes reads the messages that are new since an earlier [Feed], in every chat.
// Each batch is of one chat, and a chat's messages come oldest first. A chat that
// was deleted meanwhile is passed over.
//
// It reads only the chats whose updatedAt has moved. A round ends with [ErrChatsDoNotMove]
// if it finds that messages do not move it.
func (s *MessageService) Changes(p ChangesParams, opts ...RequestOption) *Feed[Message] {
	return messageChanges(s.client, p, opts)
}

// Get returns a message as it is now, with its latest status. Qwetty has no route for one
// message, so Get reads the chat, newest first: one request for a recent message, and 1.2 for
// each 100 newer ones. The error matches [ErrNotFound] if the chat is gone or lacks the message.
func (s *MessageService) Get(ctx context.Context, chatID, messageID string, opts ...RequestOption) (*Message, error) {
	return run(ctx, s.client, listMessages.name, opts, func(ctx context.Context, c call) (*Message, error) {
		if strings.TrimFunc(messageID, wire.IsBlank) == "" {
			return nil, invalidf("%s: the message's id is %q", listMessages.name, messageID)
		}
		c.history.setName(chatID, messageID)
		c.notFoundMeansNoChat = true
		for crawl := c.newestMessages(chatID, list.MaxLimit); crawl.More(); {
			messages, err := crawl.Next(ctx)
			if err != nil {
				return nil, resumable(listMessages.name, err)
			}
			if i := slices.IndexFunc(messages, func(m Message) bool { return m.ID == messageID }); i >= 0 {
				return &messages[i], nil
			}
		}
		return nil, onRoute(listMessages.name, fmt.Errorf("%w: the chat has no such message", ErrNotFound))
	})
}

// Send sends a message to a chat's customer. If the error matches
// [ErrOutcomeUnknown], it may have been sent; after any other, it was not.
// [MessageService.SendOnce] finds out which, and finishes the job.
//
// POST /chats/{id}/messages: https://docs.qwetty.com/api/messages
func (s *MessageService) Send(ctx context.Context, chatID string, p MessageSendParams, opts ...RequestOption) (*Message, error) {
	return fetch[Message](ctx, s.client, sendMessage.with(chatID), p, opts)
}
