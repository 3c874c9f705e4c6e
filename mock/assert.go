package mock

import (
	"maps"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/qwetty-go/qwetty"
)

// Sent is a message that reached a customer, as it was asked for.
type Sent struct {
	ChatID string
	qwetty.MessageSendParams
}

// Sent returns the sends that were carried out, in order, whether or not their
// replies arrived.
func (s *Server) Sent() []Sent {
	s.lock()
	defer s.mu.Unlock()
	var sent []Sent
	for _, one := range s.sent {
		one.Variables, one.Extra = maps.Clone(one.Variables), maps.Clone(one.Extra)
		sent = append(sent, one)
	}
	return sent
}

// AssertSent fails the test unless exactly these were sent, in this order. A
// Type left to its default equals that default, and Extra is compared as JSON.
func (s *Server) AssertSent(t testing.TB, want ...Sent) {
	t.Helper()
	got := s.Sent()
	if diff := cmp.Diff(flatten(want), flatten(got)); diff != "" {
		t.Errorf("mock: want %d sent, got %d (-want +got):\n%s", len(want), len(got), diff)
	}
}

// A message is a Sent without the nesting, and with one spelling for each value.
type message struct {
	ChatID, Content      string
	Type                 qwetty.MessageType
	SenderID, TemplateID string
	Variables            map[string]string
	Extra                any
}

func flatten(sent []Sent) []message {
	messages := []message{}
	for _, s := range sent {
		m := message{ChatID: s.ChatID, Content: s.Content, Type: typeOf(s.MessageSendParams), SenderID: s.SenderID, TemplateID: s.TemplateID}
		if len(s.Variables) > 0 {
			m.Variables = s.Variables
		}
		if len(s.Extra) > 0 {
			m.Extra = plainValue(marshal(s.Extra))
		}
		messages = append(messages, m)
	}
	return messages
}
