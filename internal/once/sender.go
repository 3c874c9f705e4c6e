package once

import (
	"context"
	"crypto/rand"
	"sync/atomic"
	"time"

	"github.com/qwetty-go/qwetty/internal/clock"
	"github.com/qwetty-go/qwetty/internal/ledger"
)

// A Sender is what the jobs of one client share.
type Sender struct {
	ledger  *watchedLedger
	process string // names this client's clock in the ledger
	// The ledger alone would keep the promise, but not the order of the calls to a chat.
	lines   clock.Lines[line]
	rowSkew atomic.Pointer[time.Duration] // from the latest send that was answered
}

// Low-priority calls have a line of their own, so that a campaign does not hold up an urgent one.
type line struct {
	chatID      string
	lowPriority bool
}

// NewSender returns a sender that remembers in l.
func NewSender(l ledger.Ledger) *Sender {
	return &Sender{ledger: &watchedLedger{Ledger: l}, process: rand.Text()}
}

// A watchedLedger knows whether its last write failed.
type watchedLedger struct {
	ledger.Ledger
	writeFailed atomic.Bool
}

func (l *watchedLedger) Swap(ctx context.Context, key string, old, next []byte, keep time.Duration) (bool, error) {
	swapped, err := l.Ledger.Swap(ctx, key, old, next, keep)
	l.writeFailed.Store(err != nil)
	return swapped, err
}

// checkWrites tries a write if the last one failed. Nothing can be sent while the ledger is
// read-only, so a job should not spend requests on finding its chat.
func (l *watchedLedger) checkWrites(ctx context.Context) error {
	if !l.writeFailed.Load() {
		return nil
	}
	_, err := l.Swap(ctx, "probe:"+rand.Text(), nil, []byte("{}"), time.Minute)
	return ledger.Failed(err)
}
