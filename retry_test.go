package qwetty_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/mock"
)

func TestBackoff(t *testing.T) {
	bubble(t, "doubles, then succeeds", func(t *testing.T) {
		s := play(t, then(unavailable, unavailable, ok), qwetty.WithBackoff(10*ms, time.Second))
		must(t, s.get(t.Context()))
		between(t, "wait 1", s.requests[1].at.Sub(s.requests[0].at), 10*ms, 12500*time.Microsecond)
		between(t, "wait 2", s.requests[2].at.Sub(s.requests[1].at), 20*ms, 25*ms)
	})
	bubble(t, "no wait after the last attempt, whose reply is in the error", func(t *testing.T) {
		s := always(t, unavailable, qwetty.WithMaxAttempts(3))
		err := s.get(t.Context())
		s.wantRequests(t, 3)
		between(t, "time after the last", time.Since(s.requests[2].at), 0, 0)
		want := "qwetty: GET /chats/{id}: 503 Service Unavailable: Down for maintenance (3 attempts)"
		if as[*qwetty.APIError](t, err).StatusCode != 503 || err.Error() != want || !qwetty.IsRetryable(err) {
			t.Errorf("got the error %q, want a retryable %q", err, want)
		}
	})
	bubble(t, "stays at its cap, with jitter", func(t *testing.T) {
		s := always(t, unavailable, qwetty.WithMaxAttempts(80), qwetty.WithoutRateLimit())
		_ = s.get(t.Context())
		for _, w := range s.waits[4:] {
			between(t, "a late wait", w.Duration, 8*time.Second, 10*time.Second)
		}
		if s.waits[70].Duration == s.waits[71].Duration {
			t.Errorf("got two waits of exactly %v, want jitter", s.waits[70].Duration)
		}
	})
}

func TestTimeouts(t *testing.T) {
	bubble(t, "an attempt's is retried", func(t *testing.T) {
		s := play(t, then(slow(400*ms, ok), ok), qwetty.WithAttemptTimeout(50*ms))
		must(t, s.get(t.Context()))
		s.wantRequests(t, 2)
	})
	bubble(t, "there is one by default, and it leaves a send in doubt", func(t *testing.T) {
		s := always(t, slow(time.Hour, ok))
		err := s.send(t.Context())
		between(t, "the attempt", time.Since(s.requests[0].at), 30*time.Second, 30*time.Second)
		if !errors.Is(err, qwetty.ErrOutcomeUnknown) || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got the error %v, want ErrOutcomeUnknown and DeadlineExceeded", err)
		}
	})
	bubble(t, "the caller's is not retried", func(t *testing.T) {
		s := always(t, slow(400*ms, ok))
		ctx, cancel := context.WithTimeout(t.Context(), 50*ms)
		defer cancel()
		err := s.get(ctx)
		s.wantRequests(t, 1)
		if !errors.Is(err, context.DeadlineExceeded) || qwetty.IsRetryable(err) {
			t.Errorf("got the error %v, want DeadlineExceeded that is not retryable", err)
		}
	})
	bubble(t, "a send that is cancelled in flight is in doubt, and before that is not", func(t *testing.T) {
		s := always(t, slow(400*ms, ok))
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(50*ms, cancel)
		if err := s.send(ctx); !errors.Is(err, context.Canceled) || !errors.Is(err, qwetty.ErrOutcomeUnknown) {
			t.Errorf("cancelled in flight: got the error %v, want Canceled and ErrOutcomeUnknown", err)
		}
		if err := s.send(ctx); !errors.Is(err, context.Canceled) || errors.Is(err, qwetty.ErrOutcomeUnknown) {
			t.Errorf("cancelled before the call: got the error %v, want Canceled without ErrOutcomeUnknown", err)
		}
		s.wantRequests(t, 1)
	})
	bubble(t, "a cancelled wait keeps the last reply", func(t *testing.T) {
		s := always(t, respond(429, limitBody))
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		err := s.send(ctx)
		between(t, "the call", time.Since(s.requests[0].at), time.Second, time.Second)
		mustBe[*qwetty.RateLimitError](t, err)
		if !errors.Is(err, context.Canceled) || errors.Is(err, qwetty.ErrOutcomeUnknown) {
			t.Errorf("got the error %v, want Canceled without ErrOutcomeUnknown", err)
		}
	})
	bubble(t, "a wait past the deadline is not begun", func(t *testing.T) {
		s := always(t, respond(429, limitBody))
		ctx, cancel := context.WithTimeout(t.Context(), 40*time.Second)
		defer cancel()
		mustBe[*qwetty.RateLimitError](t, s.get(ctx))
		between(t, "the call", time.Since(s.requests[0].at), 0, 0)
	})
}

