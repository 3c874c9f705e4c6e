package qwetty

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/qwetty-go/qwetty/internal/ledger"
)

// Low-priority requests are counted by the half-day, to keep the record small. A half-day's
// requests come free 32 days after it began, so that even its last is counted for over 31 days.
const (
	budgetStep = 12 * time.Hour
	budgetSpan = 32 * 24 * time.Hour
	budgetKey  = "budget"
	// refundTimeout bounds the write that gives back a request, whose caller may have gone.
	refundTimeout = 5 * time.Second
)

// WithLowPriorityBudget lets the calls with [WithLowPriority] make n requests in any 31
// days, over all processes that share the ledger of [WithLedger]. That keeps the rest of
// the monthly quota for other calls. Retries, reads and pages count too.
//
// Past the budget such a call sends nothing, and fails with [ErrBudgetSpent]. If the
// ledger fails, it sends nothing either, and may be retried.
func WithLowPriorityBudget(n int) Option {
	return clientOption(func(c *config) error {
		c.lowBudget = n
		return require(n >= 0, "WithLowPriorityBudget: the budget is negative")
	})
}

// LowPriorityBudgetLeft returns how many requests [WithLowPriorityBudget] still allows. It
// reads the ledger, and sends nothing.
func (c *Client) LowPriorityBudgetLeft(ctx context.Context) (left int, err error) {
	if c.lowBudget == nil {
		return 0, invalidf("LowPriorityBudgetLeft needs WithLowPriorityBudget")
	}
	ctx, callClock := c.clock.Begin(ctx)
	defer callClock.End()
	err = ledger.UpdateRecord(ctx, c.lowBudget.ledger, budgetKey, func(r *budgetRecord) time.Duration {
		left = max(c.lowBudget.limit-r.countAt(callClock.Now()), 0)
		return ledger.Unchanged
	})
	return left, err
}

type lowBudget struct {
	ledger Ledger
	limit  int
	turn   chan struct{} // keeps the client's own callers from conflicting in the ledger
}

type budgetRecord struct {
	Format int `json:"format"`
	// Spent has the requests of each half-day, under the Unix time when they come free.
	Spent map[int64]uint32 `json:"spent"`
}

func (r *budgetRecord) countAt(now time.Time) (count int) {
	for free, n := range r.Spent {
		if free > now.Unix() {
			count += int(n)
		}
	}
	return count
}

// take counts one request, and returns the function that gives it back.
func (b *lowBudget) take(ctx context.Context, now time.Time) (refund func(), _ error) {
	free := now.Truncate(budgetStep).Add(budgetSpan).Unix()
	var refusal error
	err := b.update(ctx, func(r *budgetRecord) time.Duration {
		refusal = r.refusal(now, b.limit)
		if refusal != nil {
			return ledger.Unchanged
		}
		if r.Spent == nil {
			r.Spent = map[int64]uint32{}
		}
		maps.DeleteFunc(r.Spent, func(free int64, _ uint32) bool { return free <= now.Unix() })
		r.Spent[free]++
		return budgetSpan
	})
	return func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), refundTimeout)
		defer cancel()
		_ = b.update(ctx, func(r *budgetRecord) time.Duration { // if this fails, the budget is one short
			if r.Spent[free] > 0 {
				r.Spent[free]--
			}
			return budgetSpan
		})
	}, cmp.Or(err, refusal)
}

// refusal returns nil if the limit allows another request.
func (r *budgetRecord) refusal(now time.Time, limit int) error {
	if r.countAt(now) < limit {
		return nil
	}
	for _, unix := range slices.Sorted(maps.Keys(r.Spent)) {
		if free := time.Unix(unix, 0).UTC(); r.countAt(free) < limit {
			return fmt.Errorf("%w: low-priority calls may make %d requests in 31 days, and more come free at %s", ErrBudgetSpent, limit, free.Format(time.RFC3339))
		}
	}
	return fmt.Errorf("%w: low-priority calls may make no requests", ErrBudgetSpent)
}

func (b *lowBudget) update(ctx context.Context, change func(*budgetRecord) time.Duration) error {
	select {
	case b.turn <- struct{}{}:
		defer func() { <-b.turn }()
		return ledger.UpdateRecord(ctx, b.ledger, budgetKey, change)
	case <-ctx.Done():
		return ledger.Failed(ctx.Err())
	}
}
