package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/qwettysql"
	"github.com/qwetty-go/qwetty/webhook"
)

const (
	orderTemplate = "order_update"
	answer        = "Thank you for your message. We will reply shortly."
)

// A shop decides what to tell customers, and sends it from a queue.
type shop struct {
	client     *qwetty.Client
	templateID string
	queue      *queue
	webhook    *webhook.Handler
	log        *slog.Logger
}

type order struct{ ID, Phone, Status string }

// A job is one message that a customer should get once.
type job struct {
	Key, ChatID string
	Instagram   bool
	Order       *order // nil for an answer
}

func newShop(ctx context.Context, db *sql.DB, secret string, log *slog.Logger, opts ...qwetty.Option) (*shop, error) {
	h, err := webhook.NewHandler(secret, webhook.WithLogger(log))
	if err != nil {
		return nil, fmt.Errorf("QWETTY_WEBHOOK_SECRET: %w", err)
	}
	ledger, err := qwettysql.NewLedger(ctx, db, "qwetty_ledger")
	if err != nil {
		return nil, err
	}
	client, err := qwetty.NewClient(append(opts, qwetty.WithLedger(ledger), qwetty.WithLogger(log))...)
	if err != nil {
		return nil, err
	}
	s := &shop{client: client, webhook: h, log: log}
	h.OnMessage(s.onMessage)
	for t, err := range client.Templates.All(ctx, qwetty.ListParams{Search: orderTemplate}) {
		if err != nil {
			return nil, err
		}
		if t.Name == orderTemplate {
			s.templateID = t.ID
			s.queue, err = startQueue(db, log, s.send)
			return s, err
		}
	}
	return nil, errors.New("there is no template named " + orderTemplate)
}

// onMessage only queues the answer: SendOnce may wait longer than a callback can.
func (s *shop) onMessage(ctx context.Context, e webhook.MessageEvent) error {
	switch e.Message.Direction() {
	case qwetty.DirectionInbound:
		return s.queue.add(ctx, job{Key: "answer " + e.Message.ID, ChatID: e.Message.ChatID})
	case qwetty.DirectionUnknown:
		s.log.Warn("not answering a message that may be our own", "message", e.Message.ID)
	}
	return nil
}

// serveOrder answers 202 once the job is stored. An order may be posted twice.
func (s *shop) serveOrder(w http.ResponseWriter, r *http.Request) {
	var o order
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 4096)).Decode(&o)
	if err != nil || o.ID == "" || o.Phone == "" || o.Status == "" {
		http.Error(w, "want up to 4 KiB of JSON with the strings id, phone and status", http.StatusBadRequest)
		return
	}
	chat, err := s.client.Chats.FindByPhone(r.Context(), o.Phone)
	if err == nil {
		instagram := chat.Channel != nil && chat.Channel.Type == qwetty.ChannelInstagram
		key := fmt.Sprintf("order %q %q", o.ID, o.Status)
		err = s.queue.add(r.Context(), job{Key: key, ChatID: chat.ID, Instagram: instagram, Order: &o})
	}
	switch {
	case err == nil:
		w.WriteHeader(http.StatusAccepted)
	case errors.Is(err, qwetty.ErrValidation), errors.Is(err, qwetty.ErrNotFound):
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
	default:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	}
}

// send is safe to repeat, also after a crash.
func (s *shop) send(ctx context.Context, j job) error {
	params, err := s.compose(ctx, j)
	if err != nil {
		return err
	}
	_, err = s.client.Messages.SendOnce(ctx, j.Key, j.ChatID, params)
	return err
}

// compose checks the 24 hours first, as Qwetty might accept a late text and fail it afterwards.
func (s *shop) compose(ctx context.Context, j job) (qwetty.MessageSendParams, error) {
	o := j.Order
	if o == nil {
		return qwetty.MessageSendParams{Content: answer}, nil
	}
	closes, err := s.client.Chats.ReplyWindow(ctx, j.ChatID)
	switch {
	case err != nil:
		return qwetty.MessageSendParams{}, err
	case j.Instagram && closes.IsZero():
		return qwetty.MessageSendParams{}, errors.New("the 24 hours have passed, and Instagram has no templates")
	case j.Instagram || time.Until(closes) > time.Hour: // the send may have to wait
		return qwetty.MessageSendParams{Content: fmt.Sprintf("Your order %s is %s.", o.ID, o.Status)}, nil
	}
	return qwetty.MessageSendParams{TemplateID: s.templateID, Variables: map[string]string{"order": o.ID, "status": o.Status}}, nil
}

// shutdown lets the sends in flight finish. The other jobs wait for the next start.
func (s *shop) shutdown(ctx context.Context) error {
	s.queue.stop()
	if err := s.client.Shutdown(ctx); err != nil {
		return err
	}
	s.queue.workers.Wait()
	return nil
}
