package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/mock"
)

// A fixture is a campaign to five WhatsApp customers.
type fixture struct {
	*mock.Server
	t    *testing.T
	cfg  config
	rows string
	want map[string]int // by chat and name
}

func newFixture(t *testing.T, opts ...mock.Option) *fixture {
	dir := t.TempDir()
	f := &fixture{Server: mock.New(t, opts...), t: t, rows: "phone,name\n", want: map[string]int{}}
	f.cfg = config{db: filepath.Join(dir, "50% off #1.db"), name: "spring", template: "welcome", budget: 100, send: true}
	f.AddTemplate(qwetty.Template{ID: "t1", Name: "welcome", Content: "Welcome, {{name}}."})
	for i := range 5 {
		phone, name := fmt.Sprint("628120000000", i), fmt.Sprint("Customer ", i)
		chat := f.AddChat(qwetty.Chat{ID: fmt.Sprint("chat", i), PlatformID: phone, Channel: &qwetty.Channel{Type: qwetty.ChannelWhatsApp}})
		f.rows += phone + "," + name + "\n"
		f.want[chat.ID+" "+name] = 1
	}
	return f
}

// run runs the command, and checks that it prints each of want.
func (f *fixture) run(ctx context.Context, want ...string) error {
	f.t.Helper()
	var out strings.Builder
	err := run(ctx, &out, f.cfg, []byte(f.rows), f.Options()...)
	for _, text := range want {
		if !strings.Contains(out.String(), text) {
			f.t.Errorf("want %q, got error %v and:\n%s", text, err, &out)
		}
	}
	return err
}

// finish runs the command, and checks that everyone then has the message once.
func (f *fixture) finish(want ...string) {
	f.t.Helper()
	if err := f.run(f.t.Context(), want...); err != nil {
		f.t.Errorf("got %v, want no error", err)
	}
	f.assertEachHasItOnce()
}

func (f *fixture) assertEachHasItOnce() {
	f.t.Helper()
	got := map[string]int{}
	for _, sent := range f.Sent() {
		got[sent.ChatID+" "+sent.Variables["name"]]++
	}
	if !maps.Equal(got, f.want) {
		f.t.Errorf("got the messages %v, want %v", got, f.want)
	}
}

func TestASecondRunSendsNothing(t *testing.T) {
	f := newFixture(t)
	f.finish("5 to send, 0 without a chat, 0 skipped, and 0 had the message before this run", "left  line 6: sent", " 0s left",
		"\n5 have the message, 0 may have it, 0 were refused, 0 are still to do, 0 have no chat, 0 rows are invalid and 0 repeat a number.\n")
	before := len(f.Requests())
	f.finish("0 to send, 0 without a chat, 0 skipped, and 5 had the message before this run", "about 0 requests", "5 have the message")
	if got := len(f.Requests()) - before; got != 1 {
		t.Errorf("got %d requests, want one for the template", got)
	}
	if _, err := os.Stat(f.cfg.db); err != nil {
		t.Errorf("got %v, want the ledger where -db says", err)
	}
}

func TestWithoutSendItOnlyPrintsThePlan(t *testing.T) {
	f := newFixture(t)
	f.rows += "081200000009,No code\n6.28123E+12,Rounded\n6289900000000,Stranger\n"
	f.cfg.send, f.want = false, nil
	f.finish("Line 7 is skipped", "country code", "Line 8 is skipped", "5 to send, 1 without a chat, 2 skipped", "Add -send")
}

func TestItStopsAtTheQuotaAndResumes(t *testing.T) {
	f := newFixture(t)
	f.OnRequest(func(mock.Request) {
		if len(f.Sent()) == 2 {
			f.SetQuota(0)
		}
	})
	err := f.run(t.Context(), "3 are still to do")
	var quota *qwetty.QuotaExceededError
	if !errors.As(err, &quota) {
		t.Errorf("got %v, want the quota's error", err)
	}
	f.OnRequest(nil)
	f.SetQuota(-1)
	f.finish("3 to send")
}

func TestItStopsAtTheBudgetAndResumesWithALargerOne(t *testing.T) {
	f := newFixture(t)
	f.cfg.budget = 3
	if err := f.run(t.Context(), "more than -budget has left", "5 to send"); !errors.Is(err, qwetty.ErrBudgetSpent) {
		t.Errorf("got %v, want ErrBudgetSpent", err)
	}
	sent := len(f.Sent())
	if sent < 1 || sent > 2 { // the lookups take the rest
		t.Errorf("got %d messages from a budget of 3, want 1 or 2", sent)
	}
	f.cfg.budget = 10
	f.finish(fmt.Sprint(5-sent, " to send"), fmt.Sprint(sent, " had the message before this run"))
}

