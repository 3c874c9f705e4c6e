package webhook_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/once"
	"github.com/qwetty-go/qwetty/webhook"
)

func TestADeliveryRunsAgainOnlyIfThatIsSafe(t *testing.T) {
	for name, c := range map[string]struct {
		firstRun     func() error
		status, runs int
	}{
		"success":          {func() error { return nil }, 200, 1},
		"error":            {func() error { return errors.New("no") }, 500, 2},
		"panic":            {func() error { panic("no") }, 500, 2},
		"unknown for good": {func() error { return fmt.Errorf("sending: %w", qwetty.ErrOutcomeUnknown) }, 200, 1},
		"not settled yet":  {func() error { return errors.Join(qwetty.ErrOutcomeUnknown, once.ErrUnsettled) }, 500, 2},
		// These come from a callback that uses another handler or store.
		"ErrHandled": {func() error { return webhook.ErrHandled }, 500, 2},
		"ErrClaimed": {func() error { return webhook.ErrClaimed }, 500, 2},
	} {
		t.Run(name, func(t *testing.T) {
			h, runs := newHandler(t), 0
			h.OnMessage(func(context.Context, webhook.MessageEvent) error {
				runs++
				if runs == 1 {
					return c.firstRun()
				}
				return nil
			})
			for _, status := range []int{c.status, 200, 200} {
				wantStatus(t, h, message, status)
			}
			if runs != c.runs {
				t.Errorf("the callback ran %d times, want %d", runs, c.runs)
			}
		})
	}
}

func TestAMessageRunsOnceWhateverItsDelivery(t *testing.T) {
	h := newHandler(t)
	got := record(h)
	for _, body := range []string{
		fmt.Sprintf(`{"event":"message","data":{"id":"7","text":"A"},"timestamp":%d}`, time.Now().Unix()),
		fmt.Sprintf(`{"event":"message","data":{"id":"7","text":"A"},"timestamp":%d}`, time.Now().Unix()+1),
		`{"event":"MESSAGE_CREATED","data":{"text":"A","id":7,"status":"READ"},"attempt":2}`,
		`{"event":"message","data":[{"id":"7","text":"A"},{"id":"8","text":"B"},{"id":"8","text":"B"}]}`,
		// Other kinds of event about the same message are not duplicates.
		`{"event":"status","data":{"id":"7","status":"SENT"}}`,
		`{"event":"status","data":{"id":"7","status":"READ"}}`,
		`{"event":"media","data":{"id":"7","url":1}}`,
		`{"event":"media","data":{"id":"7","url":2}}`,
	} {
		wantStatus(t, h, body, 200)
	}
	wantRuns(t, *got, "message A unknown", "message B unknown", "status 7 SENT", "status 7 READ", "media 7 1", "media 7 2")
}

func TestEachItemOfAListIsHandledOnItsOwn(t *testing.T) {
	for _, kind := range []string{"message", "status", "contact", "media"} {
		t.Run(kind, func(t *testing.T) {
			var runs, eventIDs []string
			run := func(e webhook.Event, id string) error {
				isFirstRun := !slices.Contains(runs, id)
				runs, eventIDs = append(runs, id), append(eventIDs, e.ID)
				if id == "b" && isFirstRun {
					return errors.New("not yet")
				}
				return nil
			}
			h := newHandler(t)
			h.OnMessage(func(_ context.Context, e webhook.MessageEvent) error { return run(e.Event, e.Message.ID) })
			h.OnStatus(func(_ context.Context, e webhook.StatusEvent) error { return run(e.Event, e.MessageID) })
			h.OnContact(func(_ context.Context, e webhook.ContactEvent) error { return run(e.Event, e.Contact.ID) })
			h.OnMedia(func(_ context.Context, e webhook.MediaEvent) error { return run(e.Event, e.Message.ID) })
			body := `{"event":"` + kind + `","data":[{"id":"a","status":"READ"},null,{"id":"b","status":"READ"},{"id":"c","status":"READ"}]}`
			for _, status := range []int{500, 200, 200} {
				wantStatus(t, h, body, status)
			}
			wantStatus(t, h, `{"event":"`+kind+`","data":[]}`, 200)
			wantRuns(t, runs, "a", "b", "c", "b")
			slices.Sort(eventIDs)
			if got := len(slices.Compact(eventIDs)); got != 3 {
				t.Errorf("the 3 items had %d event ids, want 3", got)
			}
		})
	}
}

func TestAnUnreadableItemDoesNotHoldUpItsList(t *testing.T) {
	const body = `{"event":"message","data":[{"text":"no id"},{"id":"a"}]}`
	h := newHandler(t)
	got := recordMessages(h)
	wantStatus(t, h, body, 500)
	h.OnOther(func(_ context.Context, e webhook.Event) error {
		*got = append(*got, string(e.Data))
		return nil
	})
	wantStatus(t, h, body, 200)
	wantRuns(t, *got, "a", `{"text":"no id"}`)
}

func TestASlowListIsAnsweredInTimeAndGoesOnWhenItComesAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const body = `{"event":"message","data":[{"id":"a"},{"id":"b"},{"id":"c"},{"id":"d"}]}`
		var runs []string
		h := newHandler(t)
		h.OnMessage(func(_ context.Context, e webhook.MessageEvent) error {
			time.Sleep(1500 * time.Millisecond)
			runs = append(runs, e.Message.ID)
			return nil
		})
		wantStatusWithin(t, h, body, 500, 5*time.Second)
		wantStatusWithin(t, h, body, 200, 5*time.Second)
		wantRuns(t, runs, "a", "b", "c", "d")
	})
}

func TestADuplicateIsNotAcknowledgedWhileTheFirstRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, start := newHandler(t), time.Now()
		h.OnMessage(func(ctx context.Context, _ webhook.MessageEvent) error {
			wantStatus(t, h, message, 503)
			wantStatus(t, h, message+" ", 503)
			<-ctx.Done()
			return ctx.Err()
		})
		wantStatus(t, h, message, 500)
		if got := time.Since(start); got != 4*time.Second {
			t.Errorf("the callback's context lasted %v, want 4s", got)
		}
	})
}

func TestADeliveryIsRememberedForAsLongAsItIsAccepted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHandler(t)
		got := record(h)
		body := fmt.Sprintf(`{"timestamp":%d}`, time.Now().Add(2*time.Hour).Unix())
		for _, status := range []int{200, 200, 400} {
			wantStatus(t, h, body, status)
			time.Sleep(73 * time.Hour)
		}
		wantRuns(t, *got, "other "+body)
	})
}