func TestRetryTable(t *testing.T) {
	type outcome string
	const (
		retried outcome = "retried"
		stopped outcome = "stopped"
		inDoubt outcome = "in doubt"
	)
	type row struct {
		reply       http.HandlerFunc
		read, write outcome
	}
	rows := map[string]row{
		"429":                         {respond(429, limitBody), retried, retried},
		"503 with Retry-After":        {respond(503, `{"success":false}`, "Retry-After", "3"), retried, retried},
		"Varnish's 503":               {respond(503, "<html><title>503 Backend fetch failed</title>", "Retry-After", "5"), retried, inDoubt},
		"a gateway's JSON 503":        {respond(503, `{"message":"no upstream"}`, "Retry-After", "5"), retried, inDoubt},
		"503 without a body":          {respond(503, "", "Retry-After", "5"), retried, inDoubt},
		"a wrapped model":             {respond(200, `{"success":true,"data":{"chatId":"c1","name":"n","message":{"id":"m"}}}`), stopped, inDoubt},
		"503 with Retry-After 0":      {respond(503, `{"success":false}`, "Retry-After", "0"), retried, retried},
		"503 with a garbled header":   {respond(503, `{"success":false}`, "Retry-After", "soon"), retried, inDoubt},
		"503 with a hint in its body": {respond(503, `{"success":false,"retryAfter":3}`), retried, inDoubt},
		"502 with Retry-After":        {respond(502, "", "Retry-After", "3"), retried, inDoubt},
		"quota":                       {respond(403, `{"success":false,"message":"Monthly API request quota exceeded"}`), stopped, stopped},
		"login page":                  {respond(200, "<html><title>Sign in</title>"), stopped, inDoubt},
		"success:false":               {respond(200, `{"success":false,"data":{"id":"x"}}`), stopped, inDoubt},
	}
	for _, status := range []int{408, 421, 425, 500, 502, 503, 504, 520, 521, 522, 523, 524} {
		rows[strconv.Itoa(status)] = row{respond(status, "<html><h1>Oops</h1></html>"), retried, inDoubt}
	}
	for _, status := range []int{300, 302, 303, 304, 412, 416, 417, 418, 423, 424, 444, 451, 499} {
		rows[strconv.Itoa(status)] = row{respond(status, ""), stopped, inDoubt}
	}
	for _, status := range []int{301, 307, 308, 400, 401, 402, 403, 404, 405, 406, 407, 409, 410, 411, 413, 414, 415, 422, 431, 501} {
		rows[strconv.Itoa(status)] = row{respond(status, ""), stopped, stopped}
	}
	for name, r := range rows {
		bubble(t, name, func(t *testing.T) {
			check := func(call func(*script, context.Context, ...qwetty.RequestOption) error, want outcome) {
				t.Helper()
				s := play(t, then(r.reply, ok))
				err := call(s, t.Context())
				got := stopped
				switch {
				case err == nil:
					got = retried
				case errors.Is(err, qwetty.ErrOutcomeUnknown):
					got = inDoubt
				}
				if got != want || (len(s.requests) == 2) != (want == retried) || qwetty.IsRetryable(err) {
					t.Errorf("%s after %d requests, want %s: %v", got, len(s.requests), want, err)
				}
			}
			check((*script).get, r.read)
			check((*script).send, r.write)
		})
	}
}

func TestARepeatedSendHasItsWholeBody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := play(t, then(respond(429, limitBody), ok))
		must(t, s.send(t.Context()))
		if want := `{"content":"Hello"}`; s.requests[0].body != want || s.requests[1].body != want {
			t.Errorf("got the bodies %q and %q, want %q twice", s.requests[0].body, s.requests[1].body, want)
		}
	})
}

func TestAtLeastOnce(t *testing.T) {
	bubble(t, "repeats a doubtful write", func(t *testing.T) {
		s := play(t, then(unavailable, ok))
		must(t, s.send(t.Context(), qwetty.WithAtLeastOnce()))
	})
	for name, last := range map[string][]qwetty.Option{"a refusal": nil, "the budget": {qwetty.WithRequestBudget(1)}} {
		bubble(t, "stays in doubt after "+name, func(t *testing.T) {
			s := play(t, then(unavailable, respond(400, "")), last...)
			if err := s.send(t.Context(), qwetty.WithAtLeastOnce()); !errors.Is(err, qwetty.ErrOutcomeUnknown) || qwetty.IsRetryable(err) {
				t.Errorf("got the error %v, want ErrOutcomeUnknown that is not retryable", err)
			}
		})
	}
}

