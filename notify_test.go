package qwetty_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/mock"
)

const customer = "5547980000123"

var (
	notice         = qwetty.Notification{Text: "Order 7 has shipped.", TemplateID: "t1", Variables: map[string]string{"order": "7"}}
	noticeText     = qwetty.MessageSendParams{Content: notice.Text}
	noticeTemplate = qwetty.MessageSendParams{TemplateID: "t1", Variables: notice.Variables}
)

// A notifyShop is a mock with a template, and a ledger.
type notifyShop struct {
	*mock.Server
	ledger *spyLedger
}

func newNotifyShop(t *testing.T) *notifyShop {
	s := &notifyShop{Server: mock.New(t), ledger: newSpyLedger()}
	s.AddTemplate(qwetty.Template{ID: "t1", Content: "Your order {{order}} is on its way."})
	return s
}

// addChat adds a WhatsApp chat in which the customer wrote so long ago.
func (s *notifyShop) addChat(number string, wroteAgo time.Duration) string {
	at := s.Now().Add(-wroteAgo)
	chat := s.AddChat(qwetty.Chat{PlatformID: number, CreatedAt: at, Channel: &qwetty.Channel{Type: qwetty.ChannelWhatsApp}})
	s.AddMessage(qwetty.Message{ChatID: chat.ID, Text: "Hi", CreatedAt: at})
	return chat.ID
}

func (s *notifyShop) process(opts ...qwetty.Option) *qwetty.MessageService {
	return s.Client(append(opts, qwetty.WithLedger(s.ledger))...).Messages
}

func (s *notifyShop) notify(t *testing.T, n qwetty.Notification) (*qwetty.Message, error) {
	return s.process().Notify(t.Context(), "order-7", customer, n)
}

func (s *notifyShop) mustNotify(t *testing.T, chatID string, want qwetty.MessageSendParams) *qwetty.Message {
	t.Helper()
	m, err := s.notify(t, notice)
	must(t, err)
	s.AssertSent(t, mock.Sent{ChatID: chatID, MessageSendParams: want})
	if m.ChatID != chatID {
		t.Errorf("got a message of the chat %s, want %s", m.ChatID, chatID)
	}
	return m
}

func TestTheWindowChoosesTheMessage(t *testing.T) {
	for wroteAgo, want := range map[time.Duration]qwetty.MessageSendParams{
		time.Minute: noticeText, 22*time.Hour + 59*time.Minute: noticeText, 23*time.Hour + time.Minute: noticeTemplate, 48 * time.Hour: noticeTemplate,
	} {
		s := newNotifyShop(t)
		s.mustNotify(t, s.addChat(customer, wroteAgo), want)
	}
}

// Wrong dates on the messages can make a closed window look open.
func TestTheTemplateFollowsARefusedText(t *testing.T) {
	for _, status := range []int{400, 422} {
		s := newNotifyShop(t)
		s.Fail(mock.SendMessage, mock.Status(status))
		s.mustNotify(t, s.addChat(customer, time.Hour), noticeTemplate)
	}
}

func TestNotifyLeavesAChannelThatWasDisconnected(t *testing.T) {
	for _, opts := range [][]qwetty.RequestOption{nil, {low}} {
		s := newNotifyShop(t)
		connected := s.addChat(customer, 3*time.Hour)
		channel := s.AddChannel(qwetty.Channel{Type: qwetty.ChannelWhatsApp, State: qwetty.ChannelConnected})
		s.AddChat(qwetty.Chat{PlatformID: customer, ChannelID: channel.ID})
		s.Advance(time.Hour)
		for i := range 300 { // so that the customer is not on the newest page
			s.Receive(s.addChat(numberOf(i), time.Minute), "Hi")
			s.Advance(time.Second)
		}
		process := s.process()
		_, err := process.Notify(t.Context(), "fills the index", numberOf(9000), notice, opts...)
		if !errors.Is(err, qwetty.ErrNotFound) {
			t.Fatal(err)
		}
		channel.State = qwetty.ChannelDisconnected
		s.AddChannel(channel)
		s.Advance(24 * time.Hour)
		if m, err := process.Notify(t.Context(), "k", customer, notice, opts...); err != nil || m.ChatID != connected {
			t.Errorf("got %+v and the error %v, want a message in %s", m, err, connected)
		}
	}
}

