package webhook_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty/webhook"
)

const (
	secret  = "whsec_0123456789"
	message = `{"event":"message","data":{"id":"m1","chatId":"c1","text":"Hi"},"organizationId":7}`
)

func mac(key, body string) []byte {
	h := hmac.New(sha256.New, []byte(key))
	h.Write([]byte(body))
	return h.Sum(nil)
}

func signed(key, body string) http.Header {
	return http.Header{"X-Qwetty-Signature": {hex.EncodeToString(mac(key, body))}}
}

func newHandler(t *testing.T, opts ...webhook.Option) *webhook.Handler {
	t.Helper()
	h, err := webhook.NewHandler(secret, append([]webhook.Option{webhook.WithLogger(slog.New(slog.DiscardHandler))}, opts...)...)
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func post(h http.Handler, header http.Header, body string) *httptest.ResponseRecorder {
	req := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
	req.Header, req.ContentLength = header, -1
	rec := httptest.NewRecorder()
	h.ServeHTTP(rec, req)
	return rec
}

func wantStatus(t *testing.T, h http.Handler, body string, want int) {
	t.Helper()
	if got := post(h, signed(secret, body), body).Code; got != want {
		t.Errorf("%.80s: status %d, want %d", body, got, want)
	}
}

// wantStatusWithin is for testing/synctest, where time is exact.
func wantStatusWithin(t *testing.T, h http.Handler, body string, want int, limit time.Duration) {
	t.Helper()
	start := time.Now()
	wantStatus(t, h, body, want)
	if took := time.Since(start); took >= limit {
		t.Errorf("%.80s: the reply took %v, want under %v", body, took, limit)
	}
}

func wantRuns(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("the callbacks ran for %.120q, want %.120q", got, want)
	}
}

// recordMessages sets only OnMessage, and returns the message's id for each run.
func recordMessages(h *webhook.Handler) *[]string {
	var ids []string
	h.OnMessage(func(_ context.Context, e webhook.MessageEvent) error {
		ids = append(ids, e.Message.ID)
		return nil
	})
	return &ids
}

// record sets every callback, and returns a line for each run.
func record(h *webhook.Handler) *[]string {
	var lines []string
	note := func(words ...any) error { //nolint:unparam // the callbacks return it
		lines = append(lines, strings.TrimSpace(fmt.Sprintln(words...)))
		return nil
	}
	h.OnMessage(func(_ context.Context, e webhook.MessageEvent) error {
		return note("message", e.Message.Text, e.Message.Direction())
	})
	h.OnStatus(func(_ context.Context, e webhook.StatusEvent) error { return note("status", e.MessageID, e.Status) })
	h.OnContact(func(_ context.Context, e webhook.ContactEvent) error {
		return note("contact", e.Contact.Name, e.OrganizationID)
	})
	h.OnMedia(func(_ context.Context, e webhook.MediaEvent) error {
		return note("media", e.Message.ID, string(e.Message.Extra["url"]))
	})
	h.OnOther(func(_ context.Context, e webhook.Event) error { return note("other", string(e.Raw)) })
	return &lines
}
