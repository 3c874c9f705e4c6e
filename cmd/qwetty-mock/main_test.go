package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/qwetty-go/qwetty"
)

func TestItServesWhereItSays(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	r, w := io.Pipe()
	done := make(chan error)
	go func() {
		err := run(ctx, []string{"-port", "0", "-limit", "1"}, w)
		w.CloseWithError(err)
		done <- err
	}()
	var url, key string
	if _, err := fmt.Fscanf(r, "export QWETTY_BASE_URL=%s\nexport QWETTY_API_KEY=%s\n", &url, &key); err != nil {
		t.Fatal(err)
	}
	c, err := qwetty.NewClient(qwetty.WithBaseURL(url), qwetty.WithAPIKey(key), qwetty.WithMaxWait(0))
	if err != nil {
		t.Fatal(err)
	}
	if page, err := c.Chats.List(ctx, qwetty.ListParams{}); err != nil || page.Total != 240 {
		t.Errorf("%+v, error %v", page, err)
	}
	var limited *qwetty.RateLimitError
	if _, err := c.Chats.List(ctx, qwetty.ListParams{}); !errors.As(err, &limited) {
		t.Errorf("the second request: %v", err)
	}
	stop()
	if err := <-done; err != nil {
		t.Error(err)
	}
}
