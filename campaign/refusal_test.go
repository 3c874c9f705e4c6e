package campaign_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"testing"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/campaign"
)

func TestARunStopsIfEverybodyIsRefused(t *testing.T) {
	for name, c := range map[string]struct {
		channel string
		answer  func() *http.Response
		cause   error
	}{
		"a disconnected channel": {disconnected, func() *http.Response { return nil }, qwetty.ErrChannelDisconnected},
		"a paused template":      {connected, func() *http.Response { return failure(400) }, qwetty.ErrValidation},
		"a deleted template": {connected, func() *http.Response {
			return reply(404, `{"success":false,"message":"Template not found"}`)
		}, campaign.ErrRefused},
		"the status FAILED": {connected, func() *http.Response {
			return reply(201, `{"success":true,"data":{"id":"m1","status":"FAILED"}}`)
		}, qwetty.ErrSendFailed},
	} {
		inShop(t, name, func(t *testing.T, s *shop) {
			// Rows that are done or have no chat are no evidence, also where the probes fall.
			s.add(20, connected)
			s.finish(counts{campaign.Sent: 20})
			s.add(30, c.channel)
			s.add(30, noChat)
			s.intercept = func(r *http.Request) *http.Response {
				if r.Method == http.MethodPost {
					return c.answer()
				}
				return nil
			}
			o := s.run(t.Context(), s.campaign(s.client()))
			if !errors.Is(o.err, campaign.ErrRefused) || !errors.Is(o.err, c.cause) || o.counts[campaign.Failed] != 10 {
				t.Errorf("got %v and error %v, want 10 failed, ErrRefused and %v", o.counts, o.err, c.cause)
			}
			s.atMost("requests", o.requests, 25)

			s.cfg.TryAll = true
			s.finish(counts{campaign.Sent: 20, campaign.Failed: 30, campaign.NoChat: 30})

			s.intercept = nil
			s.AddChannel(qwetty.Channel{ID: disconnected, Type: qwetty.ChannelWhatsApp, State: qwetty.ChannelConnected})
			s.finish(counts{campaign.Sent: 50, campaign.NoChat: 30})
		})
	}

	inShop(t, "with nobody left there is no error", func(_ *testing.T, s *shop) {
		s.add(10, disconnected)
		s.finish(counts{campaign.Failed: 10})
	})
}

func TestARefusedStretchKeepsNobodyOut(t *testing.T) {
	n := size(15, 200)
	for name, stretches := range map[string][]string{
		"at the beginning":     {disconnected, connected},
		"most of the list":     {disconnected, disconnected, disconnected, connected},
		"at the end":           {connected, disconnected},
		"at both ends":         {disconnected, connected, disconnected},
		"before chatless rows": {disconnected, connected, noChat},
	} {
		inShop(t, name, func(t *testing.T, s *shop) {
			for _, channel := range stretches {
				s.add(n, channel)
			}
			o := s.run(t.Context(), s.campaign(s.client()))
			if o.counts[campaign.Sent] != n || o.err != nil && !errors.Is(o.err, campaign.ErrRefused) {
				t.Errorf("got %v and error %v, want %d sent", o.counts, o.err, n)
			}
		})
	}

	inShop(t, "on a resume, where the refused come first", func(t *testing.T, s *shop) {
		s.add(n, disconnected)
		s.add(n, connected)
		s.run(t.Context(), s.campaign(s.client()))
		s.add(3, connected)
		if o := s.run(t.Context(), s.campaign(s.client())); o.counts[campaign.Sent] != n+3 {
			t.Errorf("got %v and error %v, want %d sent", o.counts, o.err, n+3)
		}
	})
}

// The probes are random, so a run may stop by chance. That must be rare.
func TestAHalfRefusedListRarelyStopsEarly(t *testing.T) {
	lists, stops := size(3, 60), 0
	for seed := range lists {
		inShop(t, fmt.Sprint(seed), func(t *testing.T, s *shop) {
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			for range size(40, 150) {
				s.add(1, []string{connected, disconnected}[random.IntN(2)])
			}
			if s.run(t.Context(), s.campaign(s.client())).err != nil {
				stops++
			}
		})
	}
	if stops > 1+lists/30 {
		t.Errorf("%d of %d runs stopped early", stops, lists)
	}
}