// No chat was ever updated, so each round reads the whole list, which takes over a minute.
func TestTriesThatAreShorterThanARoundFindThatThereIsNoChat(t *testing.T) {
	if testing.Short() {
		t.Skip("a long run")
	}
	bubble(t, "", func(t *testing.T) {
		srv := mock.New(t, mock.WithoutTimeSkip())
		for i := range 8000 {
			srv.AddChat(qwetty.Chat{PlatformID: numberOf(i)})
		}
		process := srv.Client(qwetty.WithLedger(qwetty.NewMemoryLedger())).Messages
		for _, number := range []string{numberOf(9000), numberOf(9001)} {
			var err error
			for range 4 {
				_, err = process.Notify(within(t, time.Minute), "k", number, notice)
				if advice := qwetty.Advise(err); advice.Action == qwetty.ActionRetry {
					time.Sleep(advice.After)
				} else {
					break
				}
			}
			if !errors.Is(err, qwetty.ErrNotFound) {
				t.Errorf("after four tries: got %v, want ErrNotFound", err)
			}
		}
	})
}

func TestATextAloneNeedsTheWindow(t *testing.T) {
	s := newNotifyShop(t)
	chat := s.addChat(customer, 25*time.Hour)
	if _, err := s.notify(t, qwetty.Notification{Text: notice.Text}); !errors.Is(err, qwetty.ErrWindowClosed) || qwetty.Advise(err).Action != qwetty.ActionFail {
		t.Errorf("got %v, want ErrWindowClosed", err)
	}
	s.Receive(chat, "Hello?")
	s.Advance(23*time.Hour + 50*time.Minute)
	_, err := s.notify(t, qwetty.Notification{Text: notice.Text})
	must(t, err)
	s.AssertSent(t, mock.Sent{ChatID: chat, MessageSendParams: noticeText})
}

func TestTheKeyBelongsToTheNumber(t *testing.T) {
	s := newNotifyShop(t)
	chat := s.addChat("554780000123", time.Hour)
	first := s.mustNotify(t, chat, noticeText)
	s.Advance(48 * time.Hour)
	s.addChat(customer, 0)
	s.DeleteChat(chat)
	requests := len(s.Requests())
	for _, spelling := range []string{customer, "+55 47 8000-0123", "(47) 98000-0123", "047 8000 0123"} {
		again, err := s.process(qwetty.WithCountryCode("+55")).Notify(t.Context(), "order-7", spelling, notice)
		if err != nil || again.ID != first.ID || again.ChatID != chat {
			t.Errorf("%s: got %+v and the error %v, want the first message", spelling, again, err)
		}
	}
	for _, other := range []qwetty.Notification{{Text: "Other"}, {Text: notice.Text}, {Text: notice.Text, TemplateID: "t2"}} {
		if m, err := s.notify(t, other); !errors.Is(err, qwetty.ErrKeyUsed) || m.ID != first.ID {
			t.Errorf("%+v: got %+v and the error %v, want the first message and ErrKeyUsed", other, m, err)
		}
	}
	if stored := fmt.Sprint(s.ledger.values); len(s.Requests()) > requests || strings.Contains(stored, "80000123") {
		t.Errorf("the repeats took %d requests, and the ledger holds %s; want none, and no number", len(s.Requests())-requests, stored)
	}
}

func TestAKeyOfSendOnceIsUsedForNotifyToo(t *testing.T) {
	for name, faults := range map[string][]mock.Fault{"sent": nil, "in doubt": {mock.LandsLate(time.Minute)}} {
		t.Run(name, func(t *testing.T) {
			s := newNotifyShop(t)
			older := s.addChat(customer, 48*time.Hour)
			s.Fail(mock.SendMessage, faults...)
			_, _ = s.process().SendOnce(within(t, 5*time.Second), "order-7", older, noticeTemplate)
			s.addChat(customer, 0)
			s.mustNotify(t, older, noticeTemplate)
			requests := len(s.Requests())
			if s.mustNotify(t, older, noticeTemplate); len(s.Requests()) > requests {
				t.Errorf("a repeat took %d requests, want none", len(s.Requests())-requests)
			}
		})
	}
}

