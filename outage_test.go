package qwetty_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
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

func (s *script) sendToNewChat(ctx context.Context, opts ...qwetty.RequestOption) error {
	_, err := s.Messages.Send(ctx, fmt.Sprint("c", rand.Uint64()), hello, opts...)
	return err
}

func TestAnOutageLeavesFewSendsInDoubt(t *testing.T) {
	for _, maxWait := range []time.Duration{2 * time.Minute, time.Hour} {
		bubble(t, fmt.Sprint("WithMaxWait ", maxWait), func(t *testing.T) {
			l := newLoad(t, mock.WithWindow(mock.SlidingWindow))
			over := time.Now().Add(10 * time.Minute)
			gateway := testkit.Transport(func(r *http.Request) (*http.Response, error) {
				if time.Now().Before(over) {
					return &http.Response{StatusCode: http.StatusBadGateway, Body: http.NoBody}, nil
				}
				return l.Transport().RoundTrip(r)
			})
			l.client = l.Client(qwetty.WithHTTPClient(testkit.Distant(gateway, 1)), qwetty.WithMaxWait(maxWait))
			for range 1000 {
				l.wg.Go(func() {
					_, err := l.client.Messages.Send(t.Context(), l.AddChat(qwetty.Chat{}).ID, hello)
					l.count(err)
					if err != nil && !errors.Is(err, qwetty.ErrOutcomeUnknown) {
						wantRefusal(t, err, "outage")
					}
				})
			}
			l.wg.Wait()
			unknown := int(l.unknown.Load())
			t.Logf("%d unknown, %d sent", unknown, len(l.Sent()))
			if unknown > 80 || maxWait == time.Hour && len(l.Sent()) != 1000-unknown {
				t.Errorf("%d unknown and %d sent; want at most 80, and all others sent if they may wait", unknown, len(l.Sent()))
			}
		})
	}
}

func TestTheHold(t *testing.T) {
	unlimited := qwetty.WithoutRateLimit()
	trip := func(t *testing.T, s *script, opts ...qwetty.RequestOption) {
		for range 3 {
			_ = s.sendToNewChat(t.Context(), opts...)
		}
	}
	isHeld := func(t *testing.T, s *script, opts ...qwetty.RequestOption) bool {
		before := len(s.requests)
		_ = s.sendToNewChat(t.Context(), append(opts, qwetty.WithMaxWait(0), oneAttempt)...)
		return len(s.requests) == before
	}
	bubble(t, "pauses double up to a minute, and each reaches the hooks", func(t *testing.T) {
		s := always(t, badGateway, unlimited)
		for range 11 {
			_ = s.sendToNewChat(t.Context())
		}
		var got []string
		for i, w := range s.waits {
			got = append(got, fmt.Sprint(w.Reason, " ", s.requests[i+3].at.Sub(s.requests[i+2].at).Seconds()))
		}
		if want := "outage 1,outage 2,outage 4,outage 8,outage 16,outage 32,outage 60,outage 60"; strings.Join(got, ",") != want {
			t.Errorf("waits %v, want %s", got, want)
		}
	})
	bubble(t, "reads pass, and release nothing", func(t *testing.T) {
		s := play(t, then(badGateway, badGateway, badGateway, ok), unlimited)
		trip(t, s)
		var wg sync.WaitGroup
		inOrder(&wg, func() { _ = s.sendToNewChat(t.Context()) })
		must(t, s.get(within(t, ms)))
		wantRefusal(t, s.sendToNewChat(within(t, 1500*ms)), "outage")
		wg.Wait()
	})
	for name, c := range map[string]struct {
		probe    http.HandlerFunc
		released bool
	}{
		"a success":       {ok, true},
		"a final refusal": {respond(400, ""), true},
		"a 429":           {respond(429, ""), false},
		"an invited 503":  {respond(503, `{"success":false}`, "Retry-After", "0"), false},
	} {
		bubble(t, name+" as the probe", func(t *testing.T) {
			s := play(t, then(badGateway, badGateway, badGateway, c.probe, ok), unlimited)
			trip(t, s)
			_ = s.sendToNewChat(t.Context(), oneAttempt)
			if held := isHeld(t, s); held == c.released {
				t.Errorf("after the probe: got held: %t, want %t", held, !c.released)
			}
		})
	}
	bubble(t, "one probe at a time, and its success frees all", func(t *testing.T) {
		s := play(t, then(badGateway, badGateway, badGateway, slow(5*time.Second, ok)), unlimited)
		trip(t, s)
		start := time.Now()
		var wg sync.WaitGroup
		inOrder(&wg, slices.Repeat([]func(){func() { _ = s.sendToNewChat(t.Context()) }}, 10)...)
		wg.Wait()
		between(t, "the second send", s.requests[4].at.Sub(start), 6*time.Second, 6*time.Second)
		between(t, "the last send", s.requests[12].at.Sub(start), 6*time.Second, 6*time.Second)
	})
	bubble(t, "it counts calls, not attempts", func(t *testing.T) {
		s := always(t, badGateway, unlimited)
		_ = s.sendToNewChat(t.Context(), qwetty.WithAtLeastOnce())
		if isHeld(t, s) {
			t.Error("after five attempts of one call: got a hold, want none")
		}
	})
	for cutAfter, want := range map[time.Duration]bool{time.Second: false, 3 * time.Second: true} {
		bubble(t, fmt.Sprint("calls cut off after ", cutAfter), func(t *testing.T) {
			s := always(t, slow(time.Hour, ok), unlimited)
			for range 3 {
				_ = s.sendToNewChat(within(t, cutAfter))
			}
			if held := isHeld(t, s); held != want {
				t.Errorf("held: %t, want %t", held, want)
			}
		})
	}
	bubble(t, "a failing campaign holds only itself", func(t *testing.T) {
		s := play(t, then(badGateway, badGateway, badGateway, ok), unlimited)
		trip(t, s, low)
		direct, bulk := isHeld(t, s), isHeld(t, s, low)
		if direct || !bulk {
			t.Errorf("got direct held: %t and low priority held: %t, want only low priority held", direct, bulk)
		}
	})
	bubble(t, "failing direct sends hold the campaign, whose success frees them", func(t *testing.T) {
		s := play(t, then(badGateway, badGateway, badGateway, ok), unlimited)
		trip(t, s)
		before := isHeld(t, s, low)
		must(t, s.sendToNewChat(t.Context(), low))
		if after := isHeld(t, s); !before || after {
			t.Errorf("got held before the success: %t and after it: %t, want only before", before, after)
		}
	})
}

