package qwetty_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode"

	"github.com/qwetty-go/qwetty"
)

func FuzzReply(f *testing.F) {
	for _, seed := range []string{
		okChat, `{"data":[{"id":1,"createdAt":1.8e9,"contact":{"name":"\ud83d"},"x":[{}]},null],"meta":{"total":"2"}}`,
		`{"success":false,"message":["a",{"message":1}]}`, `{"data":null,"meta":{"total":0}}`, "<html>",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		s := always(t, respond(200, body), qwetty.WithoutRateLimit())
		chat, getErr := s.Chats.Get(t.Context(), "c1")
		page, listErr := s.Chats.List(t.Context(), qwetty.ListParams{})
		_, walkErr := collect(s.Chats.All(t.Context(), qwetty.ListParams{}))
		for _, err := range []error{getErr, listErr, walkErr} {
			if err != nil && !errors.Is(err, qwetty.ErrListUnstable) {
				mustBe[*qwetty.DecodeError](t, err)
			}
		}
		if _, err := json.Marshal([]any{chat, page}); err != nil {
			t.Errorf("encoding what %q gave: got the error %v, want none", body, err)
		}
	})
}

func FuzzTextAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{`plain`, `\ud83d\ude00`, `\ud83d\u0041`, `\"\\\/\n`, "\xff", `\u0000`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, inner string) {
		var want string
		if json.Unmarshal([]byte(`"`+inner+`"`), &want) != nil {
			return
		}
		wantDecoded(t, `{"name":"`+inner+`","id":"after"}`, qwetty.Chat{Name: want, ID: "after"})
	})
}

func FuzzErrorBody(f *testing.F) {
	for _, seed := range []string{
		limitBody, `{"message":"Kuota","errors":[{"field":["a",1],"message":"b"}]}`, `{"errors":{"a":["b\n"]}}`, "<title>a&#10;b<script>",
	} {
		f.Add(uint8(3), seed)
	}
	f.Fuzz(func(t *testing.T, status uint8, body string) {
		err := always(t, respond(400+int(status)%200, body)).get(t.Context(), oneAttempt)
		mustBe[*qwetty.APIError](t, err)
		if text := err.Error(); len(text) > 3000 || strings.ContainsFunc(text, unicode.IsControl) {
			t.Errorf("%q: got the error %q, want one line of at most 3000 bytes", body, text)
		}
	})
}

func FuzzHints(f *testing.F) {
	f.Add("42", "1800000042", "Fri, 15 Jan 2027 08:00:00 GMT", "42")
	f.Add("Fri, 31 Dec 9999 23:59:59 GMT", "9223372036854775807", "Mon, 01 Jan 0001 00:00:01 GMT", "1e400")
	f.Add("-0", "0.0000000001", "", `"NaN"`)
	f.Fuzz(func(t *testing.T, retryAfter, reset, date, inBody string) {
		s := always(t, respond(429, `{"retryAfter":`+inBody+`}`,
			"Retry-After", retryAfter, "X-RateLimit-Reset", reset, "X-RateLimit-Limit", reset, "Date", date))
		for range 2 { // the second call meets the pause
			got := as[*qwetty.RateLimitError](t, s.get(t.Context(), oneAttempt, qwetty.WithMaxWait(0)))
			if got.RetryAfter < 0 || got.Limit < 0 {
				t.Errorf("got %#v, want no negative RetryAfter or Limit", got)
			}
		}
	})
}