func TestOnlyAMissingChatIsNotFound(t *testing.T) {
	s := newNotifyShop(t)
	if _, err := s.notify(t, notice); !errors.Is(err, qwetty.ErrNotFound) || qwetty.Advise(err).Action != qwetty.ActionFail {
		t.Errorf("no chat: got %v, want ErrNotFound", err)
	}
	chat := s.addChat(customer, 48*time.Hour)
	if _, err := s.notify(t, qwetty.Notification{TemplateID: "missing"}); errors.Is(err, qwetty.ErrNotFound) || qwetty.Advise(err).Action != qwetty.ActionFail {
		t.Errorf("no template: got %v, want a failure other than ErrNotFound", err)
	}
	for _, pattern := range []string{"GET /chats", "GET /chats/{id}/messages", "POST /chats/{id}/messages"} {
		proxied := newNotifyShop(t)
		proxied.addChat(customer, time.Hour)
		proxied.Handle(pattern, http.NotFoundHandler())
		if _, err := proxied.notify(t, notice); errors.Is(err, qwetty.ErrNotFound) || qwetty.Advise(err).Action != qwetty.ActionRetry {
			t.Errorf("a proxy's 404 for %s: got %v, want a retry, and not ErrNotFound", pattern, err)
		}
	}
	s.mustNotify(t, chat, noticeTemplate) // the key has stayed free
}

func TestTheSendShowsThatAChatIsGone(t *testing.T) {
	s := newNotifyShop(t)
	older, newer := s.addChat(customer, 72*time.Hour), s.addChat(customer, 48*time.Hour)
	process, template := s.process(low), qwetty.Notification{TemplateID: "t1", Variables: notice.Variables}
	for i, want := range []string{newer, older, ""} {
		m, err := process.Notify(t.Context(), fmt.Sprint(i), customer, template)
		if want == "" && !errors.Is(err, qwetty.ErrNotFound) || want != "" && (err != nil || m.ChatID != want) {
			t.Fatalf("got %+v and the error %v, want the chat %q", m, err, want)
		}
		s.DeleteChat(want)
	}
}

func TestTheWindowClosesBetweenTwoTries(t *testing.T) {
	for name, c := range map[string]struct {
		fault mock.Fault
		want  qwetty.MessageSendParams
	}{"the text was lost": {mock.Status(502), noticeTemplate}, "the text landed": {mock.LandsLate(time.Minute), noticeText}} {
		t.Run(name, func(t *testing.T) {
			s := newNotifyShop(t)
			chat := s.addChat(customer, 22*time.Hour)
			s.Fail(mock.SendMessage, c.fault)
			if _, err := s.process().Notify(within(t, 10*time.Second), "order-7", customer, notice); qwetty.Advise(err).Action != qwetty.ActionRetry {
				t.Fatalf("got %v, want a retry", err)
			}
			s.Advance(3 * time.Hour)
			s.mustNotify(t, chat, c.want)
		})
	}
	t.Run("in the wait for a slot", func(t *testing.T) {
		s := newNotifyShop(t)
		chat := s.addChat(customer, 23*time.Hour-time.Minute)
		s.Fail(mock.SendMessage, mock.RateLimited(90*time.Second))
		s.mustNotify(t, chat, noticeTemplate)
	})
}

func TestNotifyIsOneCall(t *testing.T) {
	s := newNotifyShop(t)
	s.addChat(customer, time.Hour)
	var calls []qwetty.Call
	hooks := qwetty.WithHooks(qwetty.Hooks{OnCall: func(ctx context.Context, call qwetty.Call) (context.Context, func(error)) {
		calls = append(calls, call)
		return ctx, nil
	}})
	_, err := s.process(hooks).Notify(t.Context(), "k", customer, notice, low)
	if want := (qwetty.Call{Route: "POST /chats/{id}/messages", LowPriority: true}); err != nil || len(calls) != 1 || calls[0] != want {
		t.Errorf("got the calls %+v and the error %v, want only %+v", calls, err, want)
	}
}

