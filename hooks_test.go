package qwetty_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
)

func TestResponseHooksAndLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log testkit.Buffer
		var attempts []qwetty.Attempt
		s := play(t, then(unavailable, slow(time.Second, respond(404, "gone", "X-Request-Id", "r2"))),
			qwetty.WithLogger(log.Logger()),
			qwetty.WithHooks(qwetty.Hooks{OnAttempt: func(_ context.Context, a qwetty.Attempt) { attempts = append(attempts, a) }}))
		var resp qwetty.Response
		_ = s.get(t.Context(), qwetty.WithResponse(&resp))
		if resp.StatusCode != 404 || resp.Attempts != 2 || string(resp.Body) != "gone" || resp.Header.Get("X-Request-Id") != "r2" {
			t.Errorf("response %+v, want the second reply", resp)
		}
		if a := attempts[1]; a.Route != "GET /chats/{id}" || a.Number != 2 || a.StatusCode != 404 || a.Duration != time.Second || !errors.Is(a.Err, qwetty.ErrNotFound) {
			t.Errorf("attempt %+v, want the 404 after 1 s", a)
		}
		for _, want := range []string{"attempt=1 status=503", "reason=backoff", "attempt=2 status=404"} {
			if !strings.Contains(log.String(), want) {
				t.Errorf("no %q in the log:\n%s", want, log.String())
			}
		}
	})
}

type labelKey struct{}

func TestHooksAddUpAndSeeEveryCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got []string
		hooks := func(name string) qwetty.Option {
			return qwetty.WithHooks(qwetty.Hooks{
				OnCall: func(ctx context.Context, c qwetty.Call) (context.Context, func(error)) {
					got = append(got, name+" "+c.Route)
					outer, _ := ctx.Value(labelKey{}).(string)
					return context.WithValue(ctx, labelKey{}, outer+name), func(err error) { got = append(got, fmt.Sprint(name, " failed ", err != nil)) }
				},
				OnAttempt: func(ctx context.Context, _ qwetty.Attempt) {
					got = append(got, fmt.Sprint(name, " attempt in ", ctx.Value(labelKey{})))
				},
			})
		}
		s := always(t, ok, hooks("a"), hooks("b"), cached, qwetty.WithRateLimit(1, time.Minute))
		must(t, s.get(t.Context()))
		must(t, s.get(t.Context())) // a cache hit
		mustBe[*qwetty.RateLimitError](t, s.send(within(t, time.Second)))
		want := []string{
			"a GET /chats/{id}", "b GET /chats/{id}", "a attempt in ab", "b attempt in ab", "b failed false", "a failed false",
			"a GET /chats/{id}", "b GET /chats/{id}", "b failed false", "a failed false",
			"a POST /chats/{id}/messages", "b POST /chats/{id}/messages", "b failed true", "a failed true",
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	})
}

type panickingLimiter struct{ qwetty.Limiter }

func (panickingLimiter) Done(context.Context, qwetty.SlotOutcome) error { panic("boom") }

func TestAPanicInAnObserverChangesNoResult(t *testing.T) {
	for name, opt := range map[string]qwetty.Option{
		"OnCall": qwetty.WithHooks(qwetty.Hooks{OnCall: func(context.Context, qwetty.Call) (context.Context, func(error)) { panic("boom") }}),
		"done": qwetty.WithHooks(qwetty.Hooks{OnCall: func(ctx context.Context, _ qwetty.Call) (context.Context, func(error)) {
			return ctx, func(error) { panic("boom") }
		}}),
		"OnAttempt": qwetty.WithHooks(qwetty.Hooks{OnAttempt: func(context.Context, qwetty.Attempt) { panic("boom") }}),
		"OnWait":    qwetty.WithHooks(qwetty.Hooks{OnWait: func(context.Context, qwetty.Wait) { panic("boom") }}),
		"a limiter": qwetty.WithLimiter(panickingLimiter{qwetty.NewLimiter(1, time.Minute)}),
		"a logger": qwetty.WithLogger(slog.New(slog.NewTextHandler(new(testkit.Buffer), &slog.HandlerOptions{
			ReplaceAttr: func([]string, slog.Attr) slog.Attr { panic("boom") },
		}))),
	} {
		bubble(t, name, func(t *testing.T) {
			log := captureDefaultLog(t)
			s := always(t, ok, opt, qwetty.WithRateLimit(1, time.Minute))
			must(t, s.send(t.Context()))
			must(t, s.send(t.Context()))
			if name != "a limiter" { // which never frees its slot
				between(t, "the wait for the slot", s.requests[1].at.Sub(s.requests[0].at), time.Minute, time.Minute)
			}
			if name != "a logger" && !strings.Contains(log.String(), "boom") {
				t.Errorf("got the default log %q, want the panic in it", log)
			}
		})
	}
}

func TestAFailingLimiterIsReportedWithoutALogger(t *testing.T) {
	log, l := captureDefaultLog(t), watch()
	l.down.Store(true)
	must(t, always(t, ok, qwetty.WithLimiter(l)).get(t.Context()))
	if got := log.String(); !strings.Contains(got, "pacing alone") || strings.Count(got, "\n") != 1 {
		t.Errorf("default log %q, want only the warning", got)
	}
}

func TestAKeyFunction(t *testing.T) {
	keys := func(list ...string) qwetty.Option {
		return qwetty.WithAPIKeyFunc(func(context.Context) (string, error) {
			key := list[0]
			list = list[1:]
			if key == "fail" {
				return "", errDown
			}
			return key, nil
		})
	}
	bubble(t, "is asked for each attempt, and its keys are cleaned and hidden", func(t *testing.T) {
		s := play(t, then(unavailable, respond(401, `{"message":"bad key second-key"}`)), keys("first-key\n", "Bearer second-key"))
		err := s.get(t.Context())
		got := s.requests[0].Header.Get("Authorization") + ", " + s.requests[1].Header.Get("Authorization")
		if got != "Bearer first-key, Bearer second-key" || strings.Contains(string(as[*qwetty.APIError](t, err).Body), "second-key") {
			t.Errorf("got the headers %q and the error %v, want first-key, then second-key, and no key in the error's body", got, err)
		}
	})
	bubble(t, "spends no slot and no budget when it fails", func(t *testing.T) {
		s := always(t, ok, keys("fail", "two words", "key"), qwetty.WithRequestBudget(1), qwetty.WithRateLimit(1, time.Minute))
		for _, want := range []error{errDown, qwetty.ErrValidation, nil} {
			if err := s.send(within(t, time.Second)); !errors.Is(err, want) || errors.Is(err, qwetty.ErrOutcomeUnknown) {
				t.Errorf("got %v, want %v", err, want)
			}
		}
	})
	t.Run("loses to a later key", func(t *testing.T) {
		must(t, always(t, ok, keys("fail"), qwetty.WithAPIKey("key")).get(t.Context()))
	})
	t.Run("allows plain http only on loopback", func(t *testing.T) {
		_, err := qwetty.NewClient(keys("qwetty-mock-key"), qwetty.WithBaseURL("http://qwetty-mock.invalid"))
		if !errors.Is(err, qwetty.ErrValidation) {
			t.Errorf("got %v, want ErrValidation", err)
		}
	})
}
