package qwettyotel_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/mock"
	"github.com/qwetty-go/qwetty/qwettyotel"
)

const (
	chatID = "chat-of-ana"
	get    = "http.request.method=GET"
	chat   = "url.template=/chats/{id}"
)

var hello = qwetty.MessageSendParams{Content: "Your code is 4711"}

func newServer(t *testing.T, opts ...mock.Option) *mock.Server {
	srv := mock.New(t, opts...)
	srv.AddChat(qwetty.Chat{ID: chatID})
	return srv
}

func getChat(ctx context.Context, c *qwetty.Client) error {
	_, err := c.Chats.Get(ctx, chatID)
	return err
}

func mustGetChat(t *testing.T, c *qwetty.Client) {
	t.Helper()
	if err := getChat(t.Context(), c); err != nil {
		t.Error(err)
	}
}

func TestARetriedCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tel, srv := newTelemetry(), newServer(t, mock.WithoutTimeSkip())
		srv.Fail(mock.GetChat, mock.Status(502), mock.Slow(2*time.Second))
		var backoff time.Duration // it has jitter
		noteBackoff := qwetty.Hooks{OnWait: func(_ context.Context, w qwetty.Wait) { backoff = w.Duration }}
		ctx, parent := tel.tracerProvider.Tracer("app").Start(t.Context(), "checkout")
		if err := getChat(ctx, srv.Client(tel.option(), qwetty.WithHooks(noteBackoff))); err != nil {
			t.Fatal(err)
		}

		total := backoff + 2*time.Second
		wantLines(t, tel.timeline(t),
			fmt.Sprintf("0s-%v GET /chats/{id}", total),
			"0s-0s GET",
			fmt.Sprintf("0s-%v wait backoff", backoff),
			fmt.Sprintf("%v-%v GET", backoff, total))

		call, children := tel.lastCall(t)
		if !call.Parent.Equal(parent.SpanContext()) {
			t.Errorf("the call's parent is %v, want the caller's span", call.Parent.SpanID())
		}
		var details []string
		for _, span := range append(children, call) {
			details = append(details, fmt.Sprintf("%v %v %s", span.SpanKind, span.Status.Code, describe(span.Attributes)))
		}
		failed := "error.type=502 " + get + " http.response.status_code=502 " + chat
		succeeded := get + " http.response.status_code=200 " + chat
		ok := get + " qwetty.action=done qwetty.low_priority=false qwetty.outcome=ok " + chat
		wantLines(t, details,
			"client Error "+failed,
			"internal Unset qwetty.wait.reason=backoff",
			"client Unset "+get+" http.request.resend_count=1 http.response.status_code=200 "+chat,
			"internal Unset "+ok)

		tel.wantMetric(t, "qwetty.client.requests", map[string]float64{failed: 1, succeeded: 1})
		tel.wantMetric(t, "qwetty.client.request.duration", map[string]float64{failed: 0, succeeded: 2})
		tel.wantMetric(t, "qwetty.client.calls", map[string]float64{ok: 1})
		tel.wantMetric(t, "qwetty.client.call.duration", map[string]float64{ok: total.Seconds()})
		tel.wantMetric(t, "qwetty.client.wait.duration", map[string]float64{get + " qwetty.wait.reason=backoff " + chat: backoff.Seconds()})
	})
}

func TestAWaitIsMeasuredAndNotForecast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tel, srv := newTelemetry(), newServer(t, mock.WithoutTimeSkip())
		c := srv.Client(tel.option(), qwetty.WithRateLimit(1, time.Minute))

		// The first forecast is 60 s, and is renewed because this reply takes 10 s.
		srv.Fail(mock.GetChat, mock.Slow(10*time.Second))
		go mustGetChat(t, c)
		synctest.Wait()
		mustGetChat(t, c)
		wantLines(t, tel.timeline(t), "0s-1m10s GET /chats/{id}", "0s-1m10s wait rate-limit", "1m10s-1m10s GET")

		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(5*time.Second, cancel)
		_ = getChat(ctx, c)
		wantLines(t, tel.timeline(t), "0s-5s GET /chats/{id}", "0s-5s wait rate-limit")

		tel.wantMetric(t, "qwetty.client.wait.duration", map[string]float64{get + " qwetty.wait.reason=rate-limit " + chat: 75})
	})
}

func TestACacheHitIsACallWithoutARequest(t *testing.T) {
	tel := newTelemetry()
	c := newServer(t).Client(tel.option(), qwetty.WithCache(time.Minute))
	var wg sync.WaitGroup
	for range 20 {
		wg.Go(func() { mustGetChat(t, c) })
	}
	wg.Wait()
	tel.wantMetric(t, "qwetty.client.calls", map[string]float64{get + " qwetty.action=done qwetty.low_priority=false qwetty.outcome=ok " + chat: 20})
	tel.wantMetric(t, "qwetty.client.requests", map[string]float64{get + " http.response.status_code=200 " + chat: 1})
}

