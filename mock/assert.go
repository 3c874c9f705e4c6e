package mock

import (
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/qwetty-go/qwetty"
)

// Sent is a message that reached a customer, with the parameters that the client sent.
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

// AssertFaultsUsed fails the test if a fault of [Server.Fail] met no request. Such a
// test has not exercised the failure that it was written for.
func (s *Server) AssertFaultsUsed(t testing.TB) {
	t.Helper()
	s.lock()
	defer s.mu.Unlock()
	for _, op := range slices.Sorted(maps.Keys(s.faults)) {
		if unused := len(s.faults[op]); unused > 0 {
			t.Errorf("mock: want every fault used, got %d unused for %s", unused, op)
		}
	}
}

// A message is a Sent prepared for comparing: defaults are filled in, and empty maps are nil.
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
