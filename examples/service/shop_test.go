package main

import (
	"database/sql"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/mock"
)

const phone = "+62 812-3456-7890"

// A fixture is the shop on the mock, with one WhatsApp customer who has just written.
type fixture struct {
	*mock.Server
	t      *testing.T
	db     *sql.DB
	shop   *shop
	chatID string
}

// test runs f inside synctest, because the shop has goroutines and timers of its
// own. There time.Sleep takes no real time, and moves the mock's clock too.
func test(t *testing.T, f func(*testing.T, *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		db, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "shop.db")+"?_pragma=synchronous(off)")
		if err != nil {
			t.Fatal(err)
		}
		defer db.Close()
		fx := &fixture{Server: mock.New(t, mock.WithoutTimeSkip()), t: t, db: db}
		fx.AddTemplate(qwetty.Template{ID: "t1", Name: orderTemplate, Content: "Order {{order}}: {{status}}"})
		fx.chatID = fx.addCustomer("6281234567890", qwetty.ChannelWhatsApp, 0)
		fx.start()
		defer fx.stop()
		f(t, fx)
		fx.AssertFaultsUsed(t)
	})
}

func (f *fixture) start() {
	s, err := newShop(f.t.Context(), f.db, "secret", slog.New(slog.DiscardHandler), f.Options()...)
	if err != nil {
		f.t.Fatal(err)
	}
	f.shop = s
	f.SetWebhook(s.webhook, "secret")
}

func (f *fixture) stop() {
	if err := f.shop.shutdown(f.t.Context()); err != nil {
		f.t.Errorf("shutdown: got %v, want no error", err)
	}
}

func (f *fixture) addCustomer(number string, channel qwetty.ChannelType, wroteAgo time.Duration) (chatID string) {
	chat := f.AddChat(qwetty.Chat{PlatformID: number, Channel: &qwetty.Channel{Type: channel}})
	f.AddMessage(qwetty.Message{ChatID: chat.ID, Text: "I have ordered a mug.", CreatedAt: f.Now().Add(-wroteAgo)})
	return chat.ID
}

func (f *fixture) post(body string) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	f.shop.serveOrder(reply, httptest.NewRequest(http.MethodPost, "/orders", strings.NewReader(body)))
	return reply
}

// ship posts an order, and lets the shop work until it has to wait.
func (f *fixture) ship(id, phone string) {
	f.t.Helper()
	reply := f.post(fmt.Sprintf(`{"id":%q,"phone":%q,"status":"shipped"}`, id, phone))
	if reply.Code != http.StatusAccepted {
		f.t.Fatalf("order %s: got %d %s, want 202", id, reply.Code, reply.Body)
	}
	synctest.Wait()
}

// assertJobs checks how many jobs wait, and returns the errors of those that failed.
func (f *fixture) assertJobs(wantWaiting, wantFailed int) (errorTexts string) {
	f.t.Helper()
	var waiting, failed int
	err := f.db.QueryRow(`SELECT count(*) - count(error), count(error), coalesce(group_concat(error), '') FROM jobs`).
		Scan(&waiting, &failed, &errorTexts)
	if err != nil || waiting != wantWaiting || failed != wantFailed {
		f.t.Errorf("got %d waiting and %d failed jobs (%q, %v), want %d and %d", waiting, failed, errorTexts, err, wantWaiting, wantFailed)
	}
	return errorTexts
}

func text(chatID, content string) mock.Sent {
	return mock.Sent{ChatID: chatID, MessageSendParams: qwetty.MessageSendParams{Content: content}}
}

func shippedText(chatID, orderID string) mock.Sent {
	return text(chatID, "Your order "+orderID+" is shipped.")
}

func shippedTemplate(chatID, orderID string) mock.Sent {
	return mock.Sent{ChatID: chatID, MessageSendParams: qwetty.MessageSendParams{
		TemplateID: "t1", Variables: map[string]string{"order": orderID, "status": "shipped"},
	}}
}

func TestTheWindowAndTheChannelChooseTheMessage(t *testing.T) {
	const almostADay = 23*time.Hour + 30*time.Minute
	for _, c := range []struct {
		channel  qwetty.ChannelType
		wroteAgo time.Duration
		want     func(chatID, orderID string) mock.Sent
	}{
		{qwetty.ChannelWhatsApp, time.Hour, shippedText},
		{qwetty.ChannelWhatsApp, almostADay, shippedTemplate},
		{qwetty.ChannelWhatsApp, 25 * time.Hour, shippedTemplate},
	} {
		t.Run(fmt.Sprint(c.channel, " after ", c.wroteAgo), func(t *testing.T) {
			test(t, func(t *testing.T, f *fixture) {
				chatID := f.addCustomer("6281200000002", c.channel, c.wroteAgo)
				f.ship("1", "6281200000002")
				f.AssertSent(t, c.want(chatID, "1"))
			})
		})
	}
}

func TestAJobThatCannotBeSentIsKeptAndDoesNotBlockItsChat(t *testing.T) {
	test(t, func(t *testing.T, f *fixture) {
		chatID := f.addCustomer("6281200000002", qwetty.ChannelWhatsApp, time.Hour)
		f.Fail(mock.SendMessage, mock.Status(422))
		f.ship("1", "6281200000002")
		f.Receive(chatID, "Hello?")
		synctest.Wait()
		f.AssertSent(t, text(chatID, answer))
		got := f.assertJobs(0, 1)
		if !strings.Contains(got, "422") {
			t.Errorf("got the error %q, want the refusal", got)
		}
	})
}

