package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/mock"
)

// setupRequests is the one for the template.
const setupRequests = 1

// A fixture is a campaign to five WhatsApp customers.
type fixture struct {
	*mock.Server
	t    *testing.T
	cfg  config
	rows string
	want []mock.Sent
}

func newFixture(t *testing.T, opts ...mock.Option) *fixture {
	dir := t.TempDir()
	f := &fixture{Server: mock.New(t, opts...), t: t, rows: "phone,name\n"}
	f.cfg = config{db: filepath.Join(dir, "50% off #1.db"), file: filepath.Join(dir, "list.csv"), name: "spring", template: "welcome", send: true}
	f.AddTemplate(qwetty.Template{ID: "t1", Name: "welcome", Content: "Welcome, {{name}}."})
	for i := range 5 {
		phone, name := fmt.Sprint("628120000000", i), fmt.Sprint("Customer ", i)
		chat := f.AddChat(qwetty.Chat{PlatformID: phone, Channel: &qwetty.Channel{Type: qwetty.ChannelWhatsApp}})
		f.rows += phone + "," + name + "\n"
		params := qwetty.MessageSendParams{TemplateID: "t1", Variables: map[string]string{"name": name}}
		f.want = append(f.want, mock.Sent{ChatID: chat.ID, MessageSendParams: params})
	}
	return f
}

// run runs the command, and checks that it prints each of want.
func (f *fixture) run(ctx context.Context, want ...string) error {
	f.t.Helper()
	if err := os.WriteFile(f.cfg.file, []byte(f.rows), 0o600); err != nil {
		f.t.Fatal(err)
	}
	var out strings.Builder
	err := run(ctx, &out, f.cfg, f.Options()...)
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
	f.AssertSent(f.t, f.want...)
}

func (f *fixture) assertRequests(want int) {
	f.t.Helper()
	got := len(f.Requests())
	if got != want {
		f.t.Errorf("got %d requests, want %d", got, want)
	}
}

func TestItCostsWhatItSaysAndASecondRunOnlyReadsTheTemplate(t *testing.T) {
	f := newFixture(t)
	f.finish("Recipients: 5, of which 5 not started: about 10 requests", `sent     line 6  "6281200000004"`)
	f.assertRequests(setupRequests + 10)
	f.finish("0 not started: about 0 requests", "5 sent")
	f.assertRequests(setupRequests + 10 + 1)
	if _, err := os.Stat(f.cfg.db); err != nil {
		t.Errorf("got %v, want the ledger where -db says", err)
	}
}

func TestWithoutSendItOnlyPrintsTheCost(t *testing.T) {
	f := newFixture(t)
	f.cfg.send, f.want = false, nil
	f.finish("about 10 requests", "Add -send")
}

func TestItStopsAtTheQuotaAndResumes(t *testing.T) {
	f := newFixture(t)
	f.SetQuota(setupRequests + 2*2)
	err := f.run(t.Context(), "2 sent, 3 pending")
	var quota *qwetty.QuotaExceededError
	if !errors.As(err, &quota) {
		t.Errorf("got %v, want the quota's error", err)
	}
	f.assertRequests(setupRequests + 2*2 + 1)
	f.SetQuota(-1)
	f.finish("3 not started")
}

func TestAnInterruptedRunResumesWithoutADuplicate(t *testing.T) {
	for _, c := range []struct {
		name  string
		fault mock.Fault
		want  string
	}{
		{"during a send", mock.Slow(25 * time.Second), "2 sent, 3 pending"},
		{"before a late landing", mock.LandsLate(time.Minute), "1 sent, 4 pending"},
		{"after a 503", mock.Status(503), "1 sent, 4 pending"},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t, mock.WithoutTimeSkip())
				f.Fail(mock.SendMessage, mock.Pass(), c.fault)
				ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
				defer cancel()
				err := f.run(ctx, c.want)
				if !errors.Is(err, qwetty.ErrShutdown) {
					t.Errorf("got %v, want ErrShutdown", err)
				}
				f.finish("5 sent")
			})
		})
	}
}

func TestAnEditedFileAndANewChatCauseNoDuplicate(t *testing.T) {
	f := newFixture(t)
	f.rows += "+62 812 0000 0001,Listed twice\n"
	f.finish("6 sent")
	f.Advance(time.Hour)
	f.AddChat(qwetty.Chat{PlatformID: "6281200000000", Channel: &qwetty.Channel{Type: qwetty.ChannelWhatsApp}})
	f.rows = strings.ReplaceAll(f.rows, "Customer 3", "Renamed")
	f.finish("6 sent")
}

func TestABadNumberFailsAlone(t *testing.T) {
	f := newFixture(t)
	f.rows = strings.Replace(f.rows, "\n", "\n081200000000,Local\n6289900000000,Stranger\n6.2812E+12,Rounded\n", 1)
	err := f.run(t.Context(), "country code", "failed   line 3", "5 sent, 0 pending, 3 failed")
	if err == nil {
		t.Error("got no error, want one for the exit status")
	}
	f.AssertSent(t, f.want...)
}

func TestTheDemoSendsTheSampleAndLeavesNoFile(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	var out strings.Builder
	err := demo(t.Context(), &out, config{template: "welcome"})
	left, _ := os.ReadDir(dir)
	if err != nil || len(left) > 0 || !strings.Contains(out.String(), "3 sent") {
		t.Errorf("want 3 sent and no file; got error %v, files %v and:\n%s", err, left, &out)
	}
	err = demo(t.Context(), &out, config{template: "welcome", db: filepath.Join(dir, "real.db")})
	if err == nil {
		t.Error("with -db: got no error, want a refusal")
	}
}
