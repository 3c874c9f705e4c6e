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
	db    *sql.DB
	table string // quoted
	swaps atomic.Int64
}

func (l *sqlLedger) Get(ctx context.Context, key string) ([]byte, error) {
	return await(ctx, func() ([]byte, error) {
		return repeatOnConflict(ctx, func() ([]byte, error) { return l.read(ctx, key) })
	})
}

func (l *sqlLedger) read(ctx context.Context, key string) ([]byte, error) {
	var value []byte
	query := `SELECT ledger_value FROM ` + l.table + ` WHERE ledger_key = $1 AND expires_ms > $2`
	err := l.db.QueryRowContext(ctx, query, key, time.Now().UnixMilli()).Scan(&value)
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
		result, err := repeatOnConflict(ctx, func() (sql.Result, error) { return l.write(ctx, key, swapID, old, next, keep) })
		if err != nil {
			return false, err
		}
		rows, err := result.RowsAffected()
		return rows == 1, err
	})
}

// write is one statement, and so is atomic. database/sql may run it again after
// a lost reply: swap_id lets the second run see that the first one worked.
func (l *sqlLedger) write(ctx context.Context, key, swapID string, old, next []byte, keep time.Duration) (sql.Result, error) {
	now := time.Now().UnixMilli()
	expires := now + keep.Milliseconds() + 1 // rounded up
	switch {
	case next == nil:
		return l.db.ExecContext(ctx, `DELETE FROM `+l.table+` WHERE ledger_key = $1 AND ledger_value = $2 AND expires_ms > $3`,
			key, old, now)
	case old == nil:
		return l.db.ExecContext(ctx, `INSERT INTO `+l.table+` AS stored (ledger_key, ledger_value, swap_id, expires_ms)
			VALUES ($1, $2, $3, $4)
			ON CONFLICT (ledger_key) DO UPDATE SET ledger_value = $2, swap_id = $3, expires_ms = $4
			WHERE stored.expires_ms <= $5 OR stored.swap_id = $3`,
			key, next, swapID, expires, now)
	default:
		return l.db.ExecContext(ctx, `UPDATE `+l.table+` SET ledger_value = $1, swap_id = $2, expires_ms = $3
			WHERE ledger_key = $4 AND (ledger_value = $5 AND expires_ms > $6 OR swap_id = $2)`,
			next, swapID, expires, key, old, now)
	}
}

// sweepIfDue starts with the first swap, so that short-lived processes sweep too.
func (l *sqlLedger) sweepIfDue(ctx context.Context) {
	swaps := l.swaps.Add(1)
	if swaps%sweepEvery != 1 {
		return
	}
	// The outer test of expires_ms spares a row that was written again meanwhile.
	// An error is ignored: expired rows count as absent, and a later sweep gets them.
	_, _ = l.db.ExecContext(ctx, `DELETE FROM `+l.table+` WHERE expires_ms <= $1 AND ledger_key IN (
		SELECT ledger_key FROM `+l.table+` WHERE expires_ms <= $1 LIMIT $2)`, time.Now().UnixMilli(), sweepRows)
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
