package main

import (
	"context"
	"fmt"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/qwetty-go/qwetty"
)

// maxJobAge ends a job that keeps failing. River does not count a snooze as an
// attempt, so without this limit a job could snooze forever.
const maxJobAge = 3 * 24 * time.Hour

// A message is a job that sends the notice of an order or, without an Order, an answer in a chat.
type message struct {
	Key, ChatID string
	Order       *order
}

type order struct{ ID, Phone, Status string }

func (message) Kind() string { return "message" }

// send works on a message job. It is safe to repeat, also after a crash, as a key sends only once.
func (s *shop) send(ctx context.Context, job *river.Job[message]) error {
	sent, err := s.sendOnce(ctx, job.Args)
	if err == nil {
		s.log.Info("sent", "job", job.Args.Key, "message", sent.ID)
		return nil
	}
	err = fmt.Errorf("%s: %w", job.Args.Key, err)
	switch advice := qwetty.Advise(err); advice.Action {
	case qwetty.ActionRetry:
		return s.snooze(job.JobRow, advice.After, err)
	case qwetty.ActionBlocked:
		s.log.Error("blocked: check the API key and the quota", "error", err)
		return s.snooze(job.JobRow, time.Hour, err)
	default: // ActionReview and ActionFail: another try would not help, and might send twice
		return s.giveUp(job.JobRow, err)
	}
}

func (s *shop) sendOnce(ctx context.Context, m message) (*qwetty.Message, error) {
	o := m.Order
	if o == nil {
		return s.client.Messages.SendOnce(ctx, m.Key, m.ChatID, qwetty.MessageSendParams{Content: answer})
	}
	return s.client.Messages.Notify(ctx, m.Key, o.Phone, qwetty.Notification{
		Text:       fmt.Sprintf("Your order %s is %s.", o.ID, o.Status),
		TemplateID: s.templateID,
		Variables:  map[string]string{"order": o.ID, "status": o.Status},
	})
}

// snooze makes River run a job again after wait, unless the job is too old.
func (s *shop) snooze(job *rivertype.JobRow, wait time.Duration, cause error) error {
	if time.Since(job.CreatedAt) > maxJobAge {
		return s.giveUp(job, cause)
	}
	s.log.Warn("will try again", "job_id", job.ID, "after", wait, "error", cause)
	return river.JobSnooze(wait)
}

// backOff makes River run a job again after River's own growing wait, unless the job is too old.
func (s *shop) backOff(job *rivertype.JobRow, cause error) error {
	if time.Since(job.CreatedAt) > maxJobAge {
		return s.giveUp(job, cause)
	}
	s.log.Warn("will try again", "job_id", job.ID, "error", cause)
	return cause
}

// giveUp cancels a job. It stays in River's table with its cause, for a person to look at.
func (s *shop) giveUp(job *rivertype.JobRow, cause error) error {
	s.log.Error("gave up: a person should look at this job", "job_id", job.ID, "error", cause)
	return river.JobCancel(cause)
}
