package main

import (
	"cmp"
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

func openDatabase(name string) (database, error) {
	if strings.HasPrefix(name, "postgres://") || strings.HasPrefix(name, "postgresql://") {
		db, err := sql.Open("pgx", name)
		return database{db, riverdatabasesql.New(db), true}, err
	}
	db, err := sql.Open("sqlite", "file:"+url.PathEscape(name)+"?_pragma=busy_timeout(5000)&_pragma=journal_mode(wal)")
	if err == nil {
		db.SetMaxOpenConns(1) // SQLite has one writer at a time
	}
	return database{db, riversqlite.New(db), false}, err
}

func (d database) migrate(ctx context.Context) error {
	ctx, unlock := context.WithCancel(ctx)
	defer unlock()
	if d.isPostgres { // replicas that start together take turns
		tx, err := d.BeginTx(ctx, nil)
		if err == nil {
			_, err = tx.ExecContext(ctx, `SELECT pg_advisory_xact_lock(hashtext('shop'))`)
		}
		if err != nil {
			return err
		}
	}
	migrator, err := rivermigrate.New(d.driver, nil)
	if err != nil {
		return err
	}
	_, errRiver := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	_, errTable := d.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS shop_state (id INTEGER PRIMARY KEY, first_start_ms BIGINT, feed_cursor TEXT)`)
	_, errRow := d.ExecContext(ctx, `INSERT INTO shop_state VALUES (1, $1, '') ON CONFLICT DO NOTHING`, time.Now().UnixMilli())
	return cmp.Or(errRiver, errTable, errRow)
}

// moveOldJobs queues the jobs that the shop of version 0.2 left. Its failed ones stay in its table.
func (s *shop) moveOldJobs(ctx context.Context) error {
	if s.db.isPostgres || s.db.QueryRowContext(ctx, `SELECT 1 FROM sqlite_schema WHERE name = 'jobs'`).Scan(new(int)) != nil {
		return nil
	}
	var list []byte
	var jobs []message
	err := s.db.QueryRowContext(ctx, `SELECT json_group_array(json(job)) FROM jobs WHERE error IS NULL`).Scan(&list)
	err = cmp.Or(err, json.Unmarshal(list, &jobs))
	for _, job := range jobs {
		err = cmp.Or(err, s.queue(ctx, job))
	}
	if err == nil { // after a crash before this, the keys prevent duplicates
		_, err = s.db.ExecContext(ctx, `DELETE FROM jobs WHERE error IS NULL`)
	}
	return err
}
