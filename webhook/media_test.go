package webhook_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
	"github.com/qwetty-go/qwetty/mock"
	"github.com/qwetty-go/qwetty/webhook"
)

const photo = `{"event":"media","data":{"id":"m1","chatId":"c1","type":"IMAGE","receivedAt":1800000000}}`

func TestAHandlerWithOnlyOnMessageGetsAPhotoFromTheMock(t *testing.T) {
	srv, h := mock.New(t), newHandler(t)
	var got []qwetty.Message
	h.OnMessage(func(_ context.Context, e webhook.MessageEvent) error {
		got = append(got, e.Message)
		return nil
	})
	srv.SetWebhook(h, secret)
	want := srv.ReceiveMedia(srv.AddChat(qwetty.Chat{}).ID, qwetty.MessageImage, "My receipt")
	srv.Redeliver()
	if len(got) != 1 {
		t.Fatalf("OnMessage ran %d times, want 1", len(got))
	}
	if m := got[0]; m.ID != want.ID || m.ChatID != want.ChatID || m.Type != want.Type || m.Text != want.Text || m.Direction() != qwetty.DirectionInbound {
		t.Errorf("got %+v, want %+v", m, want)
	}
}

func TestAPhotoReachesOnMessageOnceInAnyOrder(t *testing.T) {
	const replay = "Replay"
	isFull := map[string]bool{
		replay: true,
		photo:  true,
		`{"event":"message","data":{"id":"m1","chatId":"c1","type":"IMAGE","receivedAt":1800000000}}`:   true,
		`{"event":"media","data":[{"id":"a1","messageId":"m1","chatId":"c1","receivedAt":1800000000}]}`: true,
		`{"event":"media","data":{"id":"a1","messageId":"m1","url":"u"}}`:                               false,
	}
	// try runs the steps on a new handler, and then each longer order that begins with them.
	var try func(steps []string)
	try = func(steps []string) {
		for _, hasOnOther := range []bool{false, true} {
			h := newHandler(t)
			got := recordMessages(h)
			if hasOnOther {
				h.OnOther(func(context.Context, webhook.Event) error { return nil })
			}
			var want []string
			for _, step := range steps {
				if isFull[step] {
					want = []string{"m1"}
				}
				if step != replay {
					wantStatus(t, h, step, 200)
				} else if err := h.Replay(t.Context(), qwetty.Message{ID: "m1", Type: qwetty.MessageImage, ReceivedAt: time.Now()}); err != nil {
					t.Error(err)
				}
			}
			wantRuns(t, *got, want...)
			if t.Failed() {
				t.Fatalf("with OnOther %t, after the steps %q", hasOnOther, steps)
			}
		}
		for next := range isFull {
			if !slices.Contains(steps, next) {
				try(append(slices.Clone(steps), next))
			}
		}
	}
	try(nil)
}

func TestAThinMediaEventGoesToOnOtherOrIsLogged(t *testing.T) {
	for _, data := range []string{
		`{"id":"m1","url":"u"}`,
		`{"id":"m1","chatId":"c1"}`,
		`{"messageId":"m1","receivedAt":1800000000}`,
		`{"chatId":"c1","receivedAt":1800000000}`,
		`{"id":"m1","chat":{"id":"c1"},"receivedAt":1800000000}`,
	} {
		body := `{"event":"media","data":` + data + `}`
		var log testkit.Buffer
		h := newHandler(t, webhook.WithLogger(log.Logger()))
		messages := recordMessages(h)
		wantStatus(t, h, body, 200)
		wantRuns(t, *messages)
		if !strings.Contains(log.String(), "level=WARN") {
			t.Errorf("%s: got the log %q, want a warning", body, &log)
		}

		h = newHandler(t)
		got := record(h)
		h.OnMedia(nil)
		wantStatus(t, h, body, 200)
		wantStatus(t, h, body, 200)
		wantRuns(t, *got, "other "+body)
	}
}

func TestAPhotoWhoseCallbackFailedRunsAgain(t *testing.T) {
	h := newHandler(t)
	h.OnMessage(func(context.Context, webhook.MessageEvent) error { return errors.New("no") })
	wantStatus(t, h, photo, 500)
	got := recordMessages(h)
	wantStatus(t, h, photo, 200)
	wantRuns(t, *got, "m1")
}

func TestOnMediaTakesAPhotoFromOnMessage(t *testing.T) {
	h := newHandler(t)
	got := record(h)
	wantStatus(t, h, photo, 200)
	wantRuns(t, *got, "media m1")
}
