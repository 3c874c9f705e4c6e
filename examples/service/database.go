package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"net/url"
	"strings"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
	_ "modernc.org/sqlite"
)

type database struct {
	*sql.DB
	driver     riverdriver.Driver[*sql.Tx]
	isPostgres bool
}

// sqliteOptions has _timezone=UTC because River gives SQLite local times, which SQLite
// compares with UTC as text. In any other zone, jobs would run hours early or late.
const sqliteOptions = "_pragma=busy_timeout(5000)&_pragma=journal_mode(wal)&_timezone=UTC"

func openDatabase(name string) (database, error) {
	if strings.HasPrefix(name, "postgres://") || strings.HasPrefix(name, "postgresql://") {
		db, err := sql.Open("pgx", name)
		if err != nil {
			return database{}, err
		}
		return database{DB: db, driver: riverdatabasesql.New(db), isPostgres: true}, nil
	}
	db, err := sql.Open("sqlite", "file:"+url.PathEscape(name)+"?"+sqliteOptions)
	if err != nil {
		return database{}, err
	}
	db.SetMaxOpenConns(1) // SQLite has one writer at a time
	return database{DB: db, driver: riversqlite.New(db)}, nil
}

func (d database) migrate(ctx context.Context) error {
	if d.isPostgres {
		// Replicas that start together must not migrate at once. The lock ends with the transaction.
		tx, err := d.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }()
		if _, err := tx.ExecContext(ctx, `SELECT pg_advisory_xact_lock(hashtext('shop'))`); err != nil {
			return err
		}
	}
	migrator, err := rivermigrate.New(d.driver, nil)
	if err != nil {
		return err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return err
	}
	_, err = d.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS shop_state (id INTEGER PRIMARY KEY, first_start_ms BIGINT, feed_cursor TEXT)`)
	if err != nil {
		return err
	}
	_, err = d.ExecContext(ctx, `INSERT INTO shop_state VALUES (1, $1, '') ON CONFLICT DO NOTHING`, time.Now().UnixMilli())
	return err
}

// moveOldJobs reads a SQLite file in the older format, which keeps its queue in a table named
// jobs. It moves the waiting jobs to River, and leaves the failed ones in that table.
func (s *shop) moveOldJobs(ctx context.Context) error {
	if s.db.isPostgres {
		return nil
	}
	var hasTable bool
	if err := s.db.QueryRowContext(ctx, `SELECT count(*) > 0 FROM sqlite_schema WHERE name = 'jobs'`).Scan(&hasTable); err != nil {
		return err
	}
	if !hasTable {
		return nil
	}
	var list []byte
	if err := s.db.QueryRowContext(ctx, `SELECT json_group_array(json(job)) FROM jobs WHERE error IS NULL`).Scan(&list); err != nil {
		return err
	}
	var jobs []message
	if err := json.Unmarshal(list, &jobs); err != nil {
		return err
	}
	for _, job := range jobs {
		if err := s.queue(ctx, job); err != nil {
			return err
		}
	}
	// After a crash before this, the jobs are queued again. Their keys keep them from sending twice.
	_, err := s.db.ExecContext(ctx, `DELETE FROM jobs WHERE error IS NULL`)
	return err
}
