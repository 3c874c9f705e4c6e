package qwetty_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/mock"
)

// A spyLedger shows what is stored, and can fail.
type spyLedger struct {
	qwetty.Ledger
	mu     sync.Mutex
	values map[string]string
	// fail is asked before and after each Swap.
	fail func(applied bool) error
}

func newSpyLedger() *spyLedger {
	return &spyLedger{Ledger: qwetty.NewMemoryLedger(), values: map[string]string{}, fail: func(bool) error { return nil }}
}

func (l *spyLedger) Swap(ctx context.Context, key string, old, next []byte, keep time.Duration) (bool, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.fail(false); err != nil {
		return false, err
	}
	swapped, err := l.Ledger.Swap(ctx, key, old, next, keep)
	if swapped {
		l.values[key] = string(next)
	}
	return swapped, errors.Join(err, l.fail(true))
}

// An onceShop is a mock with one chat, and a client with a ledger.
type onceShop struct {
	*mock.Server
	client *qwetty.Client
	ledger *spyLedger
	chat   string
}

func newOnceShop(t *testing.T) *onceShop {
	s := &onceShop{Server: mock.New(t), ledger: newSpyLedger()}
	s.client = s.Client(qwetty.WithLedger(s.ledger))
	s.chat = s.AddChat(qwetty.Chat{ID: "chat-of-ani"}).ID
	s.Receive(s.chat, "Where is my order?")
	return s
}

func (s *onceShop) send(ctx context.Context, key string, opts ...qwetty.RequestOption) (*qwetty.Message, error) {
	return s.client.Messages.SendOnce(ctx, key, s.chat, hello, opts...)
}

func (s *onceShop) want(t *testing.T, sent, maxRequests int) {
	t.Helper()
	s.Advance(time.Hour) // for what lands late
	if len(s.Sent()) != sent || len(s.Requests()) > maxRequests {
		t.Errorf("%d messages in %d requests, want %d in at most %d", len(s.Sent()), len(s.Requests()), sent, maxRequests)
	}
}

func TestSendOnceSendsOnce(t *testing.T) {
	for name, c := range map[string]struct {
		faults      []mock.Fault
		maxRequests int
	}{
		"a healthy server":           {nil, 1},
		"two bare 503s":              {[]mock.Fault{mock.Status(503), mock.Status(503)}, 9},
		"an invited 503 and a 429":   {[]mock.Fault{mock.Unavailable(time.Second), mock.RateLimited(time.Second)}, 3},
		"a lost reply":               {[]mock.Fault{mock.LostReply()}, 2},
		"a landing 20 s late":        {[]mock.Fault{mock.LandsLate(20 * time.Second)}, 3},
		"a landing 119 s late":       {[]mock.Fault{mock.LandsLate(119 * time.Second)}, 4},
		"a 502, then a lost reply":   {[]mock.Fault{mock.Status(502), mock.LostReply()}, 6},
		"a reply after the time-out": {[]mock.Fault{mock.Slow(time.Minute)}, 5},
	} {
		t.Run(name, func(t *testing.T) {
			s := newOnceShop(t)
			s.Fail(mock.SendMessage, c.faults...)
			first, err := s.send(t.Context(), "order-1", qwetty.WithAtLeastOnce())
			must(t, err)
			again, err := s.Client(qwetty.WithLedger(s.ledger)).Messages.SendOnce(t.Context(), "order-1", s.chat, hello)
			must(t, err)
			if first.ID == "" || first.Text != hello.Content || again.ID != first.ID || again.ChatID != s.chat {
				t.Errorf("got %+v and then %+v, want the same message", first, again)
			}
			s.want(t, 1, c.maxRequests)
		})
	}
}

func TestSendOnceRefusesWhatItCannotKeepItsPromiseFor(t *testing.T) {
	s := newOnceShop(t)
	_, noLedger := s.Client().Messages.SendOnce(t.Context(), "k", s.chat, hello)
	_, noKey := s.send(t.Context(), " ")
	_, noText := s.client.Messages.SendOnce(t.Context(), "k", s.chat, qwetty.MessageSendParams{})
	for want, err := range map[string]error{"WithLedger": noLedger, "key": noKey, "Content": noText} {
		if !errors.Is(err, qwetty.ErrValidation) || !strings.Contains(err.Error(), want) || qwetty.IsRetryable(err) {
			t.Errorf("got %v, want ErrValidation that names %s", err, want)
		}
	}
	s.want(t, 0, 0)
}

