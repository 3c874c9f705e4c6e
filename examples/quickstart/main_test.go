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
	for _, want := range []string{
		"bundled mock", "(backoff) after 503", "(retry-after) after 429", "240 of 240",
		"(settle)", "is SENT", "messages that arrived: 1\n", "quota exceeded",
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in:\n%s", want, &out)
		}
	}
}

func TestWithAKeyItOnlyReads(t *testing.T) {
	srv := mock.New(t, mock.WithSampleData())
	srv.Setenv(t)
	var out strings.Builder
	err := run(t.Context(), &out)
	if err != nil || len(srv.Requests()) != 3 {
		t.Fatalf("got %d requests and error %v, want 3 and none", len(srv.Requests()), err)
	}
	srv.AssertSent(t)
}
