package qwettyotel

import (
	"context"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.39.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/qwetty-go/qwetty"
)

// A recorder turns the hooks' events into spans and metrics.
type recorder struct {
	tracer trace.Tracer
	metrics
}

// callKey finds a call in its context. It holds the recorder, so that two sets of
// these hooks on one client keep their calls apart.
type callKey struct{ *recorder }

// A call is the state between a call's hooks. They all run on the caller's
// goroutine, so it needs no lock.
type call struct {
	span      trace.Span
	lastEvent time.Time
	wait      *wait // nil unless the call is waiting
}

// A wait lasts until the call's next request, its next wait for another reason, or
// its end. The duration that OnWait gets is not used, as it is only a forecast.
type wait struct {
	route  string
	reason qwetty.WaitReason
	start  time.Time
	span   trace.Span
}

func (r *recorder) onCall(ctx context.Context, info qwetty.Call) (context.Context, func(error)) {
	start := time.Now()
	ctx, span := r.tracer.Start(ctx, info.Route, trace.WithTimestamp(start), trace.WithAttributes(routeAttributes(info.Route)...))
	c := &call{span: span, lastEvent: start}
	done := func(err error) {
		end := time.Now()
		r.endWait(ctx, c, end)
		outcome := outcomeOf(err)
		result := routeAttributes(info.Route, outcomeKey.String(outcome),
			actionKey.String(string(qwetty.Advise(err).Action)), lowPriorityKey.Bool(info.LowPriority))
		span.SetAttributes(result...)
		if isFailure(err) {
			span.SetAttributes(semconv.ErrorTypeKey.String(outcome))
			span.SetStatus(codes.Error, outcome)
		}
		span.End(trace.WithTimestamp(end))
		attrs := metric.WithAttributes(result...)
		r.calls.Add(ctx, 1, attrs)
		r.callDuration.Record(ctx, end.Sub(start).Seconds(), attrs)
	}
	return context.WithValue(ctx, callKey{r}, c), done
}

// onAttempt runs after the request, so it gives the span a start time in the past.
func (r *recorder) onAttempt(ctx context.Context, a qwetty.Attempt) {
	attrs := attemptAttributes(a)
	r.requests.Add(ctx, 1, metric.WithAttributes(attrs...))
	r.requestDuration.Record(ctx, a.Duration.Seconds(), metric.WithAttributes(attrs...))

	c, ok := ctx.Value(callKey{r}).(*call)
	if !ok {
		return
	}
	end := time.Now()
	// On the mock's clock, a request can last longer than the real time that passed.
	start := end.Add(-min(a.Duration, end.Sub(c.lastEvent)))
	c.lastEvent = end
	r.endWait(ctx, c, start)

	method, _, _ := strings.Cut(a.Route, " ")
	if !slices.Contains(knownMethods, method) {
		method = "HTTP"
	}
	_, span := r.tracer.Start(trace.ContextWithSpan(ctx, c.span), method,
		trace.WithSpanKind(trace.SpanKindClient), trace.WithTimestamp(start), trace.WithAttributes(attrs...))
	if a.Number > 1 {
		span.SetAttributes(semconv.HTTPRequestResendCount(a.Number - 1))
	}
	if isFailure(a.Err) {
		span.SetStatus(codes.Error, "")
	}
	span.End(trace.WithTimestamp(end))
}

func (r *recorder) onWait(ctx context.Context, w qwetty.Wait) {
	c, ok := ctx.Value(callKey{r}).(*call)
	if !ok {
		return
	}
	if c.wait != nil && c.wait.reason == w.Reason {
		return // the same wait, with a new forecast
	}
	now := time.Now()
	c.lastEvent = now
	r.endWait(ctx, c, now)
	_, span := r.tracer.Start(trace.ContextWithSpan(ctx, c.span), "wait "+string(w.Reason),
		trace.WithTimestamp(now), trace.WithAttributes(waitReasonKey.String(string(w.Reason))))
	c.wait = &wait{route: w.Route, reason: w.Reason, start: now, span: span}
}

func (r *recorder) endWait(ctx context.Context, c *call, end time.Time) {
	w := c.wait
	if w == nil {
		return
	}
	c.wait = nil
	w.span.End(trace.WithTimestamp(end))
	attrs := routeAttributes(w.route, waitReasonKey.String(string(w.reason)))
	r.waitDuration.Record(ctx, end.Sub(w.start).Seconds(), metric.WithAttributes(attrs...))
}
