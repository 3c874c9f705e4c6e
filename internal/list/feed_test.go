package list_test

import (
	"errors"
	"flag"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty"
)

var seeds = flag.Int("seeds", 20, "how many random servers the property tests read")

type opener[T any] func(qwetty.ChangesParams, ...qwetty.RequestOption) *qwetty.Feed[T]

// round reads to the end of a round. With a chance of one in stopEvery, it starts
// again from the cursor after a batch, as a new process would.
func round[T any](t *testing.T, w *world, open opener[T], cursor string, stopEvery int) (got []T, _ string) {
	t.Helper()
	f := open(qwetty.ChangesParams{Cursor: cursor})
	for began := w.requests; ; {
		batch, err := f.Next(t.Context())
		got, cursor = append(got, batch...), f.Cursor()
		done, total := f.Progress()
		switch {
		case err != nil && (!w.failures || !errors.Is(err, qwetty.ErrForbidden)):
			t.Fatalf("%+v: %v", w.quirks, err)
		case len(cursor) > 4096 || total > 0 && done > total || w.requests > began+500+10*w.chats:
			t.Fatalf("%+v: a cursor of %d bytes and progress %d of %d after %d requests", w.quirks, len(cursor), done, total, w.requests-began)
		case !f.More():
			return got, cursor
		case stopEvery > 0 && w.rng.IntN(stopEvery) == 0:
			w.pass(pick(w.rng, 0, 0, time.Minute))
			f = open(qwetty.ChangesParams{Cursor: cursor})
		}
	}
}

func randomQuirks(seed uint64, maxChats int) quirks {
	rng := rand.New(rand.NewPCG(seed, 4))
	q := quirks{
		seed: seed, chats: pick(rng, rng.IntN(30), 100, rng.IntN(maxChats), maxChats), changes: pick(rng, 0, 1, 1, 4),
		precision: pick(rng, 0, 0, 20*time.Millisecond, time.Second), noTotal: rng.IntN(5) == 0, noDate: rng.IntN(12) == 0,
		cap: pick(rng, 100, 100, 100, 50), failures: rng.IntN(3) == 0,
		ignored: pick(rng, "", "", "", "updatedAt"), refused: pick(rng, "", "", "", "", "updatedAt"),
	}
	if q.precision == 0 && rng.IntN(4) == 0 { // long ties need the order of ids
		q.ignored += " id"
	}
	return q
}

func TestEveryChangeArrivesInItsRound(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*seeds) {
		checkRounds(t, randomQuirks(seed, 700))
	}
}

func TestALateCommitOnAServerThatDoesNotSortByID(t *testing.T) {
	checkRounds(t, randomQuirks(336, 700))
}

func checkRounds(t *testing.T, q quirks) {
	w := newWorld(q)
	c, cursor, known := w.client(t), "", map[string]time.Time{}
	for n := range 6 {
		before := map[string]time.Time{}
		for _, chat := range w.rows {
			before[chat.id] = chat.updated
		}
		var got []qwetty.Chat
		got, cursor = round(t, w, c.Chats.Changes, cursor, pick(w.rng, 0, 1, 3))
		for _, chat := range got {
			if chat.UpdatedAt.After(known[chat.ID]) {
				known[chat.ID] = chat.UpdatedAt
			}
		}
		for _, chat := range w.rows {
			if known[chat.id].Before(before[chat.id]) {
				t.Fatalf("%+v: after round %d, chat %s is of %v, want %v", w.quirks, n, chat.id, known[chat.id], before[chat.id])
			}
		}
		w.change(pick(w.rng, 0, 5, 150, 600))
		w.pass(pick(w.rng, 0, time.Minute, time.Hour))
	}
}

