package qwetty_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/mock"
)

func TestPastedKeysAndURLsWork(t *testing.T) {
	for _, key := range []string{"abc\n", " abc\r\n", "Bearer abc", "bearer  abc ", `"abc"`, "\ufeffabc", "abc\u00a0", "Bearer\tabc"} {
		s := always(t, ok, qwetty.WithAPIKey(key), qwetty.WithBaseURL(" https://qwetty.invalid/api/v1/\n"))
		must(t, s.get(t.Context()))
		if r := s.requests[0]; r.Header.Get("Authorization") != "Bearer abc" || r.URL.String() != "https://qwetty.invalid/api/v1/chats/c1" {
			t.Errorf("key %q: got %q to %s, want Bearer abc to https://qwetty.invalid/api/v1/chats/c1", key, r.Header.Get("Authorization"), r.URL)
		}
	}
}

func TestTheEnvironment(t *testing.T) {
	srv := mock.New(t)
	srv.Setenv(t)
	c, err := qwetty.NewClient()
	must(t, err)
	_, err = c.Chats.List(t.Context(), qwetty.ListParams{})
	must(t, err)

	if _, err := qwetty.NewClient(qwetty.WithAPIKey("")); err == nil {
		t.Error("an empty key: got no error, want one and no fallback to the environment")
	}
	t.Setenv("QWETTY_API_KEY", "")
	if _, err := qwetty.NewClient(); err == nil || !strings.Contains(err.Error(), "QWETTY_API_KEY") {
		t.Errorf("no key: got the error %v, want one that names QWETTY_API_KEY", err)
	}
}

func TestBadOptionsAreRefusedWithoutEcho(t *testing.T) {
	for i, opt := range []qwetty.Option{
		nil, qwetty.WithAPIKey("hidden\x00key"), qwetty.WithAPIKey("hidden\nkey"), qwetty.WithAPIKey("Bearer "),
		qwetty.WithBaseURL("http://qwetty.invalid"), qwetty.WithBaseURL("http://localhost.invalid"), qwetty.WithBaseURL("hidden"),
		qwetty.WithBaseURL("https://me:hidden@qwetty.invalid"), qwetty.WithBaseURL("https://qwetty.invalid?hidden"),
		qwetty.WithHTTPClient(nil), qwetty.WithAPIKeyFunc(nil), qwetty.WithLedger(nil), qwetty.WithSettleTime(0), qwetty.WithLogger(nil), qwetty.WithLimiter(nil), qwetty.WithLimiter(qwetty.NewLimiter(0, time.Second)),
		qwetty.WithRateLimit(1, 0), qwetty.WithRequestBudget(-1), qwetty.WithCache(0), qwetty.WithResponse(&qwetty.Response{}),
		qwetty.WithMaxAttempts(0), qwetty.WithBackoff(0, 1), qwetty.WithBackoff(2, 1), qwetty.WithAttemptTimeout(0), qwetty.WithMaxWait(-1),
		qwetty.WithHeader("X", "hidden\r\nY: z"), qwetty.WithHeader("X: hidden", ""), qwetty.WithHeader("authorization", "hidden"), qwetty.WithQuery("", ""),
	} {
		_, err := qwetty.NewClient(qwetty.WithAPIKey(testKey), opt)
		if !errors.Is(err, qwetty.ErrValidation) || strings.Contains(err.Error(), "hidden") {
			t.Errorf("option %d: got the error %v, want ErrValidation without the word hidden", i, err)
		}
	}
	for _, loopback := range []string{"http://127.0.0.1:1", "http://localhost:1", "http://[::1]:1"} {
		connect(t, loopback)
	}
	connect(t, "http://qwetty-mock.invalid:8080/api/v1", qwetty.WithAPIKey(mock.New(t).APIKey()))
}

