package qwettysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// A table is the ledger's table, and runs the statements that differ between databases.
// Times are Unix milliseconds. A row whose time has expired counts as absent.
type table interface {
	// quotedName is the name as it stands in a statement.
	quotedName() string
	create(ctx context.Context) error
	// read returns the key's value, or sql.ErrNoRows.
	read(ctx context.Context, key string, now int64) (value []byte, err error)
	// insert stores the row if its key is absent, and reports whether it did.
	insert(ctx context.Context, r row, now int64) (bool, error)
	// update stores the row if its key has the value old, and reports whether it did.
	update(ctx context.Context, r row, old []byte, now int64) (bool, error)
	// delete removes the key if it has the value old, and reports whether it did.
	delete(ctx context.Context, key string, old []byte, now int64) (bool, error)
	// sweep deletes up to limit expired rows.
	sweep(ctx context.Context, now int64, limit int) error
}

// A row is what a swap stores.
type row struct {
	key     string
	value   []byte
	swapID  string // random, and the same in every try of one swap
	expires int64
}

// tableIn returns the named table in the dialect of db. It asks the server, because
// the driver's type tells nothing once a tracing library has wrapped it.
func tableIn(ctx context.Context, db *sql.DB, name string) (table, error) {
	// Without this, a server that is down would be reported as an unknown database.
	if err := db.PingContext(ctx); err != nil {
		return nil, err
	}
	// Only MySQL and MariaDB run what stands in such a comment.
	var sum int
	mysqlErr := db.QueryRowContext(ctx, `SELECT 1 /*! + 1 */`).Scan(&sum)
	if mysqlErr == nil && sum == 2 {
		return newMySQLTable(ctx, db, name)
	}
	// PostgreSQL is asked before SQLite, as it would log the statement that it does not know.
	_, postgresErr := db.ExecContext(ctx, `SELECT current_setting('server_version')`)
	if postgresErr == nil {
		return newPostgresTable(db, name), nil
	}
	_, sqliteErr := db.ExecContext(ctx, `SELECT sqlite_version()`)
	if sqliteErr == nil {
		return newPostgresTable(db, name), nil
	}
	return nil, fmt.Errorf("the database must be PostgreSQL, SQLite, MySQL or MariaDB, and answers as none of them: %w",
		errors.Join(mysqlErr, postgresErr, sqliteErr))
}

// changeRow runs a statement, and reports whether it changed a row.
func changeRow(ctx context.Context, db *sql.DB, query string, args ...any) (bool, error) {
	result, err := db.ExecContext(ctx, query, args...)
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows == 1, err
}
