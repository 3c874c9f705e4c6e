package qwetty_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
)

// An oddChat is a plain server with one chat. It belongs inside synctest.
type oddChat struct {
	// fates are those of the first POSTs. Later ones succeed.
	fates []postFate
	// rowSkew is how far the rows' clock is ahead, and dateSkew that of Date.
	rowSkew, dateSkew time.Duration
	noDate            bool
	unrendered        bool
	// front is a proxy, and refuseTemplate the status for a read of a template.
	front          func(next http.HandlerFunc) http.HandlerFunc
	refuseTemplate int

	mu        sync.Mutex // guards rows, which timers add to
	rows      []string   // as JSON, newest first
	delivered int
	ledger    qwetty.Ledger
}

type postFate struct {
	stored string // the message's status, or "" if it is lost
	after  time.Duration
	status int
}

var (
	lostPOST  = postFate{status: 504}
	lostReply = postFate{stored: "SENT", status: 504}

	templateTexts = map[string]string{"plain": "We are open again.", "shipped": "Hello {{name}}, order {{ order }} is on its way."}

	plainTemplate = qwetty.MessageSendParams{TemplateID: "plain"}
	shipped       = qwetty.MessageSendParams{TemplateID: "shipped", Variables: map[string]string{"name": "Budi", "order": "1"}}
	attachment    = qwetty.MessageSendParams{Type: qwetty.MessageImage, Extra: map[string]any{"url": "https://shop.example/a.png"}}
)

// add stores an outbound message that is dated so long ago.
func (c *oddChat) add(kind, text, status string, ago time.Duration) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	at := time.Now().Add(c.rowSkew - ago).UTC().Format(time.RFC3339Nano)
	row := fmt.Sprintf(`{"id":"m%d","senderId":"u","type":%q,"text":%q,"status":%q,"createdAt":%q}`, len(c.rows)+1, kind, text, status, at)
	c.rows = slices.Insert(c.rows, 0, row)
	return row
}

// amend replaces a part of the oldest row, and returns the row.
func (c *oddChat) amend(from, to string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	oldest := len(c.rows) - 1
	c.rows[oldest] = strings.Replace(c.rows[oldest], from, to, 1)
	return c.rows[oldest]
}

func (c *oddChat) serve(w http.ResponseWriter, r *http.Request) {
	if !c.noDate {
		w.Header().Set("Date", time.Now().Add(c.dateSkew).UTC().Format(http.TimeFormat))
	}
	_, templateID, isTemplate := strings.Cut(r.URL.Path, "/templates/")
	switch {
	case r.Method == http.MethodPost:
		c.post(w, r)
	case isTemplate && c.refuseTemplate != 0:
		respond(c.refuseTemplate, `{"success":false}`)(w, r)
	case isTemplate:
		respond(200, fmt.Sprintf(`{"data":{"id":"t","content":%q}}`, templateTexts[templateID]))(w, r)
	default:
		c.mu.Lock()
		defer c.mu.Unlock()
		respond(200, fmt.Sprintf(`{"data":[%s],"meta":{"total":%d}}`, strings.Join(c.rows, ","), len(c.rows)))(w, r)
	}
}

func (c *oddChat) post(w http.ResponseWriter, r *http.Request) {
	var p qwetty.MessageSendParams
	_ = json.NewDecoder(r.Body).Decode(&p)
	kind, text := string(cmp.Or(p.Type, "TEXT")), p.Content
	if p.TemplateID != "" {
		kind, text = "TEMPLATE", templateTexts[p.TemplateID]
	}
	if !c.unrendered {
		text = strings.NewReplacer("{{name}}", p.Variables["name"], "{{ order }}", p.Variables["order"]).Replace(text)
	}
	fate := postFate{stored: "SENT", status: 201}
	if len(c.fates) > 0 {
		fate, c.fates = c.fates[0], c.fates[1:]
	}
	if fate.stored == "SENT" {
		c.delivered++
	}
	var row string
	switch {
	case fate.after > 0:
		time.AfterFunc(fate.after, func() { c.add(kind, text, fate.stored, 0) })
	case fate.stored != "":
		row = c.add(kind, text, fate.stored, 0)
	}
	respond(fate.status, `{"data":`+row+`}`)(w, r)
}

// client returns a new process on the chat's ledger.
func (c *oddChat) client(t *testing.T) *qwetty.Client {
	if c.ledger == nil {
		c.ledger = qwetty.NewMemoryLedger()
	}
	h := c.serve
	if c.front != nil {
		h = c.front(h)
	}
	transport := testkit.Transport(func(r *http.Request) (*http.Response, error) {
		rec := httptest.NewRecorder()
		h(rec, r)
		return rec.Result(), nil
	})
	return connect(t, "https://qwetty.invalid/api/v1", qwetty.WithHTTPClient(&http.Client{Transport: transport}), qwetty.WithLedger(c.ledger))
}

