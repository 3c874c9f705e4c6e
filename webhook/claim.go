package webhook

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"
)

// errNotStarted marks a claim that failed, as opposed to a callback that failed.
var errNotStarted = errors.New("webhook: the callback was not started")

func isStoreDown(err error) bool { return errors.Is(err, errNotStarted) && !errors.Is(err, ErrClaimed) }

// runOnce calls run under a claim on id, unless id was handled before.
func (h *Handler) runOnce(ctx context.Context, e Event, id string, run func() error) error {
	finish, err := h.claim(ctx, e, id)
	if errors.Is(err, ErrHandled) {
		return nil
	}
	if err != nil {
		if !errors.Is(err, ErrClaimed) {
			h.logger(e).ErrorContext(ctx, "webhook: the store failed", "error", err)
		}
		return fmt.Errorf("%w: %w", errNotStarted, err)
	}
	handled := false
	defer func() { finish(handled) }() // also if run calls runtime.Goexit
	err = run()
	handled = err == nil
	return err
}

// claim is Store.Claim with timeouts. A Store may ignore its context, so its calls
// run on their own goroutine, which goes on after a timeout: a late claim is given
// back, and a late result is still stored.
func (h *Handler) claim(ctx context.Context, e Event, id string) (finish func(handled bool), err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// A delivery with a timestamp ahead of our clock is accepted for that much longer.
	keep := retention + min(max(time.Until(e.Timestamp), 0), retention)
	storeCtx, cancelStore := context.WithCancel(context.WithoutCancel(ctx))
	claimed, result := make(chan error, 1), make(chan bool, 1)
	go func() {
		defer cancelStore()
		var storeFinish func(bool) error
		err := catchPanic(func() (err error) {
			storeFinish, err = h.cfg.store.Claim(storeCtx, id, keep)
			return err
		})
		claimed <- err
		if err != nil {
			return
		}
		handled := <-result
		if err := catchPanic(func() error { return storeFinish(handled) }); err != nil {
			h.logger(e).ErrorContext(ctx, "webhook: the store failed", "error", err)
		}
	}()
	finish = func(handled bool) {
		result <- handled
		select {
		case <-storeCtx.Done():
		case <-time.After(finishTimeout):
			h.logger(e).WarnContext(ctx, "webhook: the store is slow, so the result is stored in the background")
		}
	}

	waitCtx, cancelWait := context.WithTimeout(ctx, claimTimeout)
	defer cancelWait()
	select {
	case err := <-claimed:
		return finish, err
	case <-waitCtx.Done():
		result <- false
		cancelStore()
		return nil, fmt.Errorf("waiting for the store: %w", waitCtx.Err())
	}
}

func (h *Handler) logger(e Event) *slog.Logger {
	return h.cfg.logger.With("event", e.Type, "delivery", e.ID)
}

// catchPanic returns f's panic as an error, with the stack.
func catchPanic(f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	return f()
}
