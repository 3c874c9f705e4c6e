package main

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/qwettysql"
)

type campaign struct {
	name     string
	template qwetty.Template
	client   *qwetty.Client
	db       *sql.DB
}

func newCampaign(ctx context.Context, db *sql.DB, name, template string, opts []qwetty.Option) (*campaign, error) {
	ledger, err := qwettysql.NewLedger(ctx, db, "qwetty_ledger")
	if err != nil {
		return nil, err
	}
	_, err = db.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS chats (campaign TEXT, phone TEXT, chat TEXT, PRIMARY KEY (campaign, phone))`)
	if err != nil {
		return nil, err
	}
	// To give way to another process on the same key, also share its limiter: see qwettyredis.
	client, err := qwetty.NewClient(append(opts, qwetty.WithLedger(ledger), qwetty.WithLowPriority())...)
	if err != nil {
		return nil, err
	}
	for t, err := range client.Templates.All(ctx, qwetty.ListParams{Search: template}) {
		if err != nil {
			return nil, err
		}
		if t.Name == template {
			return &campaign{name: name, template: t, client: client, db: db}, nil
		}
	}
	return nil, fmt.Errorf("there is no template named %q", template)
}

func (c *campaign) printCost(ctx context.Context, out io.Writer, recipients []recipient) error {
	left := 0
	for _, r := range recipients {
		_, err := c.savedChat(ctx, r.phone)
		if errors.Is(err, sql.ErrNoRows) {
			left++
		} else if err != nil {
			return err
		}
	}
	requests := 2 * left // find the chat, and send
	fmt.Fprintf(out, "Template: %q\nRecipients: %d, of which %d not started: about %d requests of the quota, and %v.\n",
		c.template.Content, len(recipients), left, requests, time.Duration(requests)*time.Second)
	fmt.Fprintln(out, "Add one request for every 100 chats, and 2 for each number that has no chat.")
	return nil
}

// sendAll prints a line for each recipient, and fails unless all have the message.
func (c *campaign) sendAll(ctx context.Context, out io.Writer, recipients []recipient) error {
	// Unlike a cancelled context, Shutdown lets the send in flight finish.
	calls := context.WithoutCancel(ctx)
	release := context.AfterFunc(ctx, func() { _ = c.client.Shutdown(calls) })
	defer release()

	var stopped error
	counts := map[string]int{}
	for _, r := range recipients {
		result, err := "pending", error(nil)
		if stopped == nil {
			err = c.send(calls, r)
			result = results[qwetty.Advise(err).Action]
		}
		if stopsCampaign(err) {
			stopped = fmt.Errorf("stopped: %w\nRun the same command to resume", err)
		}
		counts[result]++
		fmt.Fprintf(out, "%-7s  line %d  %q", result, r.line, r.phone)
		if err != nil {
			fmt.Fprintf(out, "  %v", err)
		}
		fmt.Fprintln(out)
	}
	fmt.Fprintf(out, "%d sent, %d pending, %d failed, %d unknown\n", counts["sent"], counts["pending"], counts["failed"], counts["unknown"])
	if counts["sent"] < len(recipients) {
		return cmp.Or(stopped, errors.New("not all were sent; the same command retries those that are pending or failed"))
	}
	return nil
}

var results = map[qwetty.Action]string{
	qwetty.ActionDone: "sent", qwetty.ActionRetry: "pending", qwetty.ActionBlocked: "pending",
	qwetty.ActionReview: "unknown", qwetty.ActionFail: "failed",
}

// stopsCampaign reports whether every later recipient would meet the same error.
func stopsCampaign(err error) bool {
	return qwetty.Advise(err).Action == qwetty.ActionBlocked || errors.Is(err, qwetty.ErrShutdown)
}

func (c *campaign) send(ctx context.Context, r recipient) error {
	chatID, err := c.savedChat(ctx, r.phone)
	if errors.Is(err, sql.ErrNoRows) {
		chatID, err = c.findChat(ctx, r.phone)
	}
	if err != nil {
		return err
	}
	params := qwetty.MessageSendParams{TemplateID: c.template.ID, Variables: r.variables}
	_, err = c.client.Messages.SendOnce(ctx, "campaign "+c.name, chatID, params)
	return err
}

// findChat saves its result. That spares a later run the request, and keeps it
// from finding another chat of the same number, where the key would be unused.
func (c *campaign) findChat(ctx context.Context, phone string) (string, error) {
	chat, err := c.client.Chats.FindByPhone(ctx, phone)
	if err != nil {
		return "", err
	}
	_, err = c.db.ExecContext(ctx, `INSERT OR IGNORE INTO chats VALUES (?, ?, ?)`, c.name, phone, chat.ID)
	if err != nil {
		return "", err
	}
	return c.savedChat(ctx, phone) // another process may have been first
}

func (c *campaign) savedChat(ctx context.Context, phone string) (id string, err error) {
	err = c.db.QueryRowContext(ctx, `SELECT chat FROM chats WHERE campaign = ? AND phone = ?`, c.name, phone).Scan(&id)
	return id, err
}