func TestAnOrderThatIsNotStoredIsRefusedWithTheCause(t *testing.T) {
	test(t, func(t *testing.T, f *fixture) {
		check := func(body string, status int, cause string) {
			reply := f.post(body)
			if reply.Code != status || !strings.Contains(reply.Body.String(), cause) {
				t.Errorf("%s: got %d %s, want %d and %q", body, reply.Code, reply.Body, status, cause)
			}
		}
		check(`{"id":"1","status":"shipped"}`, 400, "phone")
		check(`{"id":"1","phone":"081234567890","status":"shipped"}`, 422, "country code")
		check(`{"id":"1","phone":"+62 899 0000 0000","status":"shipped"}`, 422, "chat")
		f.SetQuota(0)
		check(`{"id":"1","phone":"+62 812 3456 7890","status":"shipped"}`, 503, "quota")
		f.assertJobs(0, 0)
	})
}

func TestAnEventThatIsNotStoredIsNotAcknowledged(t *testing.T) {
	test(t, func(t *testing.T, f *fixture) {
		f.db.Close()
		f.Receive(f.chatID, "Hello?")
		got := f.Deliveries()[0].Status
		if got != http.StatusInternalServerError {
			t.Errorf("got status %d, want 500", got)
		}
	})
}

func TestARepeatedOrderIsOneMessage(t *testing.T) {
	test(t, func(t *testing.T, f *fixture) {
		chatID := f.addCustomer("6281200000002", qwetty.ChannelWhatsApp, 22*time.Hour)
		f.Fail(mock.SendMessage, mock.Slow(5*time.Second))
		f.ship("1", "6281200000002")
		f.ship("1", "+62 812 0000 0002") // while the first is being sent
		time.Sleep(3 * time.Hour)
		f.ship("1", "6281200000002") // now it would be a template
		f.AssertSent(t, shippedText(chatID, "1"))
		f.assertJobs(0, 0)
	})
}

func TestOrdersArriveOnceAndInOrderDespiteFaults(t *testing.T) {
	for name, faults := range map[string][]mock.Fault{
		"a lost reply":   {mock.LostReply()},
		"a late landing": {mock.LandsLate(20 * time.Second)},
		"two 503s":       {mock.Status(503), mock.Status(503)},
		"an outage":      slices.Repeat([]mock.Fault{mock.Unavailable(time.Second)}, 12),
	} {
		t.Run(name, func(t *testing.T) {
			test(t, func(t *testing.T, f *fixture) {
				f.Fail(mock.SendMessage, faults...)
				f.ship("1", phone)
				f.ship("2", phone)
				f.Receive(f.chatID, "Hello?")
				time.Sleep(15 * time.Minute)
				f.AssertSent(t, shippedText(f.chatID, "1"), shippedText(f.chatID, "2"), text(f.chatID, answer))
				f.assertJobs(0, 0)
			})
		})
	}
}

func TestAChatThatWaitsDoesNotDelayAnother(t *testing.T) {
	test(t, func(t *testing.T, f *fixture) {
		other := f.addCustomer("6281200000002", qwetty.ChannelWhatsApp, 0)
		f.Fail(mock.SendMessage, mock.Status(503))
		f.ship("1", phone)
		f.ship("2", "6281200000002")
		f.AssertSent(t, shippedText(other, "2"))
	})
}

func TestAJobOutlastsTheQuota(t *testing.T) {
	test(t, func(t *testing.T, f *fixture) {
		f.SetQuota(0)
		f.Receive(f.chatID, "Hello?")
		time.Sleep(90 * time.Minute)
		f.assertJobs(1, 0)
		f.SetQuota(-1)
		time.Sleep(time.Hour)
		f.AssertSent(t, text(f.chatID, answer))
	})
}

func TestACustomerIsAnsweredOnceAndTheShopNever(t *testing.T) {
	test(t, func(t *testing.T, f *fixture) {
		f.Receive(f.chatID, "Hello?")
		synctest.Wait()
		f.stop()
		f.start() // the new handler has forgotten the event
		f.Redeliver()
		time.Sleep(time.Minute)
		f.AssertSent(t, text(f.chatID, answer))
		f.assertJobs(0, 0)
	})
}

func TestShutdownFinishesTheSendInFlightAndARestartTheRest(t *testing.T) {
	test(t, func(t *testing.T, f *fixture) {
		f.Fail(mock.SendMessage, mock.Slow(5*time.Second))
		for range 100 {
			f.Receive(f.chatID, "Hello?")
		}
		synctest.Wait()
		f.stop()
		f.assertJobs(99, 0)

		f.start()
		time.Sleep(5 * time.Minute)
		f.AssertSent(t, slices.Repeat([]mock.Sent{text(f.chatID, answer)}, 100)...)
		f.assertJobs(0, 0)
	})
}

func TestARestartSettlesADoubtfulSend(t *testing.T) {
	test(t, func(t *testing.T, f *fixture) {
		f.Fail(mock.SendMessage, mock.LandsLate(20*time.Second))
		f.ship("1", phone)
		f.stop()
		f.assertJobs(1, 0)

		f.start()
		time.Sleep(10 * time.Minute)
		f.AssertSent(t, shippedText(f.chatID, "1"))
		f.assertJobs(0, 0)
	})
}
