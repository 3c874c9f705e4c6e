package once

import (
	"context"
	"errors"
	"time"

	"github.com/qwetty-go/qwetty"
)

const (
	// A job that needs more runs, or a call that takes longer, counts as never ending.
	maxRuns     = 40
	maxCallTime = 6 * time.Hour
)

// A method is a way to send a job's message.
type method struct {
	name  string
	send  func(context.Context, *qwetty.Client, *job) (*qwetty.Message, error)
	retry func(error) bool
}

var (
	sendOnce = method{"SendOnce", func(ctx context.Context, c *qwetty.Client, j *job) (*qwetty.Message, error) {
		return c.Messages.SendOnce(ctx, j.key, j.chat, j.params)
	}, isKept}

	send = method{"Send", func(ctx context.Context, c *qwetty.Client, j *job) (*qwetty.Message, error) {
		return c.Messages.Send(ctx, j.chat, j.params)
	}, isKept}

	atLeastOnce = method{"WithAtLeastOnce", func(ctx context.Context, c *qwetty.Client, j *job) (*qwetty.Message, error) {
		return c.Messages.Send(ctx, j.chat, j.params, qwetty.WithAtLeastOnce())
	}, func(err error) bool { return isKept(err) || errors.Is(err, qwetty.ErrOutcomeUnknown) }}
)

// isKept reports whether a queue that follows Advise runs the job again.
func isKept(err error) bool {
	action := qwetty.Advise(err).Action
	return action == qwetty.ActionRetry || action == qwetty.ActionBlocked
}

// run is a job queue that delivers each job at least once. It returns when
// nothing is left to happen.
func (w *world) run() {
	for _, j := range w.jobs {
		w.scheduleOthers(j)
		w.after(j.due, func() { w.deliver(j) })
		repeatAtOnce, repeatLater := w.chance(w.repeatAtOnce), w.chance(w.repeatLater)
		if repeatAtOnce {
			w.after(j.due+w.between(0, time.Second), func() { w.deliver(j) })
		}
		if repeatLater {
			w.after(j.due+w.between(time.Minute, time.Hour), func() { w.deliver(j) })
		}
	}
	w.running.Wait()
}

// deliver runs j until a process reports a final result.
func (w *world) deliver(j *job) {
	for range maxRuns {
		c := w.runOnce(j)
		if c.ended.Sub(c.began) >= maxCallTime {
			break
		}
		final := c.reported && (c.err == nil || !w.method.retry(c.err))
		if final || j.abandoned {
			return
		}
		time.Sleep(w.between(5*time.Second, 90*time.Second))
	}
	w.locked(func() { j.stuck = true })
}

func (w *world) runOnce(j *job) *call {
	c := &call{job: j, process: w.anyProcess(), began: time.Now()}
	w.locked(func() { j.calls = append(j.calls, c) })
	timeout := maxCallTime
	short := w.chance(w.shortDeadline)
	if short {
		timeout = w.between(100*time.Millisecond, time.Minute)
	}
	ctx, cancel := context.WithTimeout(context.WithValue(c.process.alive, callKey{}, c), timeout)
	defer cancel()

	w.note(c, "called with a timeout of %v", timeout)
	c.message, c.err = w.method.send(ctx, c.process.client, j)
	c.ended = time.Now()
	c.reported = w.step(c) == nil
	switch {
	case !c.reported:
		w.note(c, "crashed")
	case c.err != nil:
		w.note(c, "returned %v", c.err)
	default:
		w.note(c, "returned %s", c.message.ID)
	}
	return c
}
