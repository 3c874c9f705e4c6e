package qwetty_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/mock"
)

func numberOf(i int) string { return fmt.Sprintf("62812%07d", i) }

// withNumbers returns a quiet shop in which the older chats have been active.
func withNumbers(t *testing.T, n int) (srv *mock.Server, ids []string) {
	srv = mock.New(t)
	for i := range n {
		ids = append(ids, srv.AddChat(qwetty.Chat{PlatformID: numberOf(i)}).ID)
	}
	for _, id := range ids[n/2 : n/2+10] {
		srv.Receive(id, "Hi")
	}
	srv.Advance(time.Hour)
	return srv, ids
}

func TestFindByPhoneTakesNumbersAsPeopleWriteThem(t *testing.T) {
	const found = `{"data":[
		{"id":"longer","platformId":"62812345678901","updatedAt":1700000009},
		{"id":"group","platformId":"6281234567890@g.us","updatedAt":1700000008},
		{"id":"older","platformId":"6281234567890","updatedAt":1700000001},
		{"id":"right","platformId":"6281234567890@c.us","updatedAt":1700000002}]}`
	for _, number := range []string{
		"+62 0812-3456-7890", "0062 812 3456 7890", "+62 812\ufe0f 3456 7890",
		"6281234567890", "6281234567890.0", "+62 812-3456-7890", " +62 (812) 3456.7890\n", "+62 (0)812 3456 7890",
		"\u202a+62\u00a0812\u20113456\u20117890\u202c", "＋６２８１２３４５６７８９０", "+٦٢٨١٢٣٤٥٦٧٨٩٠",
	} {
		s := always(t, respond(200, found))
		chat, err := s.Chats.FindByPhone(t.Context(), number)
		if err != nil || chat.ID != "right" || len(s.requests) != 1 || s.requests[0].URL.Query().Get("search") != "6281234567890" {
			t.Errorf("%q: got %+v and error %v, want the chat \"right\" from one search", number, chat, err)
		}
	}
	for number, want := range map[string]string{
		"0812-3456-7890": "country code", "": "7 to 15", "12345": "7 to 15",
		"6281234567890123": "7 to 15", "6.28123E+12": "only digits", "+62 812 3456 7890 ext 2": "only digits", "62+8123456789": "only digits",
	} {
		s := always(t, respond(200, found))
		_, err := s.Chats.FindByPhone(t.Context(), number)
		if !errors.Is(err, qwetty.ErrValidation) || !strings.Contains(err.Error(), want) || len(s.requests) > 0 {
			t.Errorf("%q: got %v, want ErrValidation with %q and no request", number, err, want)
		}
	}
}

func TestFindByPhoneWalksOnce(t *testing.T) {
	srv, ids := withNumbers(t, 2000)
	c, before := srv.Client(), 0
	find := func(what string, i int, wantID string, maxRequests int) {
		t.Helper()
		chat, err := c.Chats.FindByPhone(t.Context(), numberOf(i))
		if wantID == "" && !errors.Is(err, qwetty.ErrNotFound) || wantID != "" && (err != nil || chat.ID != wantID) {
			t.Errorf("%s: got %+v and error %v, want the id %q", what, chat, err, wantID)
		}
		if n := len(srv.Requests()) - before; n > maxRequests {
			t.Errorf("%s: %d requests, want at most %d", what, n, maxRequests)
		}
		before = len(srv.Requests())
	}
	find("a chat near the head", 1999, ids[1999], 2)
	find("the last chat", 0, ids[0], 2+2000*12/1000)
	find("a chat in the index", 500, ids[500], 2)
	find("another, now that the search is known to miss", 501, ids[501], 1)
	find("no such chat", 9000, "", 4)
	find("no such chat, again", 9000, "", 2)
	find("a new chat", 9000, srv.AddChat(qwetty.Chat{PlatformID: numberOf(9000)}).ID, 2)
	srv.Fail(mock.GetChat, mock.Status(http.StatusNotFound))
	find("a chat in the index, after a 404 that may be about the route", 500, ids[500], 2)
	srv.DeleteChat(ids[500])
	find("a deleted chat", 500, "", 3)
	srv.DeleteChat(ids[600])
	find("a chat that was made again", 600, srv.AddChat(qwetty.Chat{PlatformID: numberOf(600)}).ID, 3)
}

