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
	"strings"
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

// The tests shorten these.
var (
	// jobTimeout leaves the SDK time to find out whether a send without a reply
	// arrived. River's default of a minute is too short for that.
	jobTimeout = 4 * time.Minute
	// pollInterval is how often River looks for jobs that are due.
	pollInterval = time.Second
)

type shop struct {
	db         database
	log        *slog.Logger
	client     *qwetty.Client
	webhook    *webhook.Handler
	jobs       *river.Client[*sql.Tx]
	templateID string
}

func startShop(ctx context.Context, db database, secret string, log *slog.Logger, opts ...qwetty.Option) (*shop, error) {
	if err := db.migrate(ctx); err != nil {
		return nil, err
	}
	ledger, err := qwettysql.NewLedger(ctx, db.DB, "qwetty_ledger")
	if err != nil {
		return nil, err
	}
	s := &shop{db: db, log: log}

	s.webhook, err = webhook.NewHandler(secret, webhook.WithStore(webhook.NewStore(ledger, "shop")), webhook.WithLogger(log))
	if err != nil {
		return nil, err
	}
	s.webhook.OnMessage(s.onMessage)
	s.webhook.OnStatus(s.onStatus)

	limiter := qwetty.NewSharedLimiter(ledger, "shop", 60, time.Minute)
	s.client, err = qwetty.NewClient(append(opts, qwetty.WithLedger(ledger), qwetty.WithLimiter(limiter), qwetty.WithLogger(log))...)
	if err != nil {
		return nil, err
	}
	s.templateID, err = findTemplate(ctx, s.client)
	if err != nil {
		return nil, err
	}
	if err := s.startJobs(ctx); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *shop) startJobs(ctx context.Context) (err error) {
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(s.send))
	river.AddWorker(workers, river.WorkFunc(s.catchUp))
	river.AddWorker(workers, river.WorkFunc(s.catchUpChat))
	s.jobs, err = river.NewClient(s.db.driver, &river.Config{
		Workers:           workers,
		Queues:            map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 20}},
		JobTimeout:        jobTimeout,
		FetchPollInterval: pollInterval,
		// By default, the job of a killed process would wait an hour to run again.
		RescueStuckJobsAfter: jobTimeout * 5 / 4,
		// By default, River would delete a cancelled job after a day, before a person has seen it.
		CancelledJobRetentionPeriod: 365 * 24 * time.Hour,
	})
	if err != nil {
		return err
	}
	if err := s.moveOldJobs(ctx); err != nil {
		return err
	}
	if err := s.queue(ctx, catchUp{}); err != nil {
		return err
	}
	return s.jobs.Start(context.WithoutCancel(ctx)) // cancelling would cut off a send in flight
}

// findTemplate returns the id of the orders' template. It refuses to choose among
// several of that name, as customers could get the wrong language.
func findTemplate(ctx context.Context, c *qwetty.Client) (id string, _ error) {
	var found []string
	for t, err := range c.Templates.All(ctx, qwetty.ListParams{Search: orderTemplate}) {
		if err != nil {
			return "", err
		}
		if t.Name == orderTemplate {
			id = t.ID
			found = append(found, fmt.Sprintf("%s (language %q)", t.ID, t.Language))
		}
	}
	switch len(found) {
	case 0:
		return "", errors.New("there is no template named " + orderTemplate)
	case 1:
		return id, nil
	default:
		return "", fmt.Errorf("%d templates are named %s, and the shop needs exactly one: %s", len(found), orderTemplate, strings.Join(found, ", "))
	}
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

// onStatus logs a message that Qwetty accepted, and then could not deliver. Its job has
// ended by then, so nothing else would show it.
func (s *shop) onStatus(_ context.Context, e webhook.StatusEvent) error {
	if strings.EqualFold(string(e.Status), string(qwetty.StatusFailed)) {
		s.log.Error("a message did not reach its customer", "message", e.MessageID, "chat", e.ChatID, "status", e.Status)
	}
	return nil
}

// serveOrder answers 202 once the job is stored. An order that is posted twice gets the same
// key, so its customer gets one message.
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
