package qwettyotel

import (
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
)

// durationBuckets are those of OpenTelemetry's HTTP conventions, in seconds, with more
// for calls that wait minutes for the rate limit.
var durationBuckets = []float64{0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10, 30, 60, 120, 300, 900}

// metrics are not named http.client.*, so that a client whose transport is also
// instrumented does not count its requests twice.
type metrics struct {
	calls, requests                             metric.Int64Counter
	callDuration, requestDuration, waitDuration metric.Float64Histogram
}

func newMetrics(m metric.Meter) metrics {
	return metrics{
		calls:           newCounter(m, "qwetty.client.calls", "{call}", "Calls that ended, also those that sent nothing."),
		requests:        newCounter(m, "qwetty.client.requests", "{request}", "Requests made, retries included."),
		callDuration:    newHistogram(m, "qwetty.client.call.duration", "Duration of a call, with its retries and waits."),
		requestDuration: newHistogram(m, "qwetty.client.request.duration", "Duration of one request."),
		waitDuration:    newHistogram(m, "qwetty.client.wait.duration", "Duration of one wait within a call."),
	}
}

func newCounter(m metric.Meter, name, unit, description string) metric.Int64Counter {
	counter, err := m.Int64Counter(name, metric.WithUnit(unit), metric.WithDescription(description))
	if err != nil {
		otel.Handle(err)
	}
	if counter == nil {
		return noop.Int64Counter{}
	}
	return counter
}

func newHistogram(m metric.Meter, name, description string) metric.Float64Histogram {
	histogram, err := m.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(description),
		metric.WithExplicitBucketBoundaries(durationBuckets...))
	if err != nil {
		otel.Handle(err)
	}
	if histogram == nil {
		return noop.Float64Histogram{}
	}
	return histogram
}
