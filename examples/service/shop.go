package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/riverqueue/river"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/qwettysql"
	"github.com/qwetty-go/qwetty/webhook"
)

const (
	orderTemplate = "order_update"
	answer        = "Thank you for your message. We will reply shortly."
)

// jobTimeout leaves time to settle an attempt in doubt, which River's minute does not.
var jobTimeout = 4 * time.Minute

type shop struct {
	db         database
	log        *slog.Logger
	client     *qwetty.Client
	webhook    *webhook.Handler
	jobs       *river.Client[*sql.Tx]
	templateID string
}

func startShop(ctx context.Context, db database, secret string, log *slog.Logger, opts ...qwetty.Option) (*shop, error) {
	ledger, err := qwettysql.NewLedger(ctx, db.DB, "qwetty_ledger")
	if err != nil {
		return nil, err
	}
	s, workers := &shop{db: db, log: log}, river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(s.send))
	river.AddWorker(workers, river.WorkFunc(s.catchUp))
	var badSecret, badOption, badQueue error
	s.webhook, badSecret = webhook.NewHandler(secret, webhook.WithStore(webhook.NewStore(ledger, "shop")), webhook.WithLogger(log))
	limiter := qwetty.NewSharedLimiter(ledger, "shop", 60, time.Minute)
	s.client, badOption = qwetty.NewClient(append(opts, qwetty.WithLedger(ledger), qwetty.WithLimiter(limiter), qwetty.WithLogger(log))...)
	s.jobs, badQueue = river.NewClient(db.driver, &river.Config{
		Workers: workers, Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 20}},
		JobTimeout: jobTimeout, RescueStuckJobsAfter: jobTimeout * 5 / 4, // or a killed job would wait an hour
		CancelledJobRetentionPeriod: 365 * 24 * time.Hour, // they wait for a person
	})
	if err := errors.Join(badSecret, badOption, badQueue, db.migrate(ctx)); err != nil {
		return nil, err
	}
	s.webhook.OnMessage(s.onMessage)
	if s.templateID, err = findTemplate(ctx, s.client); err != nil {
		return nil, err
	}
	if err := errors.Join(s.moveOldJobs(ctx), s.queue(ctx, catchUp{})); err != nil {
		return nil, err
	}
	return s, s.jobs.Start(context.WithoutCancel(ctx)) // cancelling would cut off a send in flight
}

func findTemplate(ctx context.Context, c *qwetty.Client) (id string, _ error) {
	for t, err := range c.Templates.All(ctx, qwetty.ListParams{Search: orderTemplate}) {
		if err != nil || t.Name == orderTemplate {
			return t.ID, err
		}
	}
	return "", errors.New("there is no template named " + orderTemplate)
}

func (s *shop) queue(ctx context.Context, job river.JobArgs) error {
	_, err := s.jobs.Insert(ctx, job, nil)
	return err
}

// onMessage only queues the answer: a send may wait longer than a callback can.
func (s *shop) onMessage(ctx context.Context, e webhook.MessageEvent) error {
	switch e.Message.Direction() {
	case qwetty.DirectionInbound:
		return s.queue(ctx, message{Key: "answer " + e.Message.ID, ChatID: e.Message.ChatID})
	case qwetty.DirectionUnknown:
		s.log.Warn("not answering a message that may be our own", "message", e.Message.ID)
	}
	return nil
}

// serveOrder answers 202 once the job is stored. An order may be posted twice.
func (s *shop) serveOrder(w http.ResponseWriter, r *http.Request) {
	var o order
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 4096)).Decode(&o)
	if err != nil || slices.Contains([]string{o.ID, o.Phone, o.Status}, "") {
		http.Error(w, "want up to 4 KiB of JSON with the strings id, phone and status", http.StatusBadRequest)
		return
	}
	if err := s.queue(r.Context(), message{Key: fmt.Sprintf("order %q %q", o.ID, o.Status), Order: &o}); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.WriteHeader(http.StatusAccepted)
}
