package qwetty_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
)

func TestEachStatusMatchesOneSentinel(t *testing.T) {
	want := map[int]error{
		400: qwetty.ErrValidation, 401: qwetty.ErrUnauthorized, 403: qwetty.ErrForbidden,
		404: qwetty.ErrNotFound, 409: nil, 422: qwetty.ErrValidation,
	}
	for status := range want {
		err := fmt.Errorf("wrapped: %w", always(t, respond(status, "")).get(t.Context()))
		for _, sentinel := range want {
			if errors.Is(err, sentinel) != errors.Is(want[status], sentinel) && sentinel != nil {
				t.Errorf("%d against %v: %v", status, sentinel, err)
			}
		}
	}
}

func TestQuotaOrForbidden(t *testing.T) {
	for body, isQuota := range map[string]bool{
		`{"success":false,"message":"Monthly API request quota exceeded"}`: true,
		`{"message":"You have reached your monthly limit"}`:                true,
		`{"message":"Kuota API habis"}`:                                    true,
		`{"message":"Batas permintaan bulanan tercapai"}`:                  true,
		`{"error":{"message":"QUOTA_EXCEEDED"}}`:                           true,
		`{"message":"Missing permission: read quota"}`:                     false,
		`{"message":"Tidak ada izin untuk melihat kuota"}`:                 false,
		`{"message":"Quotations are closed to this key"}`:                  false,
		`{"message":"IP address not allowed"}`:                             false,
		`<html><title>Quota exceeded</title></html>`:                       false,
	} {
		s := always(t, respond(403, body))
		err := s.send(t.Context())
		var quota *qwetty.QuotaExceededError
		if errors.As(err, &quota) != isQuota || errors.Is(err, qwetty.ErrForbidden) == isQuota || qwetty.IsRetryable(err) {
			t.Errorf("%s: %v", body, err)
		}
		mustBe[*qwetty.APIError](t, err)
		s.wantRequests(t, 1)
	}
}

func TestMessagesAreShortPlainLines(t *testing.T) {
	for body, want := range map[string]string{
		"<html><head><title>Access &amp; denied</title><style>p{}</style></head><body>" + strings.Repeat("<p>x</p>", 9999): "Access & denied",
		"<script>var a = 1 < 2</script><h1>Blocked</h1>\n<p>by the firewall</p>":                                           "Blocked by the firewall",
		`{"message":"one\nlevel=ERROR two\u001b[2J"}`:                                                                      "one level=ERROR two [2J",
		`{"message":["a is bad","b is bad"]}`:                                                                              "a is bad; b is bad",
		strings.Repeat("é", 5000):                                                                                          strings.Repeat("é", 300) + "…",
	} {
		if got := as[*qwetty.APIError](t, always(t, respond(403, body)).get(t.Context())).Message; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestFieldErrorsInEachShape(t *testing.T) {
	for _, shape := range []string{`{"content":["is required"]}`, `{"content":"is required"}`, `[{"field":"content","message":"is required"}]`} {
		body := `{"success":false,"message":"Validation failed","errors":` + shape + `}`
		err := always(t, respond(422, body)).send(t.Context())
		got := as[*qwetty.APIError](t, err)
		if diff := cmp.Diff(map[string][]string{"content": {"is required"}}, got.Fields); diff != "" || string(got.Body) != body {
			t.Errorf("%s: body %s, fields %s", shape, got.Body, diff)
		}
		if !strings.Contains(err.Error(), "content: is required") {
			t.Errorf("error %v", err)
		}
	}
}

func TestA200WithoutAResultIsAnError(t *testing.T) {
	for _, body := range []string{
		"", "<html>Sign in</html>", "null", "[]", `{}`, `{"success":true}`, `{"success":true,"data":null}`,
		`{"success":false,"message":"no","data":[]}`, `{"success":true,"data":{}}`, `{"success":true,"data":"x"}`,
		`{"success":true,"data":{"chat":{"id":"1"}}}`, `{"success":true,"data":[7]}`, `{"success":true,"data":[{"id":"1"}]`,
		`{"data":` + strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000) + `}`,
	} {
		s := always(t, respond(200, body))
		mustBe[*qwetty.DecodeError](t, s.get(t.Context()))
		_, err := s.Chats.List(t.Context(), qwetty.ListParams{})
		mustBe[*qwetty.DecodeError](t, err)
		s.wantRequests(t, 2)
	}
}

func TestIsRetryableOnErrorsMadeByHand(t *testing.T) {
	for _, c := range []struct {
		err  error
		want bool
	}{
		{nil, false},
		{errors.New("other"), false},
		{context.Canceled, false},
		{&qwetty.QuotaExceededError{}, false},
		{&qwetty.APIError{StatusCode: 501}, false},
		{errors.Join(&qwetty.APIError{StatusCode: 503}, qwetty.ErrOutcomeUnknown), false},
		{&qwetty.APIError{StatusCode: 503}, true},
		{&qwetty.RateLimitError{}, true},
	} {
		if qwetty.IsRetryable(c.err) != c.want {
			t.Errorf("%v: want %t", c.err, c.want)
		}
	}
}

func TestNothingPrintsTheKeyOrTheQuery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out testkit.Buffer
		quote := func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Location", "/login?next="+r.URL.RawQuery)
			w.WriteHeader(map[string]int{"/api/v1/chats": 500, "/api/v1/contacts": 302, "/api/v1/templates": 200}[r.URL.Path])
			fmt.Fprintf(w, `{"success":false,"message":"%s may not GET %s"}`, r.Header.Get("Authorization"), r.URL)
		}
		s := always(t, quote, qwetty.WithLogger(out.Logger()))
		broken := connect(t, "https://qwetty.invalid", qwetty.WithLogger(out.Logger()), qwetty.WithHTTPClient(&http.Client{
			Transport: testkit.Transport(func(*http.Request) (*http.Response, error) { return nil, errors.New("reset") }),
		}))
		search := qwetty.ListParams{Search: "6281234"}
		_, err1 := s.Chats.List(t.Context(), search)
		_, err2 := s.Contacts.List(t.Context(), search)
		_, err3 := s.Templates.List(t.Context(), search)
		_, err4 := broken.Chats.List(t.Context(), search)
		err5 := broken.Do(t.Context(), "GET", "/contacts/6281234/notes?phone=6281234", nil, nil)

		for _, v := range []any{
			err1, err2, err3, err4, err5, as[*qwetty.APIError](t, err1), string(as[*qwetty.APIError](t, err1).Body),
			s.Client, *s.Client, *s.Chats, qwetty.WithAPIKey(testKey), s.Chats.Paginate(qwetty.ListParams{}),
		} {
			fmt.Fprintf(&out, "%v %+v %#v %s\n", v, v, v, v)
			slog.New(slog.NewJSONHandler(&out, nil)).Info("", "v", v)
		}
		for _, private := range []string{testKey, "6281234"} {
			if strings.Contains(out.String(), private) {
				t.Errorf("%s was printed:\n%s", private, out.String())
			}
		}
		if !strings.Contains(err5.Error(), "GET /contacts/{id}/notes: reset") {
			t.Errorf("error %v", err5)
		}
	})
}
