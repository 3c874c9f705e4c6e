// Package qwettysql keeps a [qwetty.Ledger] in a table of PostgreSQL, SQLite, MySQL or
// MariaDB. It imports no driver, and is tested with pgx, lib/pq, modernc.org/sqlite and
// github.com/go-sql-driver/mysql. Of MySQL and MariaDB, only MariaDB was tested.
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
//
// MySQL and MariaDB need autocommit, which is their default. A key there has at most 767
// bytes; the SDK's own keys are much shorter.
//
// Any isolation level works. A statement that the database undoes because of a concurrent
// transaction is repeated, for about 8 seconds at most.
package qwettysql

import (
	"context"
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
// not select a schema: set the connection's search_path for that, or in MySQL its database.
func NewLedger(ctx context.Context, db *sql.DB, table string) (qwetty.Ledger, error) {
	if db == nil {
		return nil, errors.New("qwettysql: the database is nil")
	}
	isText := utf8.ValidString(table) && !strings.Contains(table, "\x00")
	if !isText || strings.TrimSpace(table) == "" || len(table) > maxNameBytes {
		return nil, fmt.Errorf("qwettysql: the table's name %q must be 1 to %d bytes of UTF-8, not blank and without NUL", table, maxNameBytes)
	}
	return await(ctx, func() (qwetty.Ledger, error) { return open(ctx, db, table) })
}

func open(ctx context.Context, db *sql.DB, name string) (qwetty.Ledger, error) {
	t, err := tableIn(ctx, db, name)
	if err != nil {
		return nil, err
	}
	if err := ensureTable(ctx, db, t); err != nil {
		return nil, err
	}
	return &sqlLedger{table: t}, nil
}

// ensureTable creates the table only if it is missing, because the database user may
// have no right to create tables.
func ensureTable(ctx context.Context, db *sql.DB, t table) error {
	if checkTable(ctx, db, t) == nil {
		return nil
	}
	createErr := t.create(ctx)
	// Creating fails if another process was faster, so only a second check tells the result.
	if err := checkTable(ctx, db, t); err != nil {
		return fmt.Errorf("cannot create or use the table %s: %w", t.quotedName(), errors.Join(createErr, err))
	}
	return nil
}

func checkTable(ctx context.Context, db *sql.DB, t table) error {
	_, err := db.ExecContext(ctx, `SELECT ledger_key, ledger_value, swap_id, expires_ms FROM `+t.quotedName()+` WHERE 1 = 0`)
	return err
}
