package webhook_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
	"github.com/qwetty-go/qwetty/mock"
	"github.com/qwetty-go/qwetty/webhook"
)

func TestEachEventFindsItsCallback(t *testing.T) {
	for body, want := range map[string]string{
		message: "message Hi unknown",
		`{"event":"MESSAGE_RECEIVED","data":{"id":1,"text":"Hi","receivedAt":1800000000}}`: "message Hi inbound",
		`{"event":"message.status","data":{"id":"s","messageId":9,"status":"READ"}}`:       "status 9 READ",
		`{"event":"status","data":{"messageId":9,"status":"READ"}}`:                        "status 9 READ",
		`{"event":"contact","data":{"id":"c","name":"A"},"organizationId":7}`:              "contact A 7",
		`{"event":"media","data":{"id":"m","url":"u"}}`:                                    `media m "u"`,
		`{"event":"media","data":{"messageId":"m","url":"u"}}`:                             `media m "u"`,
		`{"event":"message.deleted","data":{"id":"m"}}`:                                    "other",
		`{"event":"message.deleted","data":[{"id":"m"},{"id":"n"}]}`:                       "other",
		`{"type":"message"}`: "other",
	} {
		if want == "other" {
			want += " " + body
		}
		h := newHandler(t)
		got := record(h)
		wantStatus(t, h, body, 200)
		wantRuns(t, *got, want)
	}
}

func TestAnUnreadableEventIsNotDroppedIfItsKindIsWanted(t *testing.T) {
	for _, body := range []string{
		`{"event":"message","data":{"chatId":"c1","message":{"id":"m"}}}`,
		`{"event":"message","data":{"message":{"id":"m"}}}`,
		`{"event":"message","data":{"id":"","text":"Hi"}}`,
		`{"event":"message","data":{"messageId":"m","text":"Hi"}}`,
		`{"event":"message","data":"m"}`,
		`{"event":"message","data":null}`,
		`{"event":"message","payload":{"id":"m"}}`,
		`{"event":"message","data":[[{"id":"m"}]]}`,
		`{"event":"message","data":[` + strings.Repeat(`{"id":1},`, 10_000) + `{"id":1}]}`,
		`{"event":"status","data":{"id":"m"}}`,
		`{"event":"status","data":{"chatId":"c1","status":"READ"}}`,
		`{"event":"contact","data":{"name":"A","contact":{"id":"c"}}}`,
		`{"event":"media","data":{"chatId":"c1","url":"u"}}`,
	} {
		wantStatus(t, newHandler(t), body, 200) // nobody wants it

		h := newHandler(t)
		got := record(h)
		h.OnOther(nil)
		wantStatus(t, h, body, 500)
		wantRuns(t, *got)

		got = record(h)
		wantStatus(t, h, body, 200)
		wantRuns(t, *got, "other "+body)
	}
}

func TestAnEventThatNobodyWantsIsAcknowledged(t *testing.T) {
	h := newHandler(t)
	got := recordMessages(h)
	for _, body := range []string{`{"event":"typing"}`, `{"event":"status","data":7}`, `{"event":"contact","data":[{"id":"c"}]}`} {
		wantStatus(t, h, body, 200)
	}
	wantRuns(t, *got)
}

func TestAListGoesWholeToOnOtherIfItsKindHasNoCallback(t *testing.T) {
	const body = `{"event":"message","data":[{"id":"a"},{"id":"b"}]}`
	h := newHandler(t)
	got := record(h)
	h.OnMessage(nil)
	wantStatus(t, h, body, 200)
	wantRuns(t, *got, "other "+body)
}