func TestOutcomes(t *testing.T) {
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	failWith := func(f mock.Fault) func(*mock.Server, *qwetty.Client) error {
		return func(srv *mock.Server, c *qwetty.Client) error {
			srv.Fail(mock.GetChat, f)
			return getChat(t.Context(), c)
		}
	}
	for want, run := range map[string]func(*mock.Server, *qwetty.Client) error{
		"unauthorized": failWith(mock.Status(401)),
		"forbidden":    failWith(mock.Status(403)),
		"not_found":    failWith(mock.Status(404)),
		"invalid":      failWith(mock.Status(422)),
		"server_error": failWith(mock.Status(500)),
		"rate_limited": failWith(mock.RateLimited(time.Second)),
		"timeout":      failWith(mock.Slow(time.Hour)),
		"other":        failWith(mock.LostReply()),
		"cancelled":    func(_ *mock.Server, c *qwetty.Client) error { return getChat(cancelled, c) },
		"unknown": func(srv *mock.Server, c *qwetty.Client) error {
			srv.Fail(mock.SendMessage, mock.Status(502))
			_, err := c.Messages.Send(t.Context(), chatID, hello)
			return err
		},
		"quota": func(srv *mock.Server, c *qwetty.Client) error {
			srv.SetQuota(0)
			return getChat(t.Context(), c)
		},
		"bad_reply": func(srv *mock.Server, c *qwetty.Client) error {
			srv.Handle("GET /chats/{id}", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>") }))
			return getChat(t.Context(), c)
		},
		"budget_spent": func(_ *mock.Server, c *qwetty.Client) error {
			mustGetChat(t, c)
			return getChat(t.Context(), c)
		},
		"shutdown": func(_ *mock.Server, c *qwetty.Client) error {
			_ = c.Shutdown(t.Context())
			return getChat(t.Context(), c)
		},
	} {
		tel, srv := newTelemetry(), newServer(t)
		err := run(srv, srv.Client(tel.option(), qwetty.WithMaxAttempts(1), qwetty.WithRequestBudget(1)))
		call, _ := tel.lastCall(t)
		got := describe(call.Attributes)
		wantError := want != "cancelled"
		isError, hasType := call.Status.Code == codes.Error, strings.Contains(got, "error.type="+want)
		if isError != wantError || hasType != wantError || !strings.Contains(got, "qwetty.outcome="+want) {
			t.Errorf("after %v: got the status %v and %s, want the outcome %s, as an error: %t", err, call.Status.Code, got, want, wantError)
		}
	}
}

func TestWhatAnAlertCanTellApart(t *testing.T) {
	for want, run := range map[string]func(context.Context, *qwetty.Client){
		"Unset http.request.method=GET qwetty.action=retry qwetty.low_priority=false qwetty.outcome=cancelled": func(ctx context.Context, c *qwetty.Client) {
			_ = getChat(ctx, c)
		},
		"Error error.type=unknown http.request.method=POST qwetty.action=review qwetty.low_priority=false": func(ctx context.Context, c *qwetty.Client) {
			_, _ = c.Messages.Send(ctx, chatID, hello)
		},
		"Error error.type=unknown http.request.method=POST qwetty.action=retry qwetty.low_priority=true": func(ctx context.Context, c *qwetty.Client) {
			_, _ = c.Messages.SendOnce(ctx, "k", chatID, hello, qwetty.WithLowPriority())
		},
		"Error error.type=unknown http.request.method=_OTHER": func(ctx context.Context, c *qwetty.Client) {
			_ = c.Do(ctx, "PURGE", "/chats", nil, nil)
		},
	} {
		tel, srv := newTelemetry(), newServer(t)
		ctx, cancel := context.WithCancel(t.Context())
		srv.OnRequest(func(mock.Request) { cancel() })
		run(ctx, srv.Client(tel.option(), qwetty.WithLedger(qwetty.NewMemoryLedger())))
		call, children := tel.lastCall(t)
		if got := fmt.Sprint(call.Status.Code, " ", describe(call.Attributes)); !strings.HasPrefix(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
		if request := children[0]; request.Status.Code != codes.Unset || request.Name == "PURGE" {
			t.Errorf("the cancelled request %s has the status %v, want a known name and no status", request.Name, request.Status.Code)
		}
	}
}

func TestNothingPrivateIsRecorded(t *testing.T) {
	tel, srv := newTelemetry(), newServer(t)
	const serverWords = "Ana Souza is blocked"
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.WriteHeader(http.StatusUnprocessableEntity)
		_ = json.NewEncoder(w).Encode(map[string]string{"message": fmt.Sprint(serverWords, r.URL, r.Header, string(body))})
	})
	for _, pattern := range []string{"POST /chats/{id}/messages", "GET /contacts", "GET /channels/{id}"} {
		srv.Handle(pattern, echo)
	}
	c := srv.Client(tel.option())
	_, sendErr := c.Messages.Send(t.Context(), chatID, hello)
	_, listErr := c.Contacts.List(t.Context(), qwetty.ListParams{Search: "6281234567"})
	doErr := c.Do(t.Context(), "GET", "/channels/ch_81?token=sesame", nil, nil)
	for _, err := range []error{sendErr, listErr, doErr} {
		if !errors.Is(err, qwetty.ErrValidation) || !strings.Contains(err.Error(), serverWords) {
			t.Fatalf("got %v, want the server's 422", err)
		}
	}

	recorded, err := json.Marshal([]any{tel.spans.GetSpans(), tel.collect(t)})
	if err != nil || !strings.Contains(string(recorded), "/chats/{id}/messages") {
		t.Fatalf("got %s and the error %v, want the spans and metrics", recorded, err)
	}
	for _, private := range []string{serverWords, chatID, hello.Content, "6281234567", "ch_81", "sesame", srv.APIKey()} {
		if strings.Contains(string(recorded), private) {
			t.Errorf("%q was recorded, want it left out", private)
		}
	}
}

