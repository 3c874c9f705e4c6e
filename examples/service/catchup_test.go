package main

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
	"github.com/qwetty-go/qwetty/mock"
)

// missMessages makes that many new customers write while the shop is down, and returns the answers that they need.
func (f *fixture) missMessages(customers int) (answers []mock.Sent) {
	if err := f.db.migrate(f.t.Context()); err != nil { // as the first start does
		f.t.Fatal(err)
	}
	f.Advance(time.Minute)
	for n := range customers {
		chatID := f.addCustomer(fmt.Sprint(6281200000000+n), time.Hour)
		f.Advance(time.Second)
		f.Receive(chatID, "Anyone?")
		answers = append(answers, text(chatID, answer))
	}
	return answers
}

func TestTheCatchUpGoesOnPastFailuresAndTriesThemAgain(t *testing.T) {
	for _, status := range []int{400, 500} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			f := newFixture(t)
			answers := f.missMessages(6)
			unreadable, unqueued := []string{answers[0].ChatID, answers[5].ChatID}, []string{answers[1].ChatID, answers[4].ChatID}
			f.exec(fmt.Sprintf(`CREATE TRIGGER refuse BEFORE INSERT ON river_job WHEN new.kind = 'message' AND new.args ->> 'ChatID' IN ('%s', '%s')
				BEGIN SELECT raise(FAIL, 'refused'); END`, unqueued[0], unqueued[1]))
			var isRepaired atomic.Bool
			f.start(qwetty.WithMaxAttempts(1), qwetty.WithHTTPClient(&http.Client{Transport: testkit.Transport(func(r *http.Request) (*http.Response, error) {
				if !isRepaired.Load() && slices.ContainsFunc(unreadable, func(id string) bool { return strings.Contains(r.URL.Path, id+"/") }) {
					return &http.Response{StatusCode: status, Header: http.Header{}, Body: http.NoBody, Request: r}, nil
				}
				return f.Transport().RoundTrip(r)
			})}))

			const report = "the catch-up failed in some chats"
			if !testkit.Eventually(func() bool { return len(f.Sent()) == 2 && strings.Contains(f.log.String(), report) }) {
				t.Fatalf("got %d answers, want 2 and a report:\n%s", len(f.Sent()), f.log)
			}
			_, line, _ := strings.Cut(f.log.String(), report)
			line, _, _ = strings.Cut(line, "\n")
			for _, chatID := range slices.Concat(unreadable, unqueued) {
				if !strings.Contains(line, "chat "+chatID) {
					t.Errorf("the report %s does not name %s", line, chatID)
				}
			}

			f.awaitRetries(4)
			isRepaired.Store(true)
			f.exec(`DROP TRIGGER refuse`)
			testkit.Eventually(func() bool {
				f.wake()
				return len(f.Sent()) >= len(answers)
			})
			f.wantSent(answers...)
		})
	}
}

func TestTheCatchUpWaitsWhenTheServerGoesDownInTheMiddle(t *testing.T) {
	f := newFixture(t)
	answers := f.missMessages(6)
	var isDown, isRepaired atomic.Bool
	var refused atomic.Int64
	f.start(qwetty.WithMaxAttempts(1), qwetty.WithHTTPClient(&http.Client{Transport: testkit.Transport(func(r *http.Request) (*http.Response, error) {
		if strings.HasSuffix(r.URL.Path, "/messages") {
			isDown.Store(true)
		}
		if isDown.Load() && !isRepaired.Load() {
			refused.Add(1)
			return &http.Response{StatusCode: 503, Header: http.Header{"Retry-After": {"600"}}, Body: http.NoBody, Request: r}, nil
		}
		return f.Transport().RoundTrip(r)
	})}))
	f.await("scheduled 1") // and no job for any chat
	if got := refused.Load(); got > 2 {
		t.Errorf("got %d requests in the outage, want at most 2", got)
	}
	isRepaired.Store(true)
	f.Advance(time.Hour)
	f.wake()
	f.wantSent(answers...)
}
