package qwetty_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
	"github.com/qwetty-go/qwetty/mock"
)

func TestAKeyThatIsUsedForTwoMessagesNeedsAReview(t *testing.T) {
	s := newNotifyShop(t)
	chat := s.addChat(customer, time.Hour)
	s.mustNotify(t, chat, noticeText)
	_, notifyErr := s.notify(t, qwetty.Notification{Text: "Order 7 is paid."})
	_, onceErr := s.process().SendOnce(t.Context(), "order-7", chat, hello)
	for _, err := range []error{notifyErr, onceErr, errors.Join(&qwetty.RateLimitError{}, notifyErr), errors.Join(qwetty.ErrShutdown, qwetty.ErrKeyUsed)} {
		if !errors.Is(err, qwetty.ErrKeyUsed) || qwetty.Advise(err).Action != qwetty.ActionReview || qwetty.IsRetryable(err) {
			t.Errorf("got %s for %v, want a review and no retry", qwetty.Advise(err).Action, err)
		}
	}
}

// answering lets f answer some requests in the server's place.
func answering(srv *mock.Server, f func(*http.Request) (body string)) qwetty.Option {
	return qwetty.WithHTTPClient(&http.Client{Transport: testkit.Transport(func(r *http.Request) (*http.Response, error) {
		if body := f(r); body != "" {
			return &http.Response{StatusCode: http.StatusCreated, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body))}, nil
		}
		return srv.Transport().RoundTrip(r)
	})})
}

func TestTheTemplateFollowsAFailedText(t *testing.T) {
	for failures, want := range map[int]error{1: nil, 2: qwetty.ErrSendFailed} {
		s := newNotifyShop(t)
		chat, posts := s.addChat(customer, time.Hour), 0
		c := s.process(answering(s.Server, func(r *http.Request) string {
			if r.Method != http.MethodPost || posts == failures {
				return ""
			}
			posts++
			return fmt.Sprintf(`{"data":{"id":"failed%d","status":"FAILED"}}`, posts)
		}))
		if _, err := c.Notify(t.Context(), "order-7", customer, notice); !errors.Is(err, want) {
			t.Errorf("%d failures: got %v, want %v", failures, err, want)
		}
		if want == nil {
			s.mustNotify(t, chat, noticeTemplate)
		}
	}
}

func TestTheReadsOfASendCarryTheClientsQuery(t *testing.T) {
	for tenant, opts := range map[string][]qwetty.RequestOption{
		"a": {qwetty.WithQuery("silent", "1")},
		"b": {qwetty.WithQuery("tenant", "b"), qwetty.WithQuery("silent", "1")},
	} {
		s := newNotifyShop(t)
		s.addChat(customer, time.Hour)
		s.Fail(mock.SendMessage, mock.LostReply())
		_, err := s.process(qwetty.WithQuery("tenant", "a"), qwetty.WithQuery("limit", "1"), qwetty.WithQuery("order", "asc")).Notify(t.Context(), "k", customer, notice, opts...)
		must(t, err)
		for _, r := range s.Requests() {
			want := url.Values{"tenant": {tenant}, "silent": {"1"}, "limit": {"1"}, "order": {"asc"}}
			isRight := cmp.Equal(r.Query, want)
			if r.Method == http.MethodGet {
				isRight = r.Query.Get("tenant") == tenant && !r.Query.Has("silent") && r.Query.Get("limit") != "1" && r.Query.Get("order") != "asc"
			}
			if !isRight {
				t.Errorf("tenant %s: %s %s has the query %v", tenant, r.Method, r.Path, r.Query)
			}
		}
	}
}

