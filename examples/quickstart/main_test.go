package main

import (
	"strings"
	"testing"

	"github.com/qwetty-go/qwetty/mock"
)

func TestWithoutAKeyItToursTheMock(t *testing.T) {
	t.Setenv("QWETTY_API_KEY", "")
	var out strings.Builder
	if err := run(t.Context(), &out); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"bundled mock", "(backoff) after 503", "(retry-after) after 429", "240 of 240", "is SENT", "quota exceeded"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in:\n%s", want, &out)
		}
	}
}

func TestWithAKeyItOnlyReads(t *testing.T) {
	srv := mock.New(t, mock.WithSampleData())
	srv.Setenv(t)
	var out strings.Builder
	if err := run(t.Context(), &out); err != nil || len(srv.Requests()) != 3 {
		t.Fatalf("%d requests, error %v", len(srv.Requests()), err)
	}
	srv.AssertSent(t)
}
