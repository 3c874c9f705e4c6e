// Package qwettyotel reports a Qwetty client's calls to OpenTelemetry.
//
//	c, err := qwetty.NewClient(qwetty.WithHooks(qwettyotel.Hooks()))
//
// Each call gets a span that is named by its route, with a child span for each
// request and each wait. The metrics are:
//
//   - qwetty.client.calls and qwetty.client.call.duration, by route, outcome, action and priority.
//   - qwetty.client.requests and qwetty.client.request.duration, by route and status.
//   - qwetty.client.wait.duration, by route and reason.
//
// Nothing holds an id, a query, a message's text, an error's text or the API key.
// The SDK's docs/operating.md lists the attributes, their values and the limits.
package qwettyotel

import (
	"cmp"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/qwetty-go/qwetty"
)

const scope = "github.com/qwetty-go/qwetty/qwettyotel"

// An Option configures [Hooks].
type Option func(*config)

type config struct {
	tracerProvider trace.TracerProvider
	meterProvider  metric.MeterProvider
}

// WithTracerProvider sends spans to p. The default, also for nil, is the global provider.
func WithTracerProvider(p trace.TracerProvider) Option {
	return func(c *config) { c.tracerProvider = p }
}

// WithMeterProvider sends metrics to p. The default, also for nil, is the global provider.
func WithMeterProvider(p metric.MeterProvider) Option {
	return func(c *config) { c.meterProvider = p }
}

// Hooks returns hooks for [qwetty.WithHooks]. Several clients may share them.
// An instrument that cannot be created is reported to [otel.Handle].
func Hooks(opts ...Option) qwetty.Hooks {
	var cfg config
	for _, opt := range opts {
		opt(&cfg)
	}
	tracerProvider := cmp.Or(cfg.tracerProvider, otel.GetTracerProvider())
	meterProvider := cmp.Or(cfg.meterProvider, otel.GetMeterProvider())
	r := &recorder{
		tracer:  tracerProvider.Tracer(scope, trace.WithInstrumentationVersion(qwetty.Version)),
		metrics: newMetrics(meterProvider.Meter(scope, metric.WithInstrumentationVersion(qwetty.Version))),
	}
	return qwetty.Hooks{OnCall: r.onCall, OnAttempt: r.onAttempt, OnWait: r.onWait}
}