func TestTwoRecordersAndAnotherHookWorkTogether(t *testing.T) {
	first, second, srv := newTelemetry(), newTelemetry(), newServer(t)
	srv.Fail(mock.GetChat, mock.Status(502), mock.Slow(20*time.Second))
	var seen trace.SpanContext
	own := qwetty.Hooks{OnAttempt: func(ctx context.Context, _ qwetty.Attempt) { seen = trace.SpanContextFromContext(ctx) }}
	mustGetChat(t, srv.Client(first.option(), second.option(), qwetty.WithHooks(own)))

	for _, tel := range []*telemetry{first, second} {
		call, children := tel.lastCall(t)
		if len(children) != 3 {
			t.Errorf("got %d child spans, want 3", len(children))
		}
		for _, child := range children { // the mock's clock skipped 20 s
			if child.StartTime.Before(call.StartTime) || child.EndTime.Before(child.StartTime) {
				t.Errorf("got %q, want each child inside its call", tel.timeline(t))
			}
		}
	}
	call, _ := second.lastCall(t)
	if !seen.Equal(call.SpanContext) {
		t.Errorf("another hook saw the span %v, want the call's, %v", seen.SpanID(), call.SpanContext.SpanID())
	}
}

func TestTheGlobalProvidersAreTheDefault(t *testing.T) {
	tel := newTelemetry()
	otel.SetTracerProvider(tel.tracerProvider)
	otel.SetMeterProvider(tel.meterProvider)
	mustGetChat(t, newServer(t).Client(qwetty.WithHooks(qwettyotel.Hooks(qwettyotel.WithMeterProvider(nil)))))
	if got := len(tel.spans.GetSpans()); got != 2 {
		t.Errorf("got %d spans, want 2", got)
	}
	tel.wantMetric(t, "qwetty.client.calls", map[string]float64{get + " qwetty.action=done qwetty.low_priority=false qwetty.outcome=ok " + chat: 1})
}

// The events are those of a SendOnce whose POST is doubtful: it reads the chat
// until the message shows.
func TestRequestsKeepTheirOwnRouteWithinACall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const send, read = "POST /chats/{id}/messages", "GET /chats/{id}/messages"
		tel := newTelemetry()
		hooks := tel.hooks()
		ctx, done := hooks.OnCall(t.Context(), qwetty.Call{Route: send})
		hooks.OnAttempt(ctx, qwetty.Attempt{Route: send, Number: 1, StatusCode: 504, Err: &qwetty.APIError{StatusCode: 504}})
		for range 2 {
			hooks.OnWait(ctx, qwetty.Wait{Route: send, Reason: qwetty.WaitSettle, Duration: 5 * time.Second})
			time.Sleep(6 * time.Second)
			hooks.OnAttempt(ctx, qwetty.Attempt{Route: read, Number: 1, StatusCode: 200, Duration: time.Second})
		}
		done(nil)

		wantLines(t, tel.timeline(t), "0s-12s "+send, "0s-0s POST", "0s-5s wait settle", "5s-6s GET", "6s-11s wait settle", "11s-12s GET")
		const post, messages = "http.request.method=POST", " url.template=/chats/{id}/messages"
		tel.wantMetric(t, "qwetty.client.calls", map[string]float64{post + " qwetty.action=done qwetty.low_priority=false qwetty.outcome=ok" + messages: 1})
		tel.wantMetric(t, "qwetty.client.wait.duration", map[string]float64{post + " qwetty.wait.reason=settle" + messages: 10})
		tel.wantMetric(t, "qwetty.client.requests", map[string]float64{
			"error.type=504 " + post + " http.response.status_code=504" + messages: 1,
			get + " http.response.status_code=200" + messages:                      2,
		})
	})
}
