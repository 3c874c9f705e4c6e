package campaign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/qwetty-go/qwetty"
)

// A run that can finish nobody for this long stops.
const patience = 3 * time.Hour

// Run sends the template to everyone who does not have it, about five at a time, roughly in order
// and at low priority. It yields one result for each recipient, with a nil error: first for those
// who need no request. If any is [Pending], and only then, one more pair follows with the reason:
//
//   - The context has ended, the client was shut down, or [qwetty.Advise] says blocked.
//   - [ErrRefused]: the server refuses everybody.
//   - Nobody could be finished for three hours. That is advised as a retry. Run waits out a shorter
//     outage, also of the ledger.
//
// Once the context ends or the loop is left, Run starts no request, and waits only for the sends
// in flight. Run it again to go on. Runs may overlap, also across processes that share the ledger.
func (c *Campaign) Run(ctx context.Context) iter.Seq2[Result, error] {
	return func(yield func(Result, error) bool) {
		for _, result := range c.skipped {
			if !yield(result, nil) {
				return
			}
		}
		left, ok := c.yieldDone(ctx, yield)
		if !ok {
			return
		}
		r := &run{Campaign: c, tries: make(chan try, senders)}
		r.queue = queue{ready: left, threshold: firstThreshold, offset: rand.Float64()}
		if c.cfg.TryAll {
			r.queue.threshold += len(left) // which the refusals never reach
		}
		if !r.yieldTries(ctx, yield) || r.queue.isEmpty() {
			return
		}
		for _, row := range slices.Concat(r.queue.putOff, r.queue.ready) {
			if !yield(row.result(Pending, nil, nil), nil) {
				return
			}
		}
		yield(Result{}, r.stopped)
	}
}

// yieldDone reports those who have the message, so that an early stop does not call them pending.
// It returns the others, and false if the loop was left.
func (c *Campaign) yieldDone(ctx context.Context, yield func(Result, error) bool) (left []row, ok bool) {
	for i, row := range c.rows {
		m, err := c.client.Messages.Notified(ctx, c.cfg.Key, row.Phone)
		switch status := statusOf(m, err); {
		case status == Sent, status == Unknown:
			if !yield(row.result(status, m, err), nil) {
				return nil, false
			}
		case status == Pending && !isUnfinished(err):
			// Every later check would fail too. Notify makes the same check, and is retried.
			return append(left, c.rows[i:]...), true
		default:
			left = append(left, row)
		}
	}
	return left, true
}

// A run is the state of one loop over [Campaign.Run]. Only that loop's goroutine changes it.
type run struct {
	*Campaign
	queue    queue
	tries    chan try // has room for all that are in flight, so that none blocks after the loop is left
	inFlight int
	wg       sync.WaitGroup

	lastFailure error
	stopped     error // why it starts no more tries
}

// A try is one call of Notify that has returned.
type try struct {
	row
	began   time.Time
	message *qwetty.Message
	err     error
	posted  bool // this call sent a request with the message
}

// yieldTries sends until the queue is empty or the run has stopped. It returns false if the loop was left.
func (r *run) yieldTries(ctx context.Context, yield func(Result, error) bool) bool {
	defer r.wg.Wait()
	calls, cancel := context.WithCancel(ctx)
	defer cancel()
	giveUp := time.NewTimer(patience)
	defer giveUp.Stop()

	for {
		r.stopped = cmp.Or(r.stopped, ctx.Err())
		var wake <-chan time.Time
		ended := ctx.Done()
		if r.stopped == nil {
			wake = r.startTries(calls)
		} else {
			cancel()
			ended = nil // wait only for the tries in flight
		}
		if r.inFlight == 0 && wake == nil {
			return true
		}
		select {
		case t := <-r.tries:
			r.inFlight--
			status := statusOf(t.message, t.err)
			r.note(t, status)
			if status == Pending {
				continue
			}
			if !yield(t.result(status, t.message, t.err), nil) {
				return false
			}
			giveUp.Reset(patience)
		case <-giveUp.C:
			cause := cmp.Or(r.lastFailure, context.DeadlineExceeded) // either is advised as a retry
			r.stopped = cmp.Or(r.stopped, fmt.Errorf("campaign: nobody could be finished for three hours: %w", cause))
		case <-wake:
		case <-ended:
		}
	}
}

// startTries starts as many tries as the queue allows. If the next must wait, the channel says when it is due.
func (r *run) startTries(ctx context.Context) <-chan time.Time {
	for !r.queue.isEmpty() && r.inFlight < r.queue.maxInFlight() {
		row, wait := r.queue.take(time.Now())
		if wait > 0 {
			return time.After(wait)
		}
		r.inFlight++
		r.wg.Go(func() { r.tries <- r.notify(ctx, row) })
	}
	return nil
}

// notify makes one attempt. With more, a broken chat would hold a sender for ten minutes.
func (c *Campaign) notify(ctx context.Context, row row) try {
	began := time.Now()
	var response qwetty.Response
	n := qwetty.Notification{TemplateID: c.template.ID, Variables: row.variables}
	m, err := c.client.Messages.Notify(ctx, c.cfg.Key, row.Phone, n,
		qwetty.WithLowPriority(), qwetty.WithGracefulCancel(), qwetty.WithMaxAttempts(1), qwetty.WithResponse(&response))
	return try{row: row, began: began, message: m, err: err, posted: response.Attempts > 0}
}

// note tells the queue what a try shows about the server, and stops the run if later ones would be in vain.
func (r *run) note(t try, status Status) {
	switch {
	case status == Sent && t.posted: // another run's message shows nothing about the server now
		r.queue.noteSuccess()
	case status == Failed:
		r.queue.noteRefusal()
		if r.queue.refusesEverybody() {
			r.stopped = cmp.Or(r.stopped, fmt.Errorf("%w: %w", ErrRefused, t.err))
		}
	case status == Pending:
		advice := qwetty.Advise(t.err)
		r.queue.noteFailure(t.row, t.began, time.Now(), advice.After)
		r.lastFailure = t.err
		if advice.Action == qwetty.ActionBlocked || errors.Is(t.err, qwetty.ErrShutdown) {
			r.stopped = cmp.Or(r.stopped, t.err)
		}
	}
}
