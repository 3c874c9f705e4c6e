package webhook_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/once"
	"github.com/qwetty-go/qwetty/webhook"
)

func wantReplay(t *testing.T, h *webhook.Handler, id string, want error) {
	t.Helper()
	if err := h.Replay(t.Context(), qwetty.Message{ID: id}); !errors.Is(err, want) {
		t.Errorf("Replay(%q) gave the error %v, want %v", id, err, want)
	}
}

func TestReplayAndDeliveriesShareOneMemory(t *testing.T) {
	h := newHandler(t)
	got := recordMessages(h)
	wantStatus(t, h, message, 200)
	wantReplay(t, h, "m1", nil)
	wantReplay(t, h, "m2", nil)
	wantReplay(t, h, "m2", nil)
	wantStatus(t, h, `{"event":"message","data":{"id":"m2"}}`, 200)
	wantStatus(t, h, `{"event":"message","data":[{"id":"m2"},{"id":"m3"}]}`, 200)
	wantReplay(t, h, "m3", nil)
	wantRuns(t, *got, "m1", "m2", "m3")
}

func TestReplayRunsAgainOnlyIfThatIsSafe(t *testing.T) {
	failure, unsettled := errors.New("no"), errors.Join(qwetty.ErrOutcomeUnknown, once.ErrUnsettled)
	for _, c := range []struct {
		returned, want error
		runsAgain      []string
	}{
		{failure, failure, []string{"m1"}},
		{unsettled, unsettled, []string{"m1"}},
		{qwetty.ErrOutcomeUnknown, nil, nil},
	} {
		h := newHandler(t)
		h.OnMessage(func(context.Context, webhook.MessageEvent) error { return c.returned })
		wantReplay(t, h, "m1", c.want)
		got := recordMessages(h)
		wantReplay(t, h, "m1", nil)
		wantRuns(t, *got, c.runsAgain...)
	}
}

func TestReplayAndADeliveryDoNotRunAtOnce(t *testing.T) {
	for _, start := range []func(*webhook.Handler){
		func(h *webhook.Handler) { wantStatus(t, h, message, 200) },
		func(h *webhook.Handler) { wantReplay(t, h, "m1", nil) },
	} {
		h, runs := newHandler(t), 0
		h.OnMessage(func(context.Context, webhook.MessageEvent) error {
			runs++
			wantReplay(t, h, "m1", webhook.ErrClaimed)
			wantStatus(t, h, message, 503)
			return nil
		})
		start(h)
		if runs != 1 {
			t.Errorf("the callback ran %d times, want 1", runs)
		}
	}
}

func TestARefusedReplayLeavesTheMessageUnhandled(t *testing.T) {
	h := newHandler(t)
	wantStatus(t, h, message, 200) // dropped, as it has no callback
	noCallback := h.Replay(t.Context(), qwetty.Message{ID: "m1"})
	got := recordMessages(h)
	noID := h.Replay(t.Context(), qwetty.Message{Text: "Hi"})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	canceled := h.Replay(ctx, qwetty.Message{ID: "m1"})
	if noCallback == nil || noID == nil || !errors.Is(canceled, context.Canceled) {
		t.Errorf("no callback: %v; no id: %v; canceled: %v; want three errors", noCallback, noID, canceled)
	}
	wantRuns(t, *got)
	wantReplay(t, h, "m1", nil)
	wantRuns(t, *got, "m1")
}

func TestReplayGivesTheCallbackTheMessageAndTheCallersTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, m := newHandler(t), qwetty.Message{ID: "m1", Text: "Hi", CreatedAt: time.Now().Add(-100 * time.Hour)}
		var got webhook.MessageEvent
		h.OnMessage(func(ctx context.Context, e webhook.MessageEvent) error {
			got = e
			time.Sleep(time.Minute)
			return ctx.Err()
		})
		err := h.Replay(t.Context(), m)
		fromData, _ := got.AsMessage()
		if err != nil || got.Message.Text != "Hi" || fromData.Message.Text != "Hi" || !got.Timestamp.Equal(m.CreatedAt) {
			t.Errorf("got the event %+v and the error %v, want the message %+v", got, err, m)
		}
	})
}

func TestAnAttachmentRunsOnceThroughReplay(t *testing.T) {
	image := qwetty.Message{ID: "m1", Type: qwetty.MessageImage, ReceivedAt: time.Now()}
	replay := func(m qwetty.Message) func(*webhook.Handler) {
		return func(h *webhook.Handler) {
			if err := h.Replay(t.Context(), m); err != nil {
				t.Error(err)
			}
		}
	}
	deliver := func(body string) func(*webhook.Handler) {
		return func(h *webhook.Handler) { wantStatus(t, h, body, 200) }
	}
	first, second := deliver(`{"event":"media","data":{"id":"a1","messageId":"m1"}}`), deliver(`{"event":"media","data":{"id":"a2","MessageID":"m1"}}`)
	ours := image
	ours.SenderID = "u1"
	for name, c := range map[string]struct {
		steps     []func(*webhook.Handler)
		noOnMedia bool
		want      []string
	}{
		"after its media event":       {steps: steps(first, replay(image)), want: []string{"media a1"}},
		"after its message event":     {steps: steps(deliver(message), replay(image)), want: []string{"m1"}},
		"before its media events":     {steps: steps(replay(image), replay(image), first, second), want: []string{"media m1"}},
		"between two media events":    {steps: steps(first, replay(image), second), want: []string{"media a1", "media a2"}},
		"without OnMedia":             {steps: steps(first, replay(image), replay(image)), noOnMedia: true, want: []string{"m1"}},
		"sent by the organization":    {steps: steps(replay(ours)), want: []string{"m1"}},
		"with both of its own events": {steps: steps(deliver(message), first), want: []string{"m1", "media a1"}},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHandler(t)
			got := recordMessages(h)
			if !c.noOnMedia {
				h.OnMedia(func(_ context.Context, e webhook.MediaEvent) error {
					*got = append(*got, "media "+e.Message.ID)
					return nil
				})
			}
			for _, step := range c.steps {
				step(h)
			}
			wantRuns(t, *got, c.want...)
		})
	}
}

func steps(fs ...func(*webhook.Handler)) []func(*webhook.Handler) { return fs }
