package mock

import (
	"cmp"
	"context"
	"fmt"

	"github.com/qwetty-go/qwetty"
)

// Receive adds a message from the customer. That opens the chat's 24-hour reply window, moves
// the chat to the head of the list, and delivers a message event.
func (s *Server) Receive(chatID, text string) qwetty.Message {
	m := s.AddMessage(qwetty.Message{ChatID: chatID, Text: text})
	s.notify(context.Background(), "message", messageJSON(m), m.UpdatedAt)
	return m
}

// ReceiveMedia is [Server.Receive] for an attachment, such as a
// [qwetty.MessageImage]. It delivers a media event, and no message event.
func (s *Server) ReceiveMedia(chatID string, kind qwetty.MessageType, caption string) qwetty.Message {
	m := s.AddMessage(qwetty.Message{ChatID: chatID, Type: kind, Text: caption})
	s.notify(context.Background(), "media", messageJSON(m), m.UpdatedAt)
	return m
}

// UpdateContact creates a contact or replaces the one with its id, and delivers a
// contact event. It sets UpdatedAt to now, and keeps the earlier CreatedAt.
func (s *Server) UpdateContact(c qwetty.Contact) qwetty.Contact {
	s.lock()
	old, _ := s.store.contacts.get(c.ID)
	s.mu.Unlock()
	c.CreatedAt, c.UpdatedAt = cmp.Or(old.CreatedAt, c.CreatedAt), s.changeTime()
	c = s.AddContact(c)
	s.notify(context.Background(), "contact", contactJSON(c), c.UpdatedAt)
	return c
}

// SetStatus changes a message's status, and delivers a status event. It allows any
// order, as events can arrive in any. DELIVERED sets ReceivedAt, and READ sets
// ReadAt too.
func (s *Server) SetStatus(messageID string, status qwetty.MessageStatus) qwetty.Message {
	m := s.setStatus(messageID, status)
	s.notify(context.Background(), "status", messageJSON(m), m.UpdatedAt)
	return m
}

func (s *Server) setStatus(messageID string, status qwetty.MessageStatus) qwetty.Message {
	s.lock()
	defer s.mu.Unlock()
	t := s.store.threads[s.store.chatOf[messageID]]
	if t == nil {
		panic(fmt.Sprintf("mock: there is no message %q", messageID))
	}
	m, _ := t.messages.get(messageID)
	m.Status, m.UpdatedAt = status, s.changeTime()
	fillDeliveryTimes(&m)
	t.messages.put(m)
	return cloneMessage(m)
}
