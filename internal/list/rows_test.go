package list_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty"
)

// A table serves literal rows, which are in the order of their number. It sorts by id too.
type table struct {
	rows       []string
	pageSize   int
	extraTotal int
	onRequest  func()
	requests   int
}

type numbered struct{ N int }

const tableStart = 1_800_000_000_000 // in milliseconds

func (tb *table) add(id, createdAt string) {
	tb.rows = append(tb.rows, fmt.Sprintf(`{"id":%q,"n":%d,"createdAt":%s}`, id, len(tb.rows), createdAt))
}

func (tb *table) now() int { return tableStart + 1000*tb.requests }

func (tb *table) RoundTrip(r *http.Request) (*http.Response, error) {
	tb.requests++
	if tb.onRequest != nil {
		tb.onRequest()
	}
	query, rows := r.URL.Query(), slices.Clone(tb.rows)
	if query.Get("sort") == "id" {
		slices.Sort(rows)
	}
	if query.Get("order") != "asc" {
		slices.Reverse(rows)
	}
	page, _ := strconv.Atoi(query.Get("page"))
	limit, _ := strconv.Atoi(query.Get("limit"))
	limit = min(limit, tb.pageSize)
	rec := httptest.NewRecorder()
	rec.Header().Set("Date", time.UnixMilli(int64(tb.now())).UTC().Format(http.TimeFormat))
	fmt.Fprintf(rec, `{"meta":{"total":%d},"data":[%s]}`, len(rows)+tb.extraTotal, strings.Join(rows[min((page-1)*limit, len(rows)):min(page*limit, len(rows))], ","))
	return rec.Result(), nil
}

// crawl returns the numbers of the rows. With resumes, each batch is read by a new paginator.
func (tb *table) crawl(t *testing.T, params qwetty.ListParams, resumes bool, maxRequests int) (got []int) {
	t.Helper()
	open := func() *qwetty.Paginator[numbered] {
		return qwetty.Paginate[numbered](connect(t, tb.RoundTrip), "/rows", params)
	}
	for p := open(); p.More(); {
		batch, err := p.Next(t.Context())
		if err != nil || tb.requests > maxRequests {
			t.Fatalf("got the error %v after %d requests, want none within %d", err, tb.requests, maxRequests)
		}
		for _, row := range batch {
			got = append(got, row.N)
		}
		if checkpoint := p.Checkpoint(); resumes {
			p = open()
			if err := p.Resume(checkpoint); err != nil {
				t.Fatal(err)
			}
		}
	}
	return got
}

func hasFirst(got []int, n int) bool {
	distinct := slices.Compact(slices.Sorted(slices.Values(got)))
	return len(distinct) >= n && distinct[n-1] == n-1
}

func scrambledID(i int) string { return fmt.Sprintf("%08x", uint32(i)*2654435761) }

var oldestFirstParams = qwetty.ListParams{Sort: "createdAt", Order: qwetty.OrderAsc}

func TestRowsWithoutATimeSurviveLongTies(t *testing.T) {
	tb := &table{pageSize: 100}
	for i := range 500 {
		second := i
		if i >= 150 && i < 300 {
			second = 150
		}
		createdAt := fmt.Sprint(tableStart - 1e6 + 1000*second)
		if i >= 495 {
			createdAt = "null"
		}
		tb.add(scrambledID(i), createdAt)
	}
	got := tb.crawl(t, oldestFirstParams, false, 20)
	if len(got) != 500 || !hasFirst(got, 500) || !slices.IsSorted(got[300:495]) {
		t.Errorf("got %v, want all 500, and in order after the ties", got)
	}
}

func TestTinyPagesOfTiesKeepTheServersOrder(t *testing.T) {
	for _, createdAt := range []string{"1700000000000", "null"} {
		tb := &table{pageSize: 5}
		for i := range 20 {
			tb.add(scrambledID(i), createdAt)
		}
		if got := tb.crawl(t, oldestFirstParams, false, 12); len(got) != 20 || !slices.IsSorted(got) {
			t.Errorf("createdAt %s: got %v, want 0 to 19", createdAt, got)
		}
	}
}

func TestAResumedCrawlEndsUnderAStaleTotal(t *testing.T) {
	tb := &table{pageSize: 100, extraTotal: 200}
	for i := range 250 {
		tb.add(fmt.Sprintf("%06d", i), fmt.Sprint(tableStart-1e6+1000*i))
	}
	if got := tb.crawl(t, qwetty.ListParams{}, true, 8); !hasFirst(got, 250) {
		t.Errorf("got %v, want all 250", got)
	}
}

func TestAListThatGainsMoreThanAPageForEachRequestIsReadFromItsHead(t *testing.T) {
	if testing.Short() {
		t.Skip("a long run")
	}
	for name, createdAt := range map[string]func(tb *table, i int) string{
		"dated":           func(tb *table, i int) string { return fmt.Sprint(tb.now() + i) },
		"without times":   func(*table, int) string { return "null" },
		"some dated back": func(tb *table, i int) string { return fmt.Sprint(tb.now() + i - 1e9*max(1-i%50, 0)) },
	} {
		t.Run(name, func(t *testing.T) {
			tb := &table{pageSize: 100}
			add := func(n int, createdAt func(*table, int) string) {
				for i := range n {
					tb.add(fmt.Sprintf("%06d", len(tb.rows)), createdAt(tb, i))
				}
			}
			add(500, func(tb *table, i int) string { return strings.Replace(createdAt(tb, i), "18", "17", 1) })
			tb.onRequest = func() { add(110, createdAt) }
			if got := tb.crawl(t, qwetty.ListParams{}, false, 400); !hasFirst(got, 500) {
				t.Error("some of the first 500 rows are lost")
			}
		})
	}
}
