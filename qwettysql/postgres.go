package qwettysql

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"strings"
)

// A postgresTable is the table in PostgreSQL, or in SQLite, which accepts the same statements.
//
// Each write is one statement, and so is atomic. database/sql may run a statement again
// after its reply was lost. The second run then finds its own swap_id in the row, and
// reports success. Otherwise the caller would think that another writer had won.
type postgresTable struct {
	db   *sql.DB
	name string // quoted
}

func newPostgresTable(db *sql.DB, name string) postgresTable {
	return postgresTable{db: db, name: `"` + strings.ReplaceAll(name, `"`, `""`) + `"`}
}

func (t postgresTable) quotedName() string { return t.name }

// create makes format 1. The names of the columns stand for the version: a new format
// needs other names, and must still read a table that has these.
func (t postgresTable) create(ctx context.Context) error {
	tx, err := t.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	_, err = tx.ExecContext(ctx, `CREATE TABLE `+t.name+` (
		ledger_key TEXT PRIMARY KEY, ledger_value BYTEA NOT NULL, swap_id TEXT NOT NULL, expires_ms BIGINT NOT NULL)`)
	if err != nil {
		return err
	}
	// The index is named by a hash, because the table's name plus a suffix could be too long.
	hash := sha256.Sum256([]byte(t.name))
	_, err = tx.ExecContext(ctx, fmt.Sprintf(`CREATE INDEX IF NOT EXISTS qwetty_expires_%x ON %s (expires_ms)`, hash[:8], t.name))
	if err != nil {
		return err
	}
	return tx.Commit()
}

func (t postgresTable) read(ctx context.Context, key string, now int64) (value []byte, err error) {
	query := `SELECT ledger_value FROM ` + t.name + ` WHERE ledger_key = $1 AND expires_ms > $2`
	err = t.db.QueryRowContext(ctx, query, key, now).Scan(&value)
	return value, err
}

func (t postgresTable) insert(ctx context.Context, r row, now int64) (bool, error) {
	return changeRow(ctx, t.db, `INSERT INTO `+t.name+` AS stored (ledger_key, ledger_value, swap_id, expires_ms)
		VALUES ($1, $2, $3, $4)
		ON CONFLICT (ledger_key) DO UPDATE SET ledger_value = $2, swap_id = $3, expires_ms = $4
		WHERE stored.expires_ms <= $5 OR stored.swap_id = $3`,
		r.key, r.value, r.swapID, r.expires, now)
}

func (t postgresTable) update(ctx context.Context, r row, old []byte, now int64) (bool, error) {
	return changeRow(ctx, t.db, `UPDATE `+t.name+` SET ledger_value = $1, swap_id = $2, expires_ms = $3
		WHERE ledger_key = $4 AND (ledger_value = $5 AND expires_ms > $6 OR swap_id = $2)`,
		r.value, r.swapID, r.expires, r.key, old, now)
}

func (t postgresTable) delete(ctx context.Context, key string, old []byte, now int64) (bool, error) {
	return changeRow(ctx, t.db, `DELETE FROM `+t.name+` WHERE ledger_key = $1 AND ledger_value = $2 AND expires_ms > $3`,
		key, old, now)
}

func (t postgresTable) sweep(ctx context.Context, now int64, limit int) error {
	// expires_ms is tested twice, or a row that was written again after the subquery ran would be deleted.
	_, err := t.db.ExecContext(ctx, `DELETE FROM `+t.name+` WHERE expires_ms <= $1 AND ledger_key IN (
		SELECT ledger_key FROM `+t.name+` WHERE expires_ms <= $1 LIMIT $2)`, now, limit)
	return err
}
