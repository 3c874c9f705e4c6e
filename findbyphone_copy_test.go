package qwetty_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
	"github.com/qwetty-go/qwetty/mock"
)

const noChat = 9_000_000

// A bookShop has chats that were last active in random order, and processes that share a ledger.
type bookShop struct {
	*mock.Server
	ledger *spyLedger
	ids    []string
}

func newBookShop(t *testing.T, chats int, opts ...mock.Option) *bookShop {
	s := &bookShop{Server: mock.New(t, opts...), ledger: newSpyLedger()}
	s.AddTemplate(qwetty.Template{ID: "t1", Content: "Your order {{order}} is on its way."})
	opened := s.Now().AddDate(-1, 0, 0)
	for i, active := range rand.New(rand.NewPCG(1, 0)).Perm(chats) {
		chat := qwetty.Chat{PlatformID: numberOf(i), Name: "Ani", CreatedAt: opened.Add(time.Duration(i) * time.Second)}
		chat.UpdatedAt = opened.AddDate(0, 6, 0).Add(time.Duration(active) * time.Second)
		s.ids = append(s.ids, s.AddChat(chat).ID)
	}
	return s
}

func (s *bookShop) process(opts ...qwetty.Option) *qwetty.Client {
	return s.Client(append([]qwetty.Option{qwetty.WithLedger(s.ledger)}, opts...)...)
}

// find returns the requests that a lookup took. An empty id wants no chat.
func (s *bookShop) find(t *testing.T, c *qwetty.Client, i int, wantID string) int {
	t.Helper()
	before := len(s.Requests())
	wantChat(t, c, numberOf(i), wantID)
	return len(s.Requests()) - before
}

