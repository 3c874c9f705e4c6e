package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/qwetty-go/qwetty"
)

const workerCount = 8

// A queue keeps each job in SQLite until it is done, and runs those of one chat
// in order. It may run a job twice. A job that fails for good stays, with its error.
type queue struct {
	db      *sql.DB
	log     *slog.Logger
	do      func(context.Context, job) error
	wake    chan struct{}
	stop    context.CancelFunc
	workers sync.WaitGroup
}

func startQueue(db *sql.DB, log *slog.Logger, do func(context.Context, job) error) (*queue, error) {
	db.SetMaxOpenConns(1) // SQLite has one writer at a time
	_, err := db.Exec(`CREATE TABLE IF NOT EXISTS jobs (
			id INTEGER PRIMARY KEY AUTOINCREMENT, chat TEXT, job TEXT, due INTEGER DEFAULT 0, error TEXT);
		UPDATE jobs SET due = 0 -- resume what the last run left`)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	q := &queue{db: db, log: log, do: do, wake: make(chan struct{}, workerCount), stop: stop}
	for range workerCount {
		q.workers.Go(func() { q.work(ctx) })
	}
	return q, nil
}

func (q *queue) add(ctx context.Context, j job) error {
	data, _ := json.Marshal(j) // cannot fail for strings and bools
	_, err := q.db.ExecContext(ctx, `INSERT INTO jobs (chat, job) VALUES (?, ?)`, j.ChatID, string(data))
	select {
	case q.wake <- struct{}{}:
	default:
	}
	return err
}

func (q *queue) work(ctx context.Context) {
	for ctx.Err() == nil {
		err := q.runNext(context.WithoutCancel(ctx)) // cancelling would cut off a send in flight
		if err == nil {
			continue
		}
		if !errors.Is(err, sql.ErrNoRows) {
			q.log.Error("the queue failed", "error", err)
		}
		select {
		case <-q.wake:
		case <-time.After(time.Minute):
		case <-ctx.Done():
		}
	}
}

// runNext takes a job that is due and first in its chat, and hides it for an hour.
func (q *queue) runNext(ctx context.Context) error {
	var id int64
	var data []byte
	err := q.db.QueryRowContext(ctx, `UPDATE jobs SET due = $1 + 3600 WHERE id = (
		SELECT min(id) FROM jobs WHERE due <= $1 AND id IN (SELECT min(id) FROM jobs WHERE error IS NULL GROUP BY chat)
	) RETURNING id, job`, time.Now().Unix()).Scan(&id, &data)
	if err != nil {
		return err
	}
	var j job
	if err := json.Unmarshal(data, &j); err != nil {
		return err
	}

	failure := q.do(ctx, j)
	switch qwetty.Advise(failure).Action {
	case qwetty.ActionDone:
		q.log.Info("sent", "job", j.Key)
		_, err = q.db.ExecContext(ctx, `DELETE FROM jobs WHERE id = ?`, id)
	case qwetty.ActionRetry:
		q.log.Warn("will try again", "job", j.Key, "error", failure)
		_, err = q.db.ExecContext(ctx, `UPDATE jobs SET due = ? WHERE id = ?`, time.Now().Add(time.Minute).Unix(), id)
	case qwetty.ActionBlocked:
		q.log.Error("will try again in an hour", "job", j.Key, "error", failure)
	default:
		q.log.Error("gave up: a person should look at this chat", "job", j.Key, "chat", j.ChatID, "error", failure)
		_, err = q.db.ExecContext(ctx, `UPDATE jobs SET error = ? WHERE id = ?`, failure.Error(), id)
	}
	return err
}
