package qwetty

import (
	"context"
	"sync"
)

// A budget lets only so many attempts through. It comes before the limiter, so
// that a call beyond it fails without queueing.
type budget struct {
	next stage

	mu   sync.Mutex
	left int
}

func newBudget(next stage, n int) *budget { return &budget{next: next, left: n} }

func (b *budget) do(ctx context.Context, r *request) (*reply, error) {
	if !b.spend(1) {
		return nil, ErrBudgetSpent
	}
	before := r.attempts
	rep, err := b.next.do(ctx, r)
	if r.attempts == before {
		b.spend(-1) // it never got a slot
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	r.spent = b.left == 0
	return rep, err
}

func (b *budget) spend(n int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if n > b.left {
		return false
	}
	b.left -= n
	return true
}
