package main

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/qwettysql"
)

// senders keep the limit in use while some wait for a slow reply or a chat in doubt.
const senders = 8

type campaign struct {
	name     string
	template qwetty.Template
	client   *qwetty.Client
	db       *sql.DB // its table chats has the chat of each recipient who is begun
}

func newCampaign(ctx context.Context, db *sql.DB, cfg config, opts []qwetty.Option) (*campaign, error) {
	ledger, errLedger := qwettysql.NewLedger(ctx, db, "qwetty_ledger")
	_, errTable := db.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS chats (campaign TEXT, phone TEXT, chat TEXT, PRIMARY KEY (campaign, phone))`)
	if err := cmp.Or(errLedger, errTable); err != nil {
		return nil, err
	}
	if cfg.country != "" {
		opts = append(opts, qwetty.WithCountryCode(cfg.country))
	}
	limiter := qwetty.NewSharedLimiter(ledger, "shop", 60, time.Minute) // the example shop's, if it has this database
	client, err := qwetty.NewClient(append(opts, qwetty.WithLedger(ledger), qwetty.WithLimiter(limiter), qwetty.WithLowPriorityBudget(cfg.budget))...)
	if err != nil {
		return nil, err
	}
	for t, err := range client.Templates.All(ctx, qwetty.ListParams{Search: cfg.template}) {
		if err != nil || t.Name == cfg.template {
			return &campaign{name: cfg.name, template: t, client: client, db: db}, err
		}
	}
	return nil, fmt.Errorf("there is no template named %q", cfg.template)
}

func (c *campaign) printCost(ctx context.Context, out io.Writer, recipients []recipient) error {
	chats, errChats := c.client.Chats.List(ctx, qwetty.ListParams{Limit: 1})
	left, errBudget := c.client.LowPriorityBudgetLeft(ctx)
	if err := cmp.Or(errChats, errBudget); err != nil {
		return err
	}
	ended, end := context.WithCancel(ctx)
	end() // so that a lookup only reads the number
	toSend := 0
	for _, r := range recipients {
		if _, err := c.client.Chats.FindByPhone(ended, r.phone); errors.Is(err, qwetty.ErrValidation) {
			fmt.Fprintf(out, "Line %d will fail: %v\n", r.line, err)
		} else if _, err := c.savedChat(ctx, r); err != nil {
			toSend++
		}
	}
	// The lookups read the chats, 85 new ones to a page, and search as often, unless they are done sooner.
	requests := toSend + 2*min(toSend, max(chats.Total, 0)/85+1)
	verdict := "enough"
	if requests > left {
		verdict = "not enough: the campaign will stop when it is spent"
	}
	fmt.Fprintf(out, "Template: %q\nRecipients: %d, of which %d to do: about %d requests, and %v.\nThe budget has %d left, which is %s.\n",
		c.template.Content, len(recipients), toSend, requests, time.Duration(requests)*time.Second, left, verdict)
	return nil
}

var results = map[qwetty.Action]string{
	qwetty.ActionDone: "sent", qwetty.ActionRetry: "pending", qwetty.ActionBlocked: "pending",
	qwetty.ActionReview: "unknown", qwetty.ActionFail: "failed",
}

// sendAll prints a line for each recipient that it tries, and fails unless all have the message.
func (c *campaign) sendAll(ctx context.Context, out io.Writer, recipients []recipient) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	calls := context.WithoutCancel(ctx) // unlike a cancelled context, Shutdown lets the sends in flight finish
	context.AfterFunc(ctx, func() { _ = c.client.Shutdown(calls) })

	var mu sync.Mutex
	var wg sync.WaitGroup
	counts, running := map[string]int{"pending": len(recipients)}, make(chan struct{}, senders)
	isCounted := map[string]bool{} // by the message's id, as a customer can have several rows
	for _, r := range recipients {
		running <- struct{}{}
		if ctx.Err() != nil {
			break
		}
		wg.Go(func() {
			defer func() { <-running }()
			m, err := c.send(calls, r)
			action := qwetty.Advise(err).Action
			if action == qwetty.ActionBlocked { // every later recipient would meet the same error
				stop(err)
			}
			mu.Lock()
			defer mu.Unlock()
			result := results[action]
			if m != nil && isCounted[m.ID] {
				result = "repeat"
			} else if m != nil {
				isCounted[m.ID] = true
			}
			counts["pending"]--
			counts[result]++
			fmt.Fprintf(out, "%-7s  line %d  %q  %v\n", result, r.line, r.phone, cmp.Or[any](err, ""))
		})
	}
	wg.Wait()
	fmt.Fprintf(out, "%d sent, %d pending, %d failed, %d unknown, %d repeated, in %d requests\n",
		counts["sent"], counts["pending"], counts["failed"], counts["unknown"], counts["repeat"], c.client.Stats().Requests)
	if counts["sent"]+counts["repeat"] < len(recipients) {
		return errors.Join(context.Cause(ctx), errors.New("not all were sent; the same command retries those that are pending or failed"))
	}
	return nil
}

func (c *campaign) send(ctx context.Context, r recipient) (*qwetty.Message, error) {
	key, low := "campaign "+c.name, qwetty.WithLowPriority()
	chatID, err := c.savedChat(ctx, r)
	if err == nil {
		return c.client.Messages.SendOnce(ctx, key, chatID, qwetty.MessageSendParams{TemplateID: c.template.ID, Variables: r.variables}, low)
	}
	if !errors.Is(err, sql.ErrNoRows) {
		return nil, err
	}
	m, err := c.client.Messages.Notify(ctx, key, r.phone, qwetty.Notification{TemplateID: c.template.ID, Variables: r.variables}, low)
	if m != nil { // without this row, only the next estimate is too high
		_, _ = c.db.ExecContext(ctx, `INSERT OR IGNORE INTO chats VALUES (?, ?, ?)`, c.name, r.phone, m.ChatID)
	}
	return m, err
}

func (c *campaign) savedChat(ctx context.Context, r recipient) (id string, err error) {
	err = c.db.QueryRowContext(ctx, `SELECT chat FROM chats WHERE campaign = ? AND phone = ?`, c.name, r.phone).Scan(&id)
	return id, err
}