func TestRefusalsRunNoCallback(t *testing.T) {
	h := newHandler(t)
	got := record(h)
	wantStatus(t, h, message+strings.Repeat(" ", 1<<20-len(message)+1), 413)
	wantStatus(t, h, "event=message", 400)
	wantStatus(t, h, fmt.Sprintf(`{"event":"message","timestamp":%d}`, time.Now().Add(-73*time.Hour).Unix()), 400)
	rec := httptest.NewRecorder()
	h.ServeHTTP(rec, httptest.NewRequest(http.MethodGet, "/", nil))
	if rec.Code != 405 {
		t.Errorf("GET: status %d, want 405", rec.Code)
	}
	wantRuns(t, *got)
	wantStatus(t, h, message+strings.Repeat(" ", 1<<20-len(message)), 200)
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

		wantRuns(t, *got, "message Hi inbound", "message Hello outbound", "status "+sent.ID+" READ", "status "+sent.ID+" DELIVERED")
		if all := srv.Deliveries(); len(all) != 8 || all[7].Status != 200 {
			t.Errorf("loopback %t: got the deliveries %+v, want 8, the last with status 200", loopback, all)
		}
		if !read.Status.After(delivered.Status) || delivered.Status.After(read.Status) || read.Status.After(read.Status) {
			t.Errorf("READ after DELIVERED, the reverse, and READ after READ: got %t, %t and %t, want true, false and false",
				read.Status.After(delivered.Status), delivered.Status.After(read.Status), read.Status.After(read.Status))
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
			t.Errorf("after %v: deliveries %+v and the error %v, want status 200 within 1s", time.Since(start), srv.Deliveries(), err)
		}
	})
}

func TestAMessageThatNamesItsChatInAnotherWayIsUnreadable(t *testing.T) {
	for _, chat := range []string{`"chat_id":"c1"`, `"chat":{"id":"c1"}`, `"ChatUUID":"c1"`, `"chatId":{"id":"c1"}`} {
		body := `{"event":"message","data":{"id":"m1",` + chat + `}}`
		h := newHandler(t)
		messages := recordMessages(h)
		wantStatus(t, h, body, 500)
		wantRuns(t, *messages)
		got := record(h)
		wantStatus(t, h, body, 200)
		wantRuns(t, *got, "other "+body)
	}
}

func TestKeysMatchWithoutCase(t *testing.T) {
	h := newHandler(t)
	got := record(h)
	wantStatus(t, h, `{"Event":"message","Data":{"Id":"m1","ChatID":"c1","Text":"Hi","SenderId":"u1","receivedAt":1800000000}}`, 200)
	wantStatus(t, h, `{"EVENT":"contact","data":{"ID":"k1","Name":"Ani"},"OrganizationID":"o1"}`, 200)
	wantRuns(t, *got, "message Hi outbound", "contact Ani o1")
}

func TestAPackedBodyIsRefusedWithItsEncoding(t *testing.T) {
	h, header := newHandler(t), signed(secret, message)
	header.Set("Content-Encoding", "gzip")
	if got := post(h, header, "\x1f\x8b\x08"); got.Code != 415 || !strings.Contains(got.Body.String(), "gzip") {
		t.Errorf("got %d %q, want a 415 that names gzip", got.Code, got.Body)
	}
	if got := post(h, header, message); got.Code != 200 {
		t.Errorf("unpacked on the way: got %d, want 200", got.Code)
	}
}

func TestOnlyAnErrorThatNeedsReviewCountsAsHandled(t *testing.T) {
	for err, want := range map[error]int{&qwetty.UnknownOutcomeError{}: 200, qwetty.ErrKeyUsed: 200, qwetty.ErrValidation: 500} {
		h := newHandler(t)
		h.OnMessage(func(context.Context, webhook.MessageEvent) error { return err })
		wantStatus(t, h, message, want)
	}
}

func TestAKeyThatIsUsedForTwoMessagesIsLoggedAsThat(t *testing.T) {
	var log testkit.Buffer
	srv, h := mock.New(t), newHandler(t, webhook.WithLogger(log.Logger()))
	c, chat := srv.Client(qwetty.WithLedger(qwetty.NewMemoryLedger())), srv.AddChat(qwetty.Chat{})
	h.OnMessage(func(ctx context.Context, e webhook.MessageEvent) error {
		_, err := c.Messages.SendOnce(ctx, "reply", chat.ID, qwetty.MessageSendParams{Content: "You wrote: " + e.Message.Text})
		return err
	})
	wantStatus(t, h, message, 200)
	for range 2 {
		wantStatus(t, h, `{"event":"message","data":{"id":"m2","text":"Bye"}}`, 200)
	}
	if got := log.String(); strings.Count(got, "one key for two different messages") != 1 || strings.Contains(got, "unknown") {
		t.Errorf(`got the log %q, want one line about the key, without "unknown"`, got)
	}
}