func TestFindByPhoneDoesNotTrustAnOldIndex(t *testing.T) {
	chats := map[string]string{"old": numberOf(1), "moved": numberOf(2)} // by id; "other" is on another channel
	asJSON := func(id string) string {
		return fmt.Sprintf(`{"id":%q,"platformId":%q,"updatedAt":%d}`, id, chats[id], 1700000000+len(id))
	}
	s := always(t, func(w http.ResponseWriter, r *http.Request) {
		if id, ok := strings.CutPrefix(r.URL.Path, "/api/v1/chats/"); ok {
			fmt.Fprintf(w, `{"data":%s}`, asJSON(id))
			return
		}
		var items []string
		for id, number := range chats {
			search := r.URL.Query().Get("search")
			if (search == "" || search == number && id != "other") && (id != "other" || !r.URL.Query().Has("channelId")) {
				items = append(items, asJSON(id))
			}
		}
		fmt.Fprintf(w, `{"data":[%s],"meta":{"total":%d}}`, strings.Join(items, ","), len(items))
	})
	find := func(i int, want string, opts ...qwetty.RequestOption) {
		t.Helper()
		chat, err := s.Chats.FindByPhone(t.Context(), numberOf(i), opts...)
		if want == "" && !errors.Is(err, qwetty.ErrNotFound) || want != "" && (err != nil || chat.ID != want) {
			t.Errorf("number %d: got %+v and error %v, want the id %q", i, chat, err, want)
		}
	}
	chats["other"] = numberOf(3)
	find(3, "", qwetty.WithQuery("channelId", "a"))
	find(3, "other")
	chats["the newest"], chats["moved"] = numberOf(1), numberOf(4)
	find(1, "the newest")
	find(2, "")
}

func TestConcurrentCallsOfFindByPhoneShareTheWalk(t *testing.T) {
	srv, ids := withNumbers(t, 2000)
	c := srv.Client()
	var wg sync.WaitGroup
	for i := range 10 {
		wg.Go(func() {
			if chat, err := c.Chats.FindByPhone(t.Context(), numberOf(i)); err != nil || chat.ID != ids[i] {
				t.Errorf("number %d: got %+v and error %v", i, chat, err)
			}
		})
	}
	wg.Wait()
	if n := len(srv.Requests()); n > 2*10+2000*12/1000+3 {
		t.Errorf("%d requests, want at most a search and the newest page each, and one walk", n)
	}
}

func TestAFailedWalkIsNotAMissingChatAndKeepsItsProgress(t *testing.T) {
	for _, status := range []int{http.StatusNotFound, http.StatusForbidden, http.StatusBadGateway} {
		srv, ids := withNumbers(t, 1050)
		c := srv.Client(oneAttempt)
		srv.Fail(mock.ListChats, mock.Pass(), mock.Pass(), mock.Pass(), mock.Pass())
		srv.Fail(mock.ListChats, slices.Repeat([]mock.Fault{mock.Status(status)}, map[bool]int{true: 8, false: 1}[status == http.StatusNotFound])...)
		if _, err := c.Chats.FindByPhone(t.Context(), numberOf(0)); err == nil || errors.Is(err, qwetty.ErrNotFound) {
			t.Errorf("%d: got %v, want an error other than ErrNotFound", status, err)
		}
		chat, err := c.Chats.FindByPhone(t.Context(), numberOf(0))
		if n := len(srv.Requests()); err != nil || chat.ID != ids[0] || n > 2*2+8+1050*12/1000+3 {
			t.Errorf("%d: got %+v and error %v after %d requests, want the chat after one walk", status, chat, err, n)
		}
	}
}

func TestALookupThatRunsOutOfTimeIsRetryable(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		s := always(t, slow(time.Minute, ok))
		_, findErr := s.Chats.FindByPhone(within(t, time.Second), numberOf(1))
		_, windowErr := s.Chats.ReplyWindow(within(t, time.Second), "c1")
		for _, err := range []error{findErr, windowErr} {
			if !errors.Is(err, context.DeadlineExceeded) || !qwetty.IsRetryable(err) {
				t.Errorf("got %v, want a retryable timeout", err)
			}
		}
	})
}

