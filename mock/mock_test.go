package mock_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/mock"
)

var hello = qwetty.MessageSendParams{Content: "Hello"}

// raw makes a request without the SDK.
func raw(t *testing.T, srv *mock.Server, method, path, body string, edits ...func(*http.Request)) (int, http.Header, string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, "http://mock.invalid/api/v1"+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	req.Header.Set("Authorization", "Bearer "+srv.APIKey())
	for _, edit := range edits {
		edit(req)
	}
	resp, err := srv.Transport().RoundTrip(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	b, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, resp.Header, strings.TrimSpace(string(b))
}

func send(t *testing.T, srv *mock.Server, chatID string, p qwetty.MessageSendParams) error {
	_, err := srv.Client().Messages.Send(t.Context(), chatID, p)
	return err
}

func TestTheWireFormat(t *testing.T) {
	srv := mock.New(t)
	at := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	srv.AddChat(qwetty.Chat{ID: "c"})
	srv.AddMessage(qwetty.Message{ID: "m", ChatID: "c", Text: "Hi", CreatedAt: at})
	_, _, got := raw(t, srv, "GET", "/chats/c/messages", "")
	want := `{"success":true,"message":"OK","data":[{"id":"m","createdAt":"T","updatedAt":"T","chatId":"c","platformId":null,` +
		`"senderId":null,"text":"Hi","type":"TEXT","status":"DELIVERED","sendAt":null,"receivedAt":"T","readAt":null,` +
		`"replyToId":null,"metadata":null}],"meta":{"page":1,"limit":20,"total":1,"totalPages":1}}`
	if diff := cmp.Diff(want, strings.ReplaceAll(got, "2026-01-02T03:04:05Z", "T")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestThe429IsTheDocumentedOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := mock.New(t)
		for range 60 {
			status, header, _ := raw(t, srv, "GET", "/chats", "")
			if status != 200 || header.Get("X-RateLimit-Limit") != "" {
				t.Fatalf("within the limit: got %d and %v, want 200 and no rate limit header", status, header)
			}
		}
		srv.Advance(18 * time.Second)
		status, header, body := raw(t, srv, "GET", "/chats", "")
		got := fmt.Sprintln(status, header["Retry-After"], header["X-Ratelimit-Limit"], header["X-Ratelimit-Remaining"], header["X-Ratelimit-Reset"], body)
		want := `429 [42] [60] [0] [946684860] {"success":false,"message":"Too many requests. Please retry after 42 seconds.","retryAfter":42}` + "\n"
		if got != want {
			t.Errorf("got %swant %s", got, want)
		}
	})
}

