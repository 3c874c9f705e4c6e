package qwetty_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
	"github.com/qwetty-go/qwetty/mock"
)

var wordsForNotFound = []string{"Chat not found", "Chat tidak ditemukan", "Not found", ""}

// saying makes every 404 of the server use these words.
func saying(srv *mock.Server, words string) qwetty.Option {
	return qwetty.WithHTTPClient(&http.Client{Transport: testkit.Transport(func(r *http.Request) (*http.Response, error) {
		resp, err := srv.Transport().RoundTrip(r)
		if err == nil && resp.StatusCode == http.StatusNotFound {
			resp.Body = io.NopCloser(strings.NewReader(fmt.Sprintf(`{"success":false,"message":%q}`, words)))
		}
		return resp, err
	})})
}

func TestAFeedPassesOverADeletedChatInAnyWords(t *testing.T) {
	for _, words := range wordsForNotFound {
		for deletedAtRead := range 4 {
			srv := mock.New(t)
			kept, deleted := srv.AddChat(qwetty.Chat{}).ID, srv.AddChat(qwetty.Chat{}).ID
			srv.Receive(kept, "kept")
			for range 450 {
				srv.Receive(deleted, "deleted")
			}
			reads := 0
			srv.OnRequest(func(r mock.Request) {
				if !strings.Contains(r.Path, deleted) {
					return
				}
				if reads == deletedAtRead {
					srv.DeleteChat(deleted)
				}
				reads++
			})
			ofKept := 0
			for _, m := range drain(t, srv.Client(saying(srv, words)).Messages.Changes(qwetty.ChangesParams{})) {
				ofKept += strings.Count(m.Text, "kept")
			}
			if _, exists := srv.Chat(deleted); exists || ofKept != 1 {
				t.Errorf("%q at read %d: got %d messages of the other chat, want 1", words, deletedAtRead, ofKept)
			}
		}
	}
}

func TestA404PastTheEndIsNotADeletedChat(t *testing.T) {
	for _, words := range wordsForNotFound {
		srv := mock.New(t)
		chat := srv.AddChat(qwetty.Chat{}).ID
		for range 301 {
			srv.Receive(chat, "Hi")
		}
		c := srv.Client(qwetty.WithHTTPClient(&http.Client{Transport: testkit.Transport(func(r *http.Request) (*http.Response, error) {
			resp, err := srv.Transport().RoundTrip(r)
			if err != nil {
				return nil, err
			}
			raw, _ := io.ReadAll(resp.Body)
			body := strings.Replace(string(raw), `"meta"`, `"hidden"`, 1) // without a total, the reader must look for the end
			if strings.Contains(body, `"data":[]`) && strings.HasSuffix(r.URL.Path, "/messages") {
				resp.StatusCode, body = http.StatusNotFound, fmt.Sprintf(`{"success":false,"message":%q}`, words)
			}
			resp.Body = io.NopCloser(strings.NewReader(body))
			return resp, nil
		})}))
		if got := len(drain(t, c.Messages.Changes(qwetty.ChangesParams{}))); got != 301 || testkit.Count(srv, http.StatusOK) < 5 {
			t.Errorf("%q: got %d messages, want 301", words, got)
		}
	}
}

func TestALookupGoesOnAfterADeletedChatInAnyWords(t *testing.T) {
	template := qwetty.Notification{TemplateID: "t1", Variables: notice.Variables}
	for name, findsChat := range map[string]func(*qwetty.Client) (string, error){
		"a text": func(c *qwetty.Client) (string, error) {
			return chatOfMessage(c.Messages.Notify(t.Context(), "k", customer, notice, low))
		},
		"a template": func(c *qwetty.Client) (string, error) {
			return chatOfMessage(c.Messages.Notify(t.Context(), "k", customer, template, low))
		},
		"FindByPhone": func(c *qwetty.Client) (string, error) {
			chat, err := c.Chats.FindByPhone(t.Context(), customer, low)
			if err != nil {
				return "", err
			}
			return chat.ID, nil
		},
	} {
		for _, words := range wordsForNotFound {
			s := newNotifyShop(t)
			deleted := s.addChat(customer, time.Hour)
			c := s.Client(saying(s.Server, words), qwetty.WithLedger(s.ledger))
			wantChat(t, c, customer, deleted, low)
			s.DeleteChat(deleted)
			s.Advance(10 * time.Minute)
			want := s.addChat(customer, time.Second)
			if got, err := findsChat(c); err != nil || got != want {
				t.Errorf("%s, %q: got %q and the error %v, want the new chat %s", name, words, got, err, want)
			}
		}
	}
}

func chatOfMessage(m *qwetty.Message, err error) (string, error) {
	if err != nil {
		return "", err
	}
	return m.ChatID, nil
}

func TestA404ToASendIsCheckedWithOneMessage(t *testing.T) {
	missing := respond(404, `{"success":false,"message":"Tidak ditemukan"}`)
	for name, c := range map[string]struct {
		check      http.HandlerFunc
		isNotFound bool
		want       qwetty.Action
	}{
		"the chat is gone":        {missing, true, qwetty.ActionFail},
		"the template is gone":    {respond(200, `{"data":[]}`), false, qwetty.ActionFail},
		"the key may not read":    {respond(403, `{"success":false}`), false, qwetty.ActionFail},
		"the check fails":         {badGateway, false, qwetty.ActionRetry},
		"a proxy answers with it": {http.NotFound, false, qwetty.ActionRetry},
	} {
		bubble(t, name, func(t *testing.T) {
			s := play(t, then(missing, c.check), qwetty.WithLedger(qwetty.NewMemoryLedger()), oneAttempt)
			_, err := s.Messages.SendOnce(t.Context(), "k", "c1", noticeTemplate)
			if errors.Is(err, qwetty.ErrNotFound) != c.isNotFound || qwetty.Advise(err).Action != c.want {
				t.Errorf("got %v, which is advised as %s; want %s", err, qwetty.Advise(err).Action, c.want)
			}
			if len(s.requests) != 2 || s.requests[1].URL.RawQuery != "limit=1&page=1" {
				t.Errorf("got %d requests, want the send and a read of one message", len(s.requests))
			}
		})
	}
}