func TestReplyWindow(t *testing.T) {
	for name, c := range map[string]struct {
		wroteAgo          time.Duration // 0 if never
		replies, requests int
		isOpen            bool
	}{
		"never wrote":            {requests: 1},
		"only we wrote":          {replies: 3, requests: 1},
		"an hour ago":            {wroteAgo: time.Hour, replies: 3, requests: 1, isOpen: true},
		"behind 150 replies":     {wroteAgo: 23 * time.Hour, replies: 150, requests: 2, isOpen: true},
		"25 hours ago":           {wroteAgo: 25 * time.Hour, replies: 3, requests: 1},
		"25 hours, in long chat": {wroteAgo: 25 * time.Hour, requests: 1},
	} {
		srv := mock.New(t)
		chat := srv.AddChat(qwetty.Chat{}).ID
		var want time.Time
		for i := 0; c.wroteAgo > 0 && i < 250; i++ {
			want = srv.Receive(chat, "Hi").CreatedAt.Add(24 * time.Hour)
		}
		srv.Advance(c.wroteAgo)
		for range c.replies {
			srv.AddMessage(qwetty.Message{ChatID: chat, SenderID: "agent", Text: "Hello"})
		}
		if !c.isOpen {
			want = time.Time{}
		}
		got, err := srv.Client().Chats.ReplyWindow(t.Context(), chat)
		if n := len(srv.Requests()); err != nil || !got.Equal(want) || n != c.requests {
			t.Errorf("%s: got %v and error %v in %d requests, want %v in %d", name, got, err, n, want, c.requests)
		}
	}
}

func whatsApp(state qwetty.ChannelState) *qwetty.Channel {
	return &qwetty.Channel{Type: qwetty.ChannelWhatsApp, State: state}
}

func wantChat(t *testing.T, c *qwetty.Client, number, want string, opts ...qwetty.RequestOption) {
	t.Helper()
	chat, err := c.Chats.FindByPhone(t.Context(), number, opts...)
	if want == "" && !errors.Is(err, qwetty.ErrNotFound) || want != "" && (err != nil || chat.ID != want) {
		t.Errorf("%s: got %+v and error %v, want the id %q", number, chat, err, want)
	}
}

func TestWhichChatOfANumberIsBest(t *testing.T) {
	const exact, other = "5547980000123", "554780000123"
	chats := []qwetty.Chat{ // oldest first, and best first
		{PlatformID: exact + ":12@s.whatsapp.net", Channel: whatsApp(qwetty.ChannelConnected)},
		{PlatformID: other},
		{PlatformID: exact, Channel: whatsApp(qwetty.ChannelDisconnected)},
		{PlatformID: exact, Channel: &qwetty.Channel{Type: qwetty.ChannelInstagram}},
		{PlatformID: exact, Channel: &qwetty.Channel{}},
	}
	srv := mock.New(t)
	var ids []string
	for _, chat := range chats {
		ids = append(ids, srv.AddChat(chat).ID)
	}
	c := srv.Client(qwetty.WithCache(time.Hour))
	for _, want := range []string{ids[0], ids[1], ids[2], ""} {
		for _, c := range []*qwetty.Client{c, c, srv.Client()} {
			wantChat(t, c, "+55 47 98000-0123", want)
		}
		_, _ = c.Chats.Get(t.Context(), want)
		srv.DeleteChat(want)
	}
}

func TestACustomerWhoHasMovedToAnotherChannel(t *testing.T) {
	for _, opts := range [][]qwetty.RequestOption{nil, {low}} {
		for _, first := range []int{1999, 1500, 9000} { // the first walk has not begun, is under way, or has ended
			srv, _ := withNumbers(t, 2000)
			c := srv.Client()
			_, _ = c.Chats.FindByPhone(t.Context(), numberOf(first), opts...)
			_, _ = c.Chats.FindByPhone(t.Context(), numberOf(1990), opts...)
			moved := srv.AddChat(qwetty.Chat{PlatformID: numberOf(1990)})
			for i := range 300 {
				srv.AddChat(qwetty.Chat{PlatformID: numberOf(5000 + i)})
			}
			srv.Advance(48 * time.Hour)
			wantChat(t, c, numberOf(1990), moved.ID, opts...)
		}
	}
}

