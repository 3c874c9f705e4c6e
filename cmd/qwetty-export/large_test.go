//go:build linux

package main

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
)

var (
	largeChats = flag.Int("chats", 0, "measure an export of this many chats, and as many contacts")
	textSize   = flag.Int("text", 100, "the `bytes` in each message of that export")
)

func TestALargeShop(t *testing.T) {
	if *largeChats < 300 {
		t.Skip("set -chats to 300 or more")
	}
	s := newShop(t, *largeChats, slices.Repeat([]int{0}, *largeChats))
	text := strings.Repeat("x", *textSize)
	for _, id := range s.chats {
		s.Receive(id, text)
		s.Advance(time.Second)
	}
	measure := func(name string) (requests int) {
		s.Advance(time.Hour)
		before := len(s.Requests())
		out, err := testkit.Child(t, "memory", s.args()...).CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", name, err, out)
		}
		file, err := os.Stat(filepath.Join(s.dir, "messages.jsonl"))
		if err != nil {
			t.Fatal(err)
		}
		requests = len(s.Requests()) - before
		t.Logf("%s: %d requests, %d MB of messages, peak memory %s\n%s", name, requests, file.Size()/1e6,
			regexp.MustCompile(`VmHWM:\s*(.*)`).FindSubmatch(out)[1], regexp.MustCompile(`(?m)^.* requests .*\n`).FindAll(out, -1))
		return requests
	}

	measure("first copy")
	for i := range 300 {
		s.Receive(s.chats[i*len(s.chats)/300], text)
		s.UpdateContact(qwetty.Contact{ID: s.contacts[i], Name: "New"})
		s.Advance(time.Second)
	}
	if n := measure("refresh"); n > 340 {
		t.Errorf("refresh: got %d requests, want at most 340", n)
	}
	if n := len(s.read(t, "messages")); n != len(s.chats)+300 {
		t.Errorf("got %d messages, want %d", n, len(s.chats)+300)
	}
}
