package qwettyotel_test

import (
	"context"
	"fmt"
	"log"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/mock"
	"github.com/qwetty-go/qwetty/qwettyotel"
)

func ExampleHooks() {
	spans := tracetest.NewInMemoryExporter()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSyncer(spans))

	srv := mock.Start()
	defer srv.Close()
	srv.Fail(mock.ListChats, mock.Status(502))
	c := srv.Client(qwetty.WithHooks(qwettyotel.Hooks(qwettyotel.WithTracerProvider(provider))))

	if _, err := c.Chats.List(context.Background(), qwetty.ListParams{}); err != nil {
		log.Print(err)
	}
	for _, span := range spans.GetSpans() { // in the order that they ended
		fmt.Println(span.Name)
	}
	// Output:
	// GET
	// wait backoff
	// GET
	// GET /chats
}