// copyKeys returns the header's key, and then those of the chunks.
func (s *bookShop) copyKeys() (keys []string) {
	for key, value := range s.ledger.values {
		if strings.HasPrefix(key, "phonebook") && value != "" {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

func (s *bookShop) overwrite(t *testing.T, key string, change func(string) []byte) {
	old := s.ledger.values[key]
	if swapped, err := s.ledger.Swap(t.Context(), key, []byte(old), change(old), time.Hour); err != nil || !swapped {
		t.Fatal(swapped, err)
	}
}

func TestANewProcessDoesNotCrawlAgain(t *testing.T) {
	s := newBookShop(t, 2000)
	s.find(t, s.process(), noChat, "")
	if keys := s.copyKeys(); len(keys) != 3 {
		t.Errorf("the ledger has %q, want one header and its two chunks", keys)
	}
	for _, value := range s.ledger.values {
		if strings.Contains(value, numberOf(7)[4:]) || strings.Contains(value, "Ani") || strings.Contains(value, s.APIKey()) || len(value) > 64<<10 {
			t.Errorf("a value of %d bytes holds a number, a name or the key, or is too large", len(value))
		}
	}
	if hit, miss := s.find(t, s.process(), 7, s.ids[7]), s.find(t, s.process(), noChat, ""); hit > 3 || miss > 2 {
		t.Errorf("a hit took %d requests and a miss %d, want at most 3 and 2", hit, miss)
	}
	for name, other := range map[string]qwetty.Option{"query": qwetty.WithQuery("tenant", "b"), "address": qwetty.WithBaseURL(s.URL())} {
		if n := s.find(t, s.process(other), noChat, ""); n < 20 {
			t.Errorf("another %s: %d requests, want a crawl of its own", name, n)
		}
	}
}

func TestALoadedCopyIsBroughtUpToDateFirst(t *testing.T) {
	for _, opts := range [][]qwetty.Option{nil, {low}} {
		s := newBookShop(t, 600)
		s.find(t, s.process(), noChat, "")
		replaced := s.AddChat(qwetty.Chat{PlatformID: numberOf(1)}).ID
		s.DeleteChat(s.ids[2])
		s.AddChat(qwetty.Chat{ID: s.ids[3], PlatformID: numberOf(noChat + 3)})
		s.DeleteChat(s.ids[4])
		madeAgain := s.AddChat(qwetty.Chat{PlatformID: numberOf(4)}).ID
		for _, id := range s.ids[100:250] { // so that none of those is on the newest page
			s.Advance(time.Second)
			s.Receive(id, "Hi")
		}
		saved := maps.Clone(s.ledger.values)
		for i, want := range map[int]string{1: replaced, 2: "", 3: "", noChat + 3: s.ids[3], 4: madeAgain} {
			s.ledger = ledgerWith(t, saved)
			m, err := s.process(opts...).Messages.Notify(t.Context(), "k", numberOf(i), notice)
			if got, _ := chatOfMessage(m, err); got != want || (want == "") != errors.Is(err, qwetty.ErrNotFound) {
				t.Errorf("number %d: got %q and the error %v, want %q", i, got, err, want)
			}
		}
	}
}

func ledgerWith(t *testing.T, values map[string]string) *spyLedger {
	l := newSpyLedger()
	for key, value := range values {
		if value != "" {
			_, err := l.Swap(t.Context(), key, nil, []byte(value), time.Hour)
			must(t, err)
		}
	}
	return l
}

func TestADamagedCopyIsReplaced(t *testing.T) {
	const header, chunk = 0, 1
	for name, c := range map[string]struct {
		key    int
		change func(string) []byte
	}{
		"a header that is not JSON": {header, func(string) []byte { return []byte("\x00") }},
		"a header with more chunks": {header, func(v string) []byte { return []byte(strings.Replace(v, `"chunks":1`, `"chunks":99999999999`, 1)) }},
		"a header with no chunks":   {header, func(v string) []byte { return []byte(strings.Replace(v, `"chunks":1`, `"chunks":0`, 1)) }},
		"another cursor":            {header, func(v string) []byte { return []byte(strings.Replace(v, `"cursor":"`, `"cursor":"x`, 1)) }},
		"a missing chunk":           {chunk, func(string) []byte { return nil }},
		"a short chunk":             {chunk, func(v string) []byte { return []byte(v[:len(v)/2]) }},
		"a changed chunk":           {chunk, func(v string) []byte { return []byte("\xff\xff" + v[2:]) }},
	} {
		t.Run(name, func(t *testing.T) {
			s := newBookShop(t, 500)
			s.find(t, s.process(), noChat, "")
			s.overwrite(t, s.copyKeys()[c.key], c.change)
			repairs := s.process()
			if n := s.find(t, repairs, noChat, ""); n < 6 {
				t.Errorf("%d requests, want a crawl", n)
			}
			if n := s.find(t, s.process(), 7, s.ids[7]); n > 3 {
				t.Errorf("the next process took %d requests, want at most 3", n)
			}
		})
	}
}

func TestACopyExpires90DaysAfterItsCrawl(t *testing.T) {
	s := newBookShop(t, 500)
	old := s.process()
	s.find(t, old, noChat, "")
	for range 2 {
		s.Advance(44 * 24 * time.Hour)
		for _, id := range s.ids[:400] { // enough for a save
			s.Advance(time.Second)
			s.Receive(id, "Hi")
		}
		s.find(t, s.process(), noChat, "")
	}
	s.Advance(time.Hour)
	s.find(t, s.process(), noChat, "")
	s.DeleteChat(s.ids[499])
	if n := s.find(t, s.process(), 499, ""); !slices.ContainsFunc(s.Requests()[len(s.Requests())-n:], func(r mock.Request) bool { return r.Op == mock.GetChat }) {
		t.Error("on day 88 the copy had forgotten the chat")
	}
	s.Advance(3 * 24 * time.Hour)
	before := len(s.Requests())
	s.find(t, s.process(), 499, "")
	s.find(t, old, 499, "")
	if slices.ContainsFunc(s.Requests()[before:], func(r mock.Request) bool { return r.Op == mock.GetChat }) {
		t.Error("on day 91 the deleted chat is still in the index")
	}
}

// A faultyLedger gives the keys of the saved copy a fault.
type faultyLedger struct {
	qwetty.Ledger
	fault func(ctx context.Context, isWrite bool) error
}

func (l faultyLedger) Get(ctx context.Context, key string) ([]byte, error) {
	if strings.HasPrefix(key, "phonebook") {
		if err := l.fault(ctx, false); err != nil {
			return nil, err
		}
	}
	return l.Ledger.Get(ctx, key)
}

func (l faultyLedger) Swap(ctx context.Context, key string, old, next []byte, keep time.Duration) (bool, error) {
	if strings.HasPrefix(key, "phonebook") {
		if err := l.fault(ctx, true); err != nil {
			return false, err
		}
	}
	return l.Ledger.Swap(ctx, key, old, next, keep)
}

func TestAFailingCopyNeverFailsACall(t *testing.T) {
	takes := func(d time.Duration) func(context.Context, bool) error {
		return func(ctx context.Context, _ bool) error {
			select {
			case <-time.After(d):
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	log := captureDefaultLog(t)
	for name, fault := range map[string]func(context.Context, bool) error{
		"down": func(context.Context, bool) error { return errors.New("down") },
		"read-only": func(_ context.Context, isWrite bool) error {
			if isWrite {
				return errors.New("read-only")
			}
			return nil
		},
		"slow":    takes(3 * time.Second),
		"hanging": takes(time.Hour),
	} {
		bubble(t, name, func(t *testing.T) {
			s := newBookShop(t, 1000, mock.WithoutTimeSkip())
			c := s.Client(qwetty.WithLedger(faultyLedger{s.ledger, fault}))
			if _, err := c.Messages.Notify(within(t, 30*time.Second), "k", numberOf(noChat), notice); !errors.Is(err, qwetty.ErrNotFound) {
				t.Errorf("got %v, want ErrNotFound", err)
			}
			_, err := c.Messages.Notify(within(t, 30*time.Second), "k", numberOf(7), notice)
			must(t, err)
		})
	}
	if !strings.Contains(log.String(), "index of phone numbers") {
		t.Errorf("the log is %q, want a warning", log)
	}
}

// The process loses its ledger after so many writes, so it neither finishes a save nor gives back the lease.
func TestACrashDuringTheFirstCrawlLosesNoChat(t *testing.T) {
	captureDefaultLog(t)
	for writes := range 12 {
		s := newBookShop(t, 1000)
		left := writes
		crashes := faultyLedger{s.ledger, func(_ context.Context, isWrite bool) error {
			if isWrite {
				left--
			}
			if left < 0 {
				return errors.New("the process is gone")
			}
			return nil
		}}
		_, _ = s.Client(qwetty.WithLedger(crashes), qwetty.WithRequestBudget(11)).Chats.FindByPhone(t.Context(), numberOf(noChat))
		next, start := s.process(low), s.Now()
		if n := s.find(t, next, noChat, ""); n > 16 || s.Now().Sub(start) > 2*time.Minute {
			t.Errorf("after %d writes: %d requests in %v, want at most 16 in 2 minutes", writes, n, s.Now().Sub(start))
		}
		for i := 0; i < 1000; i += 37 {
			s.find(t, next, i, s.ids[i])
		}
	}
}

func TestAJobEndsAlthoughEachTryIsANewProcess(t *testing.T) {
	for name, c := range map[string]struct {
		server    []mock.Option
		budget    int
		isRefused bool
	}{
		"a search":       {[]mock.Option{mock.WithPhoneSearch()}, 3, false},
		"blind":          {nil, 4, false},
		"a refused text": {[]mock.Option{mock.WithPhoneSearch()}, 5, true},
	} {
		for _, priority := range []qwetty.Option{qwetty.WithMaxAttempts(5), low} {
			for _, i := range []int{7, 8, noChat} {
				s := newBookShop(t, 1200, c.server...)
				s.AddMessage(qwetty.Message{ChatID: s.ids[7], Text: "Hi"})
				var err error
				tries := 0
				for tries = 1; tries < 40; tries++ {
					if c.isRefused && i == 7 {
						s.Fail(mock.SendMessage, mock.Status(400))
					}
					_, err = s.process(qwetty.WithRequestBudget(c.budget), priority).Messages.Notify(t.Context(), "k", numberOf(i), notice)
					if !errors.Is(err, qwetty.ErrBudgetSpent) {
						break
					}
					s.Advance(time.Minute)
				}
				if i == noChat && !errors.Is(err, qwetty.ErrNotFound) || i != noChat && (err != nil || len(s.Sent()) != 1) {
					t.Errorf("%s, number %d: got %v after %d tries", name, i, err, tries)
				}
			}
		}
	}
}

func TestARetriedLookupFindsACustomerWhoHasWrittenSince(t *testing.T) {
	for failsAt := range 8 {
		s := newBookShop(t, 500)
		c := s.process(oneAttempt)
		s.Fail(mock.ListChats, append(slices.Repeat([]mock.Fault{mock.Pass()}, failsAt), mock.Status(500))...)
		if _, err := c.Messages.Notify(t.Context(), "k", customer, notice); qwetty.Advise(err).Action != qwetty.ActionRetry {
			continue // the lookup took fewer requests
		}
		s.find(t, c, noChat, "") // another call ends the round
		want := s.AddChat(qwetty.Chat{PlatformID: customer}).ID
		if got, err := chatOfMessage(c.Messages.Notify(t.Context(), "k", customer, notice)); got != want {
			t.Errorf("after a failure at request %d: got %q and the error %v, want %s", failsAt, got, err, want)
		}
	}
}

func TestTheSearchIsNotBlindForMissingNewOrDeletedChats(t *testing.T) {
	s := newBookShop(t, 300, mock.WithPhoneSearch())
	lags := qwetty.WithHTTPClient(&http.Client{Transport: testkit.Transport(func(r *http.Request) (*http.Response, error) {
		r.URL.RawQuery = strings.Replace(r.URL.RawQuery, "search=628129", "search=x", 1)
		return s.Transport().RoundTrip(r)
	})})
	c := s.process(lags)
	s.find(t, c, noChat, "")
	for i := range 4 {
		s.find(t, c, noChat+i, s.AddChat(qwetty.Chat{PlatformID: numberOf(noChat + i)}).ID)
		s.DeleteChat(s.ids[i])
		s.find(t, c, i, "")
	}
	s.find(t, c, 7, s.ids[7])
	if last := s.Requests()[len(s.Requests())-1]; !last.Query.Has("search") {
		t.Errorf("the last request was %+v, want a search", last)
	}
}

func TestFindByPhoneGivesTheIDWhereAChatCannotBeFetched(t *testing.T) {
	for _, status := range []int{403, 404, 405} {
		s := newBookShop(t, 300)
		s.find(t, s.process(), noChat, "")
		s.Handle("GET /chats/{id}", respond(status, "<html>"))
		for i := range 5 {
			chat, err := s.process().Chats.FindByPhone(t.Context(), "+"+numberOf(i))
			if err != nil || chat.ID != s.ids[i] || chat.PlatformID != numberOf(i) {
				t.Errorf("status %d: got %+v and the error %v", status, chat, err)
			}
		}
	}
}

// Replicas come and go while chats are made, deleted, replaced and renumbered.
func TestNoChatIsNeverWrong(t *testing.T) {
	for seed := range uint64(4) {
		bubble(t, fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := newBookShop(t, 700, mock.WithoutTimeSkip(), mock.WithoutRateLimit())
			var wg sync.WaitGroup
			for replica := range 3 {
				wg.Go(func() { churn(t, s, replica, rand.New(rand.NewPCG(seed, uint64(replica)))) })
			}
			wg.Wait()
		})
	}
}

// churn changes and looks up the numbers that are this replica's to change.
func churn(t *testing.T, s *bookShop, replica int, rng *rand.Rand) {
	var c *qwetty.Client
	tries := 0
	for step := range 25 {
		if step%5 == 0 {
			c = s.process(qwetty.WithHTTPClient(testkit.Distant(s.Transport(), rng.Uint64())))
		}
		i := 3*(step*9+rng.IntN(9)) + replica
		number, want := numberOf(i), s.ids[i]
		switch rng.IntN(4) {
		case 0:
			s.DeleteChat(want)
			want = ""
		case 1:
			s.DeleteChat(want)
			want = s.AddChat(qwetty.Chat{PlatformID: number}).ID
		case 2:
			number = numberOf(noChat + i)
			s.AddChat(qwetty.Chat{ID: want, PlatformID: number})
		}
		for {
			tries++
			got, err := chatOfMessage(c.Messages.Notify(within(t, 4*time.Second), "k", number, notice, qwetty.WithSettleTime(time.Second)))
			if advice := qwetty.Advise(err); advice.Action == qwetty.ActionRetry && tries < 100 {
				time.Sleep(advice.After)
				continue
			}
			if got != want || (want == "") != errors.Is(err, qwetty.ErrNotFound) {
				t.Errorf("number %d, at try %d: got %q and the error %v, want %q", i, tries, got, err, want)
			}
			break
		}
	}
}

// The fixture has a crawl that has read 300 of the shop's 500 chats. Never regenerate it.
func TestAStoredCopyStillOpens(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		s := newBookShop(t, 500, mock.WithoutTimeSkip())
		fixed := []qwetty.Option{qwetty.WithBaseURL("https://qwetty.invalid/api/v1"), low}
		saved, err := os.ReadFile("testdata/ledger-phonebook1.json")
		must(t, err)
		var values map[string][]byte
		must(t, json.Unmarshal(saved, &values))
		for key, value := range values {
			_, err := s.ledger.Swap(t.Context(), key, nil, value, time.Hour)
			must(t, err)
		}
		c := s.process(fixed...)
		if n := s.find(t, c, noChat, ""); n > 6 {
			t.Errorf("%d requests, want at most 6 for the rest of the crawl", n)
		}
		for i, id := range s.ids {
			s.find(t, c, i, id)
		}
	})
}