func TestBadArgumentsSendNothing(t *testing.T) {
	s, ctx := always(t, ok), t.Context()
	var errs []error
	add := func(_ any, err error) { errs = append(errs, err) }
	for _, id := range []string{"", ".", ".."} {
		add(s.Chats.Get(ctx, id))
		add(s.Messages.Send(ctx, id, hello))
		add(collect(s.Messages.All(ctx, id, qwetty.MessageListParams{})))
	}
	for _, p := range []qwetty.ListParams{{Page: -1}, {Limit: 101}, {Limit: -1}, {Order: "up"}} {
		add(s.Chats.List(ctx, p))
		add(collect(s.Chats.All(ctx, p)))
	}
	for _, p := range []qwetty.MessageSendParams{
		{Content: " \t\n\u00a0\u200b"}, {TemplateID: " "}, {Content: "Order {{order}}", Variables: map[string]string{"order": "1"}},
		{}, {Type: qwetty.MessageTemplate}, {Content: "a", Extra: map[string]any{"templateId": "b"}}, {Content: "a", Extra: map[string]any{"f": t.Name}},
	} {
		add(s.Messages.Send(ctx, "c1", p))
	}
	for _, path := range []string{"", "https://other.invalid/x", "//other.invalid/x", "/a/../b", "/a/%2e%2e/b", "/contacts/", "/a#b", "/a%zz"} {
		add(nil, s.Do(ctx, "DELETE", path, nil, nil))
	}
	add(nil, s.Do(ctx, "", "/a", nil, nil))
	add(nil, s.Do(ctx, "GET", "/a", "body", nil))
	add(nil, s.Do(ctx, "POST", "/a", nil, qwetty.Chat{}))
	add(nil, s.get(ctx, qwetty.WithMaxAttempts(0)))
	add(s.Chats.List(ctx, qwetty.ListParams{Search: "a"}, qwetty.WithQuery("search", "b")))
	add(collect(s.Chats.All(ctx, qwetty.ListParams{}, qwetty.WithQuery("page", "2"))))
	for i, err := range errs {
		if !errors.Is(err, qwetty.ErrValidation) {
			t.Errorf("call %d: got the error %v, want ErrValidation", i, err)
		}
	}
	s.wantRequests(t, 0)
}

func TestTextStaysText(t *testing.T) {
	srv := mock.New(t)
	c := connect(t, srv.URL(), qwetty.WithAPIKey(srv.APIKey()))
	for _, text := range []string{"a/b", "a?b", "a#b", "100%", "%2F", "a b", "{id}", "../x", "+62 812", "a&b", "é"} {
		want := srv.AddContact(qwetty.Contact{ID: text, Name: text})
		got, err := c.Contacts.Get(t.Context(), text)
		must(t, err)
		var viaDo qwetty.Contact
		must(t, c.Do(t.Context(), "get", "contacts/"+url.PathEscape(text), nil, &viaDo))
		page, err := c.Contacts.List(t.Context(), qwetty.ListParams{Search: text})
		must(t, err)
		if diff := cmp.Diff([]qwetty.Contact{want, want, want}, append(page.Items, *got, viaDo)); diff != "" {
			t.Errorf("%q by List, Get and Do (-want +got):\n%s", text, diff)
		}
	}
}

func TestWhatASendLooksLike(t *testing.T) {
	s := always(t, ok, qwetty.WithHeader("X-A", "client"), qwetty.WithHeader("X-B", "client"), qwetty.WithQuery("q", "client"))
	_, err := s.Messages.Send(t.Context(), "c1", qwetty.MessageSendParams{
		Content: "c", Type: qwetty.MessageTemplate, SenderID: "s", TemplateID: "t", Variables: map[string]string{"k": "v"}, Extra: map[string]any{"x": 1},
	}, qwetty.WithHeader("x-b", "call"), qwetty.WithQuery("q", "1"), qwetty.WithQuery("q", "2"))
	must(t, err)
	must(t, s.get(t.Context()))

	r := s.requests[0]
	wantBody := `{"content":"c","senderId":"s","templateId":"t","templateVariables":{"k":"v"},"type":"TEMPLATE","variables":{"k":"v"},"x":1}`
	if r.Method != http.MethodPost || r.URL.RequestURI() != "/api/v1/chats/c1/messages?q=1&q=2" || r.body != wantBody {
		t.Errorf("got %s %s with %s, want POST /api/v1/chats/c1/messages?q=1&q=2 with %s", r.Method, r.URL, r.body, wantBody)
	}
	if diff := cmp.Diff(http.Header{
		"Accept": {"application/json"}, "Authorization": {"Bearer " + testKey}, "Content-Type": {"application/json"},
		"User-Agent": {"qwetty-go/" + qwetty.Version}, "X-A": {"client"}, "X-B": {"call"},
	}, r.Header); diff != "" {
		t.Errorf("the headers (-want +got):\n%s", diff)
	}
	if r := s.requests[1]; r.Header.Get("X-B") != "client" || r.URL.RawQuery != "q=client" {
		t.Errorf("the next call: got %v and %s, want the client's X-B and q", r.Header, r.URL)
	}
}

