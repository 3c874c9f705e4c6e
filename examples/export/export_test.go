package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/mock"
)

// A shop is a server on loopback, a folder, and the ids that must end up in it.
type shop struct {
	*mock.Server
	dir  string
	want map[string][]string
}

func newShop(t *testing.T, opts ...mock.Option) *shop {
	s := &shop{Server: mock.New(t, append(opts, mock.WithoutRateLimit())...), dir: t.TempDir(), want: map[string][]string{}}
	s.Setenv(t)
	at := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	next := func() time.Time {
		at = at.Add(time.Second)
		return at
	}
	add := func(list, id string) { s.want[list] = append(s.want[list], id) }
	add(templates, s.AddTemplate(qwetty.Template{Content: "Two\nlines", CreatedAt: next()}).ID)
	for range 250 {
		add(contacts, s.AddContact(qwetty.Contact{CreatedAt: next()}).ID)
	}
	for _, length := range []int{0, 3, 230, 1, 100, 2} {
		chat := s.AddChat(qwetty.Chat{CreatedAt: next()})
		add(chats, chat.ID)
		for range length {
			add(messages, s.AddMessage(qwetty.Message{ChatID: chat.ID, Text: "Hi", CreatedAt: next()}).ID)
		}
	}
	return s
}

func (s *shop) args(more ...string) []string {
	return append([]string{"-dir", s.dir, "-rate", "600000"}, more...)
}

func (s *shop) export(t *testing.T, more ...string) (string, error) {
	var out strings.Builder
	err := run(t.Context(), s.args(more...), &out)
	return out.String(), err
}

// read returns a file's ids, and fails on a torn line.
func read(t *testing.T, dir, list string) (ids []string) {
	t.Helper()
	b, err := os.ReadFile(filepath.Join(dir, list+".jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(b)) {
		var item identified
		if err := json.Unmarshal([]byte(line), &item); err != nil || !strings.HasSuffix(line, "\n") {
			t.Fatalf("%s has a torn line: %q", list, line)
		}
		ids = append(ids, item.ID)
	}
	return ids
}

// finish runs the export to its end, and wants every item once. Items whose
// ids begin with "late" were made meanwhile, and may be there or not.
func (s *shop) finish(t *testing.T, more ...string) {
	t.Helper()
	if out, err := s.export(t, more...); err != nil {
		t.Fatal(out, err)
	}
	for list, want := range s.want {
		got := slices.DeleteFunc(read(t, s.dir, list), func(id string) bool { return strings.HasPrefix(id, "late") })
		if slices.Sort(got); !slices.Equal(want, got) {
			t.Errorf("%s: %s", list, cmp.Diff(want, got))
		}
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("error %v, want %q", err, text)
	}
}

func TestWithoutAKeyItExportsTheSampleShop(t *testing.T) {
	t.Setenv("QWETTY_API_KEY", "")
	dir := t.TempDir()
	var out strings.Builder
	if err := run(t.Context(), []string{"-dir", dir}, &out); err != nil || len(read(t, dir, messages)) != 479 {
		t.Fatal(out.String(), err)
	}
	for _, want := range []string{"at least 247 requests of the monthly quota, and about 4m7s", "chats: 240 of 240", "within the rate limit", "479 messages"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in:\n%s", want, &out)
		}
	}
}

func TestAFinishedExportCostsNothingMore(t *testing.T) {
	s := newShop(t)
	s.finish(t)
	s.finish(t)
	if n := len(s.Requests()); n != 3+6+8 {
		t.Errorf("%d requests", n)
	}
}

func TestSmallBudgetsOnAChangingShop(t *testing.T) {
	s := newShop(t)
	for i := range 20 {
		before := len(s.Requests())
		if _, err := s.export(t, "-budget", "4"); err != nil {
			wantError(t, err, "budget is spent")
		}
		if n := len(s.Requests()) - before; n > 4 {
			t.Errorf("%d requests on a budget of 4", n)
		}
		s.AddContact(qwetty.Contact{ID: fmt.Sprint("late contact ", i)})
		s.AddMessage(qwetty.Message{ID: fmt.Sprint("late message ", i), ChatID: s.want[chats][2]})
	}
	s.finish(t, "-budget", "2")
}