func (c *oddChat) send(t *testing.T, p qwetty.MessageSendParams) (*qwetty.Message, error) {
	return c.client(t).Messages.SendOnce(t.Context(), "k", "c1", p)
}

// want sends, and checks the advice and how many messages the customer then has.
func (c *oddChat) want(t *testing.T, p qwetty.MessageSendParams, action qwetty.Action, delivered int) {
	t.Helper()
	_, err := c.send(t, p)
	if got := qwetty.Advise(err).Action; got != action || c.delivered != delivered {
		t.Errorf("got %s and %d messages, want %s and %d; the error is %v", got, c.delivered, action, delivered, err)
	}
}

func TestAPendingMessageIsNotJudgedBeforeItsReply(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		c := &oddChat{}
		var requests atomic.Int32
		c.front = func(next http.HandlerFunc) http.HandlerFunc {
			return func(w http.ResponseWriter, r *http.Request) {
				if requests.Add(1) > 1 {
					next(w, r)
					return
				}
				c.add("TEXT", hello.Content, "PENDING", 0)
				time.Sleep(25 * time.Second)
				row := c.amend("PENDING", "FAILED")
				respond(201, `{"data":`+row+`}`)(w, r)
			}
		}
		sender, waiter := c.client(t), c.client(t)
		var wg sync.WaitGroup
		wg.Go(func() {
			time.Sleep(time.Second)
			if _, err := waiter.Messages.SendOnce(t.Context(), "other", "c1", plainTemplate); err != nil {
				t.Error(err)
			}
		})
		if _, err := sender.Messages.SendOnce(t.Context(), "k", "c1", hello); !errors.Is(err, qwetty.ErrSendFailed) {
			t.Errorf("got %v, want ErrSendFailed", err)
		}
		wg.Wait()
	})
}

func TestAnAttachmentThatReadsAsInboundIsNotSentAgain(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		c := &oddChat{fates: []postFate{lostReply}}
		c.front = func(next http.HandlerFunc) http.HandlerFunc {
			return func(w http.ResponseWriter, r *http.Request) {
				next(w, r)
				c.amend(`"senderId":"u"`, `"receivedAt":"2000-01-01T00:00:01Z"`)
			}
		}
		c.want(t, attachment, qwetty.ActionReview, 1)
	})
}

func TestAProxys404IsNoMissingChat(t *testing.T) {
	s := newOnceShop(t)
	s.Handle("POST /chats/{id}/messages", http.NotFoundHandler())
	if _, err := s.send(t.Context(), "k"); errors.Is(err, qwetty.ErrNotFound) || qwetty.Advise(err).Action != qwetty.ActionRetry {
		t.Errorf("got %v, want an error to retry", err)
	}
}

func TestAFailedMessageWasNotSent(t *testing.T) {
	bubble(t, "behind a 502", func(t *testing.T) {
		c := oddChat{fates: []postFate{{stored: "FAILED", status: 502}}}
		c.want(t, hello, qwetty.ActionDone, 1)
	})
	bubble(t, "in a 201", func(t *testing.T) {
		c := oddChat{fates: []postFate{{stored: "FAILED", status: 201}, {stored: "failed", status: 201}}}
		if m, err := c.client(t).Messages.Send(t.Context(), "c1", hello); err != nil || m.Status != qwetty.StatusFailed {
			t.Errorf("Send: got %+v and the error %v, want the message as it came", m, err)
		}
		if _, err := c.send(t, hello); !errors.Is(err, qwetty.ErrSendFailed) || qwetty.Advise(err).Action != qwetty.ActionFail {
			t.Errorf("got %v, want ErrSendFailed", err)
		}
		c.want(t, hello, qwetty.ActionDone, 1)
	})
}

