package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/qwetty-go/qwetty"
)

// replyWindow is how long WhatsApp and Instagram allow an answer to a customer's message.
const replyWindow = 24 * time.Hour

// A catchUp is the job that answers the messages that came while the shop was down.
type catchUp struct{}

func (catchUp) Kind() string { return "catch_up" }

// A catchUpChat is the job that tries again one chat in which a catchUp failed. The
// catchUp can then move its cursor on, so that one bad chat holds up no other.
type catchUpChat struct {
	ChatID string
	Since  time.Time
}

func (catchUpChat) Kind() string { return "catch_up_chat" }

func (s *shop) catchUp(ctx context.Context, job *river.Job[catchUp]) error {
	var firstStart int64
	var cursor string
	if err := s.db.QueryRowContext(ctx, `SELECT first_start_ms, feed_cursor FROM shop_state`).Scan(&firstStart, &cursor); err != nil {
		return s.backOff(job.JobRow, err)
	}
	var failures []error
	defer func() {
		if len(failures) > 0 {
			s.log.Error("the catch-up failed in some chats, which get jobs of their own", "error", errors.Join(failures...))
		}
	}()

	since := time.UnixMilli(firstStart)
	feed := s.client.Messages.Changes(qwetty.ChangesParams{Cursor: cursor, Since: since})
	for feed.More() {
		var chatID string
		messages, err := feed.Next(ctx)
		if err != nil {
			chatID = feed.Skip()
			if chatID == "" || !s.canReadChats(ctx) { // the fault is not in one chat, so the rest would fail too
				return s.retryRead(job.JobRow, err)
			}
		} else if len(messages) > 0 {
			chatID = messages[0].ChatID // a batch is of one chat
			err = s.replay(ctx, messages, since)
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("chat %s: %w", chatID, err))
			if err := s.queue(ctx, catchUpChat{ChatID: chatID, Since: since}); err != nil {
				return s.backOff(job.JobRow, err)
			}
		}
		if _, err := s.db.ExecContext(ctx, `UPDATE shop_state SET feed_cursor = $1`, feed.Cursor()); err != nil {
			return s.backOff(job.JobRow, err)
		}
	}
	return nil
}

func (s *shop) catchUpChat(ctx context.Context, job *river.Job[catchUpChat]) error {
	var messages []qwetty.Message
	for m, err := range s.client.Messages.All(ctx, job.Args.ChatID, qwetty.MessageListParams{}) {
		if err != nil {
			return s.retryRead(job.JobRow, err)
		}
		if !isRecent(m, job.Args.Since) {
			break // the newest come first
		}
		messages = append(messages, m)
	}
	if err := s.replay(ctx, messages, job.Args.Since); err != nil {
		return s.backOff(job.JobRow, err)
	}
	return nil
}

// replay gives each recent message to the webhook's callback, unless it was handled before. It
// goes on after a failure, and returns all failures together.
func (s *shop) replay(ctx context.Context, messages []qwetty.Message, since time.Time) error {
	var failures []error
	for _, m := range messages {
		if !isRecent(m, since) {
			continue
		}
		if err := s.webhook.Replay(ctx, m); err != nil {
			failures = append(failures, fmt.Errorf("message %s: %w", m.ID, err))
		}
	}
	return errors.Join(failures...)
}

// isRecent reports whether m came after since, and can still be answered.
func isRecent(m qwetty.Message, since time.Time) bool {
	return m.CreatedAt.After(since) && time.Since(m.CreatedAt) < replyWindow
}

func (s *shop) canReadChats(ctx context.Context) bool {
	_, err := s.client.Chats.List(ctx, qwetty.ListParams{Limit: 1})
	return err == nil
}

// retryRead runs a job again after a failed read, which is always safe to repeat. It snoozes
// where the SDK names a wait: River's backoff would slow a long catch-up that only met the rate limit.
func (s *shop) retryRead(job *rivertype.JobRow, err error) error {
	if advice := qwetty.Advise(err); advice.Action == qwetty.ActionRetry {
		return s.snooze(job, advice.After, err)
	}
	return s.backOff(job, err)
}