func TestNotifyRefusesBadArguments(t *testing.T) {
	s := newNotifyShop(t)
	s.addChat(customer, time.Hour)
	_, noLedger := s.Client().Messages.Notify(t.Context(), "k", customer, notice)
	_, national := s.process().Notify(t.Context(), "k", "047 98000 0123", notice)
	_, empty := s.notify(t, qwetty.Notification{})
	_, noTemplate := s.notify(t, qwetty.Notification{Text: "Hi", Variables: notice.Variables})
	_, badCode := qwetty.NewClient(qwetty.WithAPIKey(testKey), qwetty.WithCountryCode("ID"))
	for want, err := range map[string]error{"WithLedger": noLedger, "country code,": national, "not blank": empty, "TemplateID": noTemplate, `"62"`: badCode} {
		if !errors.Is(err, qwetty.ErrValidation) || !strings.Contains(err.Error(), want) || len(s.Requests()) > 0 {
			t.Errorf("got %v, want ErrValidation with %s and no request", err, want)
		}
	}
}

func TestTwoProcessesThatChooseDifferentChats(t *testing.T) {
	for range 20 {
		s := newNotifyShop(t)
		s.addChat(customer, 72*time.Hour)
		stale := s.process(low)
		_, _ = stale.Notify(t.Context(), "warm-up", "6281200000000", notice)
		s.addChat(customer, 48*time.Hour)
		var wg sync.WaitGroup
		for _, process := range []*qwetty.MessageService{stale, s.process(), stale} {
			wg.Go(func() {
				if _, err := process.Notify(t.Context(), "k", customer, notice); err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		if len(s.Sent()) != 1 {
			t.Fatalf("got %d messages, want 1", len(s.Sent()))
		}
	}
}

func TestADamagedPinIsKept(t *testing.T) {
	s := newNotifyShop(t)
	s.addChat(customer, time.Hour)
	s.Fail(mock.SendMessage, mock.Status(422), mock.Status(422))
	_, _ = s.notify(t, notice)
	for key, value := range s.ledger.values {
		if strings.HasPrefix(key, "pin:") {
			_, err := s.ledger.Swap(t.Context(), key, []byte(value), []byte(`{"format":2,"chatId":"c1"}`), time.Hour)
			must(t, err)
		}
	}
	before := fmt.Sprint(s.ledger.values)
	_, err := s.notify(t, notice)
	if !qwetty.IsRetryable(err) || !strings.Contains(err.Error(), "newer version") || fmt.Sprint(s.ledger.values) != before || len(s.Sent()) > 0 {
		t.Errorf("got %v, want the ledger's error with nothing written or sent", err)
	}
}

// In the fixture "first" was sent as a text, and "second" is a template whose reply was lost. Never regenerate it.
func TestStoredPinsStillOpen(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		chat := `{"data":[{"id":"m2","type":"TEMPLATE","text":"Order A-1042 is ready","createdAt":"2000-01-01T00:00:01Z"}],"meta":{"total":1}}`
		template := `{"data":{"id":"t1","content":"Order {{order}} is ready"}}`
		s := play(t, then(respond(200, chat), respond(200, template)), qwetty.WithLedger(frozenLedger(t, "testdata/ledger-pin1.json")))
		first, err := s.Messages.Notify(t.Context(), "first", customer, notice)
		must(t, err)
		second, err := s.Messages.Notify(t.Context(), "second", customer, qwetty.Notification{TemplateID: "t1", Variables: map[string]string{"order": "A-1042"}})
		must(t, err)
		if first.ID != "m1" || second.ID != "m2" || second.ChatID != "c1" || len(s.requests) != 2 {
			t.Errorf("got %s and %+v in %d requests, want m1 and m2 from reading the chat and the template", first.ID, second, len(s.requests))
		}
	})
}
