// Package ledger has the code that all users of a qwetty.Ledger share: the
// compare-and-swap loop, the batching of changes, and the reading of records. A record
// that cannot be read is never overwritten.
package ledger

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"time"
)

// A Ledger has the methods of qwetty.Ledger, which this package cannot import.
type Ledger interface {
	Get(ctx context.Context, key string) ([]byte, error)
	Swap(ctx context.Context, key string, old, next []byte, keep time.Duration) (bool, error)
}

// A Timed ledger has a clock, as Redis does, and drops each value on time. So its
// records need not hold the callers' times.
type Timed interface {
	Ledger
	// TimeOfLastGet is what the ledger's own clock showed during the latest Get.
	TimeOfLastGet() time.Time
}

var (
	// ErrFailed marks every error of a ledger.
	ErrFailed = errors.New("the ledger failed")
	// ErrDamaged is for a record that cannot be read.
	ErrDamaged = Failed(errors.New("a record is damaged, or needs a newer version of this SDK"))
	// ErrClosed is from a ledger that will never work again.
	ErrClosed = errors.New("the client is closed")
)

// Failed marks err with ErrFailed, unless it is nil or marked already.
func Failed(err error) error {
	if err == nil || errors.Is(err, ErrFailed) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrFailed, err)
}

// Damaged is ErrDamaged for one key.
func Damaged(key string) error { return fmt.Errorf("%w: its key is %q", ErrDamaged, key) }

// Validate returns why a ledger, or a limiter or a store on one, can never work.
func Validate[T any](backend T) error {
	switch b := any(backend).(type) {
	case nil:
		return errors.New("the ledger is nil")
	case interface{ Validate() error }:
		return b.Validate()
	}
	return nil
}

// Key returns the ledger key for a name that the user chose. It hashes the name,
// because a user may well choose the API key, which must not be stored.
func Key(kind, name string) string {
	sum := sha256.Sum256([]byte(name))
	return kind + ":" + hex.EncodeToString(sum[:8])
}