func TestEachWindowCountsInItsOwnWay(t *testing.T) {
	seconds := []int{30, 50, 55, 65, 95, 100, 116} // with 2 allowed a minute
	for window, want := range map[mock.Window]string{
		mock.FixedWindow:    "ok ok 35 25 ok ok 39",
		mock.ClockWindow:    "ok ok 5 ok ok 20 4",
		mock.SlidingWindow:  "ok ok 35 25 ok 10 ok",
		mock.BlockingWindow: "ok ok 60 50 20 15 ok",
		mock.StrictWindow:   "ok ok 55 50 30 55 44",
	} {
		synctest.Test(t, func(t *testing.T) {
			srv := mock.New(t, mock.WithRateLimit(2, time.Minute), mock.WithWindow(window))
			start := time.Now()
			var got []string
			for _, s := range seconds {
				time.Sleep(time.Until(start.Add(time.Duration(s) * time.Second)))
				_, header, _ := raw(t, srv, "GET", "/chats", "")
				got = append(got, append(header["Retry-After"], "ok")[0])
			}
			if strings.Join(got, " ") != want {
				t.Errorf("window %d: got %v, want %s", window, got, want)
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	srv := mock.New(t, mock.WithoutRateLimit(), mock.WithPermissions(mock.ReadChats, mock.SendMessages))
	srv.AddChat(qwetty.Chat{ID: "c"})
	for _, c := range []struct{ method, path, body, want string }{
		{"GET", "/chats/x", "", "404 Chat not found"},
		{"GET", "/chats/x/messages", "", "404 Chat not found"},
		{"GET", "/nothing", "", "404 Route not found"},
		{"GET", "/chats?limit=101", "", `422 "limit"`},
		{"GET", "/chats?page=0", "", `422 "page"`},
		{"GET", "/chats?sort=mood", "", `422 "sort"`},
		{"GET", "/chats?order=up", "", `422 "order"`},
		{"GET", "/chats?page=9223372036854775807", "", `200 "data":[]`},
		{"GET", "/contacts", "", "403 manage contacts"},
		{"GET", "/templates/x", "", "403 access templates"},
		{"POST", "/chats/x/messages", `{"content":"a"}`, "404 Chat not found"},
		{"POST", "/chats/c/messages", `{"templateId":"t"}`, "403 send template messages"},
		{"POST", "/chats/c/messages", `content`, "400 JSON"},
		{"POST", "/chats/c/messages", `{"text":"a"}`, `422 "content"`},
		{"POST", "/chats/c/messages", `{"content":7}`, `422 "content"`},
		{"POST", "/chats/c/messages", `{"content":"a","type":"text"}`, `422 "type"`},
		{"POST", "/chats/c/messages", `{"content":"` + strings.Repeat("a", 1<<20) + `"}`, "413 1 MiB"},
	} {
		status, _, body := raw(t, srv, c.method, c.path, c.body)
		wantStatus, text, _ := strings.Cut(c.want, " ")
		if fmt.Sprint(status) != wantStatus || !strings.Contains(body, text) {
			t.Errorf("%s %s: got %d %s, want %s", c.method, c.path, status, body, c.want)
		}
	}
	for header, want := range map[string]string{"": "Missing or invalid Authorization header", "Bearer x": "Invalid or expired API key"} {
		status, _, body := raw(t, srv, "GET", "/chats", "", func(r *http.Request) { r.Header.Set("Authorization", header) })
		if status != 401 || !strings.Contains(body, want) {
			t.Errorf("header %q: got %d %s, want 401 %s", header, status, body, want)
		}
	}
	srv.AssertSent(t)
}

func TestWhatIsAddedIsWhatIsRead(t *testing.T) {
	srv := mock.New(t)
	want := srv.AddChat(qwetty.Chat{
		Type: "t", Name: "n", PlatformID: "p", Avatar: "a", Extra: map[string]json.RawMessage{"unread": []byte("3")},
		Contact: &qwetty.Contact{Name: "c", Email: "e", Phone: "p", Avatar: "a", Notes: "o"},
		Channel: &qwetty.Channel{Name: "h", Type: qwetty.ChannelInstagram},
	})
	template := srv.AddTemplate(qwetty.Template{Name: "n", Description: "d", Content: "c", Type: "t", Language: "l", Metadata: []byte(`{"a":1}`)})
	gotChat, err1 := srv.Client().Chats.Get(t.Context(), want.ID)
	gotTemplate, err2 := srv.Client().Templates.Get(t.Context(), template.ID)
	if diff := cmp.Diff(&want, gotChat) + cmp.Diff(&template, gotTemplate); diff != "" || want.Contact.ID == "" || want.CreatedAt.IsZero() {
		t.Errorf("got errors %v and %v, and this difference (-added +read):\n%s", err1, err2, diff)
	}
}

func TestOrderAndSearchFollowChanges(t *testing.T) {
	srv := mock.New(t)
	for _, name := range []string{"Bb", "Aa", "Cb"} {
		srv.AddChat(qwetty.Chat{ID: name, Name: name})
	}
	want := func(p qwetty.ListParams, names ...string) {
		t.Helper()
		page, err := srv.Client().Chats.List(t.Context(), p)
		if err != nil || !slices.EqualFunc(page.Items, names, func(c qwetty.Chat, name string) bool { return c.Name == name }) {
			t.Errorf("%+v: got %+v and %v, want %v", p, page, err, names)
		}
	}
	want(qwetty.ListParams{}, "Cb", "Aa", "Bb")
	srv.Receive("Bb", "Hi")
	want(qwetty.ListParams{}, "Bb", "Cb", "Aa")
	want(qwetty.ListParams{Sort: "name", Order: qwetty.OrderAsc, Page: 2, Limit: 2}, "Cb")
	want(qwetty.ListParams{Search: "B"}, "Bb", "Cb")
	srv.DeleteChat("Bb")
	srv.AddChat(qwetty.Chat{ID: "Aa", Name: "Ab"})
	want(qwetty.ListParams{Search: "B"}, "Ab", "Cb")
}

func TestThe24Hours(t *testing.T) {
	for platform, closes := range map[qwetty.ChannelType]bool{qwetty.ChannelWhatsApp: true, qwetty.ChannelInstagram: true, qwetty.ChannelWebChat: false} {
		srv := mock.New(t)
		chat := srv.AddChat(qwetty.Chat{Channel: &qwetty.Channel{Type: platform}})
		wantOpen := func(when string, open bool) {
			t.Helper()
			want := qwetty.ErrValidation
			if open {
				want = nil
			}
			if err := send(t, srv, chat.ID, hello); !errors.Is(err, want) {
				t.Errorf("%s, %s: got %v, want %v", platform, when, err, want)
			}
		}
		wantOpen("before the customer writes", !closes)
		srv.Receive(chat.ID, "Hi")
		srv.Advance(23 * time.Hour)
		wantOpen("after 23 hours", true)
		srv.Advance(2 * time.Hour)
		wantOpen("after 25 hours", !closes)

		template := srv.AddTemplate(qwetty.Template{Content: "Order {{order}}"})
		msg, err := srv.Client().Messages.Send(t.Context(), chat.ID, qwetty.MessageSendParams{TemplateID: template.ID, Variables: map[string]string{"order": "7"}})
		if platform == qwetty.ChannelInstagram {
			if !errors.Is(err, qwetty.ErrValidation) {
				t.Errorf("a template on Instagram: got %v, want ErrValidation", err)
			}
		} else if err != nil || msg.Text != "Order 7" || msg.Type != qwetty.MessageTemplate || msg.Direction() != qwetty.DirectionOutbound {
			t.Errorf("a template on %s: got %+v and %v, want the outbound template \"Order 7\"", platform, msg, err)
		}
		wantOpen("after a template", !closes)

		srv.Receive(chat.ID, "Hi")
		srv.AddChannel(qwetty.Channel{ID: chat.ChannelID, Type: platform, State: qwetty.ChannelDisconnected})
		wantOpen("once disconnected", false)
	}
}

func TestAChatKeepsItsChannelHoweverItIsNamed(t *testing.T) {
	srv := mock.New(t)
	known := srv.AddChannel(qwetty.Channel{Type: qwetty.ChannelWhatsApp})
	for i, chat := range []qwetty.Chat{
		{ChannelID: known.ID},
		{Channel: &qwetty.Channel{ID: known.ID}},
		{ChannelID: "a", Channel: &qwetty.Channel{ID: "a", Type: qwetty.ChannelWhatsApp}},
		{ChannelID: "b", Channel: &qwetty.Channel{Type: qwetty.ChannelWhatsApp}},
	} {
		chat.ContactID, chat.Contact = fmt.Sprint(i), &qwetty.Contact{Name: "Customer"}
		chat = srv.AddChat(chat)
		err := send(t, srv, chat.ID, hello)
		if !errors.Is(err, qwetty.ErrValidation) || chat.Contact == nil || chat.ContactID != fmt.Sprint(i) {
			t.Errorf("case %d: got %+v and %v, want a WhatsApp chat with its contact, and ErrValidation", i, chat, err)
		}
	}
}

func TestAReplacedEndpointKeepsItsFaults(t *testing.T) {
	srv := mock.New(t)
	srv.Handle("POST /chats/{chat}/messages", http.NotFoundHandler())
	srv.Fail(mock.SendMessage, mock.Status(400))
	first, second := send(t, srv, "c", hello), send(t, srv, "c", hello)
	if !errors.Is(first, qwetty.ErrValidation) || !errors.Is(second, qwetty.ErrNotFound) {
		t.Errorf("got %v and %v, want the fault's 400 and the handler's 404", first, second)
	}
}

func TestFaultsInMemoryAndOnLoopback(t *testing.T) {
	for _, loopback := range []bool{false, true} {
		srv := mock.New(t)
		chat := srv.AddChat(qwetty.Chat{})
		c := srv.Client()
		if loopback {
			c = srv.Client(qwetty.WithBaseURL(srv.URL()), qwetty.WithHTTPClient(&http.Client{}))
		}
		srv.Fail(mock.AnyOp, mock.Status(400))
		srv.Fail(mock.SendMessage, mock.Status(503), mock.LostReply(), mock.RateLimited(time.Second), mock.Unavailable(time.Second), mock.Pass())
		var got []string
		for range 4 {
			_, err := c.Messages.Send(t.Context(), chat.ID, hello)
			got = append(got, fmt.Sprint(err == nil, errors.Is(err, qwetty.ErrOutcomeUnknown), len(srv.Sent())))
		}
		for _, r := range srv.Requests() {
			got = append(got, fmt.Sprint(r.Status))
		}
		want := []string{"false true 0", "false true 1", "true false 2", "false false 2", "503", "201", "429", "503", "201", "400"}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("loopback %t (-want +got):\n%s", loopback, diff)
		}
	}
}

func TestTheQuotaAppliesToACustomEndpoint(t *testing.T) {
	srv := mock.New(t)
	srv.Handle("PATCH /contacts/{id}", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s %s", r.PathValue("id"), body)
	}))
	srv.SetQuota(1)
	status, _, body := raw(t, srv, "PATCH", "/contacts/7", "new")
	if status != 200 || body != "7 new" {
		t.Errorf("within the quota: got %d %s, want 200 7 new", status, body)
	}
	status, _, body = raw(t, srv, "PATCH", "/contacts/7", "")
	if status != 403 || !strings.Contains(body, "quota") {
		t.Errorf("past the quota: got %d %s, want the quota's 403", status, body)
	}
}

// A spy records a failure in place of failing the test.
type spy struct {
	testing.TB
	failure string
}

func (s *spy) Errorf(format string, args ...any) { s.failure = fmt.Sprintf(format, args...) }

func TestAssertSent(t *testing.T) {
	srv := mock.New(t)
	chat := srv.AddChat(qwetty.Chat{})
	params := qwetty.MessageSendParams{Content: "Hello", Extra: map[string]any{"n": 1}}
	if err := send(t, srv, chat.ID, params); err != nil {
		t.Fatal(err)
	}
	params.Type, params.Variables = qwetty.MessageText, map[string]string{}
	srv.AssertSent(t, mock.Sent{ChatID: chat.ID, MessageSendParams: params})

	params.Content = "Goodbye"
	s := &spy{TB: t}
	srv.AssertSent(s, mock.Sent{ChatID: chat.ID, MessageSendParams: params})
	text := strings.Join(strings.Fields(s.failure), " ")
	if !strings.Contains(text, `- Content: "Goodbye", + Content: "Hello",`) {
		t.Errorf("another text: got failure %q, want a diff of Content", s.failure)
	}
	srv.AssertSent(s)
	if !strings.Contains(s.failure, "want 0 sent, got 1") {
		t.Errorf("no send expected: got failure %q, want both counts", s.failure)
	}
}

func TestAssertFaultsUsed(t *testing.T) {
	srv := mock.New(t)
	srv.Fail(mock.ListChats, mock.Status(400))
	s := &spy{TB: t}
	srv.AssertFaultsUsed(s)
	if !strings.Contains(s.failure, "1 unused for ListChats") {
		t.Errorf("got failure %q, want one that names the unused fault", s.failure)
	}
	raw(t, srv, "GET", "/chats", "")
	srv.AssertFaultsUsed(t)
}

func TestTheRulesForTextsAndVariables(t *testing.T) {
	srv := mock.New(t)
	for _, platform := range []qwetty.ChannelType{qwetty.ChannelWhatsApp, qwetty.ChannelInstagram, qwetty.ChannelWebChat} {
		srv.AddChat(qwetty.Chat{ID: string(platform), Channel: &qwetty.Channel{Type: platform}})
		srv.Receive(string(platform), "Hi")
	}
	srv.AddTemplate(qwetty.Template{ID: "t", Content: "Order {{ order }}"})
	text := func(n int) qwetty.MessageSendParams {
		return qwetty.MessageSendParams{Content: strings.Repeat("é", n)}
	}
	template := func(name, value string) qwetty.MessageSendParams {
		return qwetty.MessageSendParams{TemplateID: "t", Variables: map[string]string{name: value}}
	}
	for name, c := range map[string]struct {
		params qwetty.MessageSendParams
		passOn []string
	}{
		"4,096 characters":        {text(4096), []string{"WHATSAPP", "INSTAGRAM", "WEBCHAT"}},
		"4,097 characters":        {text(4097), []string{"INSTAGRAM", "WEBCHAT"}},
		"a missing variable":      {template("other", "7"), nil},
		"4 spaces":                {template("order", "a    b"), []string{"WHATSAPP", "WEBCHAT"}},
		"braces in a value":       {template("order", "{{x}}"), []string{"WHATSAPP", "WEBCHAT"}},
		"5 spaces":                {template("order", "a     b"), []string{"WEBCHAT"}},
		"an empty variable":       {template("order", ""), []string{"WEBCHAT"}},
		"a line break":            {template("order", "a\nb"), []string{"WEBCHAT"}},
		"a tab":                   {template("order", "a\tb"), []string{"WEBCHAT"}},
		"too long once filled in": {template("order", strings.Repeat("a", 4096)), []string{"WEBCHAT"}},
		"1,024 once filled in":    {template("order", strings.Repeat("é", 1018)), []string{"WHATSAPP", "WEBCHAT"}},
		"1,025 once filled in":    {template("order", strings.Repeat("é", 1019)), []string{"WEBCHAT"}},
		"an extra variable":       {qwetty.MessageSendParams{TemplateID: "t", Variables: map[string]string{"order": "7", "city": "Solo"}}, []string{"WEBCHAT"}},
	} {
		for _, chatID := range []string{"WHATSAPP", "INSTAGRAM", "WEBCHAT"} {
			want := qwetty.ErrValidation
			if slices.Contains(c.passOn, chatID) {
				want = nil
			}
			if err := send(t, srv, chatID, c.params); !errors.Is(err, want) {
				t.Errorf("%s on %s: got %v, want %v", name, chatID, err, want)
			}
		}
	}
}

func TestTheLaterHandleWins(t *testing.T) {
	srv := mock.New(t)
	for i, pattern := range []string{"GET /channels/{id}", "GET /channels/{id}", "GET /api/v1/channels/{name}"} {
		srv.Handle(pattern, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"data":%d}`, i) }))
		var got int
		if err := srv.Client().Do(t.Context(), http.MethodGet, "/channels/c1", nil, &got); err != nil || got != i {
			t.Errorf("got %d and the error %v, want %d", got, err, i)
		}
	}
}

func TestATemplatesRefusalNamesItsCause(t *testing.T) {
	srv := mock.New(t)
	chat := srv.AddChat(qwetty.Chat{Channel: &qwetty.Channel{Type: qwetty.ChannelWhatsApp}})
	srv.AddTemplate(qwetty.Template{ID: "t", Content: "Order {{order}}"})
	for want, variables := range map[string]map[string]string{
		"city": {"order": "7", "city": "Solo"},
		"1024": {"order": strings.Repeat("a", 1024)},
	} {
		err := send(t, srv, chat.ID, qwetty.MessageSendParams{TemplateID: "t", Variables: variables})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a refusal that names %s", err, want)
		}
	}
}

func TestASearchMatchesNumbersOnlyIfAsked(t *testing.T) {
	for want, opts := range [][]mock.Option{nil, {mock.WithPhoneSearch()}} {
		srv := mock.New(t, opts...)
		srv.AddChat(qwetty.Chat{PlatformID: "6281234567890@c.us"})
		srv.AddChat(qwetty.Chat{PlatformID: "6289999999999"})
		page, err := srv.Client().Chats.List(t.Context(), qwetty.ListParams{Search: "34567"})
		if err != nil || len(page.Items) != want {
			t.Errorf("got %+v and the error %v, want %d chats", page, err, want)
		}
	}
}

// Each send moves the server's clock by a nanosecond, which a limiter in a ledger does not see.
func TestClientsThatKeepASharedLimitExactlyDrawNo429(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := mock.New(t, mock.WithoutTimeSkip())
		chat, ledger := srv.AddChat(qwetty.Chat{}), qwetty.NewMemoryLedger()
		var wg sync.WaitGroup
		for range 2 {
			c := srv.Client(qwetty.WithLimiter(qwetty.NewSharedLimiter(ledger, "shop", 60, time.Minute)))
			for range 8 {
				wg.Go(func() {
					for range 40 {
						if _, err := c.Messages.Send(t.Context(), chat.ID, qwetty.MessageSendParams{Content: "Hi"}); err != nil {
							t.Error(err)
						}
					}
				})
			}
		}
		wg.Wait()
		if got := len(srv.Requests()); got != 640 {
			t.Errorf("640 sends took %d requests, so some drew a 429", got)
		}
	})
}
