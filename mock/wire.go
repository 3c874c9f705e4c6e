package mock

import (
	"encoding/json"
	"maps"
	"time"

	"github.com/qwetty-go/qwetty"
)

// These types repeat the JSON names of the SDK's models on purpose: a wrong tag in a model
// then fails a test.

type wireEnvelope struct {
	Success    bool                `json:"success"`
	Message    string              `json:"message"`
	Data       json.RawMessage     `json:"data,omitempty"`
	Meta       *wireMeta           `json:"meta,omitempty"`
	Errors     map[string][]string `json:"errors,omitempty"`
	RetryAfter int                 `json:"retryAfter,omitempty"`
}

type wireMeta struct {
	Page       int `json:"page"`
	Limit      int `json:"limit"`
	Total      int `json:"total"`
	TotalPages int `json:"totalPages"`
}

type wireRecord struct {
	ID        string    `json:"id"`
	CreatedAt time.Time `json:"createdAt"`
	UpdatedAt time.Time `json:"updatedAt"`
}

func chatJSON(c qwetty.Chat) json.RawMessage {
	w := struct {
		wireRecord
		Type       *string         `json:"type"`
		Name       *string         `json:"name"`
		PlatformID *string         `json:"platformId"`
		ChannelID  *string         `json:"channelId"`
		ContactID  *string         `json:"contactId"`
		Avatar     *string         `json:"avatar"`
		Contact    json.RawMessage `json:"contact,omitempty"`
		Channel    json.RawMessage `json:"channel,omitempty"`
	}{
		wireRecord{c.ID, c.CreatedAt, c.UpdatedAt},
		orNull(string(c.Type)), orNull(c.Name), orNull(c.PlatformID), orNull(c.ChannelID), orNull(c.ContactID), orNull(c.Avatar),
		nil, nil,
	}
	if c.Contact != nil {
		w.Contact = contactJSON(*c.Contact)
	}
	if c.Channel != nil {
		w.Channel = channelJSON(*c.Channel)
	}
	return withExtra(marshal(w), c.Extra)
}

func contactJSON(c qwetty.Contact) json.RawMessage {
	return withExtra(marshal(struct {
		wireRecord
		Name   *string `json:"name"`
		Email  *string `json:"email"`
		Phone  *string `json:"phone"`
		Avatar *string `json:"avatar"`
		Notes  *string `json:"notes"`
	}{
		wireRecord{c.ID, c.CreatedAt, c.UpdatedAt},
		orNull(c.Name), orNull(c.Email), orNull(c.Phone), orNull(c.Avatar), orNull(c.Notes),
	}), c.Extra)
}

func channelJSON(c qwetty.Channel) json.RawMessage {
	return withExtra(marshal(struct {
		wireRecord
		Name  *string `json:"name"`
		Type  string  `json:"type"`
		State string  `json:"state"`
	}{
		wireRecord{c.ID, c.CreatedAt, c.UpdatedAt},
		orNull(c.Name), string(c.Type), string(c.State),
	}), c.Extra)
}

func templateJSON(t qwetty.Template) json.RawMessage {
	return withExtra(marshal(struct {
		wireRecord
		Name        *string         `json:"name"`
		Description *string         `json:"description"`
		Content     *string         `json:"content"`
		Type        *string         `json:"type"`
		Language    *string         `json:"language"`
		Metadata    json.RawMessage `json:"metadata"`
	}{
		wireRecord{t.ID, t.CreatedAt, t.UpdatedAt},
		orNull(t.Name), orNull(t.Description), orNull(t.Content), orNull(string(t.Type)), orNull(t.Language), t.Metadata,
	}), t.Extra)
}

func messageJSON(m qwetty.Message) json.RawMessage {
	return withExtra(marshal(struct {
		wireRecord
		ChatID     string          `json:"chatId"`
		PlatformID *string         `json:"platformId"`
		SenderID   *string         `json:"senderId"`
		Text       *string         `json:"text"`
		Type       string          `json:"type"`
		Status     string          `json:"status"`
		SendAt     *time.Time      `json:"sendAt"`
		ReceivedAt *time.Time      `json:"receivedAt"`
		ReadAt     *time.Time      `json:"readAt"`
		ReplyToID  *string         `json:"replyToId"`
		Metadata   json.RawMessage `json:"metadata"`
	}{
		wireRecord{m.ID, m.CreatedAt, m.UpdatedAt},
		m.ChatID, orNull(m.PlatformID), orNull(m.SenderID), orNull(m.Text), string(m.Type), string(m.Status),
		orNull(m.SendAt), orNull(m.ReceivedAt), orNull(m.ReadAt), orNull(m.ReplyToID), m.Metadata,
	}), m.Extra)
}

// orNull makes a zero value encode as null.
func orNull[T comparable](v T) *T {
	var zero T
	if v == zero {
		return nil
	}
	return &v
}

// withExtra lets a test add fields to an object, or give a known one an odd value.
func withExtra(object json.RawMessage, extra map[string]json.RawMessage) json.RawMessage {
	if len(extra) == 0 {
		return object
	}
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(object, &fields) // it comes from marshal, so it is valid
	maps.Copy(fields, extra)
	return marshal(fields)
}

func marshal(v any) json.RawMessage {
	b, err := json.Marshal(v)
	if err != nil {
		panic("mock: the test's data is not valid JSON: " + err.Error())
	}
	return b
}