func TestAKeyBelongsToItsChatAndItsMessage(t *testing.T) {
	s := newOnceShop(t)
	other := s.AddChat(qwetty.Chat{}).ID
	s.Receive(other, "Hi")
	for _, key := range []string{"a", "b", "a", "b"} {
		_, err := s.send(t.Context(), key)
		must(t, err)
	}
	_, err := s.client.Messages.SendOnce(t.Context(), "a", other, hello)
	must(t, err)
	_, err = s.client.Messages.SendOnce(t.Context(), "a", s.chat, qwetty.MessageSendParams{Content: hello.Content, Type: qwetty.MessageText})
	must(t, err)
	for _, key := range []string{"a", "b"} {
		first, _ := s.send(t.Context(), key)
		earlier, err := s.client.Messages.SendOnce(t.Context(), key, s.chat, qwetty.MessageSendParams{TemplateID: "t1"})
		if earlier == nil || earlier.ID != first.ID || earlier.ChatID != s.chat {
			t.Errorf("key %s with another message: got %+v, want the earlier message %s", key, earlier, first.ID)
		}
		if !errors.Is(err, qwetty.ErrKeyUsed) || qwetty.IsRetryable(err) {
			t.Errorf("key %s with another message: got %v, want ErrKeyUsed", key, err)
		}
	}
	s.want(t, 3, 3)
}

func TestWhatSendOncesErrorsMean(t *testing.T) {
	down := []mock.Fault{mock.Status(502), mock.Status(502), mock.Status(502), mock.Status(502), mock.Status(502), mock.Status(502), mock.Status(502)}
	for name, c := range map[string]struct {
		sends, reads       []mock.Fault
		timeout            time.Duration
		retryable, unknown bool
		is                 error
		sentInTheEnd       int
		goesOn             bool
	}{
		"a refusal":            {sends: []mock.Fault{mock.Status(422)}, is: qwetty.ErrValidation, sentInTheEnd: 1, goesOn: true},
		"a wrong key":          {sends: []mock.Fault{mock.Status(401)}, is: qwetty.ErrUnauthorized, sentInTheEnd: 1, goesOn: true},
		"the attempts run out": {sends: down[:5], retryable: true, sentInTheEnd: 1, goesOn: true},
		"the deadline passes":  {sends: down[:1], timeout: time.Minute, retryable: true, unknown: true, is: context.DeadlineExceeded, sentInTheEnd: 1, goesOn: true},
		"the chat is down":     {sends: []mock.Fault{mock.LostReply()}, reads: down, retryable: true, unknown: true, sentInTheEnd: 1, goesOn: true},
		"the key has expired":  {sends: down[:1], reads: []mock.Fault{mock.Status(401)}, unknown: true, is: qwetty.ErrUnauthorized, sentInTheEnd: 1, goesOn: true},
		"the key may not read": {sends: down[:1], reads: slices.Repeat([]mock.Fault{mock.Status(403)}, 3), unknown: true, is: qwetty.ErrForbidden},
	} {
		t.Run(name, func(t *testing.T) {
			s := newOnceShop(t)
			s.Fail(mock.SendMessage, c.sends...)
			s.Fail(mock.ListMessages, c.reads...)
			ctx := t.Context()
			if c.timeout > 0 {
				ctx = within(t, c.timeout)
			}
			_, err := s.send(ctx, "k")
			if err == nil || qwetty.IsRetryable(err) != c.retryable || errors.Is(err, qwetty.ErrOutcomeUnknown) != c.unknown || c.is != nil && !errors.Is(err, c.is) {
				t.Errorf("got %v, retryable %t; want retryable %t, unknown %t and %v", err, qwetty.IsRetryable(err), c.retryable, c.unknown, c.is)
			}
			_, again := s.send(t.Context(), "k")
			if (again == nil) != c.goesOn || !c.goesOn && !errors.Is(again, c.is) {
				t.Errorf("the next call: got %v, want success %t", again, c.goesOn)
			}
			s.want(t, c.sentInTheEnd, 25)
		})
	}
}

func TestAnAgentsMessageInTheWindowLeavesItUnknownForGood(t *testing.T) {
	s := newOnceShop(t)
	s.Fail(mock.SendMessage, mock.Status(502))
	_, err := s.send(within(t, 10*time.Second), "k")
	if !qwetty.IsRetryable(err) {
		t.Fatalf("got %v, want a retryable error", err)
	}
	s.AddMessage(qwetty.Message{ChatID: s.chat, SenderID: "agent", Text: "Hello!"})
	for range 2 {
		_, err = s.send(t.Context(), "k")
		if !errors.Is(err, qwetty.ErrOutcomeUnknown) || qwetty.IsRetryable(err) {
			t.Errorf("got %v, want unknown for good", err)
		}
	}
	_, err = s.send(t.Context(), "the next")
	must(t, err)
	s.want(t, 1, 5)
}