func TestOneWrongClockNeverSendsTwice(t *testing.T) {
	messages := map[string]qwetty.MessageSendParams{"a text": hello, "a plain template": plainTemplate, "a template": shipped, "an attachment": attachment}
	for name, p := range messages {
		for _, skew := range []time.Duration{-15 * time.Hour, -3 * time.Minute, -7 * time.Second, 3 * time.Minute, 7 * time.Hour, 15 * time.Hour} {
			for clock, c := range map[string]*oddChat{
				"the rows'":               {rowSkew: skew},
				"the rows', unrendered":   {rowSkew: skew, unrendered: true},
				"the rows', without Date": {rowSkew: skew, noDate: true},
				"Date's":                  {dateSkew: skew},
			} {
				bubble(t, fmt.Sprint(name, ", ", clock, " by ", skew), func(t *testing.T) {
					c.fates = []postFate{lostReply}
					want := qwetty.ActionReview
					if skew == -7*time.Second && name != "an attachment" {
						want = qwetty.ActionDone
					}
					c.want(t, p, want, 1)
				})
			}
			bubble(t, fmt.Sprint(name, ", a jump by ", skew), func(t *testing.T) {
				c := oddChat{fates: []postFate{lostReply}}
				c.front = func(next http.HandlerFunc) http.HandlerFunc {
					return func(w http.ResponseWriter, r *http.Request) {
						next(w, r)
						c.rowSkew, c.dateSkew = skew, skew
					}
				}
				if _, err := c.send(t, p); c.delivered != 1 {
					t.Errorf("got %d messages and the error %v, want 1", c.delivered, err)
				}
			})
		}
	}
}

func TestAnAnsweredSendShowsTheRowsClock(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		c := oddChat{rowSkew: 7 * time.Hour, fates: []postFate{{stored: "SENT", status: 201}, lostReply}}
		client := c.client(t)
		for _, key := range []string{"a", "b"} {
			_, err := client.Messages.SendOnce(t.Context(), key, "c1", hello)
			must(t, err)
		}
		if c.delivered != 2 {
			t.Errorf("got %d messages, want 2", c.delivered)
		}
	})
}

// cacheOf keeps each reply to a GET under its key. Only an honest cache obeys no-cache, and tells the age.
func cacheOf(key func(*http.Request) string, obeys, tellsAge bool) func(http.HandlerFunc) http.HandlerFunc {
	bodies, storedAt := map[string]string{}, map[string]time.Time{}
	return func(next http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodGet || obeys && r.Header.Get("Cache-Control") == "no-cache" {
				next(w, r)
				return
			}
			k := key(r)
			if time.Since(storedAt[k]) > 10*time.Minute {
				rec := httptest.NewRecorder()
				next(rec, r)
				bodies[k], storedAt[k] = rec.Body.String(), time.Now()
			}
			if tellsAge {
				w.Header().Set("Age", fmt.Sprint(int(time.Since(storedAt[k]).Seconds())))
			}
			respond(200, bodies[k], "Date", time.Now().UTC().Format(http.TimeFormat))(w, r)
		}
	}
}

func TestACacheDoesNotHideALateMessage(t *testing.T) {
	byURL := func(r *http.Request) string { return r.URL.String() }
	byPath := func(r *http.Request) string { return r.URL.Path }
	landsLate := postFate{stored: "SENT", status: 504, after: time.Minute}
	bubble(t, "that obeys no-cache", func(t *testing.T) {
		c := oddChat{fates: []postFate{landsLate}, front: cacheOf(byPath, true, false)}
		c.want(t, hello, qwetty.ActionDone, 1)
	})
	bubble(t, "that only tells the age", func(t *testing.T) {
		c := oddChat{fates: []postFate{landsLate}, front: cacheOf(byPath, false, true)}
		c.want(t, hello, qwetty.ActionRetry, 1)
		time.Sleep(10 * time.Minute)
		c.want(t, hello, qwetty.ActionDone, 1)
	})
	bubble(t, "that does neither, over attempts and processes", func(t *testing.T) {
		c := oddChat{fates: []postFate{lostPOST, lostPOST, landsLate}, front: cacheOf(byURL, false, false)}
		_, err := c.client(t).Chats.ReplyWindow(t.Context(), "c1")
		must(t, err)
		for range 30 {
			_, err = c.client(t).Messages.SendOnce(within(t, 20*time.Second), "k", "c1", hello)
		}
		if err != nil || c.delivered != 1 {
			t.Errorf("got %d messages and the error %v, want 1", c.delivered, err)
		}
	})
}

