package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/mock"
)

func phoneOf(i int) string { return fmt.Sprintf("62812%07d", i) }

func newShop(t *testing.T, chats int, opts ...mock.Option) *mock.Server {
	srv := mock.New(t, append(opts, mock.WithoutTimeSkip())...)
	srv.AddTemplate(qwetty.Template{ID: "t1", Content: "Your order has shipped."})
	opened := time.Now().AddDate(-1, 0, 0)
	for i, active := range rand.New(rand.NewPCG(1, 0)).Perm(chats) {
		srv.AddChat(qwetty.Chat{PlatformID: phoneOf(i), CreatedAt: opened.Add(-time.Duration(i) * time.Second), UpdatedAt: opened.Add(time.Duration(active) * time.Minute)})
	}
	return srv
}

// A queue does with a worker's result what River does, in virtual time.
type queue struct {
	due       chan *river.Job[Notice]
	pending   sync.WaitGroup
	cancelled chan error
}

func newNotices(n int) *queue {
	q := &queue{due: make(chan *river.Job[Notice], n), cancelled: make(chan error, n)}
	q.pending.Add(n)
	for i := range n {
		notice := Notice{Key: "shipped", Phone: phoneOf(i * 7), Message: qwetty.Notification{Text: "It has shipped.", TemplateID: "t1"}}
		q.due <- &river.Job[Notice]{JobRow: &rivertype.JobRow{CreatedAt: time.Now()}, Args: notice}
	}
	return q
}

// work runs 40 workers with River's default timeout, until ctx ends.
func (q *queue) work(ctx context.Context, c *qwetty.Client) {
	var workers sync.WaitGroup
	defer workers.Wait()
	for range 40 {
		workers.Go(func() {
			for ctx.Err() == nil {
				select {
				case job := <-q.due:
					q.try(ctx, c, job)
				case <-ctx.Done():
				}
			}
		})
	}
}

func (q *queue) try(ctx context.Context, c *qwetty.Client, job *river.Job[Notice]) {
	ctx, cancel := context.WithTimeout(ctx, river.JobTimeoutDefault)
	defer cancel()
	err := sendNotice(ctx, c, job)
	var snooze *river.JobSnoozeError
	if errors.As(err, &snooze) {
		time.AfterFunc(snooze.Duration, func() { q.due <- job })
		return
	}
	if err != nil {
		q.cancelled <- err
	}
	q.pending.Done()
}

func (q *queue) workOff(ctx context.Context, c *qwetty.Client) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		q.pending.Wait()
		cancel()
	}()
	q.work(ctx, c)
}

func TestTheWorkerGetsThroughABacklogAndADeploy(t *testing.T) {
	for maxRequests, opts := range map[int][]mock.Option{1050: {mock.WithPhoneSearch()}, 815: nil} {
		synctest.Test(t, func(t *testing.T) {
			srv, ledger, q := newShop(t, 3000, opts...), qwetty.NewMemoryLedger(), newNotices(300)
			newProcess := func() *qwetty.Client {
				return srv.Client(qwetty.WithLedger(ledger), qwetty.WithLimiter(qwetty.NewSharedLimiter(ledger, "shop", 60, time.Minute)))
			}
			untilDeploy, cancel := context.WithTimeout(t.Context(), 200*time.Second)
			defer cancel()
			q.work(untilDeploy, newProcess())
			before := len(srv.Sent())
			q.workOff(t.Context(), newProcess())

			customers := map[string]bool{}
			for _, sent := range srv.Sent() {
				customers[sent.ChatID] = true
			}
			if before == 0 || before == 300 || len(customers) != 300 || len(srv.Sent()) != 300 || len(q.cancelled) > 0 || len(srv.Requests()) > maxRequests {
				t.Errorf("%d messages to %d customers, %d before the deploy, in %d requests, with %d jobs cancelled; want one each in at most %d",
					len(srv.Sent()), len(customers), before, len(srv.Requests()), len(q.cancelled), maxRequests)
			}
		})
	}
}

func TestJobsThatKeepFailingEndAfterThreeDays(t *testing.T) {
	for name, run := range map[string]func(context.Context, *qwetty.Client) error{
		"the worker": func(ctx context.Context, c *qwetty.Client) error {
			q := newNotices(1)
			q.workOff(ctx, c)
			return <-q.cancelled
		},
		"runJob": func(ctx context.Context, c *qwetty.Client) error {
			return runJob(ctx, func(ctx context.Context) error { return notifyShipped(ctx, c, "1001", phoneOf(0)) })
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			srv, start := newShop(t, 1), time.Now()
			failFor(srv, 10*24*time.Hour)
			err := run(t.Context(), srv.Client(qwetty.WithLedger(qwetty.NewMemoryLedger())))
			if hours := int(time.Since(start).Hours()); err == nil || hours != 72 || len(srv.Requests()) > 72*40 {
				t.Errorf("%s: got %v after %d hours and %d requests, want an error after 72 and at most 40 an hour", name, err, hours, len(srv.Requests()))
			}
		})
	}
}

func TestAPrefixKeepsTenantsApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := qwetty.NewMemoryLedger()
		for _, prefix := range []string{"tenant-1:", "tenant-2:"} {
			srv := newShop(t, 1)
			c := srv.Client(qwetty.WithLedger(tenantLedger{shared, prefix}), qwetty.WithLowPriorityBudget(3))
			if err := notifyInBulk(t.Context(), c, "offer", phoneOf(0), qwetty.Notification{TemplateID: "t1"}); err != nil || len(srv.Sent()) != 1 {
				t.Errorf("%s got the error %v and %d messages, want one from its own budget", prefix, err, len(srv.Sent()))
			}
			if status, err := currentStatus(t.Context(), c, "offer", phoneOf(0)); status != qwetty.StatusSent {
				t.Errorf("%s got the status %q and the error %v, want SENT", prefix, status, err)
			}
		}
	})
}
