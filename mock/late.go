package mock

import (
	"context"
	"slices"
	"time"

	"github.com/qwetty-go/qwetty"
)

// landsAfterKey holds the delay of [LandsLate] in a request's context.
type landsAfterKey struct{}

// A lateSend is a send that was accepted, and is stored at its message's CreatedAt.
type lateSend struct {
	sent    Sent
	message qwetty.Message
	stored  bool
}

// sendLater stores the message after d, and then delivers its webhook.
func (s *Server) sendLater(d time.Duration, sent Sent, m qwetty.Message) {
	m.CreatedAt = s.changeTime().Add(d)
	late := &lateSend{sent: sent, message: m}
	i, _ := slices.BinarySearchFunc(s.late, m.CreatedAt, func(l *lateSend, at time.Time) int { return l.message.CreatedAt.Compare(at) })
	s.late = slices.Insert(s.late, i, late)
	s.clock.AfterFunc(d, func() {
		s.lock()
		stored, m := late.stored && !s.closed, late.message
		s.mu.Unlock()
		if stored {
			s.notify(context.Background(), "message", messageJSON(m), m.UpdatedAt)
		}
	})
}

// lock takes the server's lock, and stores the late sends that are due. So
// every reader sees them, even before their webhook has been delivered.
func (s *Server) lock() {
	s.mu.Lock()
	for len(s.late) > 0 && !s.late[0].message.CreatedAt.After(s.Now()) {
		late := s.late[0]
		s.late = s.late[1:]
		if s.store.threads[late.message.ChatID] != nil {
			late.message, late.stored = s.addMessage(late.message), true
			s.sent = append(s.sent, late.sent)
		}
	}
}
