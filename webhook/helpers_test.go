package webhook_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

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
