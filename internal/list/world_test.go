package list_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
)

// quirks are the ways in which servers differ.
type quirks struct {
	seed         uint64
	chats        int
	changes      int           // up to this many before each request
	precision    time.Duration // of timestamps; ties are shuffled
	ignored      string        // the sort fields that it ignores
	refused      string        // and those that it answers with a 400
	noTotal      bool
	noDate       bool
	dateAhead    time.Duration // of a proxy that writes Date
	cap          int
	failures     bool // one request in 20 gets a 403
	chatsAreLazy bool // a message does not move its chat's updatedAt
}

type row struct {
	id               string
	created, updated time.Time
	committed        time.Time // of the latest write, which may be long after updated
	messages         []*row    // oldest first
}

// A world is a server with a clock of its own, years from the client's. Each
// request takes a second, and the list changes meanwhile.
type world struct {
	quirks
	rng      *rand.Rand
	now      time.Time
	rows     []*row
	late     []lateWrite
	ids      int
	requests int
	log      testkit.Buffer
	broken   string // a chat whose messages give a proxy's 404
}

type lateWrite struct {
	at    time.Time
	write func()
}

func newWorld(q quirks) *world {
	q.precision, q.cap = cmp.Or(q.precision, time.Millisecond), cmp.Or(q.cap, 100)
	w := &world{quirks: q, rng: rand.New(rand.NewPCG(q.seed, 3)), now: time.Date(2031, 5, 1, 0, 0, 0, 0, time.UTC)}
	for range q.chats {
		w.rows = append(w.rows, w.newRow(w.stamp()))
	}
	w.pass(time.Hour)
	for _, i := range w.rng.Perm(q.chats) {
		w.write(w.rows[i], w.stamp())
	}
	w.pass(time.Hour)
	return w
}

func (w *world) stamp() time.Time {
	w.now = w.now.Add(3 * time.Millisecond)
	return w.now.Truncate(w.precision)
}

func (w *world) newRow(at time.Time) *row {
	w.ids++
	return &row{id: fmt.Sprintf("%08x-%d", w.rng.Uint32(), w.ids), created: at, updated: at, committed: w.now}
}

// write adds a message to a chat.
func (w *world) write(chat *row, at time.Time) {
	i, _ := slices.BinarySearchFunc(chat.messages, at.Add(1), func(m *row, t time.Time) int { return m.created.Compare(t) })
	chat.messages = slices.Insert(chat.messages, i, w.newRow(at))
	if !w.chatsAreLazy && at.After(chat.updated) {
		chat.updated, chat.committed = at, w.now
	}
}

func (w *world) pass(d time.Duration) {
	w.now = w.now.Add(d)
	w.late = slices.DeleteFunc(w.late, func(l lateWrite) bool {
		due := !l.at.After(w.now)
		if due {
			w.now, l.at = l.at, w.now
			l.write()
			w.now = l.at
		}
		return due
	})
}

func (w *world) change(n int) {
	for range n {
		at, kind := w.stamp(), w.rng.IntN(10)
		if kind == 0 || len(w.rows) == 0 {
			w.rows = append(w.rows, w.newRow(at))
			continue
		}
		i := w.rng.IntN(len(w.rows))
		switch chat := w.rows[i]; kind {
		case 1:
			w.rows = slices.Delete(w.rows, i, i+1)
		case 2, 3:
			w.late = append(w.late, lateWrite{w.now.Add(time.Duration(w.rng.Int64N(int64(4 * time.Minute)))), func() { w.write(chat, at) }})
		default:
			w.write(chat, at)
		}
	}
}

func (w *world) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	w.requests++
	w.pass(time.Second)
	w.change(w.rng.IntN(w.changes + 1))
	if !w.noDate {
		out.Header().Set("Date", w.now.Add(w.dateAhead).Format(http.TimeFormat))
	}
	query := r.URL.Query()
	rows, status := w.list(r.URL.Path, query)
	if w.failures && w.rng.IntN(20) == 0 {
		status = http.StatusForbidden
	}
	out.WriteHeader(status)
	if status == http.StatusNotFound && w.broken == "" {
		fmt.Fprint(out, `{"success":false,"message":"Chat not found"}`)
		return
	}
	page, _ := strconv.Atoi(query.Get("page"))
	limit, _ := strconv.Atoi(query.Get("limit"))
	limit = min(limit, w.cap)
	var items []string
	for _, item := range rows[min((page-1)*limit, len(rows)):min(page*limit, len(rows))] {
		items = append(items, fmt.Sprintf(`{"id":%q,"createdAt":%d,"updatedAt":%d}`, item.id, item.created.UnixMilli(), item.updated.UnixMilli()))
	}
	meta := fmt.Sprintf(`{"total":%d}`, len(rows))
	if w.noTotal {
		meta = "{}"
	}
	fmt.Fprintf(out, `{"data":[%s],"meta":%s}`, strings.Join(items, ","), meta)
}

func (w *world) list(path string, query url.Values) ([]*row, int) {
	rows, field := w.rows, query.Get("sort")
	if id, ok := strings.CutSuffix(strings.TrimPrefix(path, "/chats/"), "/messages"); ok {
		i := slices.IndexFunc(w.rows, func(chat *row) bool { return chat.id == id })
		if i < 0 || id == w.broken {
			return nil, http.StatusNotFound
		}
		rows = w.rows[i].messages
	}
	switch {
	case field != "" && strings.Contains(w.refused, field):
		return nil, http.StatusBadRequest
	case strings.Contains(w.ignored, field):
		field = ""
	}
	rows = slices.Clone(rows)
	if w.precision > time.Millisecond {
		w.rng.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	}
	slices.SortFunc(rows, map[string]func(a, b *row) int{
		"":          func(a, b *row) int { return b.created.Compare(a.created) },
		"createdAt": func(a, b *row) int { return b.created.Compare(a.created) },
		"updatedAt": func(a, b *row) int { return b.updated.Compare(a.updated) },
		"id":        func(a, b *row) int { return strings.Compare(b.id, a.id) },
	}[field])
	if query.Get("order") == "asc" {
		slices.Reverse(rows)
	}
	return rows, http.StatusOK
}

func (w *world) client(t testing.TB) *qwetty.Client {
	t.Helper()
	return connect(t, func(r *http.Request) (*http.Response, error) {
		rec := httptest.NewRecorder()
		w.ServeHTTP(rec, r)
		return rec.Result(), nil
	}, qwetty.WithLogger(w.log.Logger()))
}

func pick[T any](rng *rand.Rand, from ...T) T { return from[rng.IntN(len(from))] }
