package webhook

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"reflect"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/wire"
)

// An Event is one delivery. Its As methods give the typed event, if it is one.
type Event struct {
	// ID is the SHA-256 of the body in hex. A repeated delivery has the same.
	ID string
	// Type is the event's name as Qwetty sent it.
	Type string
	// Timestamp is zero if the payload has none that can be read.
	Timestamp      time.Time
	OrganizationID string
	// Data is the payload's data, and Raw the whole body.
	Data, Raw json.RawMessage
}

// A MessageEvent is a new message, from the customer or from the organization.
// Check [qwetty.Message.Direction] before answering it.
type MessageEvent struct {
	Event
	Message qwetty.Message
}

// A StatusEvent says how far a message has come. Events may arrive out of
// order: [qwetty.MessageStatus.After] tells which is further on.
type StatusEvent struct {
	Event
	MessageID, ChatID string
	Status            qwetty.MessageStatus
}

// A ContactEvent is a new or changed contact.
type ContactEvent struct {
	Event
	Contact qwetty.Contact
}

// A MediaEvent is about a message's attachment. Its fields are not documented:
// those that a message does not have are in Message.Extra.
type MediaEvent struct {
	Event
	Message qwetty.Message
}

func readEvent(body []byte) (Event, error) {
	payload, ok := wire.Object(string(body))
	if !ok {
		return Event{}, ErrMalformed
	}
	sum := sha256.Sum256(body)
	e := Event{ID: hex.EncodeToString(sum[:]), Raw: append(json.RawMessage(nil), body...)}
	e.Type, _ = wire.Text(payload.Get("event"))
	e.OrganizationID, _ = wire.Text(payload.Get("organizationId"))
	e.Timestamp, _ = wire.Time(payload.Get("timestamp"))
	if data := payload.Get("data"); data.Exists() {
		e.Data = json.RawMessage(data.Raw)
	}
	return e, nil
}

// kinds places the likely spellings of an event's name. It is a closed list: a
// "message.deleted" taken for a new message would make a bot answer twice.
var kinds = map[string]string{
	"message": "message", "message.received": "message", "message.created": "message",
	"message.new": "message", "message.sent": "message",

	"status": "status", "status.updated": "status", "message.status": "status", "message.status.updated": "status",

	"contact": "contact", "contact.created": "contact", "contact.updated": "contact",

	"media": "media", "media.received": "media", "media.uploaded": "media", "message.media": "media",
}

var models = wire.NewModels(reflect.TypeFor[qwetty.Message](), reflect.TypeFor[qwetty.Contact]())

var toDots = strings.NewReplacer("_", ".", "-", ".", ":", ".")

// into decodes the data, if the event is of that kind.
func (e Event) into(kind string, model any) bool {
	if kinds[toDots.Replace(strings.ToLower(e.Type))] != kind {
		return false
	}
	data, ok := wire.Object(string(e.Data))
	return ok && (&wire.Decoder{Models: models}).IntoPartial(data, model) == nil
}

// AsMessage returns the event as a new message.
func (e Event) AsMessage() (MessageEvent, bool) {
	typed := MessageEvent{Event: e}
	ok := e.into("message", &typed.Message)
	return typed, ok
}

// AsStatus returns the event as a change of status.
func (e Event) AsStatus() (StatusEvent, bool) {
	var m qwetty.Message
	ok := e.into("status", &m)
	// Where the data names a messageId, its own id is that of the status.
	messageID, _ := wire.Text(gjson.ParseBytes(m.Extra["messageId"]))
	typed := StatusEvent{Event: e, MessageID: cmp.Or(messageID, m.ID), ChatID: m.ChatID, Status: m.Status}
	return typed, ok && typed.MessageID != "" && typed.Status != ""
}

// AsContact returns the event as a new or changed contact.
func (e Event) AsContact() (ContactEvent, bool) {
	typed := ContactEvent{Event: e}
	ok := e.into("contact", &typed.Contact)
	return typed, ok
}

// AsMedia returns the event as news of an attachment.
func (e Event) AsMedia() (MediaEvent, bool) {
	typed := MediaEvent{Event: e}
	ok := e.into("media", &typed.Message)
	return typed, ok
}
