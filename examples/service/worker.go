package main

import (
	"context"
	"fmt"
	"time"

	"github.com/riverqueue/river"

	"github.com/qwetty-go/qwetty"
)

// A message is a job: the notice of an order, or else an answer in a chat.
type message struct {
	Key, ChatID string
	Order       *order
}

type order struct{ ID, Phone, Status string }

func (message) Kind() string { return "message" }

// send is safe to repeat, also after a crash.
func (s *shop) send(ctx context.Context, job *river.Job[message]) (err error) {
	m := job.Args
	if o := m.Order; o != nil {
		_, err = s.client.Messages.Notify(ctx, m.Key, o.Phone, qwetty.Notification{
			Text:       fmt.Sprintf("Your order %s is %s.", o.ID, o.Status),
			TemplateID: s.templateID, Variables: map[string]string{"order": o.ID, "status": o.Status},
		})
	} else {
		_, err = s.client.Messages.SendOnce(ctx, m.Key, m.ChatID, qwetty.MessageSendParams{Content: answer})
	}
	switch advice := qwetty.Advise(err); advice.Action {
	case qwetty.ActionDone:
		s.log.Info("sent", "job", m.Key)
		return nil
	case qwetty.ActionRetry:
		s.log.Warn("will try again", "job", m.Key, "error", err)
		return river.JobSnooze(advice.After) // a snooze uses up none of the job's attempts
	case qwetty.ActionBlocked:
		s.log.Error("will try again in an hour", "job", m.Key, "error", err)
		return river.JobSnooze(time.Hour)
	default:
		s.log.Error("gave up: a person should look at this job", "job", m.Key, "error", err)
		return river.JobCancel(err)
	}
}

// A catchUp is the job that answers what came while the shop was down.
type catchUp struct{}

func (catchUp) Kind() string { return "catch_up" }

func (s *shop) catchUp(ctx context.Context, _ *river.Job[catchUp]) error {
	var firstStart int64
	var cursor string
	if err := s.db.QueryRowContext(ctx, `SELECT first_start_ms, feed_cursor FROM shop_state`).Scan(&firstStart, &cursor); err != nil {
		return err
	}
	since := time.UnixMilli(firstStart)
	feed := s.client.Messages.Changes(qwetty.ChangesParams{Cursor: cursor, Since: since})
	for feed.More() {
		messages, err := feed.Next(ctx)
		if advice := qwetty.Advise(err); advice.Action == qwetty.ActionRetry {
			return river.JobSnooze(advice.After) // after an error, River would wait longer each time
		}
		for _, m := range messages {
			if err == nil && m.CreatedAt.After(since) && time.Since(m.CreatedAt) < 24*time.Hour { // or it is too late to answer
				err = s.webhook.Replay(ctx, m)
			}
		}
		if err != nil {
			return err // River tries again, from the cursor
		}
		if _, err := s.db.ExecContext(ctx, `UPDATE shop_state SET feed_cursor = $1`, feed.Cursor()); err != nil {
			return err
		}
	}
	return nil
}
