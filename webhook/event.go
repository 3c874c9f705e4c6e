package webhook

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/wire"
)

// An Event is one delivery, or one item of a delivery whose data is a list. Its As
// methods return the typed event, and report whether it is one.
type Event struct {
	// ID is the SHA-256 of the body in hex; an item of a list has its own. A retry
	// with a new timestamp has a new ID, so tell messages apart by their own id.
	ID string
	// Type is the event's name as Qwetty sent it.
	Type string
	// Timestamp is zero if the payload has none that can be read.
	Timestamp      time.Time
	OrganizationID string
	// Data is the payload's data, and Raw the whole body.
	Data, Raw json.RawMessage
}

// A MessageEvent is a new message. The organization's own may arrive too, so
// check [qwetty.Message.Direction] before answering it.
type MessageEvent struct {
	Event
	Message qwetty.Message
}

// A StatusEvent is a message's new delivery status. Events may arrive out of
// order: [qwetty.MessageStatus.After] tells which status is the later one.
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
// those that a message does not have are in Message.Extra. Message.ID is the
// event's id field, or its messageId if it has no id.
type MediaEvent struct {
	Event
	Message qwetty.Message
}

func readEvent(body []byte) (Event, error) {
	payload, err := wire.Object(string(body))
	if err != nil {
		return Event{}, ErrMalformed
	}
	e := Event{ID: hashID(body), Raw: bytes.Clone(body)}
	e.Type, _ = wire.Text(wire.Field(payload, "event"))
	e.OrganizationID, _ = wire.Text(wire.Field(payload, "organizationId"))
	e.Timestamp, _ = wire.Time(wire.Field(payload, "timestamp"))
	if data := wire.Field(payload, "data"); data.Exists() {
		e.Data = json.RawMessage(data.Raw)
	}
	return e, nil
}

// hashID makes the ids that a Store keeps. They are a stored format, so what is
// hashed must not change.
func hashID(text []byte) string {
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:])
}

// A kind is one of Qwetty's four types of event.
type kind string

const (
	kindMessage kind = "message"
	kindStatus  kind = "status"
	kindContact kind = "contact"
	kindMedia   kind = "media"
)

// kinds has the likely spellings of each event's name. It does not match by prefix:
// a "message.deleted" taken for a new message would make a bot answer twice.
var kinds = map[string]kind{
	"message": kindMessage, "message.received": kindMessage, "message.created": kindMessage,
	"message.new": kindMessage, "message.sent": kindMessage,

	"status": kindStatus, "status.updated": kindStatus, "message.status": kindStatus, "message.status.updated": kindStatus,

	"contact": kindContact, "contact.created": kindContact, "contact.updated": kindContact,

	"media": kindMedia, "media.received": kindMedia, "media.uploaded": kindMedia, "message.media": kindMedia,
}

var models = wire.NewModels(reflect.TypeFor[qwetty.Message](), reflect.TypeFor[qwetty.Contact]())

var toDots = strings.NewReplacer("_", ".", "-", ".", ":", ".")

// kind returns "" for an event's name that is not known.
func (e Event) kind() kind { return kinds[toDots.Replace(strings.ToLower(e.Type))] }

// Split returns an event for each item if Data is a list, and otherwise e itself.
// Each item has its own ID. A [Handler] splits events itself: this is for [Parse].
// A list of more than 10,000 items is not split.
func (e Event) Split() []Event {
	wrapper, _ := wire.Object(`{"data":` + string(e.Data) + `}`)
	items, err := wire.Items(wrapper.Get("data"))
	if err != nil {
		return []Event{e}
	}
	var events []Event
	for i, item := range items {
		if item.Type == gjson.Null {
			continue
		}
		event := e
		event.ID = hashID(fmt.Appendf(nil, "item:%s:%d", e.ID, i))
		event.Data = json.RawMessage(item.Raw)
		events = append(events, event)
	}
	return events
}

// decode fills the model with what it can read, if the event is of that kind.
func (e Event) decode(k kind, model any) {
	if e.kind() == k {
		data, _ := wire.Object(string(e.Data))
		_ = (&wire.Decoder{Models: models}).Into(data, model) // the callers check for an id, which may have another name
	}
}

// messageID returns the id of the message that an event is about. If the data has a messageId
// field, that is the one, and its id field names the status or the attachment.
func messageID(m qwetty.Message) string {
	for name, value := range m.Extra {
		if id, _ := wire.Text(gjson.ParseBytes(value)); id != "" && strings.EqualFold(name, "messageId") {
			return id
		}
	}
	return m.ID
}

// isReadable reports whether m is fit for a callback. It must have an id. If it has a field
// such as "chat" in place of chatId, it is not: the callback would get no chat to answer in.
func isReadable(m qwetty.Message) bool {
	for name := range m.Extra {
		if m.ChatID == "" && strings.HasPrefix(strings.ToLower(name), "chat") {
			return false
		}
	}
	return m.ID != ""
}

// AsMessage returns the event as a new message. It needs an id, and a chatId if any
// other key begins with "chat".
func (e Event) AsMessage() (MessageEvent, bool) {
	typed := MessageEvent{Event: e}
	e.decode(kindMessage, &typed.Message)
	return typed, isReadable(typed.Message)
}

// AsStatus returns the event as a change of status. It needs a status, and an id
// or a messageId.
func (e Event) AsStatus() (StatusEvent, bool) {
	var m qwetty.Message
	e.decode(kindStatus, &m)
	typed := StatusEvent{Event: e, MessageID: messageID(m), ChatID: m.ChatID, Status: m.Status}
	return typed, typed.MessageID != "" && typed.Status != ""
}

// AsContact returns the event as a new or changed contact. It needs an id.
func (e Event) AsContact() (ContactEvent, bool) {
	typed := ContactEvent{Event: e}
	e.decode(kindContact, &typed.Contact)
	return typed, typed.Contact.ID != ""
}

// AsMedia returns the event as a received attachment. It needs what AsMessage does, but
// a messageId can stand for the id.
func (e Event) AsMedia() (MediaEvent, bool) {
	typed := MediaEvent{Event: e}
	e.decode(kindMedia, &typed.Message)
	typed.Message.ID = cmp.Or(typed.Message.ID, messageID(typed.Message))
	return typed, isReadable(typed.Message)
}

// mediaAsMessage returns a media event as the new message that it belongs to. It needs a
// chat and a direction: without them OnMessage could not answer, and would ignore the message.
func (e Event) mediaAsMessage() (MessageEvent, bool) {
	media, ok := e.AsMedia()
	m := media.Message
	m.ID = messageID(m)
	return MessageEvent{Event: e, Message: m}, ok && m.ChatID != "" && m.Direction() != qwetty.DirectionUnknown
}
