package qwetty

import (
	"context"
	"encoding/json"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"
)

// A Message is one message in a chat, from either side.
//
// Schema: https://docs.qwetty.com/api/~schemas
type Message struct {
	ID         string `json:"id"`
	ChatID     string `json:"chatId,omitempty"`
	PlatformID string `json:"platformId,omitempty"`
	SenderID   string `json:"senderId,omitempty"`
	// Text is what was sent as Content.
	Text       string          `json:"text,omitempty"`
	Type       MessageType     `json:"type,omitempty"`
	Status     MessageStatus   `json:"status,omitempty"`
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

// MessageListParams selects from a chat's messages, as [ListParams] does.
type MessageListParams struct {
	Page, Limit int
}

func (p MessageListParams) general() ListParams { return ListParams{Page: p.Page, Limit: p.Limit} }

// MessageSendParams is a message to send. Zero values are not sent.
type MessageSendParams struct {
	// Content is required for a text.
	Content string
	// Type defaults to MessageText.
	Type MessageType
	// SenderID defaults to the organization's first member.
	SenderID string
	// TemplateID makes the type MessageTemplate.
	TemplateID string
	// Variables fill the template.
	Variables map[string]string
	// Extra holds more fields for the body. The name of a field above is an error.
	Extra map[string]any
}

func (p MessageSendParams) body() (map[string]any, error) {
	switch {
	case p.TemplateID != "":
	case p.Type == MessageTemplate:
		return nil, invalidf("a template message needs a TemplateID")
	case p.Content == "" && (p.Type == "" || p.Type == MessageText):
		return nil, invalidf("a text message needs Content")
	}
	body := make(map[string]any, len(p.Extra)+1)
	maps.Copy(body, p.Extra)
	var err error
	set := func(name string, value any, given bool) {
		if _, clash := p.Extra[name]; clash {
			err = invalidf("Extra has %q, which belongs to a typed field", name)
		}
		if given {
			body[name] = value
		}
	}
	set("content", p.Content, p.Content != "")
	set("type", p.Type, p.Type != "")
	set("senderId", p.SenderID, p.SenderID != "")
	set("templateId", p.TemplateID, p.TemplateID != "")
	// The name of this field is not documented.
	set("templateVariables", p.Variables, len(p.Variables) > 0)
	set("variables", p.Variables, len(p.Variables) > 0)
	return body, err
}

// MessageService reads and sends messages.
type MessageService struct{ caller *caller }

// List returns one page of a chat's messages, newest first.
//
// GET /chats/{id}/messages: https://docs.qwetty.com/api/messages
func (s *MessageService) List(ctx context.Context, chatID string, p MessageListParams, opts ...RequestOption) (*Page[Message], error) {
	return fetchPage[Message](ctx, s.caller, newRoute("GET", "/chats/{id}/messages", chatID), p.general(), opts)
}

// All walks a chat's messages, newest first, as a [Paginator] does. An error
// ends the iteration.
func (s *MessageService) All(ctx context.Context, chatID string, p MessageListParams, opts ...RequestOption) iter.Seq2[Message, error] {
	return all(ctx, func() *Paginator[Message] { return s.Paginate(chatID, p, opts...) })
}

// Paginate walks a chat's messages in batches, and can be resumed.
func (s *MessageService) Paginate(chatID string, p MessageListParams, opts ...RequestOption) *Paginator[Message] {
	return newPaginator[Message](s.caller, newRoute("GET", "/chats/{id}/messages", chatID).asLog(), p.general(), opts)
}

// Send sends a message to a chat's customer. If the error matches
// [ErrOutcomeUnknown], it may have been sent; after any other, it was not.
//
// POST /chats/{id}/messages: https://docs.qwetty.com/api/messages
func (s *MessageService) Send(ctx context.Context, chatID string, p MessageSendParams, opts ...RequestOption) (*Message, error) {
	body, err := p.body()
	if err != nil {
		return nil, err
	}
	return fetch[Message](ctx, s.caller, newRoute("POST", "/chats/{id}/messages", chatID), body, opts)
}
