package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/riverqueue/river"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
	"github.com/qwetty-go/qwetty/mock"
	"github.com/qwetty-go/qwetty/qwettysql"
)

const phone = "+62 812-3456-7890"

// A fixture is the shop on the mock, with one WhatsApp customer who has just written. River
// runs in real time, and the SDK's waits on the mock's clock.
type fixture struct {
	*mock.Server
	t      *testing.T
	db     database
	shop   *shop
	log    *testkit.Buffer
	chatID string
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	db, err := openDatabase(filepath.Join(t.TempDir(), "50% off #1.db"))
	if err != nil {
		t.Fatal(err)
	}
	f := &fixture{Server: mock.New(t), t: t, db: db, log: &testkit.Buffer{}}
	f.exec(`PRAGMA synchronous = off`)
	f.AddTemplate(qwetty.Template{ID: "t1", Name: orderTemplate, Content: "Order {{order}}: {{status}}"})
	f.chatID = f.addCustomer("6281234567890", time.Minute)
	t.Cleanup(func() {
		f.stop()
		f.AssertFaultsUsed(t)
		_ = db.Close()
	})
	return f
}

func (f *fixture) start(opts ...qwetty.Option) *fixture {
	s, err := startShop(f.t.Context(), f.db, "secret", f.log.Logger(), append(f.Options(), opts...)...)
	if err != nil {
		f.t.Fatal(err)
	}
	f.shop = s
	f.SetWebhook(s.webhook, "secret")
	return f
}

func (f *fixture) stop() {
	f.SetWebhook(nil, "")
	if f.shop == nil {
		return
	}
	if err := f.shop.client.Shutdown(context.Background()); err != nil {
		f.t.Errorf("stopping the client: got %v, want no error", err)
	}
	if err := f.shop.jobs.Stop(context.Background()); err != nil {
		f.t.Errorf("stopping the jobs: got %v, want no error", err)
	}
}

func (f *fixture) exec(query string, args ...any) {
	f.t.Helper()
	if _, err := f.db.Exec(query, args...); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) addCustomer(number string, wroteAgo time.Duration) (chatID string) {
	at := f.Now().Add(-wroteAgo)
	chat := f.AddChat(qwetty.Chat{PlatformID: number, CreatedAt: at, Channel: &qwetty.Channel{Type: qwetty.ChannelWhatsApp}})
	f.AddMessage(qwetty.Message{ChatID: chat.ID, Text: "I have ordered a mug.", CreatedAt: at})
	return chat.ID
}

func (f *fixture) post(body string) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	f.shop.serveOrder(reply, httptest.NewRequest(http.MethodPost, "/orders", strings.NewReader(body)))
	return reply
}

// ship posts an order.
func (f *fixture) ship(id, phone string) {
	f.t.Helper()
	reply := f.post(fmt.Sprintf(`{"id":%q,"phone":%q,"status":"shipped"}`, id, phone))
	if reply.Code != http.StatusAccepted {
		f.t.Fatalf("order %s: got %d %s, want 202", id, reply.Code, reply.Body)
	}
}

// await waits until the jobs that are not completed are as wanted, such as "cancelled 1".
func (f *fixture) await(want string) {
	f.t.Helper()
	awaitJobs(f.t, f.db, want)
}

func awaitJobs(t *testing.T, db database, want string) {
	t.Helper()
	var got string
	isAsWanted := func() bool {
		err := db.QueryRow(`SELECT coalesce(string_agg(state || ' ' || n, ', '), '') FROM
			(SELECT CAST(state AS TEXT) AS state, count(*) AS n FROM river_job WHERE state != 'completed' GROUP BY 1 ORDER BY 1) AS states`).Scan(&got)
		return err == nil && got == want
	}
	if !patiently(isAsWanted) {
		t.Fatalf("the jobs are %q, want %q", got, want)
	}
}

