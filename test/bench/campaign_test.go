package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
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

// A campaignShop has a list in random order, of which 30% have no chat. It belongs inside synctest.
type campaignShop struct {
	phoneShop
	t        *testing.T
	ledger   qwetty.Ledger
	list     []campaign.Recipient
	withChat int
}

func newCampaignShop(t *testing.T, recipients int) *campaignShop {
	s := &campaignShop{t: t, ledger: qwetty.NewMemoryLedger(), withChat: recipients * 7 / 10}
	s.phoneShop = newPhoneShop(t, s.withChat, false)
	s.AddTemplate(qwetty.Template{ID: "offer", Content: "Hello, {{name}}."})
	for _, i := range rand.New(rand.NewPCG(2, 0)).Perm(recipients) {
		s.list = append(s.list, campaign.Recipient{Phone: phoneOf(i), Variables: map[string]string{"name": "Ana"}})
	}
	return s
}

// open is the start of a new process.
func (s *campaignShop) open(template string) (*campaign.Campaign, error) {
	limiter := qwetty.NewSharedLimiter(s.ledger, "shop", 60, time.Minute)
	client := s.Client(qwetty.WithLedger(s.ledger), qwetty.WithLimiter(limiter), qwetty.WithHTTPClient(testkit.Distant(s.Transport(), 1)))
	return campaign.New(s.t.Context(), client, campaign.Config{Key: "spring", Template: template}, s.list)
}

// A campaignRun is what one process has planned and done.
type campaignRun struct {
	plan     campaign.Plan
	requests int // of Run
	took     time.Duration
	counts   map[campaign.Status]int
}

