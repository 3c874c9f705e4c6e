package qwettyotel_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/qwettyotel"
)

// telemetry is OpenTelemetry's SDK, exporting to memory.
type telemetry struct {
	spans          *tracetest.InMemoryExporter
	reader         *sdkmetric.ManualReader
	tracerProvider *sdktrace.TracerProvider
	meterProvider  *sdkmetric.MeterProvider
}

func newTelemetry() *telemetry {
	spans, reader := tracetest.NewInMemoryExporter(), sdkmetric.NewManualReader()
	return &telemetry{
		spans: spans, reader: reader,
		tracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSyncer(spans)),
		meterProvider:  sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)),
	}
}

func (tel *telemetry) hooks() qwetty.Hooks {
	return qwettyotel.Hooks(qwettyotel.WithTracerProvider(tel.tracerProvider), qwettyotel.WithMeterProvider(tel.meterProvider))
}

func (tel *telemetry) option() qwetty.Option { return qwetty.WithHooks(tel.hooks()) }

// lastCall returns the span that ended last, and its children in order.
func (tel *telemetry) lastCall(t *testing.T) (call tracetest.SpanStub, children tracetest.SpanStubs) {
	t.Helper()
	spans := tel.spans.GetSpans()
	if len(spans) == 0 {
		t.Fatal("got no span, want at least one")
	}
	call = spans[len(spans)-1]
	for _, span := range spans {
		if span.Parent.Equal(call.SpanContext) {
			children = append(children, span)
		}
	}
	return call, children
}

// timeline describes the last call and its children, with times from the call's start.
func (tel *telemetry) timeline(t *testing.T) (lines []string) {
	t.Helper()
	call, children := tel.lastCall(t)
	for _, span := range append(tracetest.SpanStubs{call}, children...) {
		lines = append(lines, fmt.Sprintf("%v-%v %s", span.StartTime.Sub(call.StartTime), span.EndTime.Sub(call.StartTime), span.Name))
	}
	return lines
}

func (tel *telemetry) collect(t *testing.T) (data metricdata.ResourceMetrics) {
	t.Helper()
	if err := tel.reader.Collect(t.Context(), &data); err != nil {
		t.Fatal(err)
	}
	return data
}

// wantMetric compares a counter's values, or a histogram's sums, by their attributes.
func (tel *telemetry) wantMetric(t *testing.T, name string, want map[string]float64) {
	t.Helper()
	got := map[string]float64{}
	for _, scope := range tel.collect(t).ScopeMetrics {
		for _, m := range scope.Metrics {
			if m.Name != name {
				continue
			}
			switch data := m.Data.(type) {
			case metricdata.Sum[int64]:
				for _, point := range data.DataPoints {
					got[describe(point.Attributes.ToSlice())] = float64(point.Value)
				}
			case metricdata.Histogram[float64]:
				for _, point := range data.DataPoints {
					got[describe(point.Attributes.ToSlice())] = point.Sum
				}
			}
		}
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, 1e-6)); diff != "" {
		t.Errorf("%s (-want +got):\n%s", name, diff)
	}
}

// describe lists attributes in the order of their keys.
func describe(attrs []attribute.KeyValue) string {
	set := attribute.NewSet(attrs...)
	return strings.ReplaceAll(set.Encoded(attribute.DefaultEncoder()), ",", " ")
}

func wantLines(t *testing.T, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("spans (-want +got):\n%s", diff)
	}
}
