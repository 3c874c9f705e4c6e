package webhook_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/mock"
	"github.com/qwetty-go/qwetty/webhook"
)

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
		return note("media", string(e.Message.Extra["url"]))
	})
	h.OnOther(func(_ context.Context, e webhook.Event) error { return note("other", string(e.Raw)) })
	return &lines
}

func TestEachEventFindsItsCallback(t *testing.T) {
	for body, want := range map[string]string{
		message: "message Hi unknown",
		`{"event":"MESSAGE_RECEIVED","data":{"text":"Hi","receivedAt":1800000000}}`:  "message Hi inbound",
		`{"event":"message.status","data":{"id":"s","messageId":9,"status":"READ"}}`: "status 9 READ",
		`{"event":"contact","data":{"name":"A"},"organizationId":7}`:                 "contact A 7",
		`{"event":"media","data":{"id":"m","url":"u"}}`:                              `media "u"`,
		`{"event":"message.deleted","data":{"id":"m"}}`:                              "other",
		`{"event":"message","data":{"message":{"id":"m"}}}`:                          "other",
		`{"event":"status","data":{"id":"m"}}`:                                       "other",
		`{"type":"message"}`:                                                         "other",
	} {
		if want == "other" {
			want += " " + body
		}
		h := newHandler(t)
		got := record(h)
		wantStatus(t, h, body, 200)
		if diff := cmp.Diff([]string{want}, *got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestRefusalsRunNoCallback(t *testing.T) {
	h := newHandler(t)
	got := record(h)
	wantStatus(t, h, message+strings.Repeat(" ", 1<<20-len(message)+1), 413)
	wantStatus(t, h, "event=message", 400)
	wantStatus(t, h, fmt.Sprintf(`{"event":"message","timestamp":%d}`, time.Now().Add(-73*time.Hour).Unix()), 400)
	rec := httptest.NewRecorder()
	if h.ServeHTTP(rec, httptest.NewRequest(http.MethodGet, "/", nil)); rec.Code != 405 || len(*got) > 0 {
		t.Errorf("GET: %d; callbacks %v", rec.Code, *got)
	}
	wantStatus(t, h, message+strings.Repeat(" ", 1<<20-len(message)), 200)
}

func TestADeliveryRunsAgainOnlyAfterASureFailure(t *testing.T) {
	for name, c := range map[string]struct {
		first        func() error
		status, runs int
	}{
		"success": {func() error { return nil }, 200, 1},
		"error":   {func() error { return errors.New("no") }, 500, 2},
		"panic":   {func() error { panic("no") }, 500, 2},
		"unknown": {func() error { return fmt.Errorf("sending: %w", qwetty.ErrOutcomeUnknown) }, 200, 1},
	} {
		h, runs := newHandler(t), 0
		h.OnMessage(func(context.Context, webhook.MessageEvent) error {
			if runs++; runs == 1 {
				return c.first()
			}
			return nil
		})
		for _, status := range []int{c.status, 200, 200} {
			wantStatus(t, h, message, status)
		}
		if runs != c.runs {
			t.Errorf("%s: %d runs", name, runs)
		}
	}
}

func TestADuplicateIsNotAcknowledgedWhileTheFirstRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, start := newHandler(t), time.Now()
		h.OnMessage(func(ctx context.Context, _ webhook.MessageEvent) error {
			wantStatus(t, h, message, 503)
			<-ctx.Done()
			return ctx.Err()
		})
		if wantStatus(t, h, message, 500); time.Since(start) != 4*time.Second {
			t.Errorf("the callback's context lasted %v", time.Since(start))
		}
	})
}

func TestADeliveryIsRememberedForAsLongAsItIsAccepted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHandler(t)
		got := record(h)
		body := fmt.Sprintf(`{"timestamp":%d}`, time.Now().Add(2*time.Hour).Unix())
		for _, status := range []int{200, 200, 400} {
			wantStatus(t, h, body, status)
			time.Sleep(73 * time.Hour)
		}
		if len(*got) != 1 {
			t.Errorf("callbacks %v", *got)
		}
	})
}

type brokenStore struct{}

func (brokenStore) Claim(context.Context, string, time.Duration) (func(bool) error, error) {
	return nil, errors.New("down")
}

func TestNothingRunsWhileTheStoreIsDown(t *testing.T) {
	h := newHandler(t, webhook.WithStore(brokenStore{}))
	got := record(h)
	if wantStatus(t, h, message, 503); len(*got) > 0 {
		t.Errorf("callbacks %v", *got)
	}
}

func TestTheMockDelivers(t *testing.T) {
	for _, loopback := range []bool{false, true} {
		srv, h := mock.New(t), newHandler(t)
		srv.SetWebhook(h, secret)
		c := srv.Client()
		if loopback {
			c = srv.Client(qwetty.WithBaseURL(srv.URL()), qwetty.WithHTTPClient(&http.Client{}))
		}
		got, chat := record(h), srv.AddChat(qwetty.Chat{})

		srv.Receive(chat.ID, "Hi")
		sent, err := c.Messages.Send(t.Context(), chat.ID, qwetty.MessageSendParams{Content: "Hello"})
		if err != nil {
			t.Fatal(err)
		}
		read, delivered := srv.SetStatus(sent.ID, qwetty.StatusRead), srv.SetStatus(sent.ID, qwetty.StatusDelivered)
		srv.Redeliver()

		want := []string{"message Hi inbound", "message Hello outbound", "status " + sent.ID + " READ", "status " + sent.ID + " DELIVERED"}
		if diff := cmp.Diff(want, *got); diff != "" || len(srv.Deliveries()) != 8 || srv.Deliveries()[7].Status != 200 {
			t.Errorf("%d deliveries: %s", len(srv.Deliveries()), diff)
		}
		if !read.Status.After(delivered.Status) || delivered.Status.After(read.Status) || read.Status.After(read.Status) {
			t.Error("READ is not further on than DELIVERED")
		}
	}
}

func TestACallbackThatWaitsDoesNotHoldTheMocksClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv, h, start := mock.New(t), newHandler(t), time.Now()
		srv.SetWebhook(h, secret)
		c, chat := srv.Client(), srv.AddChat(qwetty.Chat{})
		h.OnMessage(func(ctx context.Context, e webhook.MessageEvent) error {
			_, err := c.Chats.Get(ctx, e.Message.ChatID)
			return err
		})
		srv.Fail(mock.GetChat, mock.RateLimited(3*time.Second))
		_, err := c.Messages.Send(t.Context(), chat.ID, qwetty.MessageSendParams{Content: "Hello"}, qwetty.WithAttemptTimeout(time.Second))
		if err != nil || srv.Deliveries()[0].Status != 200 || time.Since(start) > time.Second {
			t.Errorf("after %v: %+v, error %v", time.Since(start), srv.Deliveries(), err)
		}
	})
}
