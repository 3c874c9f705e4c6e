package campaign_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/campaign"
	"github.com/qwetty-go/qwetty/mock"
)

func (s *shop) expectPlan(p campaign.Plan, done, toSend, noChat int) {
	s.t.Helper()
	if p.Done != done || p.ToSend != toSend || p.NoChat != noChat || p.Duration != time.Duration(p.Requests)*time.Second {
		s.t.Errorf("got %+v, want %d done, %d to send, %d without a chat, and a second for each request", p, done, toSend, noChat)
	}
}

func TestPlan(t *testing.T) {
	inShop(t, "it finds the chats that a run finds", func(t *testing.T, s *shop) {
		s.add(6, noChat)
		s.AddChat(qwetty.Chat{PlatformID: phoneOf(1) + "@c.us", ChannelID: connected})
		s.AddChat(qwetty.Chat{PlatformID: "+" + phoneOf(2), ChannelID: connected})
		s.AddChat(qwetty.Chat{PlatformID: phoneOf(2), ChannelID: connected})
		s.AddChat(qwetty.Chat{PlatformID: phoneOf(3) + ":7@s.whatsapp.net", ChannelID: connected})
		s.AddChat(qwetty.Chat{PlatformID: phoneOf(4) + "@g.us", ChannelID: connected})
		s.AddChat(qwetty.Chat{PlatformID: phoneOf(5), Channel: &qwetty.Channel{Type: qwetty.ChannelInstagram}})
		for i := range s.list {
			s.list[i].Phone = "+" + s.list[i].Phone
		}
		c := s.campaign(s.client(qwetty.WithCountryCode("1"))) // which must not be put before an id
		s.expectPlan(s.plan(c), 0, 3, 3)
		s.AssertSent(t)
		s.expect(s.run(t.Context(), c), counts{campaign.Sent: 3, campaign.NoChat: 3}, nil)
	})

	inShop(t, "with nobody left it makes no request", func(_ *testing.T, s *shop) {
		s.add(3, connected)
		s.finish(counts{campaign.Sent: 3})
		c := s.campaign(s.client())
		before := len(s.Requests())
		plan := s.plan(c)
		s.expectPlan(plan, 3, 0, 0)
		s.atMost("requests, made and planned", len(s.Requests())-before+plan.Requests, 0)
	})

	inShop(t, "a short list does not pay for a crawl", func(_ *testing.T, s *shop) {
		s.add(2, noChat)
		for line := 100; line < 400; line++ {
			s.addChat(line, connected)
		}
		c := s.campaign(s.client())
		before := len(s.Requests())
		s.expectPlan(s.plan(c), 0, 2, 0)
		s.atMost("requests", len(s.Requests())-before, 1)
	})

	inShop(t, "it spends no budget, and says what is missing", func(t *testing.T, s *shop) {
		s.add(20, connected)
		client := s.client(qwetty.WithLowPriorityBudget(8))
		plan := s.plan(s.campaign(client))
		left, err := client.LowPriorityBudgetLeft(t.Context())
		if err != nil || left != 8 || plan.OverBudget != plan.Requests-8 {
			t.Errorf("got %+v, a budget of %d and error %v; want all but 8 over a budget of 8", plan, left, err)
		}
		for _, enough := range []*qwetty.Client{s.client(), s.client(qwetty.WithLowPriorityBudget(plan.Requests))} {
			s.atMost("over the budget", s.plan(s.campaign(enough)).OverBudget, 0)
		}
	})

	inShop(t, "a send in doubt is still to do", func(t *testing.T, s *shop) {
		s.add(1, connected)
		s.Fail(mock.SendMessage, mock.Status(502))
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		c := s.campaign(s.client())
		s.expect(s.run(ctx, c), counts{campaign.Pending: 1}, context.DeadlineExceeded)
		s.expectPlan(s.plan(c), 0, 1, 0)
	})

	inShop(t, "a failure gives no plan", func(t *testing.T, s *shop) {
		s.add(3, connected)
		c := s.campaign(s.client())
		s.Fail(mock.ListChats, mock.Status(401))
		if _, err := c.Plan(t.Context()); !errors.Is(err, qwetty.ErrUnauthorized) {
			t.Errorf("got %v, want the server's error", err)
		}
		s.ledger.setDown(true)
		if _, err := c.Plan(t.Context()); !errors.Is(err, errLedgerDown) || qwetty.Advise(err).Action != qwetty.ActionRetry {
			t.Errorf("got %v, want the ledger's error, advised as a retry", err)
		}
	})
}