func TestHints(t *testing.T) {
	// The server's clock is 10 minutes off that of the bubble.
	server := time.Date(2000, 1, 1, 0, 10, 0, 0, time.UTC)
	later := server.Add(30 * time.Second)
	const none = 0
	for _, c := range []struct {
		header, value, body string
		want                time.Duration
	}{
		{"Retry-After", "7", limitBody, 7 * time.Second},
		{"Retry-After", "1.5", "", 1500 * ms},
		{"Retry-After", later.Format(http.TimeFormat), "", 30 * time.Second},
		{"Retry-After", server.Add(-time.Hour).Format(http.TimeFormat), "", none},
		{"Retry-After", "0", limitBody, 42 * time.Second},
		{"Retry-After", "-5", `{"retryAfter":"2.5"}`, 2500 * ms},
		{"Retry-After", "NaN", "", none},
		{"Retry-After", "Inf", "", none},
		{"Retry-After", "soon", "<html>Slow down</html>", none},
		{"X-RateLimit-Reset", fmt.Sprint(later.Unix()), "", 30 * time.Second},
		{"X-RateLimit-Reset", fmt.Sprint(later.UnixMilli()), "", 30 * time.Second},
		{"X-RateLimit-Reset", fmt.Sprint(later.UnixNano()), "", 30 * time.Second},
		{"X-RateLimit-Reset", "30", "", 30 * time.Second},
		{"X-RateLimit-Reset", "30000", "", 30 * time.Second},
		{"X-RateLimit-Reset", fmt.Sprint(server.Unix() - 5), "", none},
	} {
		bubble(t, c.header+": "+c.value, func(t *testing.T) {
			refuse := respond(429, c.body, c.header, c.value, "Date", server.Format(http.TimeFormat))
			err := always(t, refuse, qwetty.WithMaxAttempts(1)).get(t.Context())
			between(t, "RetryAfter", as[*qwetty.RateLimitError](t, err).RetryAfter, c.want, c.want)

			s := play(t, then(refuse, ok))
			must(t, s.get(t.Context()))
			if waited := s.requests[1].at.Sub(s.requests[0].at); c.want == none {
				between(t, "the backoff", waited, 500*ms, 625*ms)
			} else {
				between(t, "the wait", waited, c.want, c.want+time.Second)
			}
			if len(s.waits) != 1 {
				t.Errorf("got the waits %+v, want one", s.waits)
			}
		})
	}
	bubble(t, "the reset of a limit that is not used up is no hint", func(t *testing.T) {
		reset := fmt.Sprint(time.Now().Add(50 * time.Minute).Unix())
		s := play(t, then(respond(429, "", "X-RateLimit-Limit", "1000", "X-RateLimit-Remaining", "940", "X-RateLimit-Reset", reset), ok))
		must(t, s.get(t.Context()))
		between(t, "the backoff", s.requests[1].at.Sub(s.requests[0].at), 500*ms, 625*ms)
	})
	bubble(t, "the limit's reset is no hint for a 500", func(t *testing.T) {
		s := play(t, then(respond(500, "", "X-RateLimit-Reset", "3000"), ok))
		must(t, s.get(t.Context()))
	})
}

func TestAHugeRetryAfterPausesForOneWindow(t *testing.T) {
	for _, value := range []string{"86400", strings.Repeat("9", 30), "1e999"} {
		bubble(t, value, func(t *testing.T) {
			s := play(t, then(respond(429, "", "Retry-After", value), ok))
			start := time.Now()
			for range 2 { // the second is not sent
				if wait := as[*qwetty.RateLimitError](t, s.get(t.Context())).RetryAfter; wait < 24*time.Hour {
					t.Errorf("got a RetryAfter of %v, want at least 24h", wait)
				}
			}
			s.wantRequests(t, 1)
			time.Sleep(time.Minute)
			must(t, s.get(t.Context()))
			between(t, "the pause", time.Since(start), time.Minute, time.Minute)
		})
	}
}

func TestTheDocumented429(t *testing.T) {
	s := always(t, respond(429, limitBody,
		"Retry-After", "42", "X-RateLimit-Limit", "60", "X-RateLimit-Remaining", "3", "X-RateLimit-Reset", "1800000042"))
	err := s.get(t.Context(), qwetty.WithMaxWait(0))
	got := as[*qwetty.RateLimitError](t, err)
	if got.RetryAfter != 42*time.Second || got.Reset.Unix() != 1800000042 || got.Limit != 60 || got.Remaining != 3 {
		t.Errorf("got %#v, want RetryAfter 42s, Reset 1800000042, Limit 60 and Remaining 3", got)
	}
	if as[*qwetty.APIError](t, err).StatusCode != 429 || !qwetty.IsRetryable(err) {
		t.Errorf("got the error %v, want a retryable 429", err)
	}
}

func TestTheMockSkipsThe429sWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // whose time stands in for the real one
		srv := mock.New(t)
		srv.Fail(mock.ListChats, mock.RateLimited(42*time.Second))
		start, mockStart := time.Now(), srv.Now()
		_, err := srv.Client().Chats.List(t.Context(), qwetty.ListParams{})
		must(t, err)
		between(t, "the mock's time", srv.Now().Sub(mockStart), 42*time.Second, 43*time.Second)
		between(t, "the time outside", time.Since(start), 0, 5*ms)
	})
}