func TestADisconnectedChannelKeepsTheJob(t *testing.T) {
	for name, send := range map[string]func(*qwetty.MessageService, string) (*qwetty.Message, error){
		"Notify": func(c *qwetty.MessageService, _ string) (*qwetty.Message, error) {
			return c.Notify(t.Context(), "k", customer, notice)
		},
		"SendOnce": func(c *qwetty.MessageService, chat string) (*qwetty.Message, error) {
			return c.SendOnce(t.Context(), "k", chat, noticeText)
		},
	} {
		s := newNotifyShop(t)
		channel := s.AddChannel(qwetty.Channel{Type: qwetty.ChannelWhatsApp, State: qwetty.ChannelConnected})
		chat := s.AddChat(qwetty.Chat{PlatformID: customer, ChannelID: channel.ID}).ID
		s.Receive(chat, "Hi")
		channel.State = qwetty.ChannelDisconnected
		s.AddChannel(channel)
		c := s.process()
		_, err := send(c, chat)
		want := qwetty.Advice{Action: qwetty.ActionRetry, After: time.Hour}
		refusals := testkit.Count(s.Server, 400) + testkit.Count(s.Server, 422)
		if !errors.Is(err, qwetty.ErrChannelDisconnected) || qwetty.Advise(err) != want || qwetty.IsRetryable(err) || refusals != 1 {
			t.Errorf("%s: got %+v for %v after %d refusals, want a retry in an hour after one", name, qwetty.Advise(err), err, refusals)
		}
		channel.State = qwetty.ChannelConnected
		s.AddChannel(channel)
		_, err = send(c, chat)
		must(t, err)
		s.AssertSent(t, mock.Sent{ChatID: chat, MessageSendParams: noticeText})
	}
}

func TestARefusalWhoseChannelCannotBeChecked(t *testing.T) {
	for name, c := range map[string]struct {
		reply http.HandlerFunc
		want  qwetty.Action
	}{
		"a 403":         {respond(403, `{"success":false}`), qwetty.ActionFail},
		"a 404":         {respond(404, `{"success":false}`), qwetty.ActionFail},
		"a proxy's 404": {respond(404, "<html>"), qwetty.ActionFail},
		"no channel":    {respond(200, `{"data":{"id":"c"}}`), qwetty.ActionFail},
		"a 500":         {respond(500, ""), qwetty.ActionRetry},
	} {
		s := newNotifyShop(t)
		chat := s.addChat(customer, time.Hour)
		s.Handle("GET /chats/{id}", c.reply)
		s.Fail(mock.SendMessage, mock.Status(400), mock.Status(422), mock.Status(400))
		_, err := s.notify(t, notice)
		if qwetty.Advise(err).Action != c.want || errors.Is(err, qwetty.ErrChannelDisconnected) || as[*qwetty.APIError](t, err).StatusCode != 422 {
			t.Errorf("%s: got %v, want %s with the template's refusal", name, err, c.want)
		}
		s.mustNotify(t, chat, noticeTemplate) // it still follows a refused text
	}
}

func TestGracefulCancel(t *testing.T) {
	created := respond(201, `{"data":{"id":"m1"}}`)
	graceful := qwetty.WithGracefulCancel()
	for name, c := range map[string]struct {
		reply    http.HandlerFunc
		call     func(*script, context.Context, ...qwetty.RequestOption) error
		want     error
		took     time.Duration
		requests int
	}{
		"a write gets its reply":        {slow(10*time.Second, created), (*script).send, nil, 10 * time.Second, 1},
		"but not past its timeout":      {slow(time.Hour, created), (*script).send, qwetty.ErrOutcomeUnknown, 30 * time.Second, 1},
		"a read ends":                   {slow(10*time.Second, ok), (*script).get, context.Canceled, time.Second, 1},
		"so does the wait for a retry":  {respond(429, limitBody), (*script).send, context.Canceled, time.Second, 1},
		"no retry follows a late reply": {slow(5*time.Second, respond(429, limitBody)), (*script).send, context.Canceled, 5 * time.Second, 1},
	} {
		bubble(t, name, func(t *testing.T) {
			s, start := always(t, c.reply), time.Now()
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(time.Second, cancel)
			if err := c.call(s, ctx, graceful); !errors.Is(err, c.want) || time.Since(start) != c.took {
				t.Errorf("got %v after %v, want %v after %v", err, time.Since(start), c.want, c.took)
			}
			if err := s.send(ctx, graceful); !errors.Is(err, context.Canceled) || errors.Is(err, qwetty.ErrOutcomeUnknown) {
				t.Errorf("after the end: got %v, want nothing sent", err)
			}
			s.wantRequests(t, c.requests)
		})
	}
	bubble(t, "Notify records the reply", func(t *testing.T) {
		s := &notifyShop{Server: mock.New(t, mock.WithoutTimeSkip()), ledger: newSpyLedger()}
		s.addChat(customer, time.Hour)
		s.Fail(mock.SendMessage, mock.Slow(20*time.Second))
		sent, err := s.process().Notify(within(t, 10*time.Second), "k", customer, qwetty.Notification{Text: "Hi"}, graceful)
		must(t, err)
		if m, err := s.process().Notified(t.Context(), "k", customer); err != nil || m.ID != sent.ID {
			t.Errorf("got %+v and the error %v, want %s", m, err, sent.ID)
		}
	})
}

