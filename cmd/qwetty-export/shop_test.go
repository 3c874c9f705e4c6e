package main

import (
	"encoding/json"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/mock"
)

var lists = []string{"contacts", "templates", "chats", "messages"}

// A shop is a server on loopback, and the folder that it is exported to.
type shop struct {
	*mock.Server
	dir             string
	contacts, chats []string
	changes         int
}

// newShop has a template, some contacts, and a chat of each length. The items are
// an hour apart, and have the same ids and times in every run.
func newShop(t *testing.T, contacts int, chatLengths []int, opts ...mock.Option) *shop {
	s := &shop{Server: mock.New(t, append(opts, mock.WithoutRateLimit())...), dir: t.TempDir()}
	s.Setenv(t)
	at := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	next := func() time.Time {
		at = at.Add(time.Hour)
		return at
	}
	s.AddTemplate(qwetty.Template{Content: "Two\nlines", CreatedAt: next()})
	for range contacts {
		s.contacts = append(s.contacts, s.AddContact(qwetty.Contact{CreatedAt: next()}).ID)
	}
	for _, length := range chatLengths {
		chat := s.AddChat(qwetty.Chat{CreatedAt: next()})
		s.chats = append(s.chats, chat.ID)
		for range length {
			s.AddMessage(qwetty.Message{ChatID: chat.ID, Text: "Hi", CreatedAt: next()})
		}
	}
	s.Advance(max(at.Sub(s.Now()), 0) + time.Hour)
	return s
}

// busyShop has lists and chats of more than one page.
func busyShop(t *testing.T) *shop {
	return newShop(t, 250, []int{0, 3, 230, 1, 100, 2})
}

// fixtureShop is the shop of the folders in testdata, with a copy of one of them.
func fixtureShop(t *testing.T, fixture string) *shop {
	s := newShop(t, 3, []int{2, 0, 3, 1})
	if err := os.CopyFS(s.dir, os.DirFS(filepath.Join("testdata", fixture))); err != nil {
		t.Fatal(err)
	}
	return s
}

// change updates and adds items of every kind. Then more time passes than a feed looks back.
func (s *shop) change() {
	s.changes++
	name := fmt.Sprint("Change ", s.changes)
	s.UpdateContact(qwetty.Contact{ID: s.contacts[s.changes%len(s.contacts)], Name: name})
	s.AddContact(qwetty.Contact{Name: name})
	s.AddTemplate(qwetty.Template{Name: name})
	s.Receive(s.chats[s.changes%len(s.chats)], name)
	s.Receive(s.AddChat(qwetty.Chat{Name: name}).ID, name)
	s.Advance(10 * time.Minute)
}

func (s *shop) args(more ...string) []string {
	return append([]string{"-dir", s.dir, "-rate", "6000000"}, more...)
}

func (s *shop) export(t *testing.T, more ...string) (string, error) {
	var out strings.Builder
	err := run(t.Context(), s.args(more...), &out)
	return out.String(), err
}

// mustExport returns the output and the number of requests of a run that succeeds.
func (s *shop) mustExport(t *testing.T, more ...string) (out string, requests int) {
	t.Helper()
	before := len(s.Requests())
	out, err := s.export(t, more...)
	if err != nil {
		t.Fatalf("got error %v, want none; output:\n%s", err, out)
	}
	return out, len(s.Requests()) - before
}

// read returns a file's lines by id. It fails on a torn line or a repeated id.
func (s *shop) read(t *testing.T, list string) map[string]string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(s.dir, list+".jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	lines := map[string]string{}
	for line := range strings.Lines(string(data)) {
		var item struct{ ID string }
		if err := json.Unmarshal([]byte(line), &item); err != nil || !strings.HasSuffix(line, "\n") || lines[item.ID] != "" {
			t.Fatalf("%s: got the line %q, want whole lines and no repeats", list, line)
		}
		lines[item.ID] = line
	}
	return lines
}

// wantCurrent compares the files with what the server has now.
func (s *shop) wantCurrent(t *testing.T) {
	t.Helper()
	ctx, client := t.Context(), s.Client(qwetty.WithRateLimit(6_000_000, time.Minute))
	want := map[string]map[string]string{"contacts": {}, "templates": {}, "chats": {}, "messages": {}}
	collect(t, want["contacts"], client.Contacts.All(ctx, qwetty.ListParams{}))
	collect(t, want["templates"], client.Templates.All(ctx, qwetty.ListParams{}))
	collect(t, want["chats"], client.Chats.All(ctx, qwetty.ListParams{}))
	for id := range want["chats"] {
		collect(t, want["messages"], client.Messages.All(ctx, id, qwetty.MessageListParams{}))
	}
	for _, list := range lists {
		if diff := cmp.Diff(want[list], s.read(t, list)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", list, diff)
		}
	}
}

func collect[T any](t *testing.T, lines map[string]string, items iter.Seq2[T, error]) {
	for item, err := range items {
		if err != nil {
			t.Fatal(err)
		}
		line, _ := json.Marshal(item)
		var identified struct{ ID string }
		if err := json.Unmarshal(line, &identified); err != nil {
			t.Fatal(err)
		}
		lines[identified.ID] = string(line) + "\n"
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}

func wantOutput(t *testing.T, out string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(out, text) {
			t.Errorf("want %q in the output, got:\n%s", text, out)
		}
	}
}