func TestAnAbandonedKeyDoesNotTakeALaterKeysMessage(t *testing.T) {
	s := newOnceShop(t)
	s.Fail(mock.SendMessage, mock.Status(502), mock.LostReply())
	_, _ = s.send(within(t, time.Second), "abandoned")
	later, err := s.send(t.Context(), "later")
	must(t, err)
	abandoned, err := s.send(t.Context(), "abandoned")
	must(t, err)
	if abandoned.ID == later.ID {
		t.Errorf("both keys got the message %s", later.ID)
	}
	s.want(t, 2, 7)
}

func TestSendOnceRecognizesATemplate(t *testing.T) {
	s := newOnceShop(t)
	template := s.AddTemplate(qwetty.Template{Content: "Order {{order}} for {{name}}"})
	s.Fail(mock.SendMessage, mock.LostReply())
	p := qwetty.MessageSendParams{TemplateID: template.ID, Variables: map[string]string{"order": "A-1042", "name": "Dewi Ayu"}}
	_, err := s.client.Messages.SendOnce(t.Context(), "order-1042", s.chat, p)
	must(t, err)
	_, err = s.send(t.Context(), "another-key")
	must(t, err)
	s.want(t, 2, 4) // with one read of the chat, and one of the template
	for _, secret := range []string{"A-1042", "Dewi", "order-1042", "another-key", s.chat, hello.Content} {
		if stored := fmt.Sprint(s.ledger.values); strings.Contains(stored, secret) {
			t.Errorf("the ledger holds %q: %s", secret, stored)
		}
	}
}

func TestALedgerThatFails(t *testing.T) {
	for step := 1; step <= 6; step++ { // before and after: filing, the start and the end
		for _, forGood := range []bool{false, true} {
			log := captureDefaultLog(t)
			s := newOnceShop(t)
			_, err := s.send(t.Context(), "earlier")
			must(t, err)
			n := 0
			s.ledger.fail = func(bool) error {
				n++
				if n == step || forGood && n > step {
					return errors.New("disk full")
				}
				return nil
			}
			_, err = s.send(t.Context(), "k")
			if wasSent := step > 4; (err == nil) != wasSent || err != nil && (!qwetty.IsRetryable(err) || len(s.Sent()) > 1) {
				t.Errorf("step %d: got %v with %d messages sent", step, err, len(s.Sent()))
			}
			if warned := strings.Contains(log.String(), "disk full"); forGood && step == 5 && !warned {
				t.Errorf("step %d: the lost record was not logged", step)
			}
			s.ledger.fail = func(bool) error { return nil }
			_, err = s.send(t.Context(), "k")
			must(t, err)
			s.want(t, 2, 5)
		}
	}
}

func TestARefusalThatTheLedgerMissedDoesNotFreeTheKey(t *testing.T) {
	captureDefaultLog(t)
	for status, retryable := range map[int]bool{422: true, 401: false} {
		s := newOnceShop(t)
		s.Fail(mock.SendMessage, mock.Status(status))
		s.ledger.fail = func(bool) error {
			if len(s.Requests()) > 0 {
				return errors.New("disk full")
			}
			return nil
		}
		_, err := s.send(t.Context(), "k")
		if qwetty.IsRetryable(err) != retryable || !errors.Is(err, qwetty.ErrOutcomeUnknown) || !strings.Contains(err.Error(), "disk full") {
			t.Errorf("status %d: got %v, want the ledger's error, unsettled and with retryable %t", status, err, retryable)
		}
		s.ledger.fail = func(bool) error { return nil }
		_, err = s.send(t.Context(), "k")
		must(t, err)
		s.want(t, 1, 6)
	}
}

func TestConcurrentCallsToOneChat(t *testing.T) {
	s := newOnceShop(t)
	s.Fail(mock.SendMessage, mock.LostReply(), mock.Status(502), mock.LandsLate(time.Minute))
	clients := []*qwetty.Client{s.client, s.Client(qwetty.WithLedger(s.ledger))}
	var wg sync.WaitGroup
	for i := range 40 {
		wg.Go(func() {
			if _, err := clients[i%2].Messages.SendOnce(t.Context(), fmt.Sprint("key ", i/4), s.chat, hello); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	s.want(t, 10, 22)
}

func TestAnUrgentSendOnceDoesNotWaitForACampaignInItsChat(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		s := newOnceShop(t)
		s = &onceShop{Server: s.Server, chat: s.chat, client: s.Client(qwetty.WithLedger(s.ledger))}
		var wg sync.WaitGroup
		for i := range 100 {
			wg.Go(func() { _, _ = s.send(t.Context(), fmt.Sprint("campaign ", i), low) })
		}
		_, err := s.send(within(t, 5*time.Second), "urgent")
		must(t, err)
		wg.Wait()
		s.want(t, 101, 101)
	})
}

func TestShutdownEndsASettleWait(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		s := play(t, then(badGateway, respond(200, `{"data":[],"meta":{"total":0}}`)), qwetty.WithLedger(qwetty.NewMemoryLedger()))
		time.AfterFunc(time.Minute, func() { _ = s.Shutdown(t.Context()) })
		_, err := s.Messages.SendOnce(t.Context(), "k", "c1", hello)
		if !errors.Is(err, qwetty.ErrShutdown) || !errors.Is(err, qwetty.ErrOutcomeUnknown) || !qwetty.IsRetryable(err) {
			t.Errorf("got %v, want a retryable ErrShutdown that is unsettled", err)
		}
		if len(s.waits) != 3 || s.waits[2].Reason != qwetty.WaitSettle {
			t.Errorf("the waits are %+v, want one for each look", s.waits)
		}
	})
}