func TestAnInterruptedRunResumesWithoutADuplicate(t *testing.T) {
	for name, fault := range map[string]mock.Fault{
		"during a send":         mock.Slow(25 * time.Second),
		"before a late landing": mock.LandsLate(time.Minute),
		"after a 503":           mock.Status(503),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t, mock.WithoutTimeSkip())
				f.Fail(mock.SendMessage, mock.Pass(), fault)
				ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
				defer cancel()
				if name == "during a send" {
					_ = f.run(ctx, "5 have the message") // a send in flight gets its reply
				} else if err := f.run(ctx, "4 have the message", "1 are still to do"); !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("got %v, want the context's error", err)
				}
				f.finish("5 have the message")
			})
		})
	}
}

func TestNumbersAsAShopStoresThem(t *testing.T) {
	f := newFixture(t)
	f.cfg.country = "62"
	f.rows = strings.NewReplacer("6281200000000", "0812-0000-0000", "6281200000001", "81200000001", "6281200000002", "6281200000002.0").Replace(f.rows)
	f.finish("5 have the message")
}

func TestACampaignThatAnEarlierReleaseBeganIsNotSentTwice(t *testing.T) {
	dump, err := os.ReadFile("testdata/killed.sql")
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		killed := time.Date(2026, 12, 31, 22, 42, 55, 0, time.UTC)
		time.Sleep(time.Until(killed.Add(10 * time.Second)))
		f := newFixture(t, mock.WithoutTimeSkip())
		db, err := sql.Open("sqlite", "file:"+url.PathEscape(f.cfg.db))
		if err != nil {
			t.Fatal(err)
		}
		defer db.Close()
		if _, err := db.Exec(string(dump)); err != nil {
			t.Fatal(err)
		}
		for _, i := range []int{4, 3, 0} {
			chatID, name := fmt.Sprint("chat", i), fmt.Sprint("Customer ", i)
			f.AddMessage(qwetty.Message{ChatID: chatID, SenderID: "member", Type: qwetty.MessageTemplate, Text: "Welcome, " + name + ".", CreatedAt: killed})
			delete(f.want, chatID+" "+name)
		}
		f.finish("3 to send", "2 had the message before this run", "5 have the message")
	})
}

func TestAnEditedFileAndANewChatCauseNoDuplicate(t *testing.T) {
	f := newFixture(t)
	f.rows += "+62 812 0000 0001,Customer 1\n"
	f.finish("5 have the message", "1 repeat a number")
	f.Advance(time.Hour)
	f.AddChat(qwetty.Chat{PlatformID: "6281200000000", Channel: &qwetty.Channel{Type: qwetty.ChannelWhatsApp}})
	f.rows = strings.ReplaceAll(f.rows, "Customer 3", "Renamed")
	f.finish("5 have the message", "1 repeat a number")
}

func TestACustomerWithSeveralRowsCountsOnce(t *testing.T) {
	f := newFixture(t)
	f.rows += "+62 812-0000-0000,Customer 0\n6281200000000,Customer 0\n"
	f.finish("5 have the message", "2 repeat a number")
	f.rows += "+6281200000000,Renamed\n"
	f.finish("5 have the message", "3 repeat a number")
}

func TestABadRowFailsAlone(t *testing.T) {
	f := newFixture(t)
	closed := &qwetty.Channel{Type: qwetty.ChannelWhatsApp, State: qwetty.ChannelDisconnected}
	f.AddChat(qwetty.Chat{PlatformID: "6287700000000", Channel: closed})
	f.rows = strings.Replace(f.rows, "\n", "\n081200000000,Local\n6289900000000,Stranger\n6.2812E+12,Rounded\n6287700000000,Closed\n", 1)
	err := f.run(t.Context(), "line 3: no chat", "line 5: failed: ",
		"5 have the message, 0 may have it, 1 were refused, 0 are still to do, 1 have no chat, 2 rows are invalid")
	if err == nil {
		t.Error("got no error, want one for the exit status")
	}
	f.assertEachHasItOnce()
}

func TestABrokenFileMakesNoRequest(t *testing.T) {
	f := newFixture(t)
	f.rows = strings.NewReplacer("Customer 1", `"Customer 1`, "Customer 3", `Customer 3"`).Replace(f.rows)
	err := f.run(t.Context())
	if err == nil || !strings.Contains(err.Error(), "line 3") || len(f.Requests()) > 0 {
		t.Errorf("got %v and %d requests, want the line and none", err, len(f.Requests()))
	}
}

func TestTheDemoSendsTheSampleAndLeavesNoFile(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	var out strings.Builder
	err := start(t.Context(), &out, config{template: "welcome", budget: 100}, true)
	left, _ := os.ReadDir(dir)
	if err != nil || len(left) > 0 || !strings.Contains(out.String(), "3 have the message") {
		t.Errorf("want 3 sent and no file; got error %v, files %v and:\n%s", err, left, &out)
	}
	err = start(t.Context(), &out, config{template: "welcome", db: filepath.Join(dir, "real.db")}, true)
	if err == nil {
		t.Error("with -db: got no error, want a refusal")
	}
}
