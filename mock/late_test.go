package mock_test

import (
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/mock"
)

var acknowledge = http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})

func messagesOf(t *testing.T, srv *mock.Server, chatID string) []qwetty.Message {
	t.Helper()
	page, err := srv.Client().Messages.List(t.Context(), chatID, qwetty.MessageListParams{})
	if err != nil {
		t.Fatal(err)
	}
	return page.Items
}

func TestALateSendLandsHoweverTheTimePasses(t *testing.T) {
	for name, pass := range map[string]func(*testing.T, *mock.Server){
		"Advance": func(_ *testing.T, srv *mock.Server) { srv.Advance(40 * time.Second) },
		"a sleep": func(*testing.T, *mock.Server) { time.Sleep(40 * time.Second) },
		"a skipped wait": func(t *testing.T, srv *mock.Server) {
			srv.Fail(mock.ListMessages, mock.RateLimited(40*time.Second))
			got := messagesOf(t, srv, "c")
			if len(got) != 1 {
				t.Errorf("the call that waited read %d messages, want 1", len(got))
			}
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			srv := mock.New(t)
			srv.AddChat(qwetty.Chat{ID: "c"})
			srv.SetWebhook(acknowledge, "secret")
			srv.Fail(mock.SendMessage, mock.LandsLate(20*time.Second))
			start := srv.Now()
			err := send(t, srv, "c", hello)
			if status := srv.Requests()[0].Status; !errors.Is(err, qwetty.ErrOutcomeUnknown) || status != 504 {
				t.Fatalf("%s: got %d and %v, want a 504 and an unknown outcome", name, status, err)
			}
			srv.Advance(19 * time.Second)
			n := len(messagesOf(t, srv, "c")) + len(srv.Sent()) + len(srv.Deliveries())
			if n != 0 {
				t.Errorf("%s: the message shows in %d places after 19 s, want none", name, n)
			}

			pass(t, srv)
			if got := srv.Deliveries(); len(got) != 1 || got[0].Status != 200 {
				t.Errorf("%s: got deliveries %+v, want one that has finished", name, got)
			}
			srv.AssertSent(t, mock.Sent{ChatID: "c", MessageSendParams: hello})
			after := messagesOf(t, srv, "c")[0].SendAt.Sub(start)
			if after.Round(time.Millisecond) != 20*time.Second {
				t.Errorf("%s: the message is dated %v after the send, want 20s", name, after)
			}
		})
	}
}

func TestLateSendsLandInOrderOfTimeUnlessTheChatIsGone(t *testing.T) {
	srv := mock.New(t)
	srv.Fail(mock.SendMessage, mock.LandsLate(30*time.Second), mock.LandsLate(20*time.Second), mock.LandsLate(10*time.Second))
	for _, id := range []string{"a", "b", "c"} {
		srv.AddChat(qwetty.Chat{ID: id})
		if err := send(t, srv, id, hello); !errors.Is(err, qwetty.ErrOutcomeUnknown) {
			t.Fatalf("chat %s: got %v, want an unknown outcome", id, err)
		}
	}
	srv.DeleteChat("b")
	srv.Advance(time.Minute)
	srv.AssertSent(t, mock.Sent{ChatID: "c", MessageSendParams: hello}, mock.Sent{ChatID: "a", MessageSendParams: hello})
}
