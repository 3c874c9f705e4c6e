package bench

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/mock"
)

var (
	shopChats = flag.Int("chats", 2000, "how many chats the shop of TestChangesTable has")
	syncRuns  = flag.Int("runs", 5, "how many runs TestSyncsOfABusyShop makes")
)

// A warehouse is a copy of the chats, as the updatedAt of each.
type warehouse struct {
	client    *qwetty.Client
	chats     map[string]time.Time
	cursor    string
	watermark time.Time
}

func (w *warehouse) store(chat qwetty.Chat) {
	if chat.UpdatedAt.After(w.chats[chat.ID]) {
		w.chats[chat.ID] = chat.UpdatedAt
	}
}

func (w *warehouse) syncByFeed(t *testing.T) {
	w.cursor = readFeed(t, w.client.Chats.Changes(qwetty.ChangesParams{Cursor: w.cursor}), w.store)
}

// syncByWatermark is the obvious code: newest first, down to the latest time of the run before.
func (w *warehouse) syncByWatermark(t *testing.T) {
	since := w.watermark
	for chat, err := range w.client.Chats.All(t.Context(), qwetty.ListParams{Sort: "updatedAt"}) {
		if err != nil {
			t.Fatal(err)
		}
		if !chat.UpdatedAt.After(since) {
			break
		}
		w.store(chat)
		if chat.UpdatedAt.After(w.watermark) {
			w.watermark = chat.UpdatedAt
		}
	}
}

func readFeed[T any](t *testing.T, f *qwetty.Feed[T], store func(T)) (cursor string) {
	for f.More() {
		batch, err := f.Next(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		for _, item := range batch {
			store(item)
		}
	}
	return f.Cursor()
}

// activeShop has chats in which customers have written, in random order, and then an hour of quiet.
func activeShop(t *testing.T, rng *rand.Rand, chats int) (srv *mock.Server, ids []string) {
	srv = mock.New(t)
	for range chats {
		ids = append(ids, srv.AddChat(qwetty.Chat{}).ID)
	}
	srv.Advance(time.Hour)
	writeIn(srv, rng, ids, chats)
	return srv, ids
}

func writeIn(srv *mock.Server, rng *rand.Rand, ids []string, n int) {
	for _, i := range rng.Perm(len(ids))[:n] {
		srv.Receive(ids[i], "Hi")
	}
	srv.Advance(time.Hour)
}

func TestChangesTable(t *testing.T) {
	if testing.Short() {
		t.Skip("a long run")
	}
	rng, n := rand.New(rand.NewPCG(1, 0)), *shopChats
	srv, ids := activeShop(t, rng, n)
	c := srv.Client()
	cost := func(f func()) int {
		requests := c.Stats().Requests
		f()
		return c.Stats().Requests - requests
	}
	feed := &warehouse{client: c, chats: map[string]time.Time{}}
	loop := &warehouse{client: c, chats: map[string]time.Time{}}
	messageCursor := ""
	out := table(t, "Changed chats\tA crawl of the chats\tWatermark loop\tChats.Changes\tMessages.Changes")
	for _, round := range []struct{ changed, chatGoal, messageGoal int }{{n, n*12/1000 + 3, n + n*12/1000 + 3}, {300, 7, 307}, {0, 1, 1}} {
		if round.changed < n {
			writeIn(srv, rng, ids, round.changed)
		}
		messages := 0
		crawlCost := cost(func() { _ = walk(t.Context(), c, func(string) {}) })
		loopCost := cost(func() { loop.syncByWatermark(t) })
		chatCost := cost(func() { feed.syncByFeed(t) })
		messageCost := cost(func() {
			messageCursor = readFeed(t, c.Messages.Changes(qwetty.ChangesParams{Cursor: messageCursor}), func(qwetty.Message) { messages++ })
		})
		fmt.Fprintf(out, "%d of %d\t%d\t%d\t%d\t%d\n", round.changed, n, crawlCost, loopCost, chatCost, messageCost)
		if chatCost > round.chatGoal || messageCost > round.messageGoal || messages != round.changed {
			t.Errorf("%+v: %d requests for chats, and %d for %d messages", round, chatCost, messageCost, messages)
		}
	}
}

// lostUpdates syncs three times while customers write and some rows commit late,
// and once more when all is quiet. It returns how many chats are then out of date.
func lostUpdates(t *testing.T, seed uint64, sync func(*warehouse, *testing.T)) (lost int) {
	rng := rand.New(rand.NewPCG(seed, 0))
	srv, ids := activeShop(t, rng, 1000)
	w := &warehouse{client: srv.Client(), chats: map[string]time.Time{}}
	sync(w, t)
	isBusy := true
	srv.OnRequest(func(mock.Request) {
		if isBusy {
			srv.Receive(ids[rng.IntN(len(ids))], "Hi")
		}
	})
	for range 3 {
		writeIn(srv, rng, ids, 300)
		sync(w, t)
		if rng.IntN(3) == 0 {
			began := srv.Now().Add(-2 * time.Second)
			ids = append(ids, srv.AddChat(qwetty.Chat{CreatedAt: began, UpdatedAt: began}).ID)
		}
	}
	isBusy = false
	sync(w, t)
	for _, id := range ids {
		if chat, _ := srv.Chat(id); !w.chats[id].Equal(chat.UpdatedAt) {
			lost++
		}
	}
	return lost
}

func TestSyncsOfABusyShop(t *testing.T) {
	if testing.Short() {
		t.Skip("a long run")
	}
	feedLost, loopLost := 0, 0
	for seed := range uint64(*syncRuns) {
		feedLost += min(lostUpdates(t, seed, (*warehouse).syncByFeed), 1)
		loopLost += min(lostUpdates(t, seed, (*warehouse).syncByWatermark), 1)
	}
	t.Logf("of %d runs, the watermark loop lost updates in %d, and Changes in %d", *syncRuns, loopLost, feedLost)
	if feedLost > 0 || loopLost == 0 {
		t.Errorf("Changes lost updates in %d runs and the watermark loop in %d, want none and some", feedLost, loopLost)
	}
}