func TestALiveLookupDoesNotWaitForALowOne(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		srv, ids := withNumbers(t, 500)
		c := srv.Client()
		ctx, cancel := context.WithCancel(t.Context())
		var wg sync.WaitGroup
		for range 3000 {
			wg.Go(func() { _, _ = c.Messages.Send(ctx, ids[499], hello, low) })
		}
		inOrder(&wg, func() {}, func() { _, _ = c.Chats.FindByPhone(ctx, numberOf(9000), low) })
		start := srv.Now()
		wantChat(t, c, numberOf(0), ids[0])
		between(t, "the live lookup", srv.Now().Sub(start), 0, 10*time.Second)
		cancel()
		wg.Wait()
	})
}

func TestACustomerWhoHasJustWrittenIsOnTheNewestPage(t *testing.T) {
	srv, ids := withNumbers(t, 20_000)
	srv.Receive(ids[3], "Hi")
	wantChat(t, srv.Client(), numberOf(3), ids[3])
	if n := len(srv.Requests()); n != 2 {
		t.Errorf("%d requests, want a search and the newest page", n)
	}
}

func TestTheWindowRunsFromWhenTheCustomerWrote(t *testing.T) {
	srv := mock.New(t)
	chat := srv.AddChat(qwetty.Chat{Channel: whatsApp("")}).ID
	stored := srv.Now().Add(-time.Hour)
	srv.AddMessage(qwetty.Message{ChatID: chat, SendAt: stored.Add(-24 * time.Hour), ReceivedAt: stored, CreatedAt: stored})
	closes, err := srv.Client().Chats.ReplyWindow(t.Context(), chat)
	_, sendErr := srv.Client().Messages.Send(t.Context(), chat, hello)
	if err != nil || !closes.IsZero() || !errors.Is(sendErr, qwetty.ErrValidation) {
		t.Errorf("got %v and the errors %v and %v, want a closed window and a refused text", closes, err, sendErr)
	}
	earlier := srv.AddMessage(qwetty.Message{ChatID: chat, CreatedAt: stored.Add(-time.Hour)})
	if closes, err = srv.Client().Chats.ReplyWindow(t.Context(), chat); err != nil || !closes.Equal(earlier.CreatedAt.Add(24*time.Hour)) {
		t.Errorf("got %v and the error %v, want the window of the message that was written last", closes, err)
	}
}

// It is the start of the year 2000.
func TestATimeWithoutAZone(t *testing.T) {
	const (
		local     = `{"id":"local","createdAt":"1999-12-31 23:00:00","receivedAt":"1999-12-31 23:00:00"}`
		localSend = `{"id":"send","createdAt":"1999-12-31T23:30:00Z","sendAt":"1999-12-30 20:00:00","receivedAt":"1999-12-31T23:30:00Z"}`
		ours      = `{"id":"ours","senderId":"u","createdAt":"1999-12-31 23:50:00"}`
		recent    = `{"id":"recent","createdAt":"1999-12-31T23:00:00Z","receivedAt":"1999-12-31T23:00:00Z"}`
		old       = `{"id":"old","senderId":"u","createdAt":"1999-12-01T00:00:00Z"}`
	)
	for want, chats := range map[string][][]string{
		"an error": {{local}, {local, recent}, {ours, local}, {localSend}, {localSend, recent}},
		"open":     {{recent, local}, {ours, recent}},
		"closed":   {{old, local}, {ours}},
	} {
		for _, chat := range chats {
			bubble(t, want, func(t *testing.T) {
				s := always(t, chatOf(fmt.Sprintf(`{"total":%d}`, len(chat)), chat))
				closes, err := s.Chats.ReplyWindow(t.Context(), "c1")
				got := map[bool]string{true: "closed", false: "open"}[closes.IsZero()]
				if err != nil && strings.Contains(err.Error(), "time zone") {
					got = "an error"
				}
				if got != want {
					t.Errorf("%s: got %s and the error %v, want %s", chat, got, err, want)
				}
			})
		}
	}
}
