package qwetty

import (
	"encoding/json"
	"time"
)

// A Channel is a connected WhatsApp number, Instagram account or web chat. No
// route for channels is known; a [Chat] may embed its own.
//
// Schema: https://docs.qwetty.com/api/~schemas
type Channel struct {
	ID        string       `json:"id"`
	Name      string       `json:"name,omitempty"`
	Type      ChannelType  `json:"type,omitempty"`
	State     ChannelState `json:"state,omitempty"`
	CreatedAt time.Time    `json:"createdAt,omitzero"`
	UpdatedAt time.Time    `json:"updatedAt,omitzero"`
	// Extra holds unknown fields, and those whose value could not be read.
	Extra map[string]json.RawMessage `json:"extra,omitempty"`
}

// ChannelType is the platform of a channel.
type ChannelType string

// The platforms. Their spelling is assumed, and others may occur.
const (
	ChannelWhatsApp  ChannelType = "WHATSAPP"
	ChannelInstagram ChannelType = "INSTAGRAM"
	ChannelWebChat   ChannelType = "WEBCHAT"
)

// ChannelState says whether a channel works.
type ChannelState string

// The states. Their spelling is assumed, and others may occur. The chats of a
// disconnected channel are read-only.
const (
	ChannelConnected    ChannelState = "CONNECTED"
	ChannelDisconnected ChannelState = "DISCONNECTED"
)
