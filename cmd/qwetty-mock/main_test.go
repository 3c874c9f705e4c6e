package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
	"github.com/qwetty-go/qwetty/webhook"
)

var hello = qwetty.MessageSendParams{Content: "Hello"}

// A command is a running qwetty-mock.
type command struct {
	t        *testing.T
	url, key string
	log      testkit.Buffer
}

func start(t *testing.T, args ...string) *command {
	t.Helper()
	c := &command{t: t}
	r, w := io.Pipe()
	done := make(chan error)
	go func() {
		err := run(t.Context(), append([]string{"-port", "0"}, args...), w, log.New(&c.log, "", 0))
		w.CloseWithError(err)
		done <- err
	}()
	t.Cleanup(func() {
		if err := <-done; err != nil {
			t.Errorf("the command ended with %v, want no error", err)
		}
	})
	if _, err := fmt.Fscanf(r, "export QWETTY_BASE_URL=%s\nexport QWETTY_API_KEY=%s\n", &c.url, &c.key); err != nil {
		t.Fatal(err)
	}
	return c
}

func (c *command) client() *qwetty.Client {
	client, err := qwetty.NewClient(qwetty.WithBaseURL(c.url), qwetty.WithAPIKey(c.key), qwetty.WithMaxWait(0), qwetty.WithMaxAttempts(1))
	if err != nil {
		c.t.Fatal(err)
	}
	return client
}

// try makes a control request, such as "POST /reset".
func (c *command) try(route, body string) (int, gjson.Result) {
	c.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	req, err := http.NewRequest(method, strings.TrimSuffix(c.url, "/api/v1")+"/mock"+path, strings.NewReader(body))
	if err != nil {
		c.t.Fatal(err)
	}
	req.Header.Set("Authorization", "Bearer "+c.key)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		c.t.Fatal(err)
	}
	defer resp.Body.Close()
	answer, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, gjson.Parse(strings.TrimSpace(string(answer)))
}

// do makes a control request that must succeed.
func (c *command) do(route, body string) gjson.Result {
	c.t.Helper()
	status, answer := c.try(route, body)
	if status != http.StatusOK {
		c.t.Fatalf("%s %s: got %d %s, want 200", route, body, status, answer)
	}
	return answer
}

func (c *command) send(p qwetty.MessageSendParams) error {
	_, err := c.client().Messages.Send(c.t.Context(), "c", p)
	return err
}

func (c *command) wantSent(want string) {
	c.t.Helper()
	got := c.do("GET /sent", "").Raw
	if got != want {
		c.t.Errorf("got sent %s, want %s", got, want)
	}
}

func TestTheRateLimitCoversTheAPIButNotTheControlRoutes(t *testing.T) {
	c := start(t, "-limit", "1", "-host", "localhost")
	c.wantSent("[]")
	page, err := c.client().Chats.List(t.Context(), qwetty.ListParams{})
	if err != nil || page.Total != 240 {
		t.Errorf("the first request: got %+v and %v, want 240 chats", page, err)
	}
	var limited *qwetty.RateLimitError
	_, err = c.client().Chats.List(t.Context(), qwetty.ListParams{})
	if !errors.As(err, &limited) {
		t.Errorf("the second request: got %v, want a rate limit error", err)
	}
	c.wantSent("[]")
}

func TestABotAnswersOverHTTP(t *testing.T) {
	t.Setenv("QWETTY_WEBHOOK_SECRET", "secret\r\n")
	bot, err := webhook.NewHandler("secret")
	if err != nil {
		t.Fatal(err)
	}
	service := httptest.NewServer(bot)
	defer service.Close()
	c := start(t, "-empty", "-webhook", service.URL)
	// The event of the bot's own send is not answered until that send has returned.
	sendReturned, sawOwnSend := make(chan struct{}), make(chan struct{})
	bot.OnMessage(func(_ context.Context, e webhook.MessageEvent) error {
		if e.Message.Direction() == qwetty.DirectionInbound {
			defer close(sendReturned)
			return c.send(hello)
		}
		<-sendReturned
		close(sawOwnSend)
		return nil
	})

	c.do("POST /chats", "\ufeff"+`{"id":"c","channel":{"type":" WhatsApp"}}`+"\r\n")
	got := c.do("POST /chats/c/receive", `{"text":"Hi"}`)
	if got.Get("webhookStatus").Int() != 200 || got.Get("text").Str != "Hi" {
		t.Fatalf("got %s, want the message and a webhookStatus of 200", got)
	}
	<-sawOwnSend
	c.wantSent(`[{"chatId":"c","content":"Hello"}]`)
}

func TestAFailedDeliveryIsReported(t *testing.T) {
	t.Setenv("QWETTY_WEBHOOK_SECRET", "s3cret")
	for want, handler := range map[string]http.HandlerFunc{
		"404": http.NotFound,
		"307": http.RedirectHandler("/other", http.StatusTemporaryRedirect).ServeHTTP,
		"0":   func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		service := httptest.NewServer(handler)
		c := start(t, "-webhook", service.URL+"?token=s3cret")
		got := c.do("POST /chats/chat_000001/receive", `{"text":"Hi"}`).Get("webhookStatus").Raw
		logged := c.log.String()
		if got != want || !strings.Contains(logged, "the webhook") || strings.Contains(logged, "s3cret") {
			t.Errorf("got status %s and log %q, want %s and a line without the secret", got, logged, want)
		}
		service.Close()
	}
}

