package once

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qwetty-go/qwetty"
)

// A script is a server with one chat, for cases that the simulation meets rarely or never.
type script struct {
	*inbox
	ledger qwetty.Ledger
	// next is what happens to the next POST. The ones after it succeed.
	next      fate
	date      func() time.Time // of a message
	readDelay time.Duration
	// refuseReads answers as to an API key that may only send.
	refuseReads bool
}

func runScript(t *testing.T, test func(*testing.T, *script)) {
	synctest.Test(t, func(t *testing.T) {
		test(t, &script{inbox: newInbox(), ledger: qwetty.NewMemoryLedger(), next: success, date: time.Now})
	})
}

func (s *script) RoundTrip(r *http.Request) (*http.Response, error) {
	time.Sleep(30 * time.Millisecond)
	reply := httptest.NewRecorder()
	reply.Header().Set("Date", time.Now().UTC().Format(http.TimeFormat))
	if r.Method == http.MethodGet && s.refuseReads {
		writeRefusal(reply, http.StatusForbidden, "Missing permission")
		return reply.Result(), nil
	}
	if r.Method == http.MethodGet {
		s.list(reply, r, "chat")
		time.Sleep(s.readDelay)
		return reply.Result(), nil
	}
	f := s.next
	s.next = success
	m, err := readSend(r, "chat", false)
	if f.stored == atOnce {
		m.CreatedAt = s.date()
		m = s.store(m)
	}
	if err != nil || f != success {
		return nil, io.ErrUnexpectedEOF
	}
	writeCreated(reply, m)
	return reply.Result(), nil
}

// send calls SendOnce from a new process. The text is always the same.
func (s *script) send(t *testing.T, key string, opts ...qwetty.Option) (*qwetty.Message, error) {
	client := newClient(s, append([]qwetty.Option{qwetty.WithLedger(s.ledger)}, opts...)...)
	return client.Messages.SendOnce(t.Context(), key, "chat", qwetty.MessageSendParams{Content: "Thank you."})
}

func (s *script) mustSend(t *testing.T, key string, opts ...qwetty.Option) {
	t.Helper()
	if _, err := s.send(t, key, opts...); err != nil {
		t.Fatalf("key %s: %v", key, err)
	}
}

func (s *script) wantMessages(t *testing.T, want int) {
	t.Helper()
	if got := len(s.newestFirst("chat")); got != want {
		t.Errorf("the chat has %d messages, want %d", got, want)
	}
}

func wantUnknownForGood(t *testing.T, m *qwetty.Message, err error) {
	t.Helper()
	if !errors.Is(err, qwetty.ErrOutcomeUnknown) || qwetty.IsRetryable(err) {
		t.Errorf("got %+v and the error %v, want unknown for good", m, err)
	}
}

func TestAMessageDatedBeforeAKnownOneIsNotSentAgain(t *testing.T) {
	runScript(t, func(t *testing.T, s *script) {
		s.date = func() time.Time { return time.Now().Add(2 * time.Second) }
		s.mustSend(t, "first")
		s.date, s.next = time.Now, lostReply
		m, err := s.send(t, "second")
		wantUnknownForGood(t, m, err)
		s.wantMessages(t, 2)
	})
}

func TestABurstOfEqualTexts(t *testing.T) {
	for name, date := range map[string]func() time.Time{
		"with their own dates": time.Now,
		"with one date":        func() time.Time { return time.Now().Truncate(time.Minute) },
	} {
		for _, burst := range []int{12, 64, 65} { // a chat's record holds 64 ids
			t.Run(fmt.Sprint(burst, " ", name), func(t *testing.T) {
				runScript(t, func(t *testing.T, s *script) {
					s.date = date
					for i := range burst {
						s.mustSend(t, fmt.Sprint(i))
					}
					s.next = lostRequest
					if burst > 64 { // the first may be ours, dated by a clock that was set back
						m, err := s.send(t, "last")
						wantUnknownForGood(t, m, err)
						return
					}
					s.mustSend(t, "last")
					s.wantMessages(t, burst+1)
				})
			})
		}
	}
}

func TestSlowReadsSettleAnAttempt(t *testing.T) {
	runScript(t, func(t *testing.T, s *script) {
		s.readDelay = 25 * time.Second
		for i, f := range []fate{lostReply, lostRequest} {
			s.next = f
			s.mustSend(t, fmt.Sprint(i))
		}
		s.wantMessages(t, 2)
		s.next = lostRequest
		s.store(message{ChatID: "chat", SenderID: "agent", Text: "Hello!", CreatedAt: time.Now()})
		m, err := s.send(t, "beside an agent")
		wantUnknownForGood(t, m, err)
	})
}

func TestAProcessThatIs10SecondsAheadWaitsForALateMessage(t *testing.T) {
	runScript(t, func(t *testing.T, s *script) {
		s.next = lostRequest
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		_, _ = newClient(s, qwetty.WithLedger(s.ledger)).Messages.SendOnce(ctx, "key", "chat", qwetty.MessageSendParams{Content: "Thank you."})
		time.AfterFunc(119*time.Second, func() {
			s.store(message{ChatID: "chat", SenderID: "shop", Text: "Thank you.", CreatedAt: time.Now()})
		})
		ahead := 10 * time.Second
		s.mustSend(t, "key", withOffset(&ahead))
		time.Sleep(time.Minute)
		s.wantMessages(t, 1)
	})
}

func TestALateMessageOfAnUnreadAttemptIsNotTakenForTheNext(t *testing.T) {
	runScript(t, func(t *testing.T, s *script) {
		s.next, s.refuseReads = lostRequest, true
		time.AfterFunc(119*time.Second, func() {
			s.store(message{ChatID: "chat", SenderID: "shop", Text: "Thank you.", CreatedAt: time.Now()})
		})
		m, err := s.send(t, "first")
		wantUnknownForGood(t, m, err)

		s.next, s.refuseReads = lostRequest, false
		m, err = s.send(t, "second")
		wantUnknownForGood(t, m, err)

		time.Sleep(time.Minute)
		s.next = lostReply
		s.mustSend(t, "third")
		s.wantMessages(t, 2)
	})
}

// A watchedLedger calls a function after each Swap.
type watchedLedger struct {
	qwetty.Ledger
	afterSwap func()
}

func (l watchedLedger) Swap(ctx context.Context, key string, old, next []byte, keep time.Duration) (bool, error) {
	defer l.afterSwap()
	return l.Ledger.Swap(ctx, key, old, next, keep)
}

func TestAMachineThatSleptDoesNotSendLate(t *testing.T) {
	runScript(t, func(t *testing.T, s *script) {
		var slept time.Duration // the clock moves on, but no timer fires
		withClock := withOffset(&slept)
		sleeper := watchedLedger{s.ledger, func() {
			slept = time.Hour
			s.mustSend(t, "key", withClock)
		}}
		_, err := s.send(t, "key", withClock, qwetty.WithLedger(sleeper))
		if err != nil && !qwetty.IsRetryable(err) {
			t.Errorf("got %v, want a message or a retryable error", err)
		}
		s.wantMessages(t, 1)
	})
}