func TestEveryMessageArrivesInItsRoundAndInOrder(t *testing.T) {
	if testing.Short() {
		t.Skip("a long run")
	}
	t.Parallel()
	all := []uint64{208, 417, 464, 757, 931, 997} // busy lists that are resumed at each chat, and long ties
	for seed := range uint64(*seeds) {
		all = append(all, seed)
	}
	for _, seed := range all {
		w := newWorld(randomQuirks(seed, 160))
		c, cursor, known := w.client(t), "", map[string]bool{}
		for n := range 4 {
			if len(w.rows) > 0 { // a chat of several pages
				chat := pick(w.rng, w.rows...)
				for range pick(w.rng, 100, 250, 420) {
					w.write(chat, w.stamp())
				}
			}
			w.pass(pick(w.rng, 0, time.Minute, time.Hour))
			chatOf := map[string]*row{}
			for _, chat := range w.rows {
				for _, m := range chat.messages {
					chatOf[m.id] = chat
				}
			}
			var got []qwetty.Message
			got, cursor = round(t, w, c.Messages.Changes, cursor, pick(w.rng, 0, 1, 10))
			latest := map[*row]time.Time{}
			for _, m := range got {
				if chat := chatOf[m.ID]; chat != nil && !known[m.ID] {
					if m.CreatedAt.Before(latest[chat]) {
						t.Fatalf("%+v: in round %d, message %s came after a newer one", w.quirks, n, m.ID)
					}
					latest[chat] = m.CreatedAt
				}
				known[m.ID] = true
			}
			for id, chat := range chatOf {
				if !known[id] && slices.Contains(w.rows, chat) {
					t.Fatalf("%+v: round %d lacks message %s of chat %s", w.quirks, n, id, chat.id)
				}
			}
			w.change(pick(w.rng, 0, 5, 200))
		}
	}
}

func TestWhatARoundCosts(t *testing.T) {
	const chats = 2000
	w := newWorld(quirks{chats: chats})
	c := w.client(t)
	wantCost := func(what string, items, wantItems, limit int) {
		t.Helper()
		if items != wantItems || w.requests > limit {
			t.Errorf("%s: %d items in %d requests, want %d in at most %d", what, items, w.requests, wantItems, limit)
		}
		w.requests = 0
	}
	messages, messageCursor := round(t, w, c.Messages.Changes, "", 0)
	wantCost("all messages", len(messages), chats, chats+chats*12/1000+3)
	got, chatCursor := round(t, w, c.Chats.Changes, "", 0)
	wantCost("all chats", len(got), chats, chats*12/1000+3)

	for _, changed := range []int{0, 1, 99, 100, 300} {
		for _, i := range w.rng.Perm(chats)[:changed] {
			w.write(w.rows[i], w.stamp())
		}
		w.pass(time.Hour)
		limit := min(1+3*changed, 7)
		got, chatCursor = round(t, w, c.Chats.Changes, chatCursor, 0)
		wantCost("changed chats", len(got), changed, limit)
		messages, messageCursor = round(t, w, c.Messages.Changes, messageCursor, 0)
		wantCost("new messages", len(messages), changed, changed+limit)
	}
}

func TestARoundWithoutATotalCostsOnlyWhatChanged(t *testing.T) {
	w := newWorld(quirks{chats: 2000, noTotal: true})
	since := w.now
	for _, chat := range w.rows[:300] {
		w.write(chat, w.stamp())
	}
	w.rng.Shuffle(300, func(i, j int) { w.rows[i].updated, w.rows[j].updated = w.rows[j].updated, w.rows[i].updated })
	c := w.client(t)
	got, _ := round(t, w, c.Chats.Changes, c.Chats.Changes(qwetty.ChangesParams{Since: since}).Cursor(), 0)
	if len(got) != 300 || w.requests > 8 {
		t.Errorf("%d chats in %d requests, want 300 in at most 8", len(got), w.requests)
	}
}

func TestAFirstRoundReadsChatsThatAreDatedAhead(t *testing.T) {
	w := newWorld(quirks{chats: 150})
	w.now = w.now.Add(-7 * time.Hour)
	if got, _ := round(t, w, w.client(t).Messages.Changes, "", 0); len(got) != 150 {
		t.Errorf("got %d messages, want 150", len(got))
	}
}

func TestARoundEndsOnAListThatOutrunsIt(t *testing.T) {
	w := newWorld(quirks{chats: 150})
	c := w.client(t)
	_, cursor := round(t, w, c.Messages.Changes, "", 0)
	w.change(200)
	w.changes, w.requests = 12, 0
	round(t, w, c.Messages.Changes, cursor, 1)
	if w.requests > 2000 {
		t.Errorf("%d requests, want at most 2000", w.requests)
	}
}

