package once

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/clock"
	"github.com/qwetty-go/qwetty/internal/mocklink"
)

var (
	errCrashed = errors.New("the process has crashed")
	errLedger  = errors.New("the connection to the ledger broke")
)

// A process is a client. After its crash it reaches neither the ledger nor the
// server, and its results are thrown away.
type process struct {
	id     int
	client *qwetty.Client
	alive  context.Context
	crash  context.CancelFunc
}

func newClient(server http.RoundTripper, opts ...qwetty.Option) *qwetty.Client {
	client, err := qwetty.NewClient(append(opts,
		qwetty.WithAPIKey("test-key"), qwetty.WithBaseURL("https://qwetty.invalid/api/v1"),
		qwetty.WithHTTPClient(&http.Client{Transport: server}), qwetty.WithLogger(slog.New(slog.DiscardHandler)),
	)...)
	if err != nil {
		panic(err)
	}
	return client
}

// anyProcess returns a process that is alive, and restarts one if it must.
func (w *world) anyProcess() *process {
	slot := w.pick(len(w.processes))
	var offset time.Duration
	if w.wrongClocks {
		offset = w.between(-4900*time.Millisecond, 4900*time.Millisecond)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	old := w.processes[slot]
	if old != nil && old.alive.Err() == nil {
		return old
	}
	p := &process{id: slot, client: newClient(w, qwetty.WithLedger(faultyLedger{w}), withOffset(&offset))}
	if old != nil {
		p.id = old.id + len(w.processes)
	}
	p.alive, p.crash = context.WithCancel(context.Background())
	w.processes[slot] = p
	return p
}

// step is a point at which c's process may crash, with all of its calls.
func (w *world) step(c *call) error {
	crashes := w.chance(w.crash)
	if crashes && c.process.alive.Err() == nil {
		c.process.crash()
		w.locked(func() { w.counts.crashes++ })
	}
	if c.process.alive.Err() != nil {
		return errCrashed
	}
	return nil
}

// withOffset gives a client a clock that differs from the real one.
func withOffset(offset *time.Duration) qwetty.Option {
	return mocklink.WithClock(offsetClock{offset}).(qwetty.Option)
}

type offsetClock struct{ offset *time.Duration }

func (o offsetClock) Begin(ctx context.Context) (context.Context, clock.Call) {
	ctx, call := clock.Real{}.Begin(ctx)
	return ctx, offsetCall{call, o.offset}
}

type offsetCall struct {
	clock.Call
	offset *time.Duration
}

func (c offsetCall) Now() time.Time { return time.Now().Add(*c.offset) }

// A faultyLedger is the way from a process to the shared ledger.
type faultyLedger struct{ *world }

func (l faultyLedger) Get(ctx context.Context, key string) (value []byte, err error) {
	err = l.operate(ctx, func() (err error) {
		value, err = l.ledger.Get(ctx, key)
		return err
	})
	if err != nil {
		return nil, err
	}
	return value, nil
}

func (l faultyLedger) Swap(ctx context.Context, key string, old, next []byte, keep time.Duration) (bool, error) {
	var swapped bool
	err := l.operate(ctx, func() (err error) {
		swapped, err = l.ledger.Swap(ctx, key, old, next, keep)
		l.note(callOf(ctx), "swap %t: %s = %s", swapped, key, next)
		return err
	})
	return err == nil && swapped, err
}

// operate runs op between two chances of a fault.
func (l faultyLedger) operate(ctx context.Context, op func() error) error {
	c := callOf(ctx)
	if err := l.travel(ctx, c); err != nil {
		return err
	}
	if err := op(); err != nil {
		return err
	}
	return l.travel(ctx, c)
}

func (l faultyLedger) travel(ctx context.Context, c *call) error {
	delay := l.between(time.Millisecond, 5*time.Millisecond)
	freezes, fails := l.chance(l.freeze), l.chance(l.ledgerError/2)
	if freezes {
		delay = l.between(10*time.Second, 5*time.Minute)
		l.note(c, "freezes for %v", delay)
	}
	time.Sleep(delay)
	if err := l.step(c); err != nil {
		return err
	}
	if fails {
		l.note(c, "ledger error")
		l.locked(func() { l.counts.ledgerErrors++ })
		return errLedger
	}
	if freezes {
		return nil // a frozen process does not notice that its context has ended
	}
	return ctx.Err()
}
