package ledger

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// ErrBusy marks the end of a caller's context while the ledger was healthy. Either the
// caller had little time left, or other processes won the swaps.
var ErrBusy = errors.New("the ledger is busy")

// A Batcher collects the changes that one process makes to a record, and stores them
// together, so that they do not conflict with each other. Changes never run at the same time.
type Batcher[R any] struct {
	Ledger Ledger
	Key    string

	answers answerTimer

	mu         sync.Mutex
	pending    []job[R]
	isFlushing bool
}

type job[R any] struct {
	change func(*R) (keep time.Duration)
	done   chan error
}

// Do applies change to the record, as UpdateRecord does. It waits for as long as the ledger
// answers each operation within a second. The change may still be stored after Do has failed.
func (b *Batcher[R]) Do(ctx context.Context, change func(*R) (keep time.Duration)) error {
	j := job[R]{change, make(chan error, 1)}
	b.add(j)
	// The batch has timeouts too, but a ledger may ignore its context.
	for wait := answerTimeout; wait > 0; wait = answerTimeout - b.answers.silence() {
		select {
		case err := <-j.done:
			return err
		case <-ctx.Done():
			if b.answers.isHealthy() {
				return fmt.Errorf("%w: %w", ErrBusy, ctx.Err())
			}
			return ctx.Err()
		case <-time.After(wait):
		}
	}
	return Failed(fmt.Errorf("no answer within %v", answerTimeout))
}

func (b *Batcher[R]) add(j job[R]) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.pending = append(b.pending, j)
	if !b.isFlushing {
		b.isFlushing = true
		go b.flush()
	}
}

func (b *Batcher[R]) flush() {
	l := timedOperations{ledger: b.Ledger, answers: &b.answers}
	for jobs := b.next(); len(jobs) > 0; jobs = b.next() {
		err := UpdateRecord(context.Background(), l, b.Key, func(record *R) (keep time.Duration) {
			for _, j := range jobs {
				keep = max(keep, j.change(record))
			}
			return keep
		})
		for _, j := range jobs {
			j.done <- err
		}
	}
}

func (b *Batcher[R]) next() (jobs []job[R]) {
	b.mu.Lock()
	defer b.mu.Unlock()
	jobs, b.pending = b.pending, nil
	b.isFlushing = len(jobs) > 0
	return jobs
}