func TestAListInTheOrderOfCreationProvesNothing(t *testing.T) {
	w := newWorld(quirks{chats: 500, ignored: "updatedAt"})
	for _, chat := range w.rows {
		chat.updated = chat.created
	}
	c := w.client(t)
	_, cursor := round(t, w, c.Chats.Changes, "", 0)
	w.write(w.rows[250], w.stamp())
	got, _ := round(t, w, c.Chats.Changes, cursor, 0)
	if len(got) != 1 || got[0].ID != w.rows[250].id {
		t.Errorf("got %d chats, want the one that changed", len(got))
	}
}

func TestAPageOutOfOrderRevokesTheProof(t *testing.T) {
	w := newWorld(quirks{chats: 500})
	c := w.client(t)
	_, cursor := round(t, w, c.Chats.Changes, "", 0)
	w.ignored = "updatedAt"
	w.write(w.rows[0], w.stamp())
	got, _ := round(t, w, c.Chats.Changes, cursor, 0)
	if len(got) != 1 {
		t.Errorf("got %d chats, want the one that changed", len(got))
	}
}

func TestMessagesThatDoNotMoveTheirChatAreAnError(t *testing.T) {
	for name, wroteBefore := range map[string]bool{"seen in the first round": true, "seen in a sample": false} {
		w := newWorld(quirks{chats: 150, chatsAreLazy: true})
		for _, chat := range w.rows {
			if !wroteBefore {
				chat.messages = nil
			}
		}
		c := w.client(t)
		_, cursor := round(t, w, c.Messages.Changes, "", 0)
		for _, chat := range w.rows {
			w.write(chat, w.stamp())
		}
		w.pass(time.Hour)
		for _, chat := range w.rows[148:] { // these agree by chance
			chat.updated = chat.messages[len(chat.messages)-1].created
		}
		f := c.Messages.Changes(qwetty.ChangesParams{Cursor: cursor})
		for range 2 {
			var err error
			for err == nil && f.More() {
				_, err = f.Next(t.Context())
			}
			if !errors.Is(err, qwetty.ErrChatsDoNotMove) || !strings.Contains(err.Error(), "see the chat") || !f.More() {
				t.Errorf("%s: got %v, want ErrChatsDoNotMove with a chat", name, err)
			}
		}

		// The failed round begins again from the same time, once the server is mended.
		for _, chat := range w.rows {
			chat.updated = chat.messages[len(chat.messages)-1].created
		}
		if got, _ := round(t, w, c.Messages.Changes, f.Cursor(), 0); len(got) < 150 {
			t.Errorf("%s: got %d messages afterwards, want at least 150", name, len(got))
		}
	}
}

func TestOneOddMessageEndsNoRound(t *testing.T) {
	for _, chats := range []int{1, 4, 30, 2000} {
		w := newWorld(quirks{chats: chats})
		odd := w.rows[chats/2]
		odd.messages = append(odd.messages, w.newRow(odd.updated.Add(2*time.Minute)))
		c, cursor, all := w.client(t), "", map[string]bool{}
		for n := range 6 {
			var got []qwetty.Message
			got, cursor = round(t, w, c.Messages.Changes, cursor, n%2)
			for _, m := range got {
				all[m.ID] = true
			}
			w.pass(time.Hour)
		}
		if len(all) != chats+1 || !strings.Contains(w.log.String(), "did not move") {
			t.Errorf("%d chats: got %d messages and the log %q, want all and a warning", chats, len(all), w.log.String())
		}
	}
}

func TestAProxysDateThatIsAheadLosesNothing(t *testing.T) {
	for _, ignored := range []string{"", "updatedAt"} {
		w := newWorld(quirks{chats: 300, dateAhead: 7 * time.Minute, ignored: ignored})
		c := w.client(t)
		_, chatCursor := round(t, w, c.Chats.Changes, "", 0)
		_, messageCursor := round(t, w, c.Messages.Changes, "", 0)
		for i := range 3 {
			w.write(w.rows[i], w.stamp())
			var chats []qwetty.Chat
			var messages []qwetty.Message
			chats, chatCursor = round(t, w, c.Chats.Changes, chatCursor, 0)
			messages, messageCursor = round(t, w, c.Messages.Changes, messageCursor, 0)
			if len(chats) != 1 || len(messages) != 1 {
				t.Errorf("round %d: got %d chats and %d messages, want the new one of each", i, len(chats), len(messages))
			}
		}
	}
}

