package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/mock"
)

func TestBadInputIsRefusedBeforeAnythingHappens(t *testing.T) {
	s := newShop(t, 0, nil)
	s.dir = filepath.Join(s.dir, "new")
	for want, args := range map[string][]string{
		"only flags": {"folder"}, "-rate must": {"-rate", "0"}, "-budget must": {"-budget", "1"}, "-dir is empty": {"-dir", ""},
	} {
		_, err := s.export(t, args...)
		wantError(t, err, want)
	}
	t.Setenv("QWETTY_API_KEY", " \n")
	wantError(t, run(t.Context(), s.args(), io.Discard), "QWETTY_API_KEY is not set")
	if _, err := os.Stat(s.dir); err == nil || len(s.Requests()) > 0 {
		t.Errorf("got a folder or %d requests, want neither", len(s.Requests()))
	}
}

func TestDemoExportsTheSampleShopEvenWithAKey(t *testing.T) {
	s := newShop(t, 0, nil)
	out, requests := s.mustExport(t, "-demo", "-rate", "60")
	wantOutput(t, out, "about 250 requests of the monthly quota and 4m10s", "within the rate limit", "240 chats and 479 messages")
	if requests > 0 {
		t.Errorf("got %d requests to the key's server, want 0", requests)
	}
	out, _ = s.mustExport(t, "-demo")
	wantOutput(t, out, "Refreshing", "240 chats and 479 messages")
	_, err := s.export(t)
	wantError(t, err, "holds the demo shop")
}

func TestARefreshCostsWhatItSaid(t *testing.T) {
	s := newShop(t, 250, slices.Repeat([]int{1}, 120))
	s.mustExport(t)
	for _, id := range s.chats[:30] {
		s.Receive(id, "Again")
	}
	s.Advance(time.Hour)
	out, requests := s.mustExport(t)
	wantOutput(t, out, "Refreshing 250 contacts, 1 template and 120 chats", "from 4 to about 8 requests", "30 chats takes about 31 requests")
	if requests > 6+31+3 {
		t.Errorf("got %d requests, want about 37", requests)
	}
	s.wantCurrent(t)
}

func TestTheFirstRefreshFindsWhatChangedDuringTheCopy(t *testing.T) {
	s := busyShop(t)
	s.OnRequest(func(mock.Request) {
		if s.changes < 25 {
			s.change()
		}
	})
	s.mustExport(t)
	s.OnRequest(nil)
	s.mustExport(t)
	s.wantCurrent(t)
}

func TestSmallBudgetsOnAChangingShop(t *testing.T) {
	s := busyShop(t)
	finished := 0
	for range 15 {
		before := len(s.Requests())
		_, err := s.export(t, "-budget", "8")
		if err == nil {
			finished++
		} else {
			wantError(t, err, "budget is spent")
		}
		if n := len(s.Requests()) - before; n > 8 {
			t.Errorf("got %d requests, want at most the budget of 8", n)
		}
		s.change()
	}
	if finished < 2 {
		t.Errorf("got %d finished runs, want a copy and a refresh at least", finished)
	}
	s.mustExport(t) // may only finish a refresh that began before the last change
	s.mustExport(t)
	s.wantCurrent(t)
}

func TestABudgetEndsTheExportOrAsksForMore(t *testing.T) {
	for budget := 2; budget <= 6; budget++ {
		t.Run(fmt.Sprint(budget), func(t *testing.T) {
			s := newShop(t, 1, []int{0, 0, 0, 0, 0, 0, 0, 330, 1})
			for range 2 { // the first copy, then a refresh
				var err error
				for range 30 {
					_, err = s.export(t, "-budget", fmt.Sprint(budget))
					if err == nil || !strings.Contains(err.Error(), "to resume") {
						break
					}
				}
				if err != nil && budget < 4 {
					wantError(t, err, "a larger -budget")
					return
				}
				if err != nil {
					t.Fatalf("got %v, want the export to end", err)
				}
				s.wantCurrent(t)
				s.change()
			}
		})
	}
}

func TestAStoppedRunLeavesWhatItReadInTheFiles(t *testing.T) {
	s := busyShop(t)
	s.SetQuota(4)
	_, err := s.export(t)
	wantError(t, err, "monthly quota is used up")
	if n := len(s.read(t, "contacts")); n != 100 {
		t.Errorf("got %d contacts, want the first page of 100", n)
	}
	s.SetQuota(-1)
	s.mustExport(t)
	s.wantCurrent(t)
}

func TestADeletedChatAndAClosedListDoNotStopTheRest(t *testing.T) {
	s := newShop(t, 1, []int{2, 3, 4}, mock.WithPermissions(mock.ReadChats, mock.ManageContacts))
	s.OnRequest(func(r mock.Request) {
		if strings.Contains(r.Path, s.chats[1]) {
			s.DeleteChat(s.chats[1])
		}
	})
	for _, want := range []string{"Copying", "Refreshing"} {
		out, err := s.export(t)
		wantError(t, err, "GET /templates: 403")
		wantOutput(t, out, want, "3 chats and 6 messages")
	}
}

func TestAChatThatCannotBeReadIsNamedAndCanBeSkipped(t *testing.T) {
	s := newShop(t, 1, []int{2, 3, 4})
	s.Handle("GET /chats/"+s.chats[1]+"/messages", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusNotFound) // a proxy's, which does not say that the chat is gone
	}))
	for _, skip := range []string{"", s.chats[0]} {
		_, err := s.export(t, "-skip", skip)
		wantError(t, err, fmt.Sprintf("chat %q (if it keeps failing, -skip", s.chats[1]))
	}
	out, _ := s.mustExport(t, "-skip", s.chats[1])
	wantOutput(t, out, "Skipped the messages", "3 chats and 6 messages")
}

func TestAChatThatFailsOnceLosesNothing(t *testing.T) {
	s := newShop(t, 1, []int{2, 3, 4})
	s.Fail(mock.ListMessages, mock.Pass(), mock.Status(404), mock.Pass(), mock.Status(410))
	_, err := s.export(t)
	wantError(t, err, "410")
	s.mustExport(t)
	s.wantCurrent(t)
}

func TestANewKey(t *testing.T) {
	s := fixtureShop(t, "format1-finished")
	edit("state.json", `"key 8`, `"key 9`)(t, s)
	_, err := s.export(t)
	wantError(t, err, "add -new-key")
	s.mustExport(t, "-new-key")
	s.mustExport(t)
}

func TestAnItemWithoutAnIDIsAnError(t *testing.T) {
	s := newShop(t, 0, nil)
	s.Handle("GET /contacts", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"success":true,"data":[{"name":"A","updatedAt":"2026-01-01T00:00:00Z"}],"meta":{"total":1}}`)
	}))
	_, err := s.export(t)
	wantError(t, err, "has no id")
}

func TestADeletedItemStaysInTheFile(t *testing.T) {
	s := newShop(t, 2, nil)
	s.mustExport(t)
	s.DeleteContact(s.contacts[0])
	s.UpdateContact(qwetty.Contact{ID: s.contacts[1], Name: "New"})
	s.mustExport(t)
	if got := s.read(t, "contacts"); len(got) != 2 {
		t.Errorf("got %v, want both contacts", got)
	}
}
