package qwetty_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty"
)

// entries returns n messages as JSON. The format gets each one's number.
func entries(n int, format string) []string {
	messages := make([]string, n)
	for i := range messages {
		messages[i] = fmt.Sprintf(format, i)
	}
	return messages
}

// chatOf lists these messages, and accepts a send. The meta is literal JSON.
func chatOf(meta string, messages ...[]string) http.HandlerFunc {
	all := slices.Concat(messages...)
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			respond(201, `{"data":{"id":"sent"}}`)(w, r)
			return
		}
		page, _ := strconv.Atoi(r.URL.Query().Get("page"))
		limit, _ := strconv.Atoi(r.URL.Query().Get("limit"))
		data := strings.Join(all[min((page-1)*limit, len(all)):min(page*limit, len(all))], ",")
		respond(200, `{"data":[`+data+`],"meta":`+meta+`}`, "Date", time.Now().UTC().Format(http.TimeFormat))(w, r)
	}
}

// A chat that is in no order of ids or of createdAt is read twice, in pages of 51 or more.
// The first POST gets a 502 at the start of the year 2000, when virtual time begins.
func TestWhatALookAtAnOddChatCostsAndShows(t *testing.T) {
	var (
		ours           = entries(1, `{"id":"ours%d","senderId":"u","text":"Hello","createdAt":"2000-01-01T00:00:00Z"}`)
		oursUndated    = entries(1, `{"id":"ours%d","senderId":"u","text":"Hello"}`)
		agents         = entries(5000, `{"id":"agent%d","senderId":"u","text":"Hi"}`)
		customers      = entries(100, `{"id":"in%d","text":"Hi","receivedAt":"2000-01-01T00:00:01Z"}`)
		dated          = entries(150, `{"id":"in%d","text":"Hi","receivedAt":"2000-01-01T00:00:01Z","createdAt":"2000-01-01T00:00:01Z"}`)
		customersLocal = entries(100, `{"id":"in%d","text":"Hi","receivedAt":"01/01/2000 07:00:01"}`)
		yesterday      = entries(1, `{"id":"yesterday%d","text":"Hi","receivedAt":"1999-12-31T00:00:00Z"}`)
		history        = entries(5000, `{"id":"old%d","text":"Hi","receivedAt":"1999-01-01T00:00:00Z","createdAt":"1999-01-01T00:00:00Z"}`)
	)
	for name, c := range map[string]struct {
		chat            http.HandlerFunc
		wantID          string // "" for unknown for good
		posts, maxReads int
	}{
		"ours is behind a page of the customer's":           {chatOf(`{"total":5151}`, dated, ours, history), "ours0", 1, 6},
		"the same, where they have no createdAt":            {chatOf(`{"total":5101}`, customers, ours, history), "ours0", 1, 4 + 2*102},
		"ours is behind a page of times that are not read":  {chatOf(`{"total":101}`, customersLocal, oursUndated), "", 1, 8},
		"the newest message has no time":                    {chatOf(`{"total":5002}`, agents[:1], yesterday, history), "", 1, 3},
		"no message has a time":                             {chatOf(`{"total":5000}`, agents), "", 1, 3},
		"the page is empty and its total is not":            {chatOf(`{"total":5}`), "", 1, 30},
		"the page has fewer than its total, all new":        {chatOf(`{"total":5}`, customers[:4]), "", 1, 30},
		"the page has fewer than its total, all old":        {chatOf(`{"total":5}`, history[:4]), "sent", 2, 3},
		"the oldest comes first, and the next have no time": {chatOf(`{"total":101}`, yesterday, customersLocal[:99], ours), "ours0", 1, 8},
		"a short chat has no total":                         {chatOf(`{}`, customers[:5]), "sent", 2, 5},
	} {
		bubble(t, name, func(t *testing.T) {
			s := play(t, then(badGateway, c.chat), qwetty.WithLedger(qwetty.NewMemoryLedger()))
			m, err := s.Messages.SendOnce(t.Context(), "k", "c1", hello)
			isUnknown := errors.Is(err, qwetty.ErrOutcomeUnknown) && !qwetty.IsRetryable(err)
			if c.wantID == "" && !isUnknown || c.wantID != "" && (err != nil || m.ID != c.wantID) {
				t.Errorf("got %+v and the error %v, want the id %q", m, err, c.wantID)
			}
			count := map[string]int{}
			for _, r := range s.requests {
				count[r.Method]++
			}
			if count[http.MethodPost] != c.posts || count[http.MethodGet] > c.maxReads {
				t.Errorf("got the requests %v, want %d POSTs and at most %d GETs", count, c.posts, c.maxReads)
			}
		})
	}
}

func TestOneWrongTotalDoesNotLeaveASendUnknown(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		question := entries(1, `{"id":"in%d","text":"Hi","receivedAt":"2000-01-01T00:00:00Z"}`)
		right, wrong := chatOf(`{"total":1}`, question), chatOf(`{"total":2}`, question)
		s := play(t, then(badGateway, right, right, wrong, right), qwetty.WithLedger(qwetty.NewMemoryLedger()))
		_, err := s.Messages.SendOnce(t.Context(), "k", "c1", hello)
		must(t, err)
	})
}

// afterALongBurst has sent one message more than the ledger holds ids of. The next POST gets a 502.
func afterALongBurst(t *testing.T, chat http.HandlerFunc) *script {
	t.Helper()
	var replies []http.HandlerFunc
	for _, reply := range entries(65, `{"data":{"id":"earlier%d"}}`) {
		replies = append(replies, respond(201, reply))
	}
	s := play(t, append(replies, badGateway, chat), qwetty.WithLedger(qwetty.NewMemoryLedger()), qwetty.WithoutRateLimit())
	for i := range 65 {
		_, err := s.Messages.SendOnce(t.Context(), strconv.Itoa(i), "c1", hello)
		must(t, err)
	}
	return s
}

func TestAnEarlierMessageAtTheEndOfAPageIsNotTakenForOurs(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		earlier := entries(65, `{"id":"earlier%d","senderId":"u","text":"Hello","createdAt":"2000-01-01T00:00:00Z"}`)
		customers := entries(99, `{"id":"in%d","text":"Hi","receivedAt":"2000-01-01T00:00:01Z"}`)
		s := afterALongBurst(t, chatOf(`{"total":164}`, customers, earlier))
		m, err := s.Messages.SendOnce(t.Context(), "lost", "c1", hello)
		if !errors.Is(err, qwetty.ErrOutcomeUnknown) {
			t.Errorf("got %+v and the error %v, want an unknown outcome", m, err)
		}
	})
}

func TestALostReplyIsFoundAfterTheChatWasCleared(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		ours := entries(1, `{"id":"ours%d","senderId":"u","text":"Hello","createdAt":"2000-01-01T00:00:00Z"}`)
		s := afterALongBurst(t, chatOf(`{"total":1}`, ours))
		m, err := s.Messages.SendOnce(t.Context(), "k", "c1", hello)
		if err != nil || m.ID != "ours0" {
			t.Errorf("got %+v and the error %v, want the id ours0", m, err)
		}
	})
}
