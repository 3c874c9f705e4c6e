// Package qwettysql keeps a [qwetty.Ledger] in a table of PostgreSQL or SQLite.
// It imports no driver, and is tested with pgx,
// lib/pq and modernc.org/sqlite.
//
//	ledger, err := qwettysql.NewLedger(ctx, db, "qwetty_ledger")
//	...
//	c, err := qwetty.NewClient(qwetty.WithLedger(ledger))
//
// SQLite needs a file and a busy timeout, or concurrent calls fail. With
// modernc.org/sqlite, open "file:ledger.db?_pragma=busy_timeout(5000)&_pragma=journal_mode(wal)".
// A write to the ledger then waits while a transaction of your own is open.
//
// Behind pgbouncer's transaction mode, add default_query_exec_mode=exec to the URL for
// pgx, and binary_parameters=yes for lib/pq.
package qwettysql

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/qwetty-go/qwetty"
)

// maxNameBytes is PostgreSQL's limit. It would cut a longer name without an
// error, so that two ledgers could share one table.
const maxNameBytes = 63

// NewLedger returns a ledger in the named table, which it creates if it is
// missing. Several processes may do that at once. Once the table exists, the
// ledger needs only SELECT, INSERT, UPDATE and DELETE on it. It deletes expired
// rows as it writes, by the clock of this process.
//
// The name is used exactly as given, and has at most 63 bytes. A dot in it does
// not select a schema: set the connection's search_path for that.
func NewLedger(ctx context.Context, db *sql.DB, table string) (qwetty.Ledger, error) {
	if db == nil {
		return nil, errors.New("qwettysql: the database is nil")
	}
	isText := utf8.ValidString(table) && !strings.Contains(table, "\x00")
	if !isText || strings.TrimSpace(table) == "" || len(table) > maxNameBytes {
		return nil, fmt.Errorf("qwettysql: the table's name %q must be 1 to %d bytes of UTF-8, not blank and without NUL", table, maxNameBytes)
	}
	l := &sqlLedger{db: db, table: `"` + strings.ReplaceAll(table, `"`, `""`) + `"`}
	_, err := await(ctx, func() (struct{}, error) { return struct{}{}, l.ensureTable(ctx) })
	if err != nil {
		return nil, err
	}
	return l, nil
}

// ensureTable looks before it creates, as the user may have no right to create.
func (l *sqlLedger) ensureTable(ctx context.Context) error {
	if l.checkTable(ctx) == nil {
		return nil
	}
	createErr := l.createTable(ctx)
	// That fails if another process was faster, so only the check counts.
	if err := l.checkTable(ctx); err != nil {
		return fmt.Errorf("cannot create or use the table %s: %w", l.table, errors.Join(createErr, err))
	}
	return nil
}

func (l *sqlLedger) checkTable(ctx context.Context) error {
	_, err := l.db.ExecContext(ctx, `SELECT ledger_key, ledger_value, swap_id, expires_ms FROM `+l.table+` WHERE 1 = 0`)
	return err
}

// createTable makes format 1. Its columns are its version: another format needs
// other names, and must keep reading these.
func (l *sqlLedger) createTable(ctx context.Context) error {
	tx, err := l.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	_, err = tx.ExecContext(ctx, `CREATE TABLE `+l.table+` (
		ledger_key TEXT PRIMARY KEY, ledger_value BYTEA NOT NULL, swap_id TEXT NOT NULL, expires_ms BIGINT NOT NULL)`)
	if err != nil {
		return err
	}
	// The table's name plus a suffix could be too long, so the index has a hash.
	hash := sha256.Sum256([]byte(l.table))
	_, err = tx.ExecContext(ctx, fmt.Sprintf(`CREATE INDEX IF NOT EXISTS qwetty_expires_%x ON %s (expires_ms)`, hash[:8], l.table))
	if err != nil {
		return err
	}
	return tx.Commit()
}
