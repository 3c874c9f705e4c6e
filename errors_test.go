package qwetty_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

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
				t.Errorf("status %d against %q: got the error %v, want it to match only %v", status, sentinel, err, want[status])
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
			t.Errorf("%s: got the error %v, want a final one that is the quota's: %t, and otherwise ErrForbidden", body, err, isQuota)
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
			t.Errorf("%s: got the body %s, want %s; the fields (-want +got):\n%s", shape, got.Body, body, diff)
		}
		if !strings.Contains(err.Error(), "content: is required") {
			t.Errorf("%s: got the error %v, want it to say that content is required", shape, err)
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
			t.Errorf("%v: got retryable: %t, want %t", c.err, !c.want, c.want)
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
				t.Errorf("got %s in the output, want it hidden:\n%s", private, out.String())
			}
		}
		if !strings.Contains(err5.Error(), "GET /contacts/{id}/notes: reset") {
			t.Errorf("Do: got the error %v, want the route with {id}, and the cause", err5)
		}
	})
}

func TestAnErrorNeverQuotesTheDataOfA200(t *testing.T) {
	const phone = "6281234567890"
	for name, body := range map[string]string{
		"cut short":      `{"success":true,"data":[{"id":"1","phone":"` + phone + `","notes":"<title>` + phone + `</title>`,
		"a bare list":    `[{"id":"1","phone":"` + phone + `"}]`,
		"plain text":     "id,phone\n1," + phone,
		"a page":         "<html><title>Contacts</title><p>" + phone,
		"another member": `{"success":false,"error":"` + phone + `","errors":{"a":"` + phone + `"}}`,
		"a wrong type":   `{"success":true,"data":{"small":` + phone + `}}`,
		"a wrong time":   `{"success":true,"data":{"at":"` + phone + `"}}`,
	} {
		var log testkit.Buffer
		var out struct {
			Small int8
			At    time.Time
		}
		err := always(t, respond(200, body), qwetty.WithLogger(log.Logger())).Do(t.Context(), "GET", "/contacts", nil, &out)
		shown := err.Error() + as[*qwetty.DecodeError](t, err).Message + log.String()
		if strings.Contains(shown, phone) {
			t.Errorf("%s: got %q, want no phone number in the error or the log", name, shown)
		}
	}
}

func TestAnEchoOfTheRequestIsHidden(t *testing.T) {
	const id, code = "+62 812/3456", "Your code is 481516"
	text := code + ",\n\"Budi\" <b>" + strings.Repeat("long ", 100)
	escaped, _ := json.Marshal(text)
	for name, body := range map[string]string{
		"the path":            "<pre>Cannot POST /chats/" + url.PathEscape(id) + "/messages</pre>",
		"the id":              `{"message":"No chat ` + id + `"}`,
		"a query value":       `{"message":"unknown tag vip-customers"}`,
		"the text":            `{"message":"Invalid","errors":{"content":[` + string(escaped) + `]}}`,
		"the text's start":    `{"message":"Invalid: ` + code + `..."}`,
		"the text at the cut": `{"message":"` + strings.Repeat("x", 281) + code + `"}`,
		"the whole body":      "Bad request: " + string(escaped),
	} {
		for _, status := range []int{404, 422, 429} {
			var log testkit.Buffer
			s := always(t, respond(status, body), qwetty.WithLogger(log.Logger()), oneAttempt)
			_, err := s.Messages.Send(t.Context(), id, qwetty.MessageSendParams{Content: text}, qwetty.WithQuery("tag", "vip-customers"))
			private := regexp.MustCompile(`3456|481516|vip-customers`)
			if private.MatchString(err.Error()) {
				t.Errorf("%s, %d: got the error %v, want the echo hidden", name, status, err)
			}
			api := as[*qwetty.APIError](t, err)
			if !private.MatchString(fmt.Sprint(api.Message, api.Fields)) {
				t.Errorf("%s, %d: got the message %q and the fields %q, want the echo kept", name, status, api.Message, api.Fields)
			}
			if regexp.MustCompile(`Cannot|No chat|unknown|Invalid|xxx|Bad request`).MatchString(log.String()) {
				t.Errorf("%s, %d: got the log %q, want none of the server's words", name, status, &log)
			}
		}
	}
}

func TestA404NamesABaseURLWithoutAPath(t *testing.T) {
	for baseURL, hinted := range map[string]bool{"https://qwetty.invalid/": true, "https://qwetty.invalid/api/v1": false} {
		err := always(t, respond(404, ""), qwetty.WithBaseURL(baseURL)).get(t.Context())
		if !errors.Is(err, qwetty.ErrNotFound) || strings.Contains(err.Error(), "the base URL has no path") != hinted {
			t.Errorf("%s: got %v, want the hint: %t", baseURL, err, hinted)
		}
	}
}

func TestAReplyWithTooManyItemsIsRefused(t *testing.T) {
	list := func(n int, item string) string { return "[" + strings.Repeat(item+",", n-1) + item + "]" }
	_, err := data(t, list(10_000, `{"id":1}`)).Chats.List(t.Context(), qwetty.ListParams{})
	must(t, err)
	for want, literal := range map[string]string{
		"10000 items":       list(10_001, `{"id":1}`),
		"500000 JSON items": `[{"id":1,"x":` + list(500_000, "0") + `}]`,
	} {
		s := data(t, literal)
		_, listErr := s.Chats.List(t.Context(), qwetty.ListParams{})
		doErr := s.Do(t.Context(), "GET", "/chats", nil, new([]qwetty.Chat))
		for _, err := range []error{listErr, doErr} {
			if got := as[*qwetty.DecodeError](t, err).Error(); !strings.Contains(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	}
	err = always(t, respond(422, `{"errors":`+list(100_000, "0")+`}`)).send(t.Context())
	if n := len(as[*qwetty.APIError](t, err).Fields[""]); n != 100 {
		t.Errorf("a 422 kept %d complaints, want 100", n)
	}
}
