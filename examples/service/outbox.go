package main

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"sync"
	"time"

	"github.com/qwetty-go/qwetty"
)

const (
	workers    = 4
	queueSize  = 2500 // for each worker
	retryPause = time.Minute
	quotaPause = time.Hour
)

// A job is one message that a customer should get once.
type job struct {
	key    string // the same for a job that is delivered twice
	chatID string
	// compose runs just before each try, as the right message depends on the time.
	compose func(context.Context) (qwetty.MessageSendParams, error)
}

type outcome string

const (
	pending outcome = "pending"
	sent    outcome = "sent"
	unknown outcome = "unknown" // for a person to look at; never sent again
	failed  outcome = "failed"  // surely not sent; the job may be added again
)

// An outbox sends each job at most once, and those of one chat in order.
//
// Its ledger is a map, to keep the example small. In production make it a table
// with a unique key, and store "unknown" before each send, so that a crash in
// the middle of one cannot lead to a second.
type outbox struct {
	client *qwetty.Client
	log    *slog.Logger
	queues [workers]chan job
	abort  context.CancelFunc
	done   sync.WaitGroup

	mu     sync.Mutex
	ledger map[string]outcome
	closed bool
}

func newOutbox(client *qwetty.Client, log *slog.Logger) *outbox {
	// Not the signal's context: cancelling a send leaves its outcome unknown.
	ctx, abort := context.WithCancel(context.Background())
	o := &outbox{client: client, log: log, abort: abort, ledger: map[string]outcome{}}
	for i := range workers {
		o.queues[i] = make(chan job, queueSize)
		o.done.Go(func() {
			for j := range o.queues[i] {
				o.record(j, o.deliver(ctx, j))
			}
		})
	}
	return o
}

// add queues a job, unless it is known already.
func (o *outbox) add(j job) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	// A chat keeps to one worker, or "delivered" could overtake "shipped".
	queue := o.queues[crc32.ChecksumIEEE([]byte(j.chatID))%workers]
	switch before, known := o.ledger[j.key]; {
	case known && before != failed:
		return nil
	case o.closed || len(queue) == cap(queue):
		return errors.New("the outbox takes no more; try again later")
	}
	o.ledger[j.key] = pending
	queue <- j
	return nil
}

// deliver repeats a job only after errors that prove it was not sent.
func (o *outbox) deliver(ctx context.Context, j job) outcome {
	for {
		params, err := j.compose(ctx)
		if err == nil {
			_, err = o.client.Messages.Send(ctx, j.chatID, params)
		}
		if err == nil {
			return sent
		}
		o.log.Warn("a try failed", "job", j.key, "error", err)

		var quota *qwetty.QuotaExceededError
		pause := retryPause
		switch {
		case errors.Is(err, qwetty.ErrOutcomeUnknown):
			return unknown
		case ctx.Err() != nil:
			return pending
		case errors.As(err, &quota):
			pause = quotaPause // until the month ends or the plan is raised
		case !qwetty.IsRetryable(err):
			return failed
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return pending
		}
	}
}

func (o *outbox) record(j job, result outcome) {
	o.log.Info("job ended", "job", j.key, "outcome", result)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.ledger[j.key] = result
}

// close finishes the queued jobs, or gives up on them when ctx ends.
func (o *outbox) close(ctx context.Context) error {
	o.mu.Lock()
	if !o.closed {
		o.closed = true
		for _, queue := range o.queues {
			close(queue)
		}
	}
	o.mu.Unlock()
	defer o.abort()
	defer context.AfterFunc(ctx, o.abort)()
	o.done.Wait()
	if n := o.count(pending); n > 0 {
		return fmt.Errorf("%d messages were not sent", n)
	}
	return nil
}

func (o *outbox) count(want outcome) (n int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, got := range o.ledger {
		if got == want {
			n++
		}
	}
	return n
}
