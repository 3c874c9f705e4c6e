package webhook_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
	"github.com/qwetty-go/qwetty/mock"
	"github.com/qwetty-go/qwetty/webhook"
)

func catchUp(ctx context.Context, c *qwetty.Client, h *webhook.Handler, downSince time.Time) error {
	var failures []error
	feed := c.Messages.Changes(qwetty.ChangesParams{Since: downSince})
	for feed.More() {
		messages, err := feed.Next(ctx)
		if err != nil {
			chatID := feed.Skip()
			if chatID == "" { // no single chat is the cause
				return errors.Join(append(failures, err)...)
			}
			failures = append(failures, fmt.Errorf("chat %s: %w", chatID, err))
			if _, err := c.Chats.List(ctx, qwetty.ListParams{Limit: 1}); err != nil {
				break // Qwetty is down, so every chat would fail
			}
		}
		for _, m := range messages {
			if err := h.Replay(ctx, m); err != nil {
				failures = append(failures, fmt.Errorf("message %s: %w", m.ID, err))
			}
		}
	}
	return errors.Join(failures...)
}

func TestCatchUpIsTheDocumentedRecipe(t *testing.T) {
	recipeIn := func(name string) string {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		return regexp.MustCompile(`(?ms)^func catchUp\(.*?^}`).FindString(strings.ReplaceAll(string(text), "\r", ""))
	}
	if documented, tested := recipeIn("../docs/webhooks.md"), recipeIn("catchup_test.go"); documented != tested || tested == "" {
		t.Errorf("the docs have\n%s\nbut this file tests\n%s", documented, tested)
	}
}

// missMessages makes each of the chats c0, c1 and so on get two messages, such as c0a and c0b. It returns their ids, sorted.
func missMessages(srv *mock.Server, chats int) (ids []string) {
	for n := range chats {
		chat := srv.AddChat(qwetty.Chat{ID: fmt.Sprint("c", n)})
		for _, id := range []string{chat.ID + "a", chat.ID + "b"} {
			srv.Advance(time.Second)
			ids = append(ids, srv.AddMessage(qwetty.Message{ID: id, ChatID: chat.ID, Text: "Hi"}).ID)
		}
	}
	slices.Sort(ids)
	return ids
}

func TestCatchUpGoesOnPastFailuresAndALaterRunRepairsThem(t *testing.T) {
	for _, status := range []int{400, 403, 500} {
		srv, h := mock.New(t), newHandler(t)
		downSince := srv.Now()
		all := missMessages(srv, 9)

		isBroken, brokenChats, brokenMessages := true, []string{"c0", "c3", "c4", "c8"}, []string{"c1a", "c7b"}
		c := srv.Client(qwetty.WithHTTPClient(&http.Client{Transport: testkit.Transport(func(r *http.Request) (*http.Response, error) {
			if isBroken && slices.ContainsFunc(brokenChats, func(id string) bool { return strings.HasSuffix(r.URL.Path, id+"/messages") }) {
				srv.Fail(mock.ListMessages, mock.Status(status))
			}
			return srv.Transport().RoundTrip(r)
		})}))
		var handled []string
		h.OnMessage(func(_ context.Context, e webhook.MessageEvent) error {
			if isBroken && slices.Contains(brokenMessages, e.Message.ID) {
				return errors.New("no")
			}
			handled = append(handled, e.Message.ID)
			return nil
		})

		err := catchUp(t.Context(), c, h, downSince)
		wantRuns(t, slices.Sorted(slices.Values(handled)), "c1b", "c2a", "c2b", "c5a", "c5b", "c6a", "c6b", "c7a")
		for _, id := range slices.Concat(brokenChats, brokenMessages) {
			if err == nil || !strings.Contains(err.Error(), " "+id+": ") {
				t.Errorf("status %d: got the error %v, want one that names %s", status, err, id)
			}
		}

		isBroken = false
		if err := catchUp(t.Context(), c, h, downSince); err != nil {
			t.Errorf("status %d: the later run gave %v, want no error", status, err)
		}
		wantRuns(t, slices.Sorted(slices.Values(handled)), all...)
	}
}

func TestCatchUpEndsSoonWhenEveryRequestFails(t *testing.T) {
	for status, want := range map[int]qwetty.Action{500: qwetty.ActionRetry, 503: qwetty.ActionRetry, 401: qwetty.ActionBlocked} {
		for _, healthy := range []int{0, 1, 10} {
			srv, h := mock.New(t), newHandler(t)
			downSince := srv.Now()
			missMessages(srv, 50)
			recordMessages(h)
			srv.Fail(mock.AnyOp, slices.Repeat([]mock.Fault{mock.Pass()}, healthy)...)
			srv.Fail(mock.AnyOp, slices.Repeat([]mock.Fault{mock.Status(status)}, 1000)...)

			err := catchUp(t.Context(), srv.Client(), h, downSince)
			failed := testkit.Count(srv, status)
			t.Logf("status %d after %d good replies: %d failed requests", status, healthy, failed)
			if got := qwetty.Advise(err).Action; got != want || failed > 10 {
				t.Errorf("got %q (%v) after %d failed requests, want %q after at most 10", got, err, failed, want)
			}
		}
	}
}
