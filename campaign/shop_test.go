package campaign_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/campaign"
	"github.com/qwetty-go/qwetty/internal/testkit"
	"github.com/qwetty-go/qwetty/mock"
)

// size returns the first number under -short.
func size(short, long int) int {
	if testing.Short() {
		return short
	}
	return long
}

type counts = map[campaign.Status]int

// A shop is a distant mock with a list of recipients, and a ledger that all its clients share.
type shop struct {
	*mock.Server
	t      *testing.T
	ledger *faultyLedger
	cfg    campaign.Config
	list   []campaign.Recipient
	// intercept may answer a request in place of the mock, or return nil.
	intercept func(*http.Request) *http.Response
	requests  atomic.Int64 // also those that were intercepted
}

// inShop runs f in synctest, which also fails if a goroutine is left.
func inShop(t *testing.T, name string, f func(*testing.T, *shop)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			s := &shop{Server: mock.New(t, mock.WithoutTimeSkip()), t: t, ledger: &faultyLedger{Ledger: qwetty.NewMemoryLedger()}}
			s.cfg = campaign.Config{Key: "spring", Template: "welcome"}
			s.AddTemplate(qwetty.Template{ID: "t1", Name: "welcome", Language: "en", Content: "Welcome, {{name}}."})
			s.AddChannel(qwetty.Channel{ID: connected, Type: qwetty.ChannelWhatsApp})
			s.AddChannel(qwetty.Channel{ID: disconnected, Type: qwetty.ChannelWhatsApp, State: qwetty.ChannelDisconnected})
			f(t, s)
		})
	})
}

// Where a recipient's chat is.
const (
	connected    = "connected"
	disconnected = "disconnected"
	noChat       = ""
)

func phoneOf(line int) string { return fmt.Sprintf("62812%07d", line) }

func chatOf(line int) string { return fmt.Sprint("chat", line) }

// add appends n recipients to the list. Their lines count from 1.
func (s *shop) add(n int, channel string) {
	for range n {
		line := len(s.list) + 1
		s.list = append(s.list, campaign.Recipient{Phone: phoneOf(line), Variables: map[string]string{"name": fmt.Sprint("Customer ", line)}, Line: line})
		if channel != noChat {
			s.addChat(line, channel)
		}
	}
}

func (s *shop) addChat(line int, channel string) {
	at := time.Now().AddDate(-1, 0, 0).Add(time.Duration(line) * time.Minute)
	s.AddChat(qwetty.Chat{ID: chatOf(line), PlatformID: phoneOf(line), ChannelID: channel, CreatedAt: at, UpdatedAt: at})
}

// client returns the client of a new process.
func (s *shop) client(opts ...qwetty.Option) *qwetty.Client {
	server := testkit.Transport(func(r *http.Request) (*http.Response, error) {
		s.requests.Add(1)
		if s.intercept != nil {
			if reply := s.intercept(r); reply != nil {
				return reply, nil
			}
		}
		return s.Transport().RoundTrip(r)
	})
	own := []qwetty.Option{qwetty.WithLedger(s.ledger), qwetty.WithLogger(slog.New(slog.DiscardHandler)), qwetty.WithHTTPClient(testkit.Distant(server, 1))}
	return s.Client(append(own, opts...)...)
}

func reply(status int, body string) *http.Response {
	header := http.Header{"Content-Type": {"application/json"}}
	return &http.Response{StatusCode: status, Header: header, Body: io.NopCloser(strings.NewReader(body))}
}

func failure(status int) *http.Response {
	return reply(status, fmt.Sprintf(`{"success":false,"message":%q}`, http.StatusText(status)))
}

func (s *shop) campaign(client *qwetty.Client) *campaign.Campaign {
	s.t.Helper()
	c, err := campaign.New(s.t.Context(), client, s.cfg, s.list)
	if err != nil {
		s.t.Fatal(err)
	}
	return c
}

