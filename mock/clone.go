package mock

import (
	"bytes"
	"encoding/json"
	"maps"

	"github.com/qwetty-go/qwetty"
)

// The store shares no map or slice with a test, so that a test that changes its
// fixture does not change the server's data.

func cloneExtra(extra map[string]json.RawMessage) map[string]json.RawMessage {
	extra = maps.Clone(extra)
	for name, value := range extra {
		extra[name] = bytes.Clone(value)
	}
	return extra
}

func cloneChannel(c qwetty.Channel) qwetty.Channel {
	c.Extra = cloneExtra(c.Extra)
	return c
}

func cloneContact(c qwetty.Contact) qwetty.Contact {
	c.Extra = cloneExtra(c.Extra)
	return c
}

// cloneChat leaves out the contact and the channel, which are stored on their own.
func cloneChat(c qwetty.Chat) qwetty.Chat {
	c.Extra, c.Contact, c.Channel = cloneExtra(c.Extra), nil, nil
	return c
}

func cloneTemplate(t qwetty.Template) qwetty.Template {
	t.Extra, t.Metadata = cloneExtra(t.Extra), bytes.Clone(t.Metadata)
	return t
}

func cloneMessage(m qwetty.Message) qwetty.Message {
	m.Extra, m.Metadata = cloneExtra(m.Extra), bytes.Clone(m.Metadata)
	return m
}