func TestAMessageThatComesDuringARoundSurvivesAWrongDate(t *testing.T) {
	w := newWorld(quirks{chats: 300, dateAhead: 7 * time.Minute})
	c := w.client(t)
	_, cursor := round(t, w, c.Messages.Changes, "", 0)
	w.write(w.rows[0], w.stamp())
	w.write(w.rows[1], w.stamp())
	f := c.Messages.Changes(qwetty.ChangesParams{Cursor: cursor})
	for i := 0; f.More(); i++ {
		if _, err := f.Next(t.Context()); err != nil {
			t.Fatal(err)
		}
		if i == 0 { // the first is not among this round's chats, and the second is newer
			w.write(w.rows[2], w.stamp())
			w.write(w.rows[1], w.stamp())
		}
	}
	got, _ := round(t, w, c.Messages.Changes, f.Cursor(), 0)
	if !slices.ContainsFunc(got, func(m qwetty.Message) bool { return m.ID == w.rows[2].messages[1].id }) {
		t.Errorf("the next round has %d messages, and lacks the one that came meanwhile", len(got))
	}
}

func TestSkipPassesOverTheChatThatFailed(t *testing.T) {
	w := newWorld(quirks{chats: 30})
	w.broken = w.rows[7].id
	c := w.client(t)
	f, got := c.Messages.Changes(qwetty.ChangesParams{}), 0
	var skipped []string
	for f.More() {
		batch, err := f.Next(t.Context())
		got += len(batch)
		id := f.Skip()
		if (err != nil) != (id != "") {
			t.Fatalf("Skip gave %q after the error %v", id, err)
		}
		if err != nil {
			skipped = append(skipped, id)
			f = c.Messages.Changes(qwetty.ChangesParams{Cursor: f.Cursor()})
		}
	}
	if got != 29 || !slices.Equal(skipped, []string{w.broken}) {
		t.Errorf("got %d messages and skipped %q, want 29 and %q", got, skipped, w.broken)
	}
}

func TestSince(t *testing.T) {
	w := newWorld(quirks{chats: 300})
	since := w.now
	w.write(w.rows[5], w.stamp())
	f := w.client(t).Chats.Changes(qwetty.ChangesParams{Since: since})
	got, _ := round(t, w, w.client(t).Chats.Changes, f.Cursor(), 0)
	if len(got) != 1 {
		t.Errorf("got %d chats, want 1", len(got))
	}
}

func TestABadCursorIsAnErrorAndIsKept(t *testing.T) {
	w := newWorld(quirks{chats: 3})
	c := w.client(t)
	_, good := round(t, w, c.Chats.Changes, "", 0)
	for _, saved := range []string{good + "\r\n", "\ufeff " + good} {
		round(t, w, c.Chats.Changes, saved, 0)
	}
	w.requests = 0
	for cursor, want := range map[string]string{
		good[:len(good)-3]: "damaged",
		"page=3":           "damaged",
		"qc3.AAAA":         "newer version",
		c.Chats.Paginate(qwetty.ListParams{}).Checkpoint():                             "not a cursor",
		c.Contacts.Changes(qwetty.ChangesParams{}).Cursor():                            "another feed",
		c.Messages.Changes(qwetty.ChangesParams{}).Cursor():                            "another feed",
		c.Chats.Changes(qwetty.ChangesParams{}, qwetty.WithQuery("tag", "a")).Cursor(): "another feed",
	} {
		f := c.Chats.Changes(qwetty.ChangesParams{Cursor: cursor})
		_, err := f.Next(t.Context())
		if err == nil || !strings.Contains(err.Error(), want) || f.Cursor() != cursor || !f.More() || w.requests > 0 {
			t.Errorf("cursor %.12q: got %v, want %q, the same cursor and no request", cursor, err, want)
		}
	}
}
