package once

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty"
)

// secondChat ends the id of a customer's other chat.
const secondChat = "-b"

// A customer has a chat from the start. Some get a second one, and some of those then lose the first.
type customer struct {
	number              string // without Brazil's 9
	secondAt, deletedAt time.Time
}

// Each run of a job spells the number in another way.
var notify = method{"Notify", func(ctx context.Context, c *qwetty.Client, j *job) (*qwetty.Message, error) {
	number := numberOf(j.chat)
	if time.Now().UnixMilli()%2 == 0 {
		number = "+55 47 9" + number[4:]
	}
	n := qwetty.Notification{Text: j.params.Content, TemplateID: cmp.Or(j.params.TemplateID, "shipped"), Variables: j.params.Variables}
	if n.Text != "" {
		n.Variables = map[string]string{"name": "Sari", "order": j.key}
	}
	return c.Messages.Notify(ctx, j.key, number, n)
}, isKept}

func numberOf(chat string) string { return fmt.Sprintf("55478%07s", strings.TrimPrefix(chat, "chat")) }

func (w *world) addCustomers() {
	w.customers = map[string]*customer{}
	run := time.Duration(len(w.jobs)) * jobInterval
	for _, j := range w.jobs {
		if w.customers[j.chat] != nil {
			continue
		}
		// Each of these comes in the minutes of a job, where it can fall between two tries.
		nearJob := func() time.Time { return w.start.Add(j.due + w.between(-time.Minute, 4*time.Minute)) }
		never := w.start.Add(1000 * run)
		c := &customer{number: numberOf(j.chat), secondAt: never, deletedAt: never}
		if w.chance(0.5) {
			c.secondAt = nearJob()
		}
		if w.chance(0.2) {
			c.deletedAt = c.secondAt.Add(w.between(0, 2*time.Minute))
		}
		w.customers[j.chat] = c
		wrote := nearJob().Add(w.skew - 23*time.Hour)
		w.inbox.store(message{ChatID: j.chat, Type: "TEXT", Text: "Hi", CreatedAt: wrote, ReceivedAt: wrote})
	}
}

func (w *world) chatsOf(first string) (ids []string) {
	c := w.customers[first]
	if c == nil || time.Now().Before(c.deletedAt) {
		ids = append(ids, first)
	}
	if c != nil && !time.Now().Before(c.secondAt) {
		ids = append(ids, first+secondChat)
	}
	return ids
}

func (w *world) anyChatOf(j *job) string {
	ids := w.chatsOf(j.chat)
	return ids[w.pick(len(ids))]
}

func (w *world) isDeleted(j *job, chat string) bool { return !slices.Contains(w.chatsOf(j.chat), chat) }

// channelRefuses answers a send to a deleted chat, or a text after the 24 hours.
func (w *world) channelRefuses(reply http.ResponseWriter, c *call, m message) bool {
	if w.customers == nil {
		return false
	}
	isOpen := slices.ContainsFunc(w.inbox.newestFirst(m.ChatID), func(m message) bool {
		return m.SenderID == "" && w.rowTime().Sub(m.CreatedAt) < 24*time.Hour
	})
	switch {
	case w.isDeleted(c.job, m.ChatID):
		writeRefusal(reply, http.StatusNotFound, "Chat not found")
	case m.Type == "TEXT" && !isOpen:
		w.locked(func() { w.counts.lateTexts++ })
		writeRefusal(reply, http.StatusBadRequest, "The 24 hours are over")
	default:
		return false
	}
	w.note(c, "POST to %s: refused", m.ChatID)
	return true
}

type chatRow struct {
	ID         string    `json:"id"`
	PlatformID string    `json:"platformId"`
	CreatedAt  time.Time `json:"createdAt"`
	UpdatedAt  time.Time `json:"updatedAt"`
}

func (w *world) listChats(reply http.ResponseWriter, r *http.Request) {
	query, rows := r.URL.Query(), []chatRow{}
	for first, c := range w.customers {
		if search := query.Get("search"); search != "" && (!w.searchesNumbers || !strings.Contains(c.number, search)) {
			continue
		}
		for _, id := range w.chatsOf(first) {
			created := w.start.AddDate(0, -1, 0)
			if id != first {
				created = c.secondAt.Add(w.skew)
			}
			updated := slices.MaxFunc([]time.Time{created, w.inbox.newest(id)}, time.Time.Compare)
			rows = append(rows, chatRow{id, c.number, created, updated})
		}
	}
	slices.SortFunc(rows, func(a, b chatRow) int {
		if query.Get("sort") == "id" {
			return strings.Compare(b.ID, a.ID)
		}
		return cmp.Or(b.UpdatedAt.Compare(a.UpdatedAt), strings.Compare(b.ID, a.ID))
	})
	if query.Get("order") == "asc" {
		slices.Reverse(rows)
	}
	page, limit := queryInt(r, "page", 1), queryInt(r, "limit", 10)
	writeJSON(reply, http.StatusOK, map[string]any{
		"data": rows[min((page-1)*limit, len(rows)):min(page*limit, len(rows))], "meta": map[string]int{"total": len(rows)},
	})
}

func TestNotifyThroughEveryFault(t *testing.T) {
	if testing.Short() {
		t.Skip("a long run")
	}
	t.Parallel()
	forEachSeed(t, func(t *testing.T, seed uint64) {
		var results []result
		for name, searches := range map[string]bool{"search matches numbers": true, "it does not": false} {
			f := everyFault
			f.searchesNumbers, f.customerWrites = searches, 0.05 // so that most windows stay closed
			f.repeatAtOnce = 0.2
			r := simulate(t, seed, *messages*3/8, f, notify)
			r.method.name = name
			r.wantPromise(t)
			if r.counts.lateTexts > 0 {
				t.Errorf("%d texts were sent after the 24 hours, want none", r.counts.lateTexts)
			}
			results = append(results, r)
		}
		t.Log(table(results...))
		wantFewUnknown(t, results...)
	})
}
