package qwetty_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
	"github.com/qwetty-go/qwetty/mock"
)

// newOrganization returns a shop on a ledger that others use too. It has a chat with the customer.
func newOrganization(t *testing.T, l *spyLedger, opts ...mock.Option) (s *notifyShop, chatID string) {
	s = &notifyShop{Server: mock.New(t, append(opts, mock.WithUniqueIDs(), mock.WithPhoneSearch())...), ledger: l}
	s.AddTemplate(qwetty.Template{ID: "t1", Content: "Your order {{order}} is on its way."})
	return s, s.addChat(customer, time.Hour)
}

// withKey returns a process whose API key is another of the same organization.
func (s *notifyShop) withKey(key string, opts ...qwetty.Option) *qwetty.MessageService {
	return s.process(append(opts, qwetty.WithAPIKey(key), qwetty.WithHTTPClient(&http.Client{Transport: testkit.Transport(func(r *http.Request) (*http.Response, error) {
		r.Header.Set("Authorization", "Bearer "+s.APIKey())
		return s.Transport().RoundTrip(r)
	})}))...)
}

// cost returns the requests that f made.
func (s *notifyShop) cost(f func()) int {
	before := len(s.Requests())
	f()
	return len(s.Requests()) - before
}

func TestEachOrganizationOnALedgerSendsOnce(t *testing.T) {
	l := newSpyLedger()
	var repeats []func()
	for earlier := range 3 {
		s, chat := newOrganization(t, l)
		if _, err := s.process().Notified(t.Context(), "order-7", customer); !errors.Is(err, qwetty.ErrNotSent) {
			t.Errorf("before its send: got %v, want ErrNotSent", err)
		}
		send := func() { s.mustNotify(t, chat, noticeText) }
		if n := s.cost(send); n != 3+earlier {
			t.Errorf("after %d others: %d requests, want %d", earlier, n, 3+earlier)
		}
		repeats = append(repeats, func() {
			if n := s.cost(send); n != 0 {
				t.Errorf("a repeat took %d requests, want none", n)
			}
		})
	}
	l.fail = func(bool) error { return errors.New("read-only") }
	for _, repeat := range repeats {
		repeat()
	}
}

func TestOrganizationsThatSendAtTheSameTime(t *testing.T) {
	l := newSpyLedger()
	var wg sync.WaitGroup
	for range 4 {
		s, chat := newOrganization(t, l)
		for range 3 {
			wg.Go(func() {
				if got, err := chatOfMessage(s.notify(t, notice)); got != chat || len(s.Sent()) != 1 {
					t.Errorf("got %q, the error %v and %d messages, want one in %s", got, err, len(s.Sent()), chat)
				}
			})
		}
	}
	wg.Wait()
}

func TestAPinOutlivesThoseAfterIt(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		l := newSpyLedger()
		first, chat := newOrganization(t, l)
		first.mustNotify(t, chat, noticeText)
		time.Sleep(60 * 24 * time.Hour)
		second, chat := newOrganization(t, l)
		second.mustNotify(t, chat, noticeText)
		second.DeleteChat(chat) // so that only the pin knows of the send
		second.addChat(customer, time.Hour)
		time.Sleep(99 * 24 * time.Hour)
		second.mustNotify(t, chat, noticeText)
	})
}

func TestOneOrganizationNeverSettlesAnothersAttempt(t *testing.T) {
	for _, hasOwner := range []bool{true, false} {
		l := newSpyLedger()
		first, chat := newOrganization(t, l)
		first.Fail(mock.SendMessage, mock.LostReply())
		if _, err := first.process(qwetty.WithRequestBudget(3)).Notify(t.Context(), "order-7", customer, notice); !errors.Is(err, qwetty.ErrOutcomeUnknown) {
			t.Fatal(err)
		}
		if !hasOwner {
			dropOwners(t, l)
		}
		second, _ := newOrganization(t, l)
		_, err := second.notify(t, notice)
		if want := map[bool]qwetty.Action{true: qwetty.ActionDone, false: qwetty.ActionReview}[hasOwner]; qwetty.Advise(err).Action != want {
			t.Errorf("with an owner %t: the second got %v, want %s", hasOwner, err, want)
		}
		first.mustNotify(t, chat, noticeText)
	}
}