// wantSent waits for all jobs. The shop keeps no order.
func (f *fixture) wantSent(want ...mock.Sent) {
	f.t.Helper()
	f.await("")
	describe := func(list []mock.Sent) (lines []string) {
		for _, s := range list {
			lines = append(lines, fmt.Sprint(s.ChatID, " ", s.Content, s.TemplateID, s.Variables))
		}
		return slices.Sorted(slices.Values(lines))
	}
	f.Advance(time.Hour) // for what lands late
	if got := describe(f.Sent()); !slices.Equal(got, describe(want)) {
		f.t.Errorf("got %q, want %q", got, describe(want))
	}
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

func TestTheWindowChoosesTheMessage(t *testing.T) {
	f := newFixture(t)
	almostADay, yesterday := f.addCustomer("6281200000002", 23*time.Hour+30*time.Minute), f.addCustomer("6281200000003", 25*time.Hour)
	f.start()
	f.ship("1", phone)
	f.ship("2", "6281200000002")
	f.ship("3", "6281200000003")
	f.wantSent(shippedText(f.chatID, "1"), shippedTemplate(almostADay, "2"), shippedTemplate(yesterday, "3"))
}

func TestAJobThatCannotBeSentIsKeptWithItsCause(t *testing.T) {
	f := newFixture(t).start()
	f.Fail(mock.SendMessage, mock.Status(422), mock.Status(422)) // the text, and then the template
	f.ship("1", phone)
	f.ship("2", "081234567890")
	f.ship("3", "+62 899 0000 0000")
	f.await("cancelled 3")
	f.Receive(f.chatID, "Hello?")
	f.await("cancelled 3")
	f.AssertSent(t, text(f.chatID, answer))
	for _, cause := range []string{"422", "country code", "no WhatsApp chat"} {
		if err := f.db.QueryRow(`SELECT 1 FROM river_job WHERE json(errors) LIKE $1`, "%"+cause+"%").Scan(new(int)); err != nil {
			t.Errorf("no job has the error %q: %v", cause, err)
		}
	}
}

func TestWhatIsNotStoredIsNotAcknowledged(t *testing.T) {
	f := newFixture(t).start()
	f.await("")
	f.exec(`CREATE TRIGGER full BEFORE INSERT ON river_job BEGIN SELECT raise(FAIL, 'the disk is full'); END`)
	f.Receive(f.chatID, "Hello?")
	incomplete, whole := f.post(`{"id":"1","status":"shipped"}`), f.post(`{"id":"1","phone":"1","status":"shipped"}`)
	if got := f.Deliveries()[0].Status; got != 500 || incomplete.Code != 400 || whole.Code != 503 {
		t.Errorf("got %d, %d and %d, want 500, 400 and 503", got, incomplete.Code, whole.Code)
	}
}

func TestARepeatedOrderIsOneMessage(t *testing.T) {
	f := newFixture(t)
	chatID := f.addCustomer("6281200000002", 22*time.Hour)
	f.start()
	f.ship("1", "6281200000002")
	f.ship("1", "+62 812 0000 0002")
	f.await("")
	f.Advance(3 * time.Hour)
	f.ship("1", "6281200000002") // now it would be a template
	f.wantSent(shippedText(chatID, "1"))
}

func TestMessagesArriveOnceDespiteFaults(t *testing.T) {
	for name, faults := range map[string][]mock.Fault{
		"a lost reply":   {mock.LostReply()},
		"a late landing": {mock.LandsLate(20 * time.Second)},
		"two 503s":       {mock.Status(503), mock.Status(503)},
		"an outage":      slices.Repeat([]mock.Fault{mock.Unavailable(time.Second)}, 12),
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t).start()
			f.Fail(mock.SendMessage, faults...)
			f.ship("1", phone)
			f.ship("2", phone)
			f.Receive(f.chatID, "Hello?")
			testkit.Eventually(func() bool {
				f.wake()
				return len(f.Sent()) >= 3
			})
			f.wantSent(shippedText(f.chatID, "1"), shippedText(f.chatID, "2"), text(f.chatID, answer))
		})
	}
}

// wake ends the snoozes and the backoffs, which River counts in real time.
func (f *fixture) wake() {
	f.exec(`UPDATE river_job SET state = 'available', scheduled_at = created_at WHERE state IN ('scheduled', 'available', 'retryable')`)
}

func TestAJobOutlastsTheQuota(t *testing.T) {
	f := newFixture(t).start()
	f.await("")
	f.SetQuota(0)
	f.Receive(f.chatID, "Hello?")
	f.await("scheduled 1")
	f.SetQuota(-1)
	f.wake()
	f.wantSent(text(f.chatID, answer))
}

