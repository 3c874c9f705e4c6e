package qwettysql

import (
	"bytes"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/qwetty-go/qwetty/internal/ledger"
)

// One swap in sweepEvery first deletes up to sweepRows expired rows. So rows are
// deleted faster than they are added, and no swap waits long.
const (
	sweepEvery = 100
	sweepRows  = 1000
)

type sqlLedger struct {
	table table
	swaps atomic.Int64
}

func (l *sqlLedger) Get(ctx context.Context, key string) ([]byte, error) {
	return await(ctx, func() ([]byte, error) {
		return repeatOnConflict(ctx, func() ([]byte, error) { return l.read(ctx, key) })
	})
}

func (l *sqlLedger) read(ctx context.Context, key string) ([]byte, error) {
	value, err := l.table.read(ctx, key, time.Now().UnixMilli())
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return nil, nil
	case err != nil:
		return nil, err
	case value == nil:
		return []byte{}, nil // SQLite reads an empty value as nil, which would mean absent
	}
	return value, nil
}

func (l *sqlLedger) Swap(ctx context.Context, key string, old, next []byte, keep time.Duration) (bool, error) {
	if old == nil && next == nil {
		value, err := l.Get(ctx, key)
		return err == nil && value == nil, err
	}
	// The statement may outlive this call, so it gets copies.
	old, next = bytes.Clone(old), bytes.Clone(next)
	return await(ctx, func() (bool, error) {
		l.sweepIfDue(ctx)
		swapID := rand.Text()
		return repeatOnConflict(ctx, func() (bool, error) { return l.write(ctx, key, swapID, old, next, keep) })
	})
}

func (l *sqlLedger) write(ctx context.Context, key, swapID string, old, next []byte, keep time.Duration) (bool, error) {
	now := time.Now().UnixMilli()
	expires := now + keep.Milliseconds() + 1 // rounded up
	r := row{key: key, value: next, swapID: swapID, expires: expires}
	switch {
	case next == nil:
		return l.table.delete(ctx, key, old, now)
	case old == nil:
		return l.table.insert(ctx, r, now)
	default:
		return l.table.update(ctx, r, old, now)
	}
}

// sweepIfDue deletes expired rows before one swap in sweepEvery. It begins with the
// first swap, so that short-lived processes delete some too.
func (l *sqlLedger) sweepIfDue(ctx context.Context) {
	swaps := l.swaps.Add(1)
	if swaps%sweepEvery != 1 {
		return
	}
	// An error is ignored: expired rows count as absent, and a later sweep gets them.
	_ = l.table.sweep(ctx, time.Now().UnixMilli(), sweepRows)
}

// await runs f, and returns early if ctx ends. Drivers do not always do that:
// SQLite waits out its busy timeout, and lib/pq waits for a stalled server.
func await[T any](ctx context.Context, f func() (T, error)) (T, error) {
	var value, zero T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = f()
		done <- err
	}()
	select {
	case err := <-done:
		if err == nil {
			return value, nil
		}
		if errors.Is(err, errDatabaseClosed()) {
			return zero, fmt.Errorf("qwettysql: %w: %w", ledger.ErrClosed, err)
		}
		if ctx.Err() == nil {
			return zero, fmt.Errorf("qwettysql: %w", err)
		}
	case <-ctx.Done():
	}
	return zero, fmt.Errorf("qwettysql: %w", ctx.Err())
}

// errDatabaseClosed returns the error of a closed [sql.DB]. database/sql does
// not export it, so it is taken from a database that was never connected.
var errDatabaseClosed = sync.OnceValue(func() error {
	db := sql.OpenDB(nil)
	_ = db.Close() // it has no connection that could fail to close
	return db.Ping()
})