func TestFaultsQuotaAndTime(t *testing.T) {
	c := start(t, "-empty")
	c.do("POST /chats", `{"id":"c","channel":{"type":"WHATSAPP"}}`)
	c.do("POST /templates", `{"id":"t","content":"Hello {{name}}"}`)
	c.do("POST /chats/c/receive", `{"text":"Hi"}`)
	c.do("POST /faults", `{"op":"SendMessage","fault":"Status","status":404,"times":2}`)
	c.do("POST /faults", `{"op":"sendMessage","fault":"landsLate","duration":"1h"}`)
	for i, want := range []error{qwetty.ErrNotFound, qwetty.ErrNotFound, qwetty.ErrOutcomeUnknown} {
		if err := c.send(hello); !errors.Is(err, want) {
			t.Errorf("send %d: got %v, want %v", i+1, err, want)
		}
	}
	c.wantSent("[]")

	c.do("POST /advance", `{"duration":"25h"}`)
	if err := c.send(hello); !errors.Is(err, qwetty.ErrValidation) {
		t.Errorf("a text after 25 hours: got %v, want ErrValidation", err)
	}
	c.do("POST /quota", `{"remaining":1}`)
	template := qwetty.MessageSendParams{TemplateID: "t", Variables: map[string]string{"name": "Ana"}}
	first, second := c.send(template), c.send(template)
	var quota *qwetty.QuotaExceededError
	if first != nil || !errors.As(second, &quota) {
		t.Errorf("with a quota of 1: got %v and %v, want nil and a quota error", first, second)
	}
	c.wantSent(`[{"chatId":"c","content":"Hello"},{"chatId":"c","templateId":"t","variables":{"name":"Ana"}}]`)
}

func TestAResetOrARestartForgetsEverythingButReusesNoID(t *testing.T) {
	first := start(t, "-empty")
	var ids []string
	for _, c := range []*command{first, first, start(t, "-empty")} {
		c.wantSent("[]")
		if err := c.send(hello); !errors.Is(err, qwetty.ErrNotFound) {
			t.Errorf("a send at the start: got %v, want ErrNotFound", err)
		}
		c.do("POST /chats", `{"id":"c"}`)
		ids = append(ids, c.do("POST /chats/c/receive", `{"text":"Hi"}`).Get("id").Str)
		if err := c.send(hello); err != nil {
			t.Error(err)
		}
		c.do("POST /faults", `{"op":"AnyOp","fault":"LostReply"}`)
		c.do("POST /quota", `{"remaining":0}`)
		c.do("POST /reset", "")
	}
	slices.Sort(ids)
	if len(slices.Compact(ids)) != 3 {
		t.Errorf("got %q, want three different ids", ids)
	}
}

func TestABadControlRequestNamesItsCause(t *testing.T) {
	c := start(t, "-empty")
	c.do("POST /chats", `{"id":"c"}`)
	for _, bad := range []struct {
		route, body string
		status      int
		cause       string
	}{
		{"POST /nothing", "", 404, "no such control route"},
		{"GET /reset", "", 405, "takes POST"},
		{"POST /chats", `name=Ana`, 400, "JSON object"},
		{"POST /chats", `[]`, 400, "the body cannot be a JSON array"},
		{"POST /chats", `{}{}`, 400, "more text"},
		{"POST /chats", `{"phone":"1"}`, 400, `"phone"`},
		{"POST /chats", `{"platformId":628}`, 400, "platformId cannot be a JSON number"},
		{"POST /chats", `{"channel":{"type":"wa"}}`, 400, "channel.type must be one of"},
		{"POST /chats", `{"channel":{"state":"off"}}`, 400, "channel.state must be one of"},
		{"POST /chats", `{"createdAt":"2026-01-01T00:00:00+24:00"}`, 400, "timezone"},
		{"POST /chats", `{"name":"` + strings.Repeat("a", maxBodySize) + `"}`, 413, "1 MiB"},
		{"POST /templates", `{}`, 400, "content is required"},
		{"POST /chats/x/receive", `{"text":"Hi"}`, 404, `no chat "x"`},
		{"POST /chats/c/receive", `{"text":" "}`, 400, "text is required"},
		{"POST /chats/c/receive", "{\"text\":\"caf\xe9\"}", 400, "UTF-8"},
		{"POST /faults", `{"op":"Send","fault":"Pass"}`, 400, "op must be one of"},
		{"POST /faults", `{"op":"AnyOp","fault":"Boom"}`, 400, "fault must be one of"},
		{"POST /faults", `{"op":"AnyOp","fault":"Slow"}`, 400, "duration must be"},
		{"POST /faults", `{"op":"AnyOp","fault":"Status","status":99}`, 400, "200 to 599"},
		{"POST /faults", `{"op":"AnyOp","fault":"Status","status":429,"duration":"1s"}`, 400, "takes no duration"},
		{"POST /faults", `{"op":"AnyOp","fault":"LostReply","status":500}`, 400, "takes no status"},
		{"POST /faults", `{"op":"AnyOp","fault":"Pass","times":0}`, 400, "times must be"},
		{"POST /quota", ``, 400, "remaining is required"},
		{"POST /advance", `{"duration":"-1h"}`, 400, "duration must be"},
		{"POST /advance", `{"duration":"2000000h"}`, 400, "100 years"},
	} {
		status, answer := c.try(bad.route, bad.body)
		if status != bad.status || !strings.Contains(answer.Get("message").Str, bad.cause) {
			t.Errorf("%s %.80s: got %d %s, want %d and %q", bad.route, bad.body, status, answer, bad.status, bad.cause)
		}
	}
	c.key = "another-key"
	status, answer := c.try("POST /reset", "")
	if status != 401 {
		t.Errorf("another key: got %d %s, want 401", status, answer)
	}
}