func TestTheCatchUpWaitsForTheLimitWithoutFailing(t *testing.T) {
	f := newFixture(t)
	f.Fail(mock.ListChats, mock.RateLimited(10*time.Minute))
	f.start().await("scheduled 1")
	f.Advance(10 * time.Minute)
	f.wake()
	f.await("")
}

func TestARestartAnswersWhatWasMissedAndNothingTwice(t *testing.T) {
	f := newFixture(t).start() // the customer's message from before this is not answered
	f.await("")
	f.Receive(f.chatID, "Hello?")
	f.await("")
	f.stop()
	f.Receive(f.chatID, "Anyone?")
	f.start()
	f.Redeliver()
	f.wantSent(text(f.chatID, answer), text(f.chatID, answer))
}

func TestARestartSettlesADoubtfulSend(t *testing.T) {
	f := newFixture(t).start()
	f.await("")
	f.Fail(mock.SendMessage, mock.LandsLate(20*time.Second))
	stopped, stop := context.WithCancel(t.Context())
	stop()
	client := f.shop.client
	f.OnRequest(func(r mock.Request) {
		if r.Op == mock.SendMessage {
			_ = client.Shutdown(stopped)
		}
	})
	f.ship("1", phone)
	if !testkit.Eventually(func() bool { return strings.Contains(f.log.String(), "outcome unknown") }) {
		t.Fatalf("no send was left in doubt:\n%s", f.log)
	}
	f.stop()
	f.start().wake()
	f.wantSent(shippedText(f.chatID, "1"))
}

func TestTheJobsOfTheEarlierShopMoveToRiver(t *testing.T) {
	f := newFixture(t)
	ledger, err := qwettysql.NewLedger(t.Context(), f.db.DB, "qwetty_ledger")
	if err != nil {
		t.Fatal(err)
	}
	sent := shippedTemplate(f.chatID, "1") // but its job was not deleted
	if _, err := f.Client(qwetty.WithLedger(ledger)).Messages.SendOnce(t.Context(), `order "1" "shipped"`, f.chatID, sent.MessageSendParams); err != nil {
		t.Fatal(err)
	}
	f.exec(`CREATE TABLE jobs (id INTEGER PRIMARY KEY AUTOINCREMENT, chat TEXT, job TEXT, due INTEGER DEFAULT 0, error TEXT)`)
	order := `{"Key":"order \"%s\" \"shipped\"","ChatID":%q,"Instagram":false,"Order":{"ID":"%[1]s","Phone":"6281234567890","Status":"shipped"}}`
	f.exec(`INSERT INTO jobs (job, error) VALUES ($1, NULL), ($2, NULL), ($3, '422'), ($4, NULL)`,
		fmt.Sprintf(order, "1", f.chatID), fmt.Sprintf(order, "2", f.chatID), fmt.Sprintf(order, "3", f.chatID),
		fmt.Sprintf(`{"Key":"answer m1","ChatID":%q,"Instagram":false,"Order":null}`, f.chatID))
	f.start()
	f.wantSent(sent, shippedText(f.chatID, "2"), text(f.chatID, answer))
	var left string
	if err := f.db.QueryRow(`SELECT group_concat(coalesce(error, 'waiting')) FROM jobs`).Scan(&left); err != nil || left != "422" {
		t.Errorf("the old table has %q (%v), want only the failed job", left, err)
	}
}

func TestAJobThatNeedsReviewIsLeftForAPerson(t *testing.T) {
	f := newFixture(t).start()
	const other = "Another program has used this key."
	if _, err := f.shop.client.Messages.Notify(t.Context(), `order "1" "shipped"`, phone, qwetty.Notification{Text: other}); err != nil {
		t.Fatal(err)
	}
	f.ship("1", phone)
	if !testkit.Eventually(func() bool { return strings.Contains(f.log.String(), "a person should look") }) {
		t.Fatalf("the job was not left for a person:\n%s", f.log)
	}
	f.await("cancelled 1")
	f.AssertSent(t, text(f.chatID, other))
}

func TestAPhotoIsAnswered(t *testing.T) {
	f := newFixture(t).start()
	f.await("")
	f.ReceiveMedia(f.chatID, qwetty.MessageImage, "")
	f.wantSent(text(f.chatID, answer))
}

