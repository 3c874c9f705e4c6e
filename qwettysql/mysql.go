package qwettysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
)

// maxMySQLKeyBytes is the longest column that InnoDB can index in every row format.
const maxMySQLKeyBytes = 767

// A mysqlTable is the table in MySQL or MariaDB.
//
// By default MySQL counts only the rows whose content a statement changed. Every swap
// stores a new swap_id, so a swap to the same value still counts as one row.
type mysqlTable struct {
	db   *sql.DB
	name string // quoted with backticks, which work in every sql_mode
}

func newMySQLTable(ctx context.Context, db *sql.DB, name string) (table, error) {
	var autocommit bool
	if err := db.QueryRowContext(ctx, `SELECT @@autocommit`).Scan(&autocommit); err != nil {
		return nil, err
	}
	if !autocommit {
		return nil, errors.New("autocommit is off, so the ledger's writes would be lost: give it a *sql.DB with autocommit=1 in its DSN")
	}
	return mysqlTable{db: db, name: "`" + strings.ReplaceAll(name, "`", "``") + "`"}, nil
}

func (t mysqlTable) quotedName() string { return t.name }

// create makes MySQL's format 1. The names of the columns stand for the version: a new
// format needs other names, and must still read a table that has these.
//
// The key is binary, because a text column would take "key", "KEY" and "key " for one key.
// The engine is named, because the server's default may lose writes in a crash.
func (t mysqlTable) create(ctx context.Context) error {
	_, err := t.db.ExecContext(ctx, fmt.Sprintf(`CREATE TABLE %s (
		ledger_key VARBINARY(%d) NOT NULL PRIMARY KEY, ledger_value LONGBLOB NOT NULL, swap_id VARBINARY(64) NOT NULL,
		expires_ms BIGINT NOT NULL, INDEX (expires_ms)) ENGINE = InnoDB`, t.name, maxMySQLKeyBytes))
	return err
}

func (t mysqlTable) read(ctx context.Context, key string, now int64) (value []byte, err error) {
	query := `SELECT ledger_value FROM ` + t.name + ` WHERE ledger_key = ? AND expires_ms > ?`
	err = t.db.QueryRowContext(ctx, query, key, now).Scan(&value)
	return value, err
}

// insert takes two statements, and either one is atomic. ON DUPLICATE KEY UPDATE would be
// one, but with the driver's option clientFoundRows it counts a lost swap as one row too.
func (t mysqlTable) insert(ctx context.Context, r row, now int64) (bool, error) {
	// INSERT IGNORE would cut a longer key without an error, so that two keys could share a row.
	if len(r.key) > maxMySQLKeyBytes {
		return false, fmt.Errorf("the key has %d bytes, and the table in MySQL holds at most %d", len(r.key), maxMySQLKeyBytes)
	}
	replacedExpired, err := changeRow(ctx, t.db, `UPDATE `+t.name+` SET ledger_value = ?, swap_id = ?, expires_ms = ?
		WHERE ledger_key = ? AND expires_ms <= ?`,
		r.value, r.swapID, r.expires, r.key, now)
	if err != nil || replacedExpired {
		return replacedExpired, err
	}
	return changeRow(ctx, t.db, `INSERT IGNORE INTO `+t.name+` (ledger_key, ledger_value, swap_id, expires_ms) VALUES (?, ?, ?, ?)`,
		r.key, r.value, r.swapID, r.expires)
}

// update need not recognize its own swap_id: the driver never lets database/sql
// repeat a statement that has reached the server.
func (t mysqlTable) update(ctx context.Context, r row, old []byte, now int64) (bool, error) {
	return changeRow(ctx, t.db, `UPDATE `+t.name+` SET ledger_value = ?, swap_id = ?, expires_ms = ?
		WHERE ledger_key = ? AND ledger_value = ? AND expires_ms > ?`,
		r.value, r.swapID, r.expires, r.key, old, now)
}

func (t mysqlTable) delete(ctx context.Context, key string, old []byte, now int64) (bool, error) {
	return changeRow(ctx, t.db, `DELETE FROM `+t.name+` WHERE ledger_key = ? AND ledger_value = ? AND expires_ms > ?`,
		key, old, now)
}

func (t mysqlTable) sweep(ctx context.Context, now int64, limit int) error {
	// Without the order, a replica that runs the statement again could delete other rows.
	_, err := t.db.ExecContext(ctx, `DELETE FROM `+t.name+` WHERE expires_ms <= ? ORDER BY expires_ms, ledger_key LIMIT ?`, now, limit)
	return err
}
