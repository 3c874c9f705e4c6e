package list_test

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
)

// A frozenShop is the server that the fixtures were written against, so it must not change.
// It has 450 chats with a message each, and 250 messages in the eighth to be active.
type frozenShop struct {
	NoTotal, IgnoresSort, IsNew, FixedPages bool
	// hasExtra adds a chat, whose deletion shows a walk that the list changes.
	hasExtra bool
	// isLazy dates each chat long before its message.
	isLazy   bool
	requests int
}

type frozenRow struct {
	id               string
	created, updated time.Time
}

var frozenStart = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func (s *frozenShop) chats() (rows []frozenRow) {
	for i := range 450 {
		created := frozenStart.Add(time.Duration(i) * time.Minute)
		row := frozenRow{fmt.Sprintf("c%03d", i*7%450), created, frozenStart.Add(time.Duration(24+i*11%450) * time.Hour)}
		if s.IsNew {
			row.id, row.updated = fmt.Sprintf("c%03d", i), created
		}
		rows = append(rows, row)
	}
	if s.hasExtra {
		rows = append(rows, frozenRow{"extra", frozenStart.Add(999 * time.Hour), frozenStart.Add(999 * time.Hour)})
	}
	return rows
}

func (s *frozenShop) messages(chat frozenRow) (rows []frozenRow) {
	n := 1
	if chat.updated.Equal(frozenStart.Add((24 + 7) * time.Hour)) {
		n = 250
	}
	for i := range n {
		at := chat.updated.Add(-time.Duration(i) * time.Second)
		if s.isLazy {
			at = at.Add(time.Hour)
		}
		rows = append(rows, frozenRow{fmt.Sprint(chat.id, "-", i), at, at})
	}
	return rows
}

func (s *frozenShop) RoundTrip(r *http.Request) (*http.Response, error) {
	s.requests++
	rows, query := s.chats(), r.URL.Query()
	if id, ok := strings.CutSuffix(strings.TrimPrefix(r.URL.Path, "/chats/"), "/messages"); ok {
		rows = s.messages(rows[slices.IndexFunc(rows, func(chat frozenRow) bool { return chat.id == id })])
	}
	if s.IgnoresSort {
		query.Del("sort")
		query.Del("order")
	}
	slices.SortFunc(rows, map[string]func(a, b frozenRow) int{
		"updatedAt": func(a, b frozenRow) int { return b.updated.Compare(a.updated) },
		"createdAt": func(a, b frozenRow) int { return b.created.Compare(a.created) },
		"id":        func(a, b frozenRow) int { return strings.Compare(b.id, a.id) },
		"name":      func(a, b frozenRow) int { return strings.Compare(b.id[2:]+b.id, a.id[2:]+a.id) },
	}[cmp.Or(query.Get("sort"), "updatedAt")])
	if query.Get("order") == "asc" {
		slices.Reverse(rows)
	}
	page, _ := strconv.Atoi(query.Get("page"))
	limit, _ := strconv.Atoi(query.Get("limit"))
	if s.FixedPages {
		limit = 20
	}
	var items []string
	for _, row := range rows[min((page-1)*limit, len(rows)):min(page*limit, len(rows))] {
		items = append(items, fmt.Sprintf(`{"id":%q,"createdAt":%d,"updatedAt":%d}`, row.id, row.created.Unix(), row.updated.Unix()))
	}
	meta := fmt.Sprintf(`{"total":%d}`, len(rows))
	if s.NoTotal {
		meta = "{}"
	}
	rec := httptest.NewRecorder()
	rec.Header().Set("Date", frozenStart.AddDate(0, 6, 0).Format(http.TimeFormat))
	fmt.Fprintf(rec, `{"data":[%s],"meta":%s}`, strings.Join(items, ","), meta)
	return rec.Result(), nil
}

// A frozenToken is a checkpoint or a cursor, with what had been delivered before it.
type frozenToken struct {
	Name, Kind, Sort string
	Shop             frozenShop
	Since            time.Time
	Token, Delivered string
}

func connect(t testing.TB, server testkit.Transport, opts ...qwetty.Option) *qwetty.Client {
	t.Helper()
	c, err := qwetty.NewClient(append(opts, qwetty.WithAPIKey("key"), qwetty.WithBaseURL("https://qwetty.invalid"),
		qwetty.WithHTTPClient(&http.Client{Transport: server}), qwetty.WithoutRateLimit())...)
	if err != nil {
		t.Fatal(err)
	}
	return c
}
