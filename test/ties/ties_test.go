package ties

import (
	"cmp"
	"database/sql"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
)

const (
	rows     = 3000
	pageSize = 100
	// maxRequests is three times the cost of a list that has a stable order.
	maxRequests = 3 * (rows/pageSize + 1)
)

// createTable takes an expression for the minute in which row n was created, and
// the number of rows. Only the id has an index.
const createTable = `
	DROP TABLE IF EXISTS contacts;
	CREATE TABLE contacts (id uuid PRIMARY KEY, name text, "createdAt" timestamptz, "updatedAt" timestamptz);
	INSERT INTO contacts
		SELECT md5(n::text)::uuid, 'Customer ' || n, created, created
		FROM (SELECT n, now() - interval '1 day' + (%s) * interval '1 minute' AS created FROM generate_series(1, %d) n) imported;
	ANALYZE contacts`

const pageQuery = `
	SELECT json_build_object(
		'success', true,
		'data', (SELECT coalesce(json_agg(page), '[]') FROM (SELECT * FROM contacts ORDER BY %s %s LIMIT $1 OFFSET $2) page),
		'meta', json_build_object('total', (SELECT count(*) FROM contacts)))`

var (
	sortColumns = map[string]string{"": `"createdAt"`, "createdAt": `"createdAt"`, "updatedAt": `"updatedAt"`, "id": "id"}
	directions  = map[string]string{"": "DESC", "desc": "DESC", "asc": "ASC"}
)

// listContacts pages as a simple server would, with no second column to break ties.
func listContacts(db *sql.DB) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		column, direction := sortColumns[query.Get("sort")], directions[query.Get("order")]
		page, pageErr := strconv.Atoi(cmp.Or(query.Get("page"), "1"))
		limit, limitErr := strconv.Atoi(cmp.Or(query.Get("limit"), "10"))
		if column == "" || direction == "" || pageErr != nil || limitErr != nil || limit > pageSize {
			http.Error(w, "bad query", http.StatusBadRequest)
			return
		}
		var body []byte
		row := db.QueryRowContext(r.Context(), fmt.Sprintf(pageQuery, column, direction), limit, (page-1)*limit)
		if err := row.Scan(&body); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		_, _ = w.Write(body)
	}
}

func newClient(t *testing.T, url string) *qwetty.Client {
	c, err := qwetty.NewClient(qwetty.WithAPIKey("ties-test-key"), qwetty.WithBaseURL(url), qwetty.WithoutRateLimit(),
		qwetty.WithRequestBudget(10*maxRequests)) // so that a crawl that never ends fails
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// read returns the ids of a crawl, until it ends or has given at least that many.
// It fails if an id comes twice.
func read(t *testing.T, p *qwetty.Paginator[qwetty.Contact], items int) map[string]bool {
	t.Helper()
	ids := map[string]bool{}
	for p.More() && len(ids) < items {
		batch, err := p.Next(t.Context())
		if err != nil {
			t.Fatalf("after %d items: %v", len(ids), err)
		}
		for _, contact := range batch {
			if ids[contact.ID] {
				t.Fatalf("got %s twice from one paginator, want it once", contact.ID)
			}
			ids[contact.ID] = true
		}
	}
	return ids
}

func wantAll(t *testing.T, ids map[string]bool, c *qwetty.Client) {
	t.Helper()
	requests := c.Stats().Requests
	t.Logf("%d items in %d requests", len(ids), requests)
	if len(ids) != rows || requests > maxRequests {
		t.Errorf("got %d items in %d requests, want %d in at most %d", len(ids), requests, rows, maxRequests)
	}
}

func TestWalkingABulkImport(t *testing.T) {
	db, err := sql.Open("pgx", testkit.StartPostgres(t))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	srv := httptest.NewServer(listContacts(db))
	defer srv.Close()

	// One timestamp is the mild case: PostgreSQL moves more rows when there are several.
	for _, table := range []struct{ name, minute string }{
		{"one import", "0"},
		{"one import and 20 later contacts", "greatest(n - 2980, 0)"},
		{"three imports", "(n - 1) / 1000"},
	} {
		t.Run(table.name, func(t *testing.T) {
			if _, err := db.ExecContext(t.Context(), fmt.Sprintf(createTable, table.minute, rows)); err != nil {
				t.Fatal(err)
			}
			t.Run("control: a plain page loop loses items", func(t *testing.T) { checkPlainLoop(t, newClient(t, srv.URL)) })
			for _, params := range []qwetty.ListParams{{}, {Sort: "createdAt"}, {Sort: "updatedAt", Order: "asc"}} {
				name := fmt.Sprintf("sort=%s order=%s", params.Sort, params.Order)
				t.Run(name, func(t *testing.T) {
					c := newClient(t, srv.URL)
					wantAll(t, read(t, c.Contacts.Paginate(params), math.MaxInt), c)
				})
				for _, stopAt := range []int{pageSize, rows / 2} {
					t.Run(fmt.Sprintf("%s, resumed after %d", name, stopAt), func(t *testing.T) {
						checkResume(t, newClient(t, srv.URL), params, stopAt)
					})
				}
			}
		})
	}
}

func checkPlainLoop(t *testing.T, c *qwetty.Client) {
	ids := map[string]bool{}
	for number := 1; number <= rows/pageSize; number++ {
		page, err := c.Contacts.List(t.Context(), qwetty.ListParams{Page: number, Limit: pageSize})
		if err != nil {
			t.Fatal(err)
		}
		for _, contact := range page.Items {
			ids[contact.ID] = true
		}
	}
	t.Logf("%d items were lost", rows-len(ids))
	if len(ids) == rows {
		t.Error("got every item, want a loss: this PostgreSQL keeps ties in order, so the other cases show nothing")
	}
}

// checkResume allows items from before the checkpoint to come once more, as Resume
// does: a checkpoint is too small to list them.
func checkResume(t *testing.T, c *qwetty.Client, params qwetty.ListParams, stopAt int) {
	first, second := c.Contacts.Paginate(params), c.Contacts.Paginate(params)
	ids := read(t, first, stopAt)
	if err := second.Resume(first.Checkpoint()); err != nil {
		t.Fatal(err)
	}
	resumed := read(t, second, math.MaxInt)
	returned := len(ids) + len(resumed)
	maps.Copy(ids, resumed)
	t.Logf("%d items came again after Resume", returned-len(ids))
	wantAll(t, ids, c)
}
