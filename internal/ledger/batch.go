package ledger

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// batchTimeout bounds one batch, and a caller's wait for it.
const batchTimeout = time.Second

// A Batcher applies the changes of one process to a record in batches, so that they
// do not conflict with each other. Changes never run at the same time.
type Batcher[R any] struct {
	Ledger Ledger
	Key    string

	mu         sync.Mutex
	pending    []job[R]
	isFlushing bool
}

type job[R any] struct {
	change func(*R) (keep time.Duration)
	done   chan error
}

// Do is UpdateRecord. The change may still be stored after Do has failed.
func (b *Batcher[R]) Do(ctx context.Context, change func(*R) (keep time.Duration)) error {
	j := job[R]{change, make(chan error, 1)}
	b.add(j)
	select { // a ledger may ignore its context
	case err := <-j.done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(batchTimeout):
		return Failed(fmt.Errorf("no answer within %v", batchTimeout))
	}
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
	for jobs := b.next(); len(jobs) > 0; jobs = b.next() {
		ctx, cancel := context.WithTimeout(context.Background(), batchTimeout)
		err := UpdateRecord(ctx, b.Ledger, b.Key, func(record *R) (keep time.Duration) {
			for _, j := range jobs {
				keep = max(keep, j.change(record))
			}
			return keep
		})
		cancel()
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
