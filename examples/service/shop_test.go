package main

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/mock"
)

// A fixture is the shop on the mock, with one WhatsApp customer who has just written.
type fixture struct {
	*mock.Server
	shop   *shop
	chatID string
}

// test runs f inside synctest, because the shop has goroutines and timers of its
// own. There time.Sleep takes no real time, and moves the mock's clock too.
func test(t *testing.T, f func(*testing.T, *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		srv := mock.New(t, mock.WithoutTimeSkip())
		srv.AddTemplate(qwetty.Template{ID: "t1", Name: orderTemplate, Content: "Order {{order}}: {{status}}"})
		chat := srv.AddChat(qwetty.Chat{Channel: &qwetty.Channel{Type: qwetty.ChannelWhatsApp}})
		srv.Receive(chat.ID, "I have ordered a mug.")

		shop, err := newShop(t.Context(), srv.Client(), "secret", slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = shop.outbox.close(t.Context()) })
		srv.SetWebhook(shop.webhook, "secret")
		f(t, &fixture{Server: srv, shop: shop, chatID: chat.ID})
	})
}

// ship posts an order, and lets the shop work until it has to wait.
func (f *fixture) ship(t *testing.T, id string) {
	t.Helper()
	body := fmt.Sprintf(`{"id":%q,"chatId":%q,"status":"shipped"}`, id, f.chatID)
	rec := httptest.NewRecorder()
	if f.shop.serveOrder(rec, httptest.NewRequest(http.MethodPost, "/orders", strings.NewReader(body))); rec.Code != http.StatusAccepted {
		t.Fatalf("%d %s", rec.Code, rec.Body)
	}
	synctest.Wait()
}

func (f *fixture) text(content string) mock.Sent {
	return mock.Sent{ChatID: f.chatID, MessageSendParams: qwetty.MessageSendParams{Content: content}}
}

func (f *fixture) template(orderID string) mock.Sent {
	return mock.Sent{ChatID: f.chatID, MessageSendParams: qwetty.MessageSendParams{
		TemplateID: "t1", Variables: map[string]string{"order": orderID, "status": "shipped"},
	}}
}

func TestAnOrderUsesTheTemplateAfter24Hours(t *testing.T) {
	test(t, func(t *testing.T, f *fixture) {
		f.ship(t, "1")
		time.Sleep(25 * time.Hour)
		f.ship(t, "2")
		f.AssertSent(t, f.text("Your order 1 is shipped."), f.template("2"))
	})
}

func TestAJobDeliveredTwiceIsOneMessage(t *testing.T) {
	test(t, func(t *testing.T, f *fixture) {
		f.Fail(mock.SendMessage, mock.Slow(5*time.Second))
		f.ship(t, "1")
		f.ship(t, "1") // while the first is being sent
		time.Sleep(time.Minute)
		f.ship(t, "1")
		f.AssertSent(t, f.text("Your order 1 is shipped."))
	})
}

func TestAnUnknownOutcomeIsNeverSentAgain(t *testing.T) {
	test(t, func(t *testing.T, f *fixture) {
		f.Fail(mock.SendMessage, mock.LostReply())
		f.ship(t, "1")
		time.Sleep(2 * time.Hour)
		f.ship(t, "1")
		if f.AssertSent(t, f.text("Your order 1 is shipped.")); f.shop.outbox.count(unknown) != 1 {
			t.Error("the job is not marked for a person to look at")
		}
	})
}

func TestAnOrderOutlastsTheQuota(t *testing.T) {
	test(t, func(t *testing.T, f *fixture) {
		f.SetQuota(1) // enough to read the chat, but not to send
		f.ship(t, "1")
		time.Sleep(48 * time.Hour)
		f.ship(t, "1")
		f.AssertSent(t)

		f.SetQuota(1000)
		time.Sleep(2 * time.Hour)
		f.AssertSent(t, f.template("1")) // the 24 hours have passed meanwhile
	})
}

func TestAnOrderOutlastsAnOutage(t *testing.T) {
	test(t, func(t *testing.T, f *fixture) {
		for range 12 {
			f.Fail(mock.SendMessage, mock.Unavailable(time.Second))
		}
		f.ship(t, "1")
		time.Sleep(time.Hour)
		f.AssertSent(t, f.text("Your order 1 is shipped."))
	})
}

func TestACustomersMessagesKeepTheirOrder(t *testing.T) {
	test(t, func(t *testing.T, f *fixture) {
		f.Fail(mock.SendMessage, mock.Unavailable(10*time.Second))
		f.ship(t, "1")
		f.ship(t, "2")
		time.Sleep(time.Minute)
		f.AssertSent(t, f.text("Your order 1 is shipped."), f.text("Your order 2 is shipped."))
	})
}

func TestACustomerIsAnsweredOnceAndTheShopNever(t *testing.T) {
	test(t, func(t *testing.T, f *fixture) {
		f.Receive(f.chatID, "Hello?")
		synctest.Wait()
		f.Redeliver()
		time.Sleep(time.Hour)
		f.AssertSent(t, f.text(answer))
	})
}

func TestARushIsAnsweredFromTheQueueAndShutdownWaitsForIt(t *testing.T) {
	test(t, func(t *testing.T, f *fixture) {
		for range 200 {
			f.Receive(f.chatID, "Hello?")
		}
		if err := f.shop.outbox.close(t.Context()); err != nil || len(f.Sent()) != 200 {
			t.Errorf("%d answers, error %v", len(f.Sent()), err)
		}
	})
}

func TestAShutdownThatRunsOutOfTimeSaysWhatIsLeft(t *testing.T) {
	test(t, func(t *testing.T, f *fixture) {
		f.SetQuota(0)
		f.ship(t, "1")
		ctx, cancel := context.WithTimeout(t.Context(), shutdownGrace)
		defer cancel()
		if err := f.shop.outbox.close(ctx); err == nil || err.Error() != "1 messages were not sent" {
			t.Errorf("error %v", err)
		}
	})
}

func TestTheProgramAnswersAndShutsDown(t *testing.T) {
	t.Setenv("QWETTY_API_KEY", "")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	// The demo's customer writes after this line, so the answer is sent during shutdown.
	var logged strings.Builder
	log := slog.New(slog.NewTextHandler(&logged, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if strings.Contains(a.Value.String(), "running on the mock") {
			stop()
		}
		return a
	}}))
	if err := run(ctx, log, "127.0.0.1:0", "127.0.0.1:0"); err != nil || !strings.Contains(logged.String(), "outcome=sent") {
		t.Errorf("error %v, log:\n%s", err, &logged)
	}
}
