package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/webhook"
)

const (
	orderTemplate = "order_update"
	answer        = "Thank you for your message. We will reply shortly."
	// freeTextWindow is the channels' 24 hours, less time to wait for a slot.
	freeTextWindow = 23 * time.Hour
)

// A shop decides what to tell customers. Its outbox does the sending.
type shop struct {
	client     *qwetty.Client
	log        *slog.Logger
	templateID string
	outbox     *outbox
	webhook    *webhook.Handler
}

func newShop(ctx context.Context, client *qwetty.Client, secret string, log *slog.Logger) (*shop, error) {
	h, err := webhook.NewHandler(secret, webhook.WithLogger(log))
	if err != nil {
		return nil, fmt.Errorf("QWETTY_WEBHOOK_SECRET: %w", err)
	}
	templateID, err := findTemplate(ctx, client, orderTemplate)
	if err != nil {
		return nil, err
	}
	s := &shop{client: client, log: log, templateID: templateID, outbox: newOutbox(client, log), webhook: h}
	h.OnMessage(s.onMessage)
	return s, nil
}

func findTemplate(ctx context.Context, client *qwetty.Client, name string) (id string, err error) {
	for t, err := range client.Templates.All(ctx, qwetty.ListParams{Search: name}) {
		if err != nil || t.Name == name {
			return t.ID, err
		}
	}
	return "", fmt.Errorf("there is no template named %s", name)
}

// onMessage only queues the answer: a send may wait longer than a callback can.
func (s *shop) onMessage(_ context.Context, e webhook.MessageEvent) error {
	switch e.Message.Direction() {
	case qwetty.DirectionOutbound:
		return nil // or the shop would answer itself
	case qwetty.DirectionUnknown:
		s.log.Warn("not answering a message that may be our own", "message", e.Message.ID)
		return nil
	}
	return s.outbox.add(job{
		key:    "answer " + e.Message.ID,
		chatID: e.Message.ChatID,
		compose: func(context.Context) (qwetty.MessageSendParams, error) {
			return qwetty.MessageSendParams{Content: answer}, nil
		},
	})
}

type order struct {
	ID     string `json:"id"`
	ChatID string `json:"chatId"`
	Status string `json:"status"`
}

// serveOrder stands for a job queue, and like one it may be given an order twice.
func (s *shop) serveOrder(w http.ResponseWriter, r *http.Request) {
	var o order
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 4096)).Decode(&o)
	if err != nil || o.ID == "" || o.ChatID == "" || o.Status == "" {
		http.Error(w, errors.Join(errors.New("want JSON with the strings id, chatId and status"), err).Error(), http.StatusBadRequest)
		return
	}
	err = s.outbox.add(job{
		key:     fmt.Sprintf("order %q %q", o.ID, o.Status),
		chatID:  o.ChatID,
		compose: func(ctx context.Context) (qwetty.MessageSendParams, error) { return s.orderMessage(ctx, o) },
	})
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.WriteHeader(http.StatusAccepted)
}

// orderMessage looks at the chat before it picks free text. Trying and falling
// back would not do: Qwetty might accept a late text, and fail it afterwards.
func (s *shop) orderMessage(ctx context.Context, o order) (qwetty.MessageSendParams, error) {
	latest, err := s.client.Messages.List(ctx, o.ChatID, qwetty.MessageListParams{Limit: 100})
	if err != nil {
		return qwetty.MessageSendParams{}, err
	}
	if slices.ContainsFunc(latest.Items, func(m qwetty.Message) bool {
		return m.Direction() == qwetty.DirectionInbound && time.Since(m.ReceivedAt) < freeTextWindow
	}) {
		return qwetty.MessageSendParams{Content: fmt.Sprintf("Your order %s is %s.", o.ID, o.Status)}, nil
	}
	return qwetty.MessageSendParams{TemplateID: s.templateID, Variables: map[string]string{"order": o.ID, "status": o.Status}}, nil
}
