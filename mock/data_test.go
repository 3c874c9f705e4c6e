package mock_test

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/mock"
)

func TestDeliveryTimesFollowTheStatus(t *testing.T) {
	srv := mock.New(t)
	chat := srv.AddChat(qwetty.Chat{})
	sent, err := srv.Client().Messages.Send(t.Context(), chat.ID, hello)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		status         qwetty.MessageStatus
		received, read bool
	}{
		{qwetty.StatusSent, false, false},
		{qwetty.StatusDelivered, true, false},
		{qwetty.StatusRead, true, true},
	} {
		srv.SetStatus(sent.ID, c.status)
		m := messagesOf(t, srv, chat.ID)[0]
		if m.SenderID == "" || m.SendAt.IsZero() || m.ReceivedAt.IsZero() == c.received || m.ReadAt.IsZero() == c.read {
			t.Errorf("got %+v, want a sender, SendAt and %+v", m, c)
		}
	}
}

func TestListsOfTheSampleShop(t *testing.T) {
	srv := mock.New(t, mock.WithSampleData())
	for range 25 {
		srv.Receive("chat_000007", "Hello")
	}
	for _, c := range []struct{ path, field, want string }{
		{"/chats/chat_000240", "data.platformId", "6200000000240"},
		{"/chats?search=6200000000240", "data.#", "0"},
		{"/chats", "data.#", "10"},
		{"/contacts", "data.#", "10"},
		{"/chats/chat_000007/messages", "data.#", "20"},
		{"/chats?sort=id&limit=2", "data.#.id", `["chat_000240","chat_000239"]`},
		{"/chats?sort=updatedAt&limit=2", "data.#.id", `["chat_000007","chat_000240"]`},
		{"/contacts?sort=id&order=asc&limit=2", "data.#.id", `["contact_000001","contact_000002"]`},
	} {
		_, _, body := raw(t, srv, "GET", c.path, "")
		got := gjson.Get(body, c.field).String()
		if got != c.want {
			t.Errorf("%s, %s: got %s, want %s", c.path, c.field, got, c.want)
		}
	}
}

func TestASendMovesItsChat(t *testing.T) {
	srv := mock.New(t)
	srv.AddChat(qwetty.Chat{ID: "c"})
	srv.Advance(time.Hour)
	m, err := srv.Client().Messages.Send(t.Context(), "c", hello)
	if err != nil {
		t.Fatal(err)
	}
	chat, _ := srv.Chat("c")
	if !chat.UpdatedAt.Equal(m.CreatedAt) {
		t.Errorf("got UpdatedAt %v, want %v", chat.UpdatedAt, m.CreatedAt)
	}
}

func TestTheDateHeaderFollowsTheClock(t *testing.T) {
	srv := mock.New(t)
	srv.Advance(48 * time.Hour)
	for _, path := range []string{"/chats", "/chats/missing"} {
		before := srv.Now().Truncate(time.Second)
		_, header, _ := raw(t, srv, "GET", path, "")
		date, err := http.ParseTime(header.Get("Date"))
		if err != nil || date.Before(before) || date.After(srv.Now()) {
			t.Errorf("%s: got Date %q, want %v", path, header.Get("Date"), before)
		}
	}
}

func TestUniqueIDsDifferBetweenServers(t *testing.T) {
	var ids []string
	for range 2 {
		srv := mock.New(t, mock.WithSampleData(), mock.WithUniqueIDs())
		ids = append(ids, srv.AddChat(qwetty.Chat{}).ID, srv.Receive("chat_000001", "Hello").ID)
	}
	slices.Sort(ids)
	if len(slices.Compact(ids)) != 4 {
		t.Errorf("got %q, want four different ids", ids)
	}
}

func TestChangingAFixtureDoesNotChangeTheServer(t *testing.T) {
	srv := mock.New(t)
	value := json.RawMessage(`"old"`)
	extra := map[string]json.RawMessage{"tag": value}
	chat := srv.AddChat(qwetty.Chat{ID: "c", Extra: extra, Contact: &qwetty.Contact{Extra: extra}, Channel: &qwetty.Channel{Extra: extra}})
	srv.AddTemplate(qwetty.Template{Extra: extra, Metadata: value})
	srv.AddMessage(qwetty.Message{ID: "m", ChatID: "c", Extra: extra, Metadata: value})
	message := srv.SetStatus("m", qwetty.StatusRead)

	copy(value, `"new"`)
	for _, m := range []map[string]json.RawMessage{extra, chat.Extra, chat.Contact.Extra, chat.Channel.Extra, message.Extra} {
		m["tag"] = value
	}
	for _, path := range []string{"/chats", "/contacts", "/templates", "/chats/c/messages"} {
		_, _, body := raw(t, srv, "GET", path, "")
		if strings.Contains(body, `"new"`) || !strings.Contains(body, `"old"`) {
			t.Errorf("%s: got %s, want only the old values", path, body)
		}
	}
}