func TestSendOnceDoesNotSendAgainJustBeforeItsDeadline(t *testing.T) {
	empty := func(w http.ResponseWriter, r *http.Request) {
		respond(200, `{"data":[],"meta":{"total":0}}`, "Date", time.Now().UTC().Format(http.TimeFormat))(w, r)
	}
	bubble(t, "no time for the last look", func(t *testing.T) {
		s := play(t, then(badGateway, empty), qwetty.WithLedger(qwetty.NewMemoryLedger()))
		_, err := s.Messages.SendOnce(within(t, 121*time.Second), "k", "c1", hello)
		if !qwetty.IsRetryable(err) || !errors.Is(err, qwetty.ErrOutcomeUnknown) {
			t.Errorf("got %v, want unsettled and retryable", err)
		}
		s.wantRequests(t, 3)
	})
	bubble(t, "no time after it", func(t *testing.T) {
		s := play(t, then(badGateway, empty, empty, slow(9*time.Second, empty)), qwetty.WithLedger(qwetty.NewMemoryLedger()))
		_, err := s.Messages.SendOnce(within(t, 130*time.Second), "k", "c1", hello)
		if !qwetty.IsRetryable(err) || errors.Is(err, qwetty.ErrOutcomeUnknown) {
			t.Errorf("got %v, want not sent and retryable", err)
		}
		s.wantRequests(t, 4)
	})
}

// The fixture was written by the release that introduced its format: "first" was
// sent and filed, and "second" is a template whose reply was lost. Never regenerate it.
func TestStoredLedgerRecordsStillOpen(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		ledger := frozenLedger(t, "testdata/ledger-format1.json")
		chat := `{"data":[{"id":"m2","type":"TEMPLATE","text":"Order A-1042 is ready","createdAt":"2000-01-01T00:00:01Z"}],"meta":{"total":1}}`
		s := play(t, then(respond(200, chat), respond(200, `{"data":{"id":"t1","content":"Order {{order}} is ready"}}`)), qwetty.WithLedger(ledger))
		template := qwetty.MessageSendParams{TemplateID: "t1", Variables: map[string]string{"order": "A-1042"}}
		first, err := s.Messages.SendOnce(t.Context(), "first", "c1", hello)
		must(t, err)
		second, err := s.Messages.SendOnce(t.Context(), "second", "c1", template)
		must(t, err)
		if first.ID != "m1" || second.ID != "m2" || len(s.requests) != 2 || s.requests[1].Method != http.MethodGet {
			t.Errorf("got %s and %s in %d requests, want m1 and m2 from reading the chat and the template", first.ID, second.ID, len(s.requests))
		}
	})
}

func frozenLedger(t *testing.T, path string) qwetty.Ledger {
	saved, err := os.ReadFile(path)
	must(t, err)
	var records map[string]string
	must(t, json.Unmarshal(saved, &records))
	ledger := qwetty.NewMemoryLedger()
	for key, value := range records {
		_, err := ledger.Swap(t.Context(), key, nil, []byte(value), time.Hour)
		must(t, err)
	}
	return ledger
}

// The record has no type and no template, and another key settles it.
func TestAnOpenAttemptOfTheEarlierRelease(t *testing.T) {
	for kind, want := range map[string]qwetty.Action{"TEMPLATE": qwetty.ActionReview, "IMAGE": qwetty.ActionReview, "TEXT": qwetty.ActionDone} {
		bubble(t, kind+" three hours earlier", func(t *testing.T) {
			c := oddChat{ledger: frozenLedger(t, "testdata/ledger-format1.json")}
			c.rows = []string{fmt.Sprintf(`{"id":"m0","senderId":"u","type":%q,"text":"Hi","createdAt":"1999-12-31T21:00:00Z"}`, kind)}
			c.want(t, hello, qwetty.ActionDone, 1)
			second := qwetty.MessageSendParams{TemplateID: "t1", Variables: map[string]string{"order": "A-1042"}}
			if _, err := c.client(t).Messages.SendOnce(t.Context(), "second", "c1", second); qwetty.Advise(err).Action != want {
				t.Errorf("got %v, want %s", err, want)
			}
		})
	}
}