func TestWhatDoesNotHoldSends(t *testing.T) {
	for name, fail := range map[string]func(*script) error{
		"one chat that keeps failing": func(s *script) error { return s.send(context.Background()) },
		"another route": func(s *script) error {
			return s.Do(context.Background(), http.MethodPost, "/contacts", map[string]string{"name": "Ani"}, nil)
		},
	} {
		bubble(t, name, func(t *testing.T) {
			s := play(t, append(slices.Repeat(then(respond(500, "")), 10), ok))
			for range 10 {
				if err := fail(s); !errors.Is(err, qwetty.ErrOutcomeUnknown) {
					t.Fatalf("got %v, want an unknown outcome", err)
				}
			}
			must(t, s.sendToNewChat(t.Context(), qwetty.WithMaxWait(0)))
		})
	}
}

// Twenty chats always answer 500, and a queue repeats their jobs for three hours.
func TestBrokenChatsDoNotLockOutHealthyOnes(t *testing.T) {
	if testing.Short() {
		t.Skip("a long run")
	}
	const short, long = 5 * time.Second, 10 * time.Minute
	for _, deadlines := range []struct{ healthy, broken time.Duration }{{short, short}, {short, long}, {long, short}, {long, long}} {
		bubble(t, fmt.Sprintf("with the deadlines %v", []time.Duration{deadlines.healthy, deadlines.broken}), func(t *testing.T) {
			l := newLoad(t)
			l.end = time.Now().Add(3 * time.Hour)
			gateway := testkit.Transport(func(r *http.Request) (*http.Response, error) {
				if strings.Contains(r.URL.Path, "broken") {
					return &http.Response{StatusCode: http.StatusInternalServerError, Body: http.NoBody}, nil
				}
				return l.Transport().RoundTrip(r)
			})
			l.client = l.Client(qwetty.WithHTTPClient(testkit.Distant(gateway, 1)))
			for i := range 20 {
				l.repeat(1, func() error {
					time.Sleep(time.Duration(45+i) * time.Second)
					_, _ = l.client.Messages.Send(within(t, deadlines.broken), fmt.Sprint("broken", i), hello)
					return nil
				})
			}
			healthy := l.arrive(func() time.Duration { return 10 * time.Second }, func() error {
				_, err := l.client.Messages.Send(within(t, deadlines.healthy), l.AddChat(qwetty.Chat{}).ID, hello)
				return err
			})
			t.Logf("%d of %d were refused", l.failed.Load(), len(healthy))
			if refused := int(l.failed.Load()); refused*100 >= len(healthy) {
				t.Errorf("%d of %d sends to healthy chats were refused, want under 1%%", refused, len(healthy))
			}
		})
	}
}
