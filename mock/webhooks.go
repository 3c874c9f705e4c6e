package mock

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"time"
)

const deliveryTimeout = 5 * time.Second

// A Delivery is one call of the webhook handler.
type Delivery struct {
	// Event is "message", "status", "contact" or "media".
	Event string
	Body  []byte
	// Status is the handler's answer. It is 0 if the handler took 5 s or more on
	// the server's clock, because Qwetty waits no longer.
	Status int
	// Repeat says that Redeliver made the call.
	Repeat bool
}

type receiver struct {
	handler http.Handler
	sign    func(body []byte) string // a closure, so that the secret cannot be printed
}

// SetWebhook makes the server deliver signed events to h: one for each send, and for
// each [Server.Receive], [Server.ReceiveMedia], [Server.SetStatus] and [Server.UpdateContact].
//
// A delivery has finished when the call that caused it returns, and h may call
// the server. So h runs on that caller's goroutine, and must not need a lock that
// is held around a send. Deliveries go to the path "/": pass the handler, not a
// mux. A failed one is repeated only by [Server.Redeliver].
func (s *Server) SetWebhook(h http.Handler, secret string) {
	s.lock()
	defer s.mu.Unlock()
	s.webhook = receiver{handler: h, sign: func(body []byte) string {
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write(body)
		return hex.EncodeToString(mac.Sum(nil))
	}}
}

// Redeliver delivers every event so far once more, in order, as Qwetty may.
func (s *Server) Redeliver() {
	for _, d := range s.Deliveries() {
		if !d.Repeat {
			s.deliver(Delivery{Event: d.Event, Body: d.Body, Repeat: true})
		}
	}
}

// Deliveries returns the calls of the webhook handler, in the order they began.
func (s *Server) Deliveries() []Delivery {
	s.lock()
	defer s.mu.Unlock()
	return slices.Clone(s.deliveries)
}

// notify delivers an event. If a client's send caused the event, the delivery waits until that
// call ends, so that a slow callback cannot make the send time out.
func (s *Server) notify(ctx context.Context, event string, data json.RawMessage, at time.Time) {
	body := marshal(struct {
		Event          string          `json:"event"`
		Data           json.RawMessage `json:"data"`
		Timestamp      time.Time       `json:"timestamp"`
		OrganizationID string          `json:"organizationId"`
	}{event, data, at, "organization_000001"})
	s.clock.AtEnd(ctx, func() { s.deliver(Delivery{Event: event, Body: body}) })
}

func (s *Server) deliver(d Delivery) {
	s.lock()
	to, index := s.webhook, len(s.deliveries)
	if to.handler == nil {
		s.mu.Unlock()
		return
	}
	s.deliveries = append(s.deliveries, d)
	s.mu.Unlock()

	rec := httptest.NewRecorder()
	took := s.clock.Measure(context.Background(), func(ctx context.Context) {
		// In production the handler sees a closed connection, and no deadline.
		ctx, disconnect := context.WithCancel(ctx)
		defer disconnect()
		timer := time.AfterFunc(deliveryTimeout, disconnect)
		defer timer.Stop()

		req := httptest.NewRequestWithContext(ctx, http.MethodPost, "/", bytes.NewReader(d.Body))
		req.Header.Set("Content-Type", "application/json")
		req.Header.Set("X-Qwetty-Signature", to.sign(d.Body))
		to.handler.ServeHTTP(rec, req)
	})
	if took < deliveryTimeout {
		s.lock()
		defer s.mu.Unlock()
		s.deliveries[index].Status = rec.Code
	}
}
