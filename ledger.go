package qwetty

import (
	"context"
	"time"

	"github.com/qwetty-go/qwetty/internal/ledger"
)

// A Ledger stores values of up to 64 KiB atomically, which may be any bytes. It is the memory
// of Notify and SendOnce, [WithLowPriorityBudget], [NewSharedLimiter] and webhook.NewStore, and one
// can serve them all. Packages qwettysql and qwettyredis have one each, and any other
// database can implement it in a few lines. It must be safe for concurrent use, and must not
// lose a write that it has confirmed.
type Ledger interface {
	// Get returns the key's value, or nil if there is none.
	Get(ctx context.Context, key string) ([]byte, error)
	// Swap stores next if the value is still old, and reports whether it did. A
	// nil old means that the key is absent, and a nil next deletes it. The value
	// must be kept for at least keep, and may be dropped after that.
	Swap(ctx context.Context, key string, old, next []byte, keep time.Duration) (bool, error)
}

// NewMemoryLedger returns a ledger that lasts as long as the process. It is for
// tests: after a crash it cannot prevent a duplicate.
func NewMemoryLedger() Ledger { return ledger.NewMemory() }