func TestAMessageThatFailsAfterItsSendIsLogged(t *testing.T) {
	f := newFixture(t).start()
	delivered, failed := f.AddMessage(qwetty.Message{ChatID: f.chatID, SenderID: "u1"}), f.AddMessage(qwetty.Message{ChatID: f.chatID, SenderID: "u1"})
	f.SetStatus(delivered.ID, qwetty.StatusDelivered)
	f.SetStatus(failed.ID, qwetty.StatusFailed)
	const line = `level=ERROR msg="a message did not reach its customer" message=`
	if got := f.log.String(); strings.Count(got, line) != 1 || !strings.Contains(got, line+failed.ID+" chat="+f.chatID) {
		t.Errorf("got the log\n%s\nwant one error, about %s", got, failed.ID)
	}
}

func TestTwoTemplatesWithOneNameAreRefused(t *testing.T) {
	srv := mock.New(t)
	srv.AddTemplate(qwetty.Template{ID: "t1", Name: orderTemplate, Language: "en"})
	srv.AddTemplate(qwetty.Template{ID: "t2", Name: orderTemplate + "_old", Language: "en"})
	if id, err := findTemplate(t.Context(), srv.Client()); id != "t1" || err != nil {
		t.Errorf("beside a similar name: got %q and the error %v, want t1", id, err)
	}
	srv.AddTemplate(qwetty.Template{ID: "t3", Name: orderTemplate, Language: "id"})
	_, err := findTemplate(t.Context(), srv.Client())
	for _, want := range []string{"2 templates", `t1 (language "en")`, `t3 (language "id")`} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want one with %s", err, want)
		}
	}
}

// wakeAtAge makes the jobs that old, and lets them run.
func (f *fixture) wakeAtAge(age time.Duration) {
	f.exec(`UPDATE river_job SET created_at = datetime('now', $1)`, fmt.Sprint(-age.Hours(), " hours"))
	f.wake()
}

func TestAJobThatKeepsFailingIsLeftForAPersonAfterThreeDays(t *testing.T) {
	limited := slices.Repeat([]mock.Fault{mock.RateLimited(10 * time.Minute)}, 3)
	for name, c := range map[string]struct {
		job    river.JobArgs
		faults []mock.Fault
		cause  string
	}{
		"a send that is told to wait":     {message{Key: "k", ChatID: "c1"}, limited, "429"},
		"a send that is blocked":          {message{Key: "k", ChatID: "c1"}, slices.Repeat([]mock.Fault{mock.Status(401)}, 3), "401"},
		"a catch-up that is told to wait": {catchUp{}, limited, "429"},
		"a catch-up that is refused":      {catchUp{}, slices.Repeat([]mock.Fault{mock.Status(403)}, 3), "403"},
		"the catch-up of one chat":        {catchUpChat{ChatID: "c1"}, limited, "429"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t).start()
			f.AddChat(qwetty.Chat{ID: "c1"})
			f.await("")
			f.Fail(mock.AnyOp, c.faults...)
			if err := f.shop.queue(t.Context(), c.job); err != nil {
				t.Fatal(err)
			}
			for tries, age := range []time.Duration{71 * time.Hour, 73 * time.Hour} {
				f.awaitRetries(tries + 1)
				f.Advance(time.Hour)
				f.wakeAtAge(age)
			}
			f.await("cancelled 1")
			if err := f.db.QueryRow(`SELECT 1 FROM river_job WHERE json(errors) LIKE $1`, "%"+c.cause+"%").Scan(new(int)); err != nil {
				t.Errorf("no job has the error %q: %v", c.cause, err)
			}
		})
	}
}

// awaitRetries waits until River has stored that many snoozes and failures.
func (f *fixture) awaitRetries(want int) {
	f.t.Helper()
	var got int
	isAsWanted := func() bool {
		err := f.db.QueryRow(`SELECT total(metadata ->> 'snoozes') + total(json_array_length(errors)) FROM river_job WHERE state != 'cancelled'`).Scan(&got)
		return err == nil && got >= want
	}
	if !testkit.Eventually(isAsWanted) {
		f.t.Fatalf("got %d retries, want %d:\n%s", got, want, f.log)
	}
}
