package ledger

import (
	"context"
	"sync"
	"time"
)

const (
	// answerTimeout bounds one Get or Swap of a batch. The batch as a whole may take longer,
	// because a lost swap is an answer, and no sign of an outage.
	answerTimeout = time.Second
	// An answer is overdue after overdueFactor times the time of the last one, and never
	// before minOverdue.
	overdueFactor = 3
	minOverdue    = 50 * time.Millisecond
	// A ledger that takes longer than maxHealthy for an answer cannot serve several replicas
	// within their deadlines. If they kept waiting for it, most of their calls would fail.
	maxHealthy = 150 * time.Millisecond
)

// An answerTimer tells a ledger that is slow from one that has stopped answering.
// It follows one operation at a time.
type answerTimer struct {
	mu          sync.Mutex
	silentSince time.Time     // the start of the first operation since the last answer, or zero
	lastTook    time.Duration // of the last operation that was answered
}

// run runs one operation of a ledger, with a timeout.
func (a *answerTimer) run(ctx context.Context, operation func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	began := time.Now()
	a.asked(began)
	if err := operation(ctx); err != nil {
		return err
	}
	a.answered(time.Since(began))
	return nil
}

func (a *answerTimer) asked(now time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.silentSince.IsZero() {
		a.silentSince = now
	}
}

func (a *answerTimer) answered(took time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.silentSince, a.lastTook = time.Time{}, took
}

// silence returns for how long the ledger has owed an answer. An error is no answer.
func (a *answerTimer) silence() time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.silentSince.IsZero() {
		return 0
	}
	return time.Since(a.silentSince)
}

// isHealthy reports whether the last answer came quickly, and the next is not overdue.
func (a *answerTimer) isHealthy() bool {
	silence := a.silence()
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.lastTook <= maxHealthy && silence < max(overdueFactor*a.lastTook, minOverdue)
}

// timedOperations is a ledger whose operations all go through an answerTimer.
type timedOperations struct {
	ledger  Ledger
	answers *answerTimer
}

func (l timedOperations) Get(ctx context.Context, key string) (value []byte, err error) {
	err = l.answers.run(ctx, func(ctx context.Context) error {
		value, err = l.ledger.Get(ctx, key)
		return err
	})
	return value, err
}

func (l timedOperations) Swap(ctx context.Context, key string, old, next []byte, keep time.Duration) (swapped bool, err error) {
	err = l.answers.run(ctx, func(ctx context.Context) error {
		swapped, err = l.ledger.Swap(ctx, key, old, next, keep)
		return err
	})
	return swapped, err
}
