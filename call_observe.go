package qwetty

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"runtime/debug"
	"slices"

	"github.com/qwetty-go/qwetty/internal/throttle"
)

var waitReasons = map[throttle.Reason]WaitReason{throttle.NoSlot: WaitRateLimit, throttle.Paused: WaitPause, throttle.Held: WaitOutage}

// An observer tells the logger and the hooks. A panic in either is logged and
// stops there: it must not hide from the caller that a message was sent.
type observer struct {
	logger *slog.Logger // nil if the user set none
	hooks  []Hooks
}

// beginCall returns the call's context, and the function to call with its error.
func (o *observer) beginCall(ctx context.Context, info Call) (context.Context, func(error)) {
	if len(o.hooks) == 0 {
		return ctx, func(error) {}
	}
	var dones []func(error)
	for _, h := range o.hooks {
		if h.OnCall == nil {
			continue
		}
		o.safely(ctx, "OnCall", func() {
			next, done := h.OnCall(ctx, info)
			if next != nil {
				ctx = next
			}
			if done != nil {
				dones = append(dones, done)
			}
		})
	}
	return ctx, func(err error) {
		for _, done := range slices.Backward(dones) {
			o.safely(ctx, "OnCall's done", func() { done(err) })
		}
	}
}

func (o *observer) attempt(ctx context.Context, route string, number int, made attempt) {
	a := Attempt{Route: route, Number: number, Duration: made.took}
	if made.reply != nil {
		a.StatusCode = made.reply.Status
	}
	if made.failed != nil {
		a.Err = made.failed.cause
	}
	if o.logger != nil {
		level := slog.LevelDebug
		if a.Err != nil {
			level = slog.LevelInfo // the caller decides whether it is a problem
		}
		if len(made.unreadable) > 0 {
			o.log(ctx, slog.LevelWarn, "qwetty: unreadable values were kept in Extra", slog.String("route", route), slog.Any("fields", made.unreadable))
		}
		o.log(ctx, level, "qwetty: attempt", slog.String("route", route), slog.Int("attempt", a.Number), slog.Int("status", a.StatusCode),
			slog.Duration("duration", a.Duration), errorAttr(a.Err))
	}
	for _, h := range o.hooks {
		if h.OnAttempt != nil {
			o.safely(ctx, "OnAttempt", func() { h.OnAttempt(ctx, a) })
		}
	}
}

func (o *observer) wait(ctx context.Context, w Wait) {
	if o.logger != nil {
		o.log(ctx, slog.LevelInfo, "qwetty: waiting", slog.String("route", w.Route), slog.String("reason", string(w.Reason)),
			slog.Duration("duration", w.Duration), errorAttr(w.Err))
	}
	for _, h := range o.hooks {
		if h.OnWait != nil {
			o.safely(ctx, "OnWait", func() { h.OnWait(ctx, w) })
		}
	}
}

func (o *observer) sharedLimiter(ctx context.Context, err error) {
	if err != nil {
		o.log(ctx, slog.LevelWarn, "qwetty: the shared limiter failed; pacing alone", slog.String("error", err.Error()))
	} else {
		o.log(ctx, slog.LevelInfo, "qwetty: the shared limiter is back")
	}
}

// log falls back to the default logger, for what must not go unnoticed. For a routine
// record, check first that the user has set a logger.
func (o *observer) log(ctx context.Context, level slog.Level, message string, attrs ...slog.Attr) {
	defer func() { _ = recover() }() // a logger that panics leaves nowhere to report it
	cmp.Or(o.logger, slog.Default()).LogAttrs(ctx, level, message, attrs...)
}

func (o *observer) safely(ctx context.Context, hook string, f func()) {
	defer func() {
		if p := recover(); p != nil {
			o.log(ctx, slog.LevelError, "qwetty: a hook panicked",
				slog.String("hook", hook), slog.Any("panic", p), slog.String("stack", string(debug.Stack())))
		}
	}()
	f()
}

// errorAttr logs the kind of an error. Its text has the server's words, which may
// quote a customer's data.
func errorAttr(err error) slog.Attr {
	api, network := find[*APIError](err), find[*net.OpError](err)
	kind := "the connection failed"
	switch {
	case err == nil:
		return slog.Attr{}
	case isQuota(err):
		kind = "out of quota"
	case api != nil:
		kind = statusLine(api.StatusCode)
	case find[*DecodeError](err) != nil:
		kind = "the reply cannot be used"
	case errors.Is(err, context.DeadlineExceeded):
		kind = "timeout"
	case errors.Is(err, context.Canceled):
		kind = "cancelled"
	case find[*tls.CertificateVerificationError](err) != nil:
		kind = "bad certificate"
	case network != nil:
		kind = network.Error() // the system's words
	}
	return slog.String("error", kind)
}
