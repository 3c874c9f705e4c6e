package testkit

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/qwetty-go/qwetty"
)

// A CountingLedger counts the operations on a ledger, also those that fail.
type CountingLedger struct {
	qwetty.Ledger
	Operations atomic.Int64
}

// Get implements [qwetty.Ledger].
func (l *CountingLedger) Get(ctx context.Context, key string) ([]byte, error) {
	l.Operations.Add(1)
	return l.Ledger.Get(ctx, key)
}

// Swap implements [qwetty.Ledger].
func (l *CountingLedger) Swap(ctx context.Context, key string, old, next []byte, keep time.Duration) (bool, error) {
	l.Operations.Add(1)
	return l.Ledger.Swap(ctx, key, old, next, keep)
}