// dropOwners makes the pins like those of version 0.3.
func dropOwners(t *testing.T, l *spyLedger) {
	for key, value := range l.values {
		if before, _, ok := strings.Cut(value, `,"owner"`); ok {
			_, err := l.Swap(t.Context(), key, []byte(value), []byte(before+"}"), time.Hour)
			must(t, err)
		}
	}
}

func TestAKeyIsRotatedBetweenALostReplyAndItsRetry(t *testing.T) {
	s, chat := newOrganization(t, newSpyLedger())
	other := s.addChat(numberOf(1), time.Hour)
	_, err := s.withKey("old").Notify(t.Context(), "order-7", numberOf(1), notice)
	must(t, err)
	s.Fail(mock.SendMessage, mock.LostReply())
	if _, err := s.withKey("old", qwetty.WithRequestBudget(3)).Notify(t.Context(), "order-7", customer, notice); !errors.Is(err, qwetty.ErrOutcomeUnknown) {
		t.Fatal(err)
	}
	if got, err := chatOfMessage(s.withKey("new").Notify(t.Context(), "order-7", customer, notice)); got != chat {
		t.Errorf("got %q and the error %v, want %s", got, err, chat)
	}
	// The new key has been seen to be of the same organization, so a deleted chat does not mislead it.
	s.DeleteChat(other)
	s.addChat(numberOf(1), time.Minute)
	n := s.cost(func() { _, err = s.withKey("new").Notify(t.Context(), "order-7", numberOf(1), notice) })
	if err != nil || n != 0 || len(s.Sent()) != 2 {
		t.Errorf("got the error %v, %d requests and %d messages, want none, none and 2", err, n, len(s.Sent()))
	}
}

// This looks just like another organization. docs/sending.md names it under "What it rests on".
func TestKnownLimitTheFirstRepeatAfterARotationMeetsAReplacedChat(t *testing.T) {
	s, chat := newOrganization(t, newSpyLedger())
	_, err := s.withKey("old").Notify(t.Context(), "order-7", customer, notice)
	must(t, err)
	s.DeleteChat(chat)
	replaced := s.addChat(customer, time.Minute)
	for range 2 {
		_, err = s.withKey("new").Notify(t.Context(), "order-7", customer, notice)
		must(t, err)
	}
	s.AssertSent(t, mock.Sent{ChatID: chat, MessageSendParams: noticeText}, mock.Sent{ChatID: replaced, MessageSendParams: noticeText})
}

func TestACheckThatFailsProvesNothing(t *testing.T) {
	for name, reply := range map[string]http.HandlerFunc{
		"a proxy's 404": respond(404, "<html>"), "a 403": respond(403, `{"success":false}`), "a 400": respond(400, `{"success":false}`),
		"a 500": respond(500, ""), "a login page": respond(200, "<html>"),
	} {
		s, chat := newOrganization(t, newSpyLedger())
		s.mustNotify(t, chat, noticeText)
		s.Handle("GET /chats/{id}/messages", reply)
		_, notifyErr := s.withKey("new").Notify(t.Context(), "order-7", customer, notice)
		_, notifiedErr := s.withKey("new").Notified(t.Context(), "order-7", customer)
		for _, err := range []error{notifyErr, notifiedErr} {
			action := qwetty.Advise(err).Action
			if action != qwetty.ActionRetry && action != qwetty.ActionBlocked || errors.Is(err, qwetty.ErrNotFound) || errors.Is(err, qwetty.ErrNotSent) || len(s.Sent()) != 1 {
				t.Errorf("%s: got %s for %v, want the job kept and nothing sent", name, action, err)
			}
		}
	}
}

