package qwetty_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
	"github.com/qwetty-go/qwetty/mock"
)

// byActivity returns the customers, in the order in which a crawl meets them.
func (s *bookShop) byActivity() []int {
	customers, active := make([]int, len(s.ids)), make([]time.Time, len(s.ids))
	for i, id := range s.ids {
		chat, _ := s.Chat(id)
		customers[i], active[i] = i, chat.UpdatedAt
	}
	slices.SortFunc(customers, func(a, b int) int { return active[b].Compare(active[a]) })
	return customers
}

func (s *bookShop) wantNotified(ctx context.Context, t *testing.T, c *qwetty.Client, i int, want string) {
	t.Helper()
	got, err := chatOfMessage(c.Messages.Notify(ctx, "order", numberOf(i), notice))
	if got != want || (want == "") != errors.Is(err, qwetty.ErrNotFound) {
		t.Errorf("number %d: got %q and the error %v, want %q", i, got, err, want)
	}
}

// inBackground keeps a low-priority lookup going until the test ends.
func inBackground(t *testing.T, c *qwetty.Client, i int) {
	var wg sync.WaitGroup
	t.Cleanup(wg.Wait)
	wg.Go(func() {
		for t.Context().Err() == nil {
			_, err := c.Chats.FindByPhone(t.Context(), numberOf(i), low)
			if !qwetty.IsRetryable(err) {
				return
			}
			time.Sleep(qwetty.Advise(err).After)
		}
	})
}

func TestAChatThatIsReplacedDuringTheCall(t *testing.T) {
	s := newBookShop(t, 300)
	s.find(t, s.process(), noChat, "")
	i := s.byActivity()[250]
	var replace sync.Once
	s.OnRequest(func(r mock.Request) {
		if r.Op == mock.ListMessages {
			replace.Do(func() {
				s.AddChat(qwetty.Chat{ID: "new", PlatformID: numberOf(i)})
				s.DeleteChat(s.ids[i])
			})
		}
	})
	s.wantNotified(t.Context(), t, s.process(), i, "new")
}

func TestAChatThatTheSearchMissesIsCheckedBeforeTheSend(t *testing.T) {
	s := newBookShop(t, 300, mock.WithPhoneSearch())
	c := s.process()
	s.find(t, c, noChat, "")
	s.AddChat(qwetty.Chat{ID: s.ids[3], PlatformID: numberOf(noChat + 3)})
	s.Advance(30 * time.Minute)
	s.wantNotified(t.Context(), t, c, 3, "")
}

func TestALiveCallSearchesDuringTheCrawl(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		s := newBookShop(t, 1500, mock.WithoutTimeSkip(), mock.WithPhoneSearch())
		customers, c := s.byActivity(), s.process(qwetty.WithRateLimit(12, time.Minute))
		for i := range 3 {
			if _, err := c.Messages.Notify(within(t, 5*time.Second), "order", numberOf(noChat+i), notice); !qwetty.IsRetryable(err) {
				t.Fatal(err)
			}
		}
		time.Sleep(time.Minute)
		s.wantNotified(within(t, 5*time.Second), t, c, customers[1499], s.ids[customers[1499]])
		for _, i := range []int{customers[0], noChat} { // a second chat, and the first of a job that has tried before
			s.wantNotified(within(t, 5*time.Second), t, c, i, s.AddChat(qwetty.Chat{PlatformID: numberOf(i)}).ID)
		}
	})
}

func TestALiveCallDoesNotWaitForASlowProcessThatCrawls(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		s := newBookShop(t, 1000, mock.WithoutTimeSkip())
		last := s.byActivity()[999]
		inBackground(t, s.process(qwetty.WithRateLimit(5, time.Minute)), noChat)
		time.Sleep(time.Second)
		s.wantNotified(within(t, 10*time.Second), t, s.process(), last, s.ids[last])
	})
}