// run plans a campaign and runs it, for at most this long. It must end with wantErr.
func (s *campaignShop) run(limit time.Duration, wantErr error) campaignRun {
	c, err := s.open("offer")
	if err != nil {
		s.t.Fatal(err)
	}
	plan, err := c.Plan(s.t.Context())
	if err != nil {
		s.t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(s.t.Context(), limit)
	defer cancel()
	r := campaignRun{plan: plan, counts: map[campaign.Status]int{}}
	start, before := time.Now(), len(s.Requests())
	var stopped error
	for result, err := range c.Run(ctx) {
		stopped = err
		r.counts[result.Status]++
	}
	r.requests, r.took = len(s.Requests())-before, time.Since(start)
	if !errors.Is(stopped, wantErr) {
		s.t.Errorf("the run ended with %v, want %v", stopped, wantErr)
	}
	return r
}

// finish runs a campaign to its end, and checks that everyone with a chat has one message.
func (s *campaignShop) finish() campaignRun {
	r := s.run(24*time.Hour, nil)
	chats := map[string]bool{}
	for _, sent := range s.Sent() {
		chats[sent.ChatID] = true
	}
	if len(s.Sent()) != s.withChat || len(chats) != s.withChat || r.counts[campaign.Sent] != s.withChat {
		s.t.Errorf("got %v, and %d messages in %d chats; want %d of each", r.counts, len(s.Sent()), len(chats), s.withChat)
	}
	return r
}

// percentOff returns how far a plan is from the truth, rounded up.
func percentOff(planned, actual int) int {
	return (100*max(planned-actual, actual-planned) + actual - 1) / actual
}

func TestCampaignTable(t *testing.T) {
	n := 300
	if *fullSize {
		n = 3000
	}
	healthyGoal := n * 2199 / 3000 * 101 / 100 // within 1% of a plain loop over Notify, which took 2,199 for 3,000
	out := table(t, fmt.Sprintf("%d recipients, %d without a chat\tMeasured\tAt most", n, n*3/10))
	report := func(name string, got, goal int) {
		fmt.Fprintf(out, "%s\t%d\t%d\n", name, got, goal)
		if got > goal {
			t.Errorf("%s: %d, want at most %d", name, got, goal)
		}
	}
	reportPlan := func(name string, r campaignRun) {
		report(fmt.Sprintf("%s: %% between %d requests and the plan's %d", name, r.requests, r.plan.Requests), percentOff(r.plan.Requests, r.requests), 15)
	}
	inShop := func(f func(*testing.T, *campaignShop)) {
		synctest.Test(t, func(t *testing.T) { f(t, newCampaignShop(t, n)) })
	}

	for _, c := range []struct {
		name, template string
		want           error
	}{
		{"Requests with a wrong template id", "ofer", qwetty.ErrNotFound},
		{"Requests with a missing variable", "voucher", qwetty.ErrValidation},
	} {
		inShop(func(t *testing.T, s *campaignShop) {
			s.AddTemplate(qwetty.Template{ID: "voucher", Content: "{{name}}, use {{code}}."})
			if _, err := s.open(c.template); !errors.Is(err, c.want) {
				t.Errorf("%s: got %v, want %v", c.name, err, c.want)
			}
			report(c.name, len(s.Requests()), 4)
		})
	}

	inShop(func(t *testing.T, s *campaignShop) {
		page, err := s.client.Chats.List(t.Context(), qwetty.ListParams{Limit: 1})
		if err != nil {
			t.Fatal(err)
		}
		s.AddChannel(qwetty.Channel{ID: page.Items[0].ChannelID, Type: qwetty.ChannelWhatsApp, State: qwetty.ChannelDisconnected})
		report("Requests with a disconnected channel", s.run(time.Hour, campaign.ErrRefused).requests, 59)
	})
	inShop(func(_ *testing.T, s *campaignShop) {
		s.Handle("POST /chats/{id}/messages", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusBadRequest)
			_, _ = io.WriteString(w, `{"success":false,"message":"The template is paused"}`)
		}))
		report("Requests with a paused template", s.run(time.Hour, campaign.ErrRefused).requests, 59)
	})

	inShop(func(_ *testing.T, s *campaignShop) {
		r := s.finish()
		report("Requests of a healthy run", r.requests, healthyGoal)
		reportPlan("The same", r)
		report(fmt.Sprintf("The same: %% between %v and the plan's %v", r.took.Round(time.Second), r.plan.Duration), percentOff(int(r.plan.Duration.Seconds()), int(r.took.Seconds())), 15)
	})
	for _, percent := range []int{10, 50, 90} {
		inShop(func(_ *testing.T, s *campaignShop) {
			s.run(time.Duration(s.withChat*percent/100)*time.Second, context.DeadlineExceeded)
			time.Sleep(time.Hour)
			reportPlan(fmt.Sprintf("A resume after about %d%%", percent), s.finish())
		})
	}

	inShop(func(_ *testing.T, s *campaignShop) {
		begins := time.Now().Add(time.Duration(n/4) * time.Second)
		var meanwhile atomic.Int64
		s.OnRequest(func(r mock.Request) {
			if r.Time.After(begins) && r.Time.Before(begins.Add(30*time.Minute)) {
				meanwhile.Add(1)
				s.Fail(r.Op, mock.Status(http.StatusBadGateway))
			}
		})
		r := s.finish()
		report("Left without the message by an outage of 30 minutes", s.withChat-r.counts[campaign.Sent], 0)
		report("The same: requests meanwhile", int(meanwhile.Load()), 5*30)
	})

	var file strings.Builder
	file.WriteString("phone,name\n")
	names := map[int]string{n / 3: `"Ana`, n / 2: `Ana"`}
	for line := 2; line <= n+1; line++ {
		fmt.Fprintf(&file, "%s,%s\n", phoneOf(line), cmp.Or(names[line], "Ana"))
	}
	list, err := campaign.ReadCSV(strings.NewReader(file.String()))
	if err == nil || !strings.Contains(err.Error(), fmt.Sprintf("line %d ", n/3)) {
		t.Errorf("two stray quotes: got %v, want the line of the first", err)
	}
	report("Recipients of a file with two stray quotes", len(list), 0)
}