func TestDoWithoutOut(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		ok     bool
	}{{204, "", true}, {200, `{"success":true}`, true}, {200, okChat, true}, {200, "", false}, {200, `{}`, false}, {200, `{"success":false}`, false}} {
		s := always(t, respond(c.status, c.body))
		err := s.Do(t.Context(), "DELETE", "/contacts/1", nil, nil)
		if (err == nil) != c.ok || errors.Is(err, qwetty.ErrOutcomeUnknown) == c.ok {
			t.Errorf("%d %q: got the error %v, want success: %t, and otherwise ErrOutcomeUnknown", c.status, c.body, err, c.ok)
		}
		if r := s.requests[0]; r.body != "{}" || r.GetBody != nil {
			t.Errorf("got the body %q and GetBody: %t, want {} and no GetBody, so that net/http cannot replay the write", r.body, r.GetBody != nil)
		}
	}
}

func TestTextThatIsNotUTF8IsRefusedByName(t *testing.T) {
	cut := "Thanks 🙏"[:9]
	s := always(t, ok)
	for field, p := range map[string]qwetty.MessageSendParams{
		"Content":           {Content: cut},
		"SenderID":          {Content: "a", SenderID: cut},
		"TemplateID":        {TemplateID: cut},
		`Variables["name"]`: {TemplateID: "t", Variables: map[string]string{"name": cut}},
		"a key in":          {TemplateID: "t", Variables: map[string]string{cut: "a"}},
		`Extra["buttons"]`:  {Content: "a", Extra: map[string]any{"buttons": []any{struct{ Title *string }{&cut}}}},
	} {
		_, err := s.Messages.Send(t.Context(), "c1", p)
		if !errors.Is(err, qwetty.ErrValidation) || !strings.Contains(err.Error(), field) {
			t.Errorf("%s: got %v, want ErrValidation that names it", field, err)
		}
	}
	s.wantRequests(t, 0)

	_, err := s.Messages.Send(t.Context(), "c1", qwetty.MessageSendParams{Content: "a real \ufffd is text"})
	must(t, err)
}

func TestDoSendsTheJSONThatWasMeant(t *testing.T) {
	const object, refused = `{"name":"A"}`, ""
	type namedBytes []byte
	for name, c := range map[string]struct {
		body any
		want string
	}{
		"a reader":              {strings.NewReader(object), object},
		"a buffer":              {bytes.NewBufferString(object), object},
		"bytes":                 {[]byte(object), object},
		"named bytes":           {namedBytes(object), object},
		"a raw message":         {json.RawMessage(object), object},
		"a string":              {object, object},
		"a plain string":        {"A", `"A"`},
		"a map":                 {map[string]string{"name": "A"}, object},
		"a nil map":             {map[string]string(nil), "{}"},
		"a time":                {map[string]time.Time{"at": time.Unix(0, 0).UTC()}, `{"at":"1970-01-01T00:00:00Z"}`},
		"send params":           {hello, `{"content":"Hello"}`},
		"bytes of no JSON":      {[]byte("name=A"), refused},
		"an empty reader":       {strings.NewReader(""), refused},
		"private fields":        {struct{ name string }{"A"}, refused},
		"a nested reader":       {map[string]any{"file": strings.NewReader("A")}, refused},
		"text that was cut":     {map[string]string{"name": "é"[:1]}, refused},
		"raw text that was cut": {json.RawMessage(`"` + "é"[:1] + `"`), refused},
	} {
		s := always(t, ok)
		err := s.Do(t.Context(), "POST", "/contacts", c.body, nil)
		got := refused
		if len(s.requests) > 0 {
			got = s.requests[0].body
		}
		if got != c.want || errors.Is(err, qwetty.ErrValidation) != (c.want == refused) {
			t.Errorf("%s: sent %q with error %v, want %q", name, got, err, c.want)
		}
	}
}
