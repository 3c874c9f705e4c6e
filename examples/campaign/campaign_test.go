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

// setupRequests are those for the template and for the number of chats.
const setupRequests = 2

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
		chat := f.AddChat(qwetty.Chat{PlatformID: phone, Channel: &qwetty.Channel{Type: qwetty.ChannelWhatsApp}})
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

func (f *fixture) assertRequests(want int) {
	f.t.Helper()
	got := len(f.Requests())
	if got != want {
		f.t.Errorf("got %d requests, want %d", got, want)
	}
}

func TestItCostsNoMoreThanItSaysAndASecondRunSendsNothing(t *testing.T) {
	f := newFixture(t)
	f.finish("Recipients: 5, of which 5 to do: about 7 requests", "100 left, which is enough", `sent     line 6  "6281200000004"`, "in 8 requests")
	f.assertRequests(setupRequests + 1 + 5)
	f.finish("0 to do: about 0 requests", "94 left", "5 sent", "in 2 requests")
	f.assertRequests(2*setupRequests + 1 + 5)
	if _, err := os.Stat(f.cfg.db); err != nil {
		t.Errorf("got %v, want the ledger where -db says", err)
	}
}

func TestWithoutSendItOnlyPrintsTheCost(t *testing.T) {
	f := newFixture(t)
	f.cfg.send, f.want = false, nil
	f.finish("about 7 requests", "Add -send")
}

func TestItStopsAtTheQuotaAndResumes(t *testing.T) {
	f := newFixture(t)
	f.SetQuota(setupRequests + 1 + 2)
	err := f.run(t.Context(), "3 pending")
	var quota *qwetty.QuotaExceededError
	if !errors.As(err, &quota) {
		t.Errorf("got %v, want the quota's error", err)
	}
	f.SetQuota(-1)
	f.finish("3 to do")
}

func TestItStopsAtTheBudgetAndResumesWithALargerOne(t *testing.T) {
	f := newFixture(t)
	f.cfg.budget = 3
	if err := f.run(t.Context(), "3 left, which is not enough", "2 sent, 3 pending"); !errors.Is(err, qwetty.ErrBudgetSpent) {
		t.Errorf("got %v, want ErrBudgetSpent", err)
	}
	f.assertRequests(setupRequests + 3)
	f.cfg.budget = 10
	f.finish("3 to do", "7 left, which is enough")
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
					_ = f.run(ctx, "5 sent") // Shutdown lets it finish
				} else if err := f.run(ctx, "4 sent, 1 pending"); !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("got %v, want the context's error", err)
				}
				f.finish("5 sent")
			})
		})
	}
}

func TestNumbersAsAShopStoresThem(t *testing.T) {
	f := newFixture(t)
	f.cfg.country = "62"
	f.rows = strings.NewReplacer("6281200000000", "0812-0000-0000", "6281200000001", "81200000001", "6281200000002", "6281200000002.0").Replace(f.rows)
	f.finish("5 sent")
}

// Version 0.2 saved each recipient's chat, and then called SendOnce. A lookup of today may find another chat.
func TestACampaignThatVersion02BeganIsNotSentTwice(t *testing.T) {
	f := newFixture(t)
	db, err := sql.Open("sqlite", "file:"+url.PathEscape(f.cfg.db))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	c, err := newCampaign(t.Context(), db, f.cfg, f.Options())
	if err != nil {
		t.Fatal(err)
	}
	old := f.AddChat(qwetty.Chat{PlatformID: "6281200000009", Channel: &qwetty.Channel{Type: qwetty.ChannelWhatsApp}})
	_, errRow := db.Exec(`INSERT INTO chats VALUES ('spring', '6281200000009', ?)`, old.ID)
	_, errSend := c.client.Messages.SendOnce(t.Context(), "campaign spring", old.ID, qwetty.MessageSendParams{TemplateID: "t1", Variables: map[string]string{"name": "Ana"}})
	if err := errors.Join(errRow, errSend); err != nil {
		t.Fatal(err)
	}
	f.Advance(time.Hour)
	f.AddChat(qwetty.Chat{PlatformID: "6281200000009", Channel: &qwetty.Channel{Type: qwetty.ChannelWhatsApp}})
	f.rows += "6281200000009,Ana\n"
	f.want[old.ID+" Ana"] = 1
	f.finish("6 sent")
}

func TestAnEditedFileAndANewChatCauseNoDuplicate(t *testing.T) {
	f := newFixture(t)
	f.rows += "+62 812 0000 0001,Customer 1\n"
	f.finish("5 sent", "1 repeated")
	f.Advance(time.Hour)
	f.AddChat(qwetty.Chat{PlatformID: "6281200000000", Channel: &qwetty.Channel{Type: qwetty.ChannelWhatsApp}})
	f.rows = strings.ReplaceAll(f.rows, "Customer 3", "Renamed")
	f.finish("5 sent", "1 repeated")
}

func TestACustomerWithSeveralRowsCountsOnce(t *testing.T) {
	f := newFixture(t)
	f.rows += "+62 812-0000-0000,Customer 0\n6281200000000,Customer 0\n"
	f.finish("5 sent", "2 repeated")
	f.rows += "+6281200000000,Renamed\n"
	f.finish("5 sent", "3 repeated")
}

func TestTheCostNamesTheNumbersThatCannotBeRead(t *testing.T) {
	f := newFixture(t)
	f.rows += "081200000009,No code\n6.28123E+12,Rounded\n"
	f.cfg.send, f.want = false, nil
	f.finish("Line 7 will fail", "Line 8 will fail", "Recipients: 7, of which 5 to do")
	f.assertRequests(setupRequests)
}

func TestABadNumberFailsAlone(t *testing.T) {
	f := newFixture(t)
	f.rows = strings.Replace(f.rows, "\n", "\n081200000000,Local\n6289900000000,Stranger\n6.2812E+12,Rounded\n", 1)
	err := f.run(t.Context(), "country code", "failed   line 3", "5 sent, 0 pending, 3 failed")
	if err == nil {
		t.Error("got no error, want one for the exit status")
	}
	f.assertEachHasItOnce()
}

func TestTheDemoSendsTheSampleAndLeavesNoFile(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	var out strings.Builder
	err := start(t.Context(), &out, config{template: "welcome", budget: 100}, true)
	left, _ := os.ReadDir(dir)
	if err != nil || len(left) > 0 || !strings.Contains(out.String(), "3 sent") {
		t.Errorf("want 3 sent and no file; got error %v, files %v and:\n%s", err, left, &out)
	}
	err = start(t.Context(), &out, config{template: "welcome", db: filepath.Join(dir, "real.db")}, true)
	if err == nil {
		t.Error("with -db: got no error, want a refusal")
	}
}
