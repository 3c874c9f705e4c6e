// Package ledger has what all users of a qwetty.Ledger share.
package ledger

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// A Ledger is qwetty.Ledger.
type Ledger interface {
	Get(ctx context.Context, key string) ([]byte, error)
	Swap(ctx context.Context, key string, old, next []byte, keep time.Duration) (bool, error)
}

// maxConflicts lost swaps in a row mean that the ledger is broken.
const maxConflicts = 100

var (
	// ErrFailed marks every error of a ledger.
	ErrFailed = errors.New("the ledger failed")
	// ErrDamaged is for a record that cannot be read. Such a record is never overwritten.
	ErrDamaged = Failed(errors.New("a record is damaged, or needs a newer version of this SDK"))
)

// Failed marks err with ErrFailed, unless it is nil or marked already.
func Failed(err error) error {
	if err == nil || errors.Is(err, ErrFailed) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrFailed, err)
}

// Retry is the loop around every compare-and-swap. It calls try until that is done or fails.
func Retry(try func() (done bool, err error)) error {
	for range maxConflicts {
		if done, err := try(); done || err != nil {
			return err
		}
	}
	return Failed(errors.New("it refuses every Swap"))
}
