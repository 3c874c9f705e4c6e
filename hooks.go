package qwetty

import (
	"context"
	"errors"
	"log/slog"
	"time"
)

// Hooks observe a client, for metrics or progress. They run on the caller's
// goroutine, so they must be quick and safe for concurrent use. Either may be nil.
type Hooks struct {
	// OnAttempt runs after each request.
	OnAttempt func(context.Context, Attempt)
	// OnWait runs before each wait.
	OnWait func(context.Context, Wait)
}

// Attempt describes one request.
type Attempt struct {
	// Route is a template such as "GET /chats/{id}", fit to be a metric's label.
	Route string
	// Number counts from 1.
	Number int
	// StatusCode is 0 if no reply came.
	StatusCode int
	Duration   time.Duration
	// Err is nil if the attempt succeeded.
	Err error
}

// Wait describes a wait that is about to begin.
type Wait struct {
	// Route is as in Attempt.
	Route  string
	Reason WaitReason
	// Duration is counted from now. In the limiter's queue it is a forecast, and
	// a later Wait replaces it if it proves too short.
	Duration time.Duration
	// Err is the failure that is being retried, or nil.
	Err error
}

// WaitReason says why a call waits.
type WaitReason string

// The reasons for a wait.
const (
	WaitBackoff    WaitReason = "backoff"     // an attempt failed
	WaitRetryAfter WaitReason = "retry-after" // the server asked this call to wait
	WaitRateLimit  WaitReason = "rate-limit"  // no slot is free
	WaitPause      WaitReason = "pause"       // another call met a 429
)

// An observer tells the logger and the hooks. Nothing reaches them but the
// fields above, which hold no key, id, query or body.
type observer struct {
	logger *slog.Logger
	hooks  Hooks
}

func (o *observer) attempt(ctx context.Context, r *request, rep *reply, err error) {
	level := slog.LevelDebug
	if err != nil {
		level = slog.LevelInfo // the caller decides whether it is a problem
	}
	if rep != nil && len(rep.decoder.Unreadable) > 0 {
		o.logger.WarnContext(ctx, "qwetty: unreadable values were kept in Extra", "route", r.name(), "fields", rep.decoder.Unreadable)
	}
	if o.hooks.OnAttempt == nil && !o.logger.Enabled(ctx, level) {
		return
	}
	a := Attempt{Route: r.name(), Number: r.attempts, Duration: r.call.Now().Sub(r.sent), Err: errors.Unwrap(err)}
	if rep != nil {
		a.StatusCode = rep.status
	}
	o.logger.LogAttrs(ctx, level, "qwetty: attempt",
		slog.String("route", a.Route), slog.Int("attempt", a.Number), slog.Int("status", a.StatusCode),
		slog.Duration("duration", a.Duration), errorAttr(err))
	if o.hooks.OnAttempt != nil {
		o.hooks.OnAttempt(ctx, a)
	}
}

func (o *observer) wait(ctx context.Context, r *request, w Wait) {
	w.Route, r.announced = r.name(), r.call.Now().Add(w.Duration)
	o.logger.LogAttrs(ctx, slog.LevelInfo, "qwetty: waiting",
		slog.String("route", w.Route), slog.String("reason", string(w.Reason)),
		slog.Duration("duration", w.Duration), errorAttr(w.Err))
	if o.hooks.OnWait != nil {
		o.hooks.OnWait(ctx, w)
	}
}

// errorAttr logs the text only: a handler could print an error's fields, and
// one of them is the reply's body.
func errorAttr(err error) slog.Attr {
	if err == nil {
		return slog.Attr{}
	}
	return slog.String("error", err.Error())
}