func TestTheQuota(t *testing.T) {
	s := newShop(t)
	s.SetQuota(12)
	_, err := s.export(t)
	wantError(t, err, "monthly quota is used up")
	s.SetQuota(-1)
	s.finish(t)
}

func TestADeletedChatAndAClosedListDoNotStopTheRest(t *testing.T) {
	s := newShop(t, mock.WithPermissions(mock.ReadChats, mock.ManageContacts))
	s.OnRequest(func(r mock.Request) {
		if r.Op == mock.ListMessages {
			s.DeleteChat(s.want[chats][1])
		}
	})
	out, err := s.export(t)
	wantError(t, err, "GET /templates: 403")
	if !strings.Contains(out, "were read: 1.") || len(read(t, s.dir, messages)) != len(s.want[messages])-3 {
		t.Error(out)
	}
}

func TestOnlyQwettysOwn404MeansThatAChatIsDeleted(t *testing.T) {
	s := newShop(t)
	s.Fail(mock.ListMessages, mock.Pass(), mock.Status(404))
	_, err := s.export(t)
	wantError(t, err, s.want[chats][4])
	s.finish(t)
}

func TestAChatThatCannotBeReadCanBeSkipped(t *testing.T) {
	s := newShop(t)
	s.Handle("GET /chats/"+s.want[chats][1]+"/messages", http.NotFoundHandler())
	_, err := s.export(t)
	wantError(t, err, "-skip")
	s.want[messages] = s.want[messages][3:]
	s.finish(t, "-skip", s.want[chats][1])
}

func TestLinesAddedToAFinishedFileAreNotCutOff(t *testing.T) {
	for _, name := range []string{contacts, messages} {
		s := newShop(t)
		s.finish(t)
		path := filepath.Join(s.dir, name+".jsonl")
		b, err := os.ReadFile(path)
		if err := errors.Join(err, os.WriteFile(path, append(b, "{}\n"...), 0o600)); err != nil {
			t.Fatal(err)
		}
		_, err = s.export(t)
		if wantError(t, err, "has been changed"); len(read(t, s.dir, name)) != len(s.want[name])+1 {
			t.Errorf("%s was cut", name)
		}
	}
}

func TestAFolderThatIsNotAsItWasLeftIsRefusedAndKept(t *testing.T) {
	edit := func(name string, change func(string) string) func(*testing.T, *shop) {
		return func(t *testing.T, s *shop) {
			b, _ := os.ReadFile(filepath.Join(s.dir, name))
			if err := os.WriteFile(filepath.Join(s.dir, name), []byte(change(string(b))), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	for want, spoil := range map[string]func(*testing.T, *shop){
		"has been changed":   edit("contacts.jsonl", strings.NewReplacer("\n", "\r\n").Replace),
		"is damaged":         edit(stateFile, func(s string) string { return s[:20] }),
		"newer version":      edit(stateFile, strings.NewReplacer(`"format": 1`, `"format": 2`).Replace),
		"be overwritten":     func(_ *testing.T, s *shop) { _ = os.Remove(filepath.Join(s.dir, stateFile)) },
		"another key":        func(t *testing.T, _ *shop) { t.Setenv("QWETTY_API_KEY", "other") },
		"set QWETTY_API_KEY": func(t *testing.T, _ *shop) { t.Setenv("QWETTY_API_KEY", "") },
	} {
		t.Run(want, func(t *testing.T) {
			s := newShop(t)
			_, _ = s.export(t, "-budget", "4")
			spoil(t, s)
			_, err := s.export(t)
			if wantError(t, err, want); len(read(t, s.dir, contacts)) != 100 {
				t.Error("the contacts were touched")
			}
		})
	}
}

// The fixture is an export of this shop that stopped among the contacts, with a
// torn line at the end. Never regenerate it.
func TestAStoredFolderStillOpens(t *testing.T) {
	s := newShop(t)
	if err := os.CopyFS(s.dir, os.DirFS("testdata/format1")); err != nil {
		t.Fatal(err)
	}
	if s.finish(t); len(s.Requests()) != 6+8 {
		t.Errorf("%d requests", len(s.Requests()))
	}
}
