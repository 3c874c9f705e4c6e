package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"time"
)

const (
	// Format is the version of every JSON record. Releases run side by side during a
	// deployment, so fields may be added, but none may change.
	Format = 1
	// Unchanged means "store nothing". A change returns it in place of the time to keep its result.
	Unchanged time.Duration = 0
	// maxConflicts lost swaps in a row mean that the ledger is broken.
	maxConflicts = 100
	// maxConflictWait is so short that the wait need not watch a context.
	maxConflictWait = 50 * time.Millisecond
)

// Retry is the loop around every compare-and-swap. It calls try until that is done or fails.
func Retry(try func() (done bool, err error)) error {
	for conflicts := range maxConflicts {
		began := time.Now()
		if done, err := try(); done || err != nil {
			return err
		}
		time.Sleep(conflictWait(conflicts, time.Since(began)))
	}
	return Failed(errors.New("it refuses every Swap"))
}

// conflictWait returns a random wait, so that writers who lost together do not meet again.
// It grows with the earlier conflicts, by a tenth of a try's time for each: a fixed
// step would be too long for a ledger in memory, and too short for a distant one.
func conflictWait(earlier int, tryTook time.Duration) time.Duration {
	longest := min(time.Duration(earlier)*tryTook/10, maxConflictWait)
	return rand.N(longest + 1)
}

// Update stores what change makes of a key's value. It runs change again if another writer was first.
func Update(ctx context.Context, l Ledger, key string, change func(old []byte) (next []byte, keep time.Duration, err error)) error {
	return Retry(func() (bool, error) {
		old, err := l.Get(ctx, key)
		if err != nil {
			return false, Failed(err)
		}
		next, keep, err := change(old)
		if err != nil || keep == Unchanged {
			return true, err
		}
		swapped, err := l.Swap(ctx, key, old, next, keep)
		return swapped, Failed(err)
	})
}

// UpdateRecord is Update for a JSON record.
func UpdateRecord[R any](ctx context.Context, l Ledger, key string, change func(*R) (keep time.Duration)) error {
	return Update(ctx, l, key, func(old []byte) ([]byte, time.Duration, error) {
		record, err := Decode[R](key, old)
		if err != nil {
			return nil, Unchanged, err
		}
		keep := change(&record)
		next, err := json.Marshal(record)
		return next, keep, err
	})
}

// Decode reads a JSON record, whose field "format" must be Format. For nil data it
// returns a new record, with only that field set.
func Decode[R any](key string, data []byte) (record R, _ error) {
	var header struct{ Format int }
	if data == nil {
		data, _ = json.Marshal(map[string]int{"format": Format})
	}
	if json.Unmarshal(data, &header) != nil || header.Format != Format || json.Unmarshal(data, &record) != nil {
		return record, Damaged(key)
	}
	return record, nil
}
