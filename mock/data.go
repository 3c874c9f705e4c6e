package mock

import (
	"cmp"
	"fmt"
	"reflect"

	"github.com/qwetty-go/qwetty"
)

// AddChannel stores a channel, by default a connected web chat, and returns it.
//
// Every Add method fills in a missing id and missing times, and replaces a
// record with the same id. It stores a copy. What a record has in Extra is sent as
// fields of its own. No Add method delivers a webhook.
func (s *Server) AddChannel(c qwetty.Channel) qwetty.Channel {
	s.lock()
	defer s.mu.Unlock()
	s.store.fill("channel", s.changeTime(), &c.ID, &c.CreatedAt, &c.UpdatedAt)
	c.Type, c.State = cmp.Or(c.Type, qwetty.ChannelWebChat), cmp.Or(c.State, qwetty.ChannelConnected)
	s.store.channels[c.ID] = cloneChannel(c)
	return c
}

// AddContact stores a contact and returns it.
func (s *Server) AddContact(c qwetty.Contact) qwetty.Contact {
	s.lock()
	defer s.mu.Unlock()
	s.store.fill("contact", s.changeTime(), &c.ID, &c.CreatedAt, &c.UpdatedAt)
	s.store.contacts.put(cloneContact(c))
	return c
}

// AddTemplate stores a template and returns it. A send fills each {{name}} in
// its content from the variables, and is refused if one is missing. WhatsApp also
// refuses a variable that the content does not name.
func (s *Server) AddTemplate(t qwetty.Template) qwetty.Template {
	s.lock()
	defer s.mu.Unlock()
	s.store.fill("template", s.changeTime(), &t.ID, &t.CreatedAt, &t.UpdatedAt)
	s.store.templates.put(cloneTemplate(t))
	return t
}

// AddChat stores a chat, and returns it as a client would read it. Its Contact
// and Channel are stored too, unless they hold nothing but an id. A chat without
// a stored channel is web chat, which has no 24-hour reply window.
func (s *Server) AddChat(c qwetty.Chat) qwetty.Chat {
	if c.Contact != nil {
		contact := *c.Contact
		contact.ID = cmp.Or(contact.ID, c.ContactID)
		c.ContactID = contact.ID
		if contact.ID == "" || !reflect.DeepEqual(contact, qwetty.Contact{ID: contact.ID}) {
			c.ContactID = s.AddContact(contact).ID
		}
	}
	if c.Channel != nil {
		channel := *c.Channel
		channel.ID = cmp.Or(channel.ID, c.ChannelID)
		c.ChannelID = channel.ID
		if channel.ID == "" || !reflect.DeepEqual(channel, qwetty.Channel{ID: channel.ID}) {
			c.ChannelID = s.AddChannel(channel).ID
		}
	}
	s.lock()
	defer s.mu.Unlock()
	s.store.fill("chat", s.changeTime(), &c.ID, &c.CreatedAt, &c.UpdatedAt)
	s.store.chats.put(cloneChat(c))
	if s.store.threads[c.ID] == nil {
		s.store.threads[c.ID] = newThread()
	}
	return s.store.embed(c)
}

// Chat returns a stored chat as a client would read it, without a request.
func (s *Server) Chat(id string) (_ qwetty.Chat, found bool) {
	s.lock()
	defer s.mu.Unlock()
	c, found := s.store.chats.get(id)
	return s.store.embed(c), found
}

// Message returns a stored message as a client would read it, without a request.
func (s *Server) Message(id string) (m qwetty.Message, found bool) {
	s.lock()
	defer s.mu.Unlock()
	if t := s.store.threads[s.store.chatOf[id]]; t != nil {
		m, found = t.messages.get(id)
	}
	return cloneMessage(m), found
}

// AddMessage stores a message in the history of the chat that its ChatID names,
// and returns it. It is the organization's if it has a SenderID, or a SendAt
// and no ReceivedAt, and then it gets both a SenderID and a SendAt. Otherwise it
// is the customer's.
func (s *Server) AddMessage(m qwetty.Message) qwetty.Message {
	s.lock()
	defer s.mu.Unlock()
	return s.addMessage(m)
}

func (s *Server) addMessage(m qwetty.Message) qwetty.Message {
	if s.store.threads[m.ChatID] == nil {
		panic(fmt.Sprintf("mock: there is no chat %q; add it with AddChat", m.ChatID))
	}
	m.CreatedAt = cmp.Or(m.CreatedAt, m.SendAt, m.ReceivedAt)
	s.store.fill("message", s.changeTime(), &m.ID, &m.CreatedAt, &m.UpdatedAt)
	if m.SenderID != "" || !m.SendAt.IsZero() && m.ReceivedAt.IsZero() {
		m.SenderID, m.SendAt = cmp.Or(m.SenderID, firstMember), cmp.Or(m.SendAt, m.CreatedAt)
	} else {
		m.ReceivedAt = cmp.Or(m.ReceivedAt, m.CreatedAt)
	}
	if !m.ReceivedAt.IsZero() {
		m.Status = cmp.Or(m.Status, qwetty.StatusDelivered)
	}
	m.Type, m.Status = cmp.Or(m.Type, qwetty.MessageText), cmp.Or(m.Status, qwetty.StatusSent)
	fillDeliveryTimes(&m)
	s.store.putMessage(cloneMessage(m))
	return m
}

// fillDeliveryTimes sets the times that m's status implies, if they are missing.
func fillDeliveryTimes(m *qwetty.Message) {
	if m.Status == qwetty.StatusRead {
		m.ReadAt = cmp.Or(m.ReadAt, m.UpdatedAt)
	}
	if m.Status == qwetty.StatusRead || m.Status == qwetty.StatusDelivered {
		m.ReceivedAt = cmp.Or(m.ReceivedAt, m.ReadAt, m.UpdatedAt)
	}
}

// DeleteChat removes a chat and its messages, if there is one.
func (s *Server) DeleteChat(id string) {
	s.lock()
	defer s.mu.Unlock()
	if t := s.store.threads[id]; t != nil {
		for messageID := range t.messages.rows {
			delete(s.store.chatOf, messageID)
		}
	}
	s.store.chats.remove(id)
	delete(s.store.threads, id)
}

// DeleteContact removes a contact, if there is one. Its chats stay.
func (s *Server) DeleteContact(id string) {
	s.lock()
	defer s.mu.Unlock()
	s.store.contacts.remove(id)
}