func TestALiveCallGetsItsRoundBesideACrawl(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		s := newBookShop(t, 2000, mock.WithoutTimeSkip())
		early := s.byActivity()[200]
		if _, err := s.process(qwetty.WithRequestBudget(6)).Chats.FindByPhone(t.Context(), numberOf(noChat)); !errors.Is(err, qwetty.ErrBudgetSpent) {
			t.Fatal(err)
		}
		s.OnRequest(func(mock.Request) { time.Sleep(time.Second) })
		c := s.process()
		inBackground(t, c, noChat)
		time.Sleep(2 * time.Second)
		s.wantNotified(within(t, 10*time.Second), t, c, early, s.ids[early])
	})
}

func TestALiveCallDoesNotWaitForAHeldReader(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		s := newBookShop(t, 300, mock.WithoutTimeSkip())
		c := s.process()
		s.find(t, c, noChat, "")
		for _, i := range s.byActivity()[200:203] { // these show that the search is blind
			s.find(t, c, i, s.ids[i])
		}
		time.Sleep(10 * time.Minute)
		outageEnds := time.Now().Add(10 * time.Minute)
		s.OnRequest(func(r mock.Request) {
			if time.Now().Before(outageEnds) {
				s.Fail(r.Op, mock.Status(500))
			}
		})
		for i := range 4 {
			inBackground(t, c, noChat+i)
		}
		time.Sleep(time.Until(outageEnds))
		s.wantNotified(within(t, 5*time.Second), t, c, noChat+9, s.AddChat(qwetty.Chat{PlatformID: numberOf(noChat + 9)}).ID)
	})
}

func TestASlowCopyGetsHalfOfACallsTimeInAll(t *testing.T) {
	captureDefaultLog(t)
	bubble(t, "", func(t *testing.T) {
		s := newBookShop(t, 3000, mock.WithoutTimeSkip())
		slowLedger := faultyLedger{s.ledger, func(ctx context.Context, _ bool) error {
			time.Sleep(400 * time.Millisecond)
			return ctx.Err()
		}}
		start := time.Now()
		s.wantNotified(within(t, 30*time.Second), t, s.Client(qwetty.WithLedger(slowLedger)), noChat, "")
		between(t, "the call", time.Since(start), 10*time.Second, 17*time.Second)
	})
}

func TestASearchThatHitsIsNotBlindWhateverTheCopySays(t *testing.T) {
	s := newBookShop(t, 400, mock.WithPhoneSearch())
	blind := s.process(qwetty.WithHTTPClient(&http.Client{Transport: testkit.Transport(func(r *http.Request) (*http.Response, error) {
		r.URL.RawQuery = strings.Replace(r.URL.RawQuery, "search=", "search=x", 1)
		return s.Transport().RoundTrip(r)
	})}))
	customers := s.byActivity()
	for _, i := range []int{customers[150], customers[250]} {
		s.find(t, blind, i, s.ids[i])
	}
	s.find(t, blind, noChat, "")
	c := s.process()
	s.find(t, c, 7, s.ids[7])
	s.find(t, c, noChat, "")
	if n := s.find(t, c, 8, s.ids[8]); n != 1 || !s.Requests()[len(s.Requests())-1].Query.Has("search") {
		t.Errorf("%d requests, want one search", n)
	}
}

func TestAJobForADeletedChatEndsAlthoughEachTryIsANewProcess(t *testing.T) {
	s := newBookShop(t, 600, mock.WithPhoneSearch())
	s.find(t, s.process(), noChat, "")
	i := s.byActivity()[500]
	s.DeleteChat(s.ids[i])
	for _, id := range s.ids[:130] { // so that the first round takes two pages
		s.Advance(time.Minute)
		if id != s.ids[i] {
			s.Receive(id, "Hi")
		}
	}
	err := qwetty.ErrBudgetSpent
	for try := 0; try < 5 && errors.Is(err, qwetty.ErrBudgetSpent); try++ {
		s.Advance(10 * time.Minute)
		_, err = s.process(qwetty.WithRequestBudget(3)).Messages.Notify(t.Context(), "order", numberOf(i), notice)
	}
	if !errors.Is(err, qwetty.ErrNotFound) {
		t.Errorf("after five tries: got %v, want ErrNotFound", err)
	}
}