func TestNormalizePhone(t *testing.T) {
	srv := mock.New(t)
	for want, c := range map[string]struct {
		home    string
		written []string
	}{
		"+6281234567890": {"62", []string{"0812-3456-7890", "+62 812 3456 7890", "6281234567890.0"}},
		"+554780000123":  {"55", []string{"47 98000-0123", "+55 47 8000 0123"}},
		"+541123456789":  {"54", []string{"011 15-2345-6789", "+54 9 11 2345 6789"}},
		"+390612345678":  {"39", []string{"06 1234 5678"}},
		"":               {"62", []string{"", "12", "call me", "+62 01234"}},
	} {
		for _, text := range c.written {
			if got, err := srv.Client(qwetty.WithCountryCode(c.home)).NormalizePhone(text); got != want || (want == "") != errors.Is(err, qwetty.ErrValidation) {
				t.Errorf("%q: got %q and the error %v, want %q", text, got, err, want)
			}
		}
		for _, other := range []*qwetty.Client{srv.Client(), srv.Client(qwetty.WithCountryCode("1"))} {
			if got, _ := other.NormalizePhone(want); got != want {
				t.Errorf("%q became %q in another country", want, got)
			}
		}
	}
	if len(srv.Requests()) > 0 {
		t.Error("it made a request")
	}
}

func TestGetAMessage(t *testing.T) {
	s := newNotifyShop(t)
	chat := s.addChat(customer, time.Hour)
	sent := s.mustNotify(t, chat, noticeText)
	s.SetStatus(sent.ID, qwetty.StatusRead)
	for newer, maxRequests := range []int{1, 3, 4} {
		var m *qwetty.Message
		var err error
		if n := s.cost(func() { m, err = s.process().Get(t.Context(), chat, sent.ID) }); err != nil || m.Status != qwetty.StatusRead || n > maxRequests {
			t.Errorf("behind %d: got %+v and the error %v in %d requests", 120*newer, m, err, n)
		}
		for range 120 {
			s.Advance(time.Second)
			s.Receive(chat, "Hi")
		}
	}
	for _, ids := range [][2]string{{chat, "other"}, {"gone", sent.ID}} {
		if _, err := s.process().Get(t.Context(), ids[0], ids[1]); !errors.Is(err, qwetty.ErrNotFound) || qwetty.Advise(err).Action != qwetty.ActionFail {
			t.Errorf("%v: got %v, want ErrNotFound", ids, err)
		}
	}
	if _, err := s.process().Get(t.Context(), chat, " "); !errors.Is(err, qwetty.ErrValidation) {
		t.Errorf("no id: got %v, want ErrValidation", err)
	}
	s.Handle("GET /chats/{id}/messages", respond(404, "<html>"))
	if _, err := s.process().Get(t.Context(), chat, sent.ID); errors.Is(err, qwetty.ErrNotFound) || qwetty.Advise(err).Action != qwetty.ActionRetry {
		t.Errorf("a proxy's 404: got %v, want a retry", err)
	}
}