func TestBadFlagsNameTheirCause(t *testing.T) {
	t.Setenv("QWETTY_WEBHOOK_SECRET", "")
	for arg, want := range map[string]string{
		"-webhook=localhost:8081":    "must be a URL",
		"-webhook=http://localhost/": "needs QWETTY_WEBHOOK_SECRET",
		"-host=":                     "-host is empty",
		"-port=70000":                "invalid port",
		"serve":                      "only flags",
	} {
		err := run(t.Context(), []string{arg}, io.Discard, log.Default())
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", arg, err, want)
		}
	}
}

func TestAStatusIsSetAndEventsAreRedelivered(t *testing.T) {
	t.Setenv("QWETTY_WEBHOOK_SECRET", "secret")
	events := make(chan string, 10)
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		e := gjson.ParseBytes(body)
		if e.Get("data.text").Str == "Hi" {
			w.WriteHeader(http.StatusInternalServerError)
		}
		events <- e.Get("event").Str + " " + e.Get("data.status").Str
	}))
	defer service.Close()
	c := start(t, "-empty", "-webhook", service.URL)
	wantEvents := func(want ...string) {
		t.Helper()
		for _, event := range want {
			if got := <-events; got != event {
				t.Errorf("got the event %q, want %q", got, event)
			}
		}
	}
	c.do("POST /chats", `{"id":"c"}`)
	c.do("POST /chats/c/receive", `{"text":"Hi"}`)
	m, err := c.client().Messages.Send(t.Context(), "c", hello)
	if err != nil {
		t.Fatal(err)
	}
	wantEvents("message DELIVERED", "message SENT")

	got := c.do("POST /messages/"+m.ID+"/status", `{"status":" read"}`)
	if got.Get("status").Str != "READ" || got.Get("webhookStatus").Int() != 200 || len(events) != 1 {
		t.Errorf("got %s after %d events, want READ once the receiver has answered 200", got, len(events))
	}
	wantEvents("status READ")
	if got := c.do("POST /redeliver", "").Raw; got != `{"delivered":2,"failed":1}` || len(events) != 3 {
		t.Errorf("got %s after %d events, want two delivered and one failed", got, len(events))
	}
	wantEvents("message DELIVERED", "message SENT", "status READ")

	missing, _ := c.try("POST /messages/none/status", `{"status":"READ"}`)
	misspelled, _ := c.try("POST /messages/"+m.ID+"/status", `{"status":"RED"}`)
	noWebhook, _ := start(t).try("POST /redeliver", "")
	if missing != 404 || misspelled != 400 || noWebhook != 400 {
		t.Errorf("got %d, %d and %d, want 404, 400 and 400", missing, misspelled, noWebhook)
	}
}

func TestItListensOnlyOnItsHost(t *testing.T) {
	probe, err := net.Listen("tcp", "127.0.0.2:0")
	if err != nil {
		t.Skip("this system has no second loopback address:", err)
	}
	_ = probe.Close()
	// The port is ours on the usual address, so the command cannot be listening there.
	usual := httptest.NewServer(http.NotFoundHandler())
	defer usual.Close()
	_, port, _ := net.SplitHostPort(usual.Listener.Addr().String())
	c := start(t, "-empty", "-host", "127.0.0.2", "-port", port)
	c.do("POST /chats", `{"id":"c"}`)
	if err := c.send(hello); err != nil || c.url != "http://127.0.0.2:"+port+"/api/v1" {
		t.Errorf("a send to %s gave %v, want success at 127.0.0.2:%s", c.url, err, port)
	}
	c.wantSent(`[{"chatId":"c","content":"Hello"}]`)
}

func TestPhoneSearchIsAFlag(t *testing.T) {
	for want, args := range [][]string{nil, {"-phone-search"}} {
		page, err := start(t, args...).client().Chats.List(t.Context(), qwetty.ListParams{Search: "6200000000240"})
		if err != nil || len(page.Items) != want {
			t.Errorf("%v: got %+v and the error %v, want %d chats", args, page, err, want)
		}
	}
}