func TestWhichTemplateIsOurs(t *testing.T) {
	for _, other := range []string{"Budi, your 1 voucher expires.", "Hello Budi, order 11 is on its way.", "Hello 1, order Budi is on its way."} {
		bubble(t, "not an agent's "+other, func(t *testing.T) {
			c := oddChat{fates: []postFate{lostPOST}}
			time.AfterFunc(10*time.Second, func() { c.add("TEMPLATE", other, "SENT", 0) })
			c.want(t, shipped, qwetty.ActionReview, 0)
		})
	}
	for name, unrendered := range map[string]bool{"rendered": false, "unrendered": true} {
		for _, p := range []qwetty.MessageSendParams{plainTemplate, shipped} {
			bubble(t, p.TemplateID+", "+name, func(t *testing.T) {
				c := oddChat{fates: []postFate{lostReply}, unrendered: unrendered}
				c.want(t, p, qwetty.ActionDone, 1)
			})
		}
	}
	bubble(t, "not last month's", func(t *testing.T) {
		c := oddChat{fates: []postFate{lostPOST}}
		c.add("TEMPLATE", "Hello Budi, order 1 is on its way.", "READ", 30*24*time.Hour)
		c.want(t, shipped, qwetty.ActionDone, 1)
	})
	for _, status := range []int{403, 404} {
		bubble(t, fmt.Sprint("none, after a ", status), func(t *testing.T) {
			c := oddChat{fates: []postFate{lostReply}, refuseTemplate: status}
			c.want(t, shipped, qwetty.ActionReview, 1)
		})
	}
	bubble(t, "none, after an hour of 500", func(t *testing.T) {
		c := oddChat{fates: []postFate{lostReply}, refuseTemplate: 500}
		c.want(t, shipped, qwetty.ActionRetry, 1)
		time.Sleep(58 * time.Minute)
		c.want(t, shipped, qwetty.ActionRetry, 1)
		time.Sleep(3 * time.Minute)
		c.want(t, shipped, qwetty.ActionReview, 1)
	})
}

func TestOnlyQwettysOwnRefusalOfTheFinalLookEndsAnAttempt(t *testing.T) {
	for name, c := range map[string]struct {
		refusal http.HandlerFunc
		want    qwetty.Action
		is      error
	}{
		"a proxy's 404":  {respond(404, "<h1>Not Found</h1>"), qwetty.ActionRetry, qwetty.ErrOutcomeUnknown},
		"a proxy's 403":  {respond(403, "<h1>Forbidden</h1>"), qwetty.ActionBlocked, qwetty.ErrForbidden},
		"Chat not found": {respond(404, `{"success":false,"message":"Chat not found"}`), qwetty.ActionReview, qwetty.ErrOutcomeUnknown},
		"Qwetty's 403":   {respond(403, `{"success":false,"message":"Missing permission"}`), qwetty.ActionReview, qwetty.ErrForbidden},
	} {
		refuseFor := func(d time.Duration) *oddChat {
			end := time.Now().Add(d)
			return &oddChat{fates: []postFate{lostReply}, front: func(next http.HandlerFunc) http.HandlerFunc {
				return func(w http.ResponseWriter, r *http.Request) {
					if r.Method == http.MethodGet && time.Now().Before(end) {
						c.refusal(w, r)
						return
					}
					next(w, r)
				}
			}}
		}
		bubble(t, name+" for a minute", func(t *testing.T) { refuseFor(time.Minute).want(t, hello, qwetty.ActionDone, 1) })
		bubble(t, name+" for an hour", func(t *testing.T) {
			chat := refuseFor(time.Hour)
			if _, err := chat.send(t, hello); qwetty.Advise(err).Action != c.want || !errors.Is(err, c.is) || errors.Is(err, qwetty.ErrNotFound) {
				t.Errorf("got %v, want %s and %v, and not ErrNotFound", err, c.want, c.is)
			}
			time.Sleep(time.Hour)
			if c.want == qwetty.ActionReview {
				chat.want(t, hello, qwetty.ActionReview, 1)
			} else {
				chat.want(t, hello, qwetty.ActionDone, 1)
			}
		})
	}
}

func TestAKeyIsRememberedFor100Days(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		var c oddChat
		c.want(t, hello, qwetty.ActionDone, 1)
		time.Sleep(100*24*time.Hour - time.Second)
		c.want(t, hello, qwetty.ActionDone, 1)
	})
}

func TestAnUnknownOutcomeSaysWhereToLook(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		c := oddChat{fates: []postFate{lostPOST}}
		time.AfterFunc(time.Minute, func() { c.add("TEXT", "Hi there", "SENT", 0) })
		want := qwetty.UnknownOutcomeError{ChatID: "c1", AttemptedAt: time.Now().UTC(), MessageID: "m1"}
		for i := range 3 {
			_, err := c.send(t, hello)
			if got := as[*qwetty.UnknownOutcomeError](t, err); *got != want {
				t.Errorf("call %d: got %+v, want %+v", i, *got, want)
			}
			_, err = c.client(t).Messages.SendOnce(t.Context(), fmt.Sprint("later ", i), "c1", hello)
			must(t, err)
		}
	})
}
