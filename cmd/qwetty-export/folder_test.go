package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/qwetty-go/qwetty"
)

// Never regenerate a fixture. Those of format 1 were written by the released tool.
func TestStoredFoldersOpenAndRefresh(t *testing.T) {
	for _, fixture := range []string{"format1-finished", "format1-in-messages", "format2-finished", "format2-killed"} {
		t.Run(fixture, func(t *testing.T) {
			s := fixtureShop(t, fixture)
			s.Advance(2 * 365 * 24 * time.Hour) // past the fixtures' cursors
			s.mustExport(t)
			s.wantCurrent(t)
			s.change()
			s.mustExport(t)
			s.wantCurrent(t)
		})
	}
}

func TestFoldersThatWereStoppedInMidRound(t *testing.T) {
	for _, fixture := range []string{"format2-in-contacts", "format2-in-a-chat", "format2-cursor2-in-a-chat"} {
		t.Run(fixture, func(t *testing.T) {
			s := newShop(t, 130, []int{0, 3, 130, 1, 2})
			if err := os.CopyFS(s.dir, os.DirFS(filepath.Join("testdata", fixture))); err != nil {
				t.Fatal(err)
			}
			s.Advance(2 * 365 * 24 * time.Hour)
			s.mustExport(t)
			s.wantCurrent(t)
			s.change()
			s.mustExport(t)
			s.wantCurrent(t)
		})
	}
}

// This fixture stopped among 250 contacts, and ends in a torn line.
func TestFormat1WithATornLine(t *testing.T) {
	s := newShop(t, 250, []int{1})
	for _, id := range s.contacts {
		s.UpdateContact(qwetty.Contact{ID: id, Name: "New"})
	}
	if err := os.CopyFS(s.dir, os.DirFS("testdata/format1")); err != nil {
		t.Fatal(err)
	}
	s.mustExport(t)
	s.wantCurrent(t)
}

func TestFinishedFormat1ReadsOnlyTheChatsThatChanged(t *testing.T) {
	s := fixtureShop(t, "format1-finished")
	// This came just after the old export, and long before any time on our clock.
	s.AddMessage(qwetty.Message{ChatID: s.chats[0], CreatedAt: time.Date(2026, 1, 1, 14, 0, 1, 0, time.UTC)})
	out, _ := s.mustExport(t)
	wantOutput(t, out, "Refreshing", "the messages of 2 chats")
	s.wantCurrent(t)
}

func TestFinishedFormat1GetsAChatThatItMissed(t *testing.T) {
	s := fixtureShop(t, "format1-finished")
	at := time.Date(2026, 1, 1, 10, 30, 0, 0, time.UTC) // before the folder's newest chat
	missed := s.AddChat(qwetty.Chat{CreatedAt: at})
	s.AddMessage(qwetty.Message{ChatID: missed.ID, CreatedAt: at})
	s.mustExport(t)
	s.wantCurrent(t)
}

type damage func(*testing.T, *shop)

// edit replaces the first old in a file. An empty old appends.
func edit(file, old, replacement string) damage {
	return func(t *testing.T, s *shop) {
		before := snapshot(t, s.dir)[file]
		after := strings.Replace(before, old, replacement, 1)
		if old == "" {
			after = before + replacement
		}
		if err := os.WriteFile(filepath.Join(s.dir, file), []byte(after), 0o600); err != nil || after == before {
			t.Fatalf("cannot edit %s: %v", file, err)
		}
	}
}

func remove(file string) damage {
	return func(t *testing.T, s *shop) {
		if err := os.Remove(filepath.Join(s.dir, file)); err != nil {
			t.Fatal(err)
		}
	}
}

func snapshot(t *testing.T, dir string) map[string]string {
	paths, _ := filepath.Glob(filepath.Join(dir, "[a-z]*")) // all but the lock
	files := map[string]string{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		files[filepath.Base(path)] = string(data)
	}
	return files
}

func TestADamagedFolderIsRefusedAndKept(t *testing.T) {
	for _, c := range []struct {
		name, fixture string
		damage        damage
		want          string
	}{
		{"edited line", "format2-finished", edit("messages.jsonl", "Hi", "Ho"), "messages.jsonl has been changed"},
		{"added line", "format2-finished", edit("chats.jsonl", "", "{}\n"), "chats.jsonl has been changed"},
		{"missing file", "format2-finished", remove("contacts.jsonl"), "contacts.jsonl has been changed or removed"},
		{"missing state", "format2-finished", remove("state.json"), "would be overwritten"},
		{"broken state", "format2-finished", edit("state.json", "{", ""), "state.json is damaged"},
		{"missing list", "format2-finished", edit("state.json", `"chats"`, `"chat"`), "state.json is damaged"},
		{"edited cursor", "format2-finished", edit("state.json", `"cursor": "q`, `"cursor": "x`), "state.json is damaged"},
		{"newer format", "format2-finished", edit("state.json", `"format": 2`, `"format": 3`), "newer version"},
		{"older format", "format2-killed", edit("state.json", `"format": 2`, `"format": 1`), "state.json is damaged"},
		{"edited journal", "format2-killed", edit("journal", "Hi", "Ho"), "journal has been changed"},
		{"missing journal", "format2-killed", remove("journal"), "journal has been changed or removed"},
		{"another key", "format2-killed", func(t *testing.T, _ *shop) { t.Setenv("QWETTY_API_KEY", "other") }, "another key"},
		{"format 1, added line", "format1-finished", edit("messages.jsonl", "", "{}\n"), "messages.jsonl has been changed"},
		{"format 1, torn and edited", "format1", edit("state.json", `"size": 0`, `"size": 5`), "chats.jsonl has been changed"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := fixtureShop(t, c.fixture)
			c.damage(t, s)
			before := snapshot(t, s.dir)
			_, err := s.export(t)
			wantError(t, err, c.want)
			if diff := cmp.Diff(before, snapshot(t, s.dir)); diff != "" || len(s.Requests()) > 0 {
				t.Errorf("got %d requests and these changes, want none:\n%s", len(s.Requests()), diff)
			}
		})
	}
}