func (s *shop) plan(c *campaign.Campaign) campaign.Plan {
	s.t.Helper()
	plan, err := c.Plan(s.t.Context())
	if err != nil {
		s.t.Fatal(err)
	}
	return plan
}

// An outcome is all that a run has yielded.
type outcome struct {
	results  []campaign.Result
	counts   counts
	err      error
	requests int
	took     time.Duration
}

// run runs a campaign to its end, and checks what every run promises.
func (s *shop) run(ctx context.Context, c *campaign.Campaign) outcome {
	s.t.Helper()
	o := outcome{counts: counts{}}
	start, before := time.Now(), s.requests.Load()
	seen := map[int]bool{}
	for r, err := range c.Run(ctx) {
		if o.err != nil {
			s.t.Errorf("got %+v after the error %v", r, o.err)
		}
		if err != nil {
			o.err = err
			continue
		}
		isSent, hasCause := r.Status == campaign.Sent, r.Status != campaign.Sent && r.Status != campaign.Pending
		if seen[r.Line] || (r.Message != nil) != isSent || (r.Err != nil) != hasCause {
			s.t.Errorf("got %+v, which is a second result or does not fit its status", r)
		}
		seen[r.Line] = true
		o.results = append(o.results, r)
		o.counts[r.Status]++
	}
	o.took, o.requests = time.Since(start), int(s.requests.Load()-before)
	if len(seen) != len(s.list) || (o.err != nil) != (o.counts[campaign.Pending] > 0) {
		s.t.Errorf("got %v and error %v, want %d results, and an error only with a pending one", o.counts, o.err, len(s.list))
	}
	received := s.received()
	for _, r := range o.results {
		if r.Status == campaign.Sent && !received[r.Message.ChatID] {
			s.t.Errorf("line %d counts as sent, and its chat has no message", r.Line)
		}
	}
	return o
}

// finish runs the campaign in a new process, and checks that it ends with these counts.
func (s *shop) finish(want counts) outcome {
	s.t.Helper()
	o := s.run(s.t.Context(), s.campaign(s.client()))
	s.expect(o, want, nil)
	return o
}

func (s *shop) expect(o outcome, want counts, wantErr error) {
	s.t.Helper()
	if !maps.Equal(o.counts, want) || !errors.Is(o.err, wantErr) {
		s.t.Errorf("got %v and error %v, want %v and %v", o.counts, o.err, want, wantErr)
	}
}

// received returns the chats that have a message, and checks that none has two.
func (s *shop) received() map[string]bool {
	s.t.Helper()
	chats := map[string]bool{}
	for _, sent := range s.Sent() {
		if chats[sent.ChatID] {
			s.t.Errorf("%s got the message twice", sent.ChatID)
		}
		chats[sent.ChatID] = true
	}
	return chats
}

func (s *shop) atMost(what string, got, limit int) {
	s.t.Helper()
	s.t.Logf("%s: %d", what, got)
	if got > limit {
		s.t.Errorf("%s: got %d, want at most %d", what, got, limit)
	}
}

// A faultyLedger fails its reads or its writes on demand.
type faultyLedger struct {
	qwetty.Ledger
	failsReads, failsWrites atomic.Bool
	failures                atomic.Int64
}

var errLedgerDown = errors.New("the database is down")

func (l *faultyLedger) Get(ctx context.Context, key string) ([]byte, error) {
	if l.failsReads.Load() {
		l.failures.Add(1)
		return nil, errLedgerDown
	}
	return l.Ledger.Get(ctx, key)
}

func (l *faultyLedger) Swap(ctx context.Context, key string, old, next []byte, keep time.Duration) (bool, error) {
	if l.failsWrites.Load() {
		l.failures.Add(1)
		return false, errLedgerDown
	}
	return l.Ledger.Swap(ctx, key, old, next, keep)
}

func (l *faultyLedger) setDown(isDown bool) {
	l.failsReads.Store(isDown)
	l.failsWrites.Store(isDown)
}