func TestACorrectedJobOnFourWorkersIsNoUsedKey(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		s := &notifyShop{Server: mock.New(t, mock.WithoutTimeSkip()), ledger: newSpyLedger()}
		s.AddTemplate(qwetty.Template{ID: "t1", Content: "Your order {{order}} is on its way."})
		s.addChat(customer, 48*time.Hour)
		if _, err := s.notify(t, qwetty.Notification{TemplateID: "t1"}); !errors.Is(err, qwetty.ErrValidation) {
			t.Fatal(err)
		}
		var wg sync.WaitGroup
		for i := range uint64(4) {
			wg.Go(func() {
				if _, err := s.process(qwetty.WithHTTPClient(testkit.Distant(s.Transport(), i))).Notify(t.Context(), "order-7", customer, notice); err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		if len(s.Sent()) != 1 {
			t.Errorf("%d messages, want 1", len(s.Sent()))
		}
	})
}

func TestNotified(t *testing.T) {
	s, chat := newOrganization(t, newSpyLedger())
	ask := func(key string) (m *qwetty.Message, err error) {
		t.Helper()
		start := s.Now()
		if n := s.cost(func() { m, err = s.process().Notified(t.Context(), key, "+55 47 8000-0123") }); n > 0 || s.Now().Sub(start) > time.Second {
			t.Errorf("%s: %d requests in %v, want none and no wait", key, n, s.Now().Sub(start))
		}
		return m, err
	}
	sent := s.mustNotify(t, chat, noticeText)
	if m, err := ask("order-7"); err != nil || m.ID != sent.ID || m.ChatID != chat {
		t.Errorf("sent: got %+v and the error %v, want %s", m, err, sent.ID)
	}
	s.Fail(mock.SendMessage, mock.Status(422), mock.Status(422), mock.Status(502))
	_, _ = s.process().Notify(t.Context(), "refused", customer, notice)
	for _, key := range []string{"refused", "never tried"} {
		if _, err := ask(key); !errors.Is(err, qwetty.ErrNotSent) || qwetty.Advise(err).Action != qwetty.ActionFail {
			t.Errorf("%s: got %v, want ErrNotSent", key, err)
		}
	}
	_, _ = s.process(qwetty.WithRequestBudget(3)).Notify(t.Context(), "open", customer, notice)
	if _, err := ask("open"); !errors.Is(err, qwetty.ErrOutcomeUnknown) || qwetty.Advise(err).Action != qwetty.ActionRetry {
		t.Errorf("open: got %v, want an unknown outcome that is worth a retry", err)
	}
	s.AddMessage(qwetty.Message{ChatID: chat, SenderID: "agent", Text: "Perhaps ours"})
	_, _ = s.process().Notify(t.Context(), "open", customer, notice)
	if _, err := ask("open"); as[*qwetty.UnknownOutcomeError](t, err).ChatID != chat || qwetty.Advise(err).Action != qwetty.ActionReview {
		t.Errorf("unknown: got %v, want a review of the chat", err)
	}
	for name, call := range map[string]func(context.Context) (*qwetty.Message, error){
		"no key":    func(ctx context.Context) (*qwetty.Message, error) { return s.process().Notified(ctx, " ", customer) },
		"no number": func(ctx context.Context) (*qwetty.Message, error) { return s.process().Notified(ctx, "k", "12") },
		"no ledger": func(ctx context.Context) (*qwetty.Message, error) {
			return s.Client().Messages.Notified(ctx, "k", customer)
		},
	} {
		if _, err := call(t.Context()); !errors.Is(err, qwetty.ErrValidation) {
			t.Errorf("%s: got %v, want ErrValidation", name, err)
		}
	}
}

// In the fixture the API keys "a" and "b" are of two organizations, and "a2" is a rotation of "a". Never regenerate it.
func TestStoredPinsWithOwnersStillOpen(t *testing.T) {
	l := frozenLedger(t, "testdata/ledger-pin1-owners.json")
	for key, want := range map[string]string{"a": "message-a", "b": "message-b", "a2": "message-a"} {
		s := always(t, badGateway, qwetty.WithLedger(l), qwetty.WithAPIKey(key), qwetty.WithBaseURL("https://qwetty.invalid/api/v1"), oneAttempt)
		if m, err := s.Messages.Notify(t.Context(), "k", customer, qwetty.Notification{TemplateID: "t1"}); err != nil || m.ID != want {
			t.Errorf("%s: got %+v and the error %v, want %s", key, m, err, want)
		}
		s.wantRequests(t, 0)
	}
}

func TestARotationAfterARefusalLeavesOnePin(t *testing.T) {
	s, chat := newOrganization(t, newSpyLedger())
	s.Fail(mock.SendMessage, mock.Status(429))
	if _, err := s.withKey("old", oneAttempt).Notify(t.Context(), "order-7", customer, notice); !qwetty.IsRetryable(err) {
		t.Fatal(err)
	}
	for _, key := range []string{"new", "old"} {
		s.DeleteChat(chat)
		chat = s.addChat(customer, time.Minute)
		_, err := s.withKey(key).Notify(t.Context(), "order-7", customer, notice)
		must(t, err)
		_, err = s.withKey("old").Notified(t.Context(), "order-7", customer)
		must(t, err)
	}
	if len(s.Sent()) != 1 {
		t.Errorf("%d messages, want 1", len(s.Sent()))
	}
}

func TestAnOrganizationWhoseSendWasRefusedStillSendsAfterAnother(t *testing.T) {
	l := newSpyLedger()
	first, firstChat := newOrganization(t, l)
	second, secondChat := newOrganization(t, l)
	first.Fail(mock.SendMessage, mock.Status(429))
	if _, err := first.process(oneAttempt).Notify(t.Context(), "order-7", customer, notice); !qwetty.IsRetryable(err) {
		t.Fatal(err)
	}
	for range 2 {
		second.mustNotify(t, secondChat, noticeText)
		first.mustNotify(t, firstChat, noticeText)
	}
}

// Another organization's attempt is open when the first worker reads the row, and refused when the second does.
func TestTwoWorkersThatTakeDifferentPlacesSendOnce(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		l := newSpyLedger()
		other, _ := newOrganization(t, l, mock.WithoutTimeSkip())
		s, _ := newOrganization(t, l, mock.WithoutTimeSkip())
		var wg sync.WaitGroup
		start := func(s *notifyShop, delays func(*http.Request) bool, d time.Duration) {
			slowly := answering(s.Server, func(r *http.Request) string {
				if delays(r) {
					time.Sleep(d)
				}
				return ""
			})
			wg.Go(func() { _, _ = s.process(slowly, oneAttempt).Notify(t.Context(), "order-7", customer, notice) })
			time.Sleep(time.Second)
		}
		isWindow := func(r *http.Request) bool {
			return r.Method == http.MethodGet && r.URL.Query().Get("limit") == "100" && !r.URL.Query().Has("search")
		}
		other.Fail(mock.SendMessage, mock.Status(429))
		start(other, func(r *http.Request) bool { return r.Method == http.MethodPost }, 1500*time.Millisecond)
		start(s, isWindow, 5*time.Second)
		s.addChat(customer, time.Minute)
		start(s, isWindow, 5*time.Second)
		wg.Wait()
		if len(s.Sent()) != 1 {
			t.Errorf("%d messages, want 1", len(s.Sent()))
		}
	})
}

func TestAPinWithoutAnOwnerWaitsForTheRightToReadItsChat(t *testing.T) {
	l := newSpyLedger()
	s, chat := newOrganization(t, l)
	s.Fail(mock.SendMessage, mock.Status(502))
	if _, err := s.process(qwetty.WithRequestBudget(3)).Notify(t.Context(), "order-7", customer, notice); !errors.Is(err, qwetty.ErrOutcomeUnknown) {
		t.Fatal(err)
	}
	dropOwners(t, l)
	s.Advance(time.Hour)
	s.Fail(mock.ListMessages, mock.Status(403))
	if _, err := s.notify(t, notice); qwetty.Advise(err).Action != qwetty.ActionRetry {
		t.Errorf("got %v, want a retry: a review would let a person send it too", err)
	}
	s.mustNotify(t, chat, noticeText)
}
