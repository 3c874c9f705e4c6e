package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/lib/pq"
	_ "modernc.org/sqlite"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/ledger"
	"github.com/qwetty-go/qwetty/internal/ledgertest"
	"github.com/qwetty-go/qwetty/internal/testkit"
	"github.com/qwetty-go/qwetty/qwettysql"
)

type database struct{ driver, dsn string }

func newSQLite(t *testing.T) database {
	return database{"sqlite", "file:" + filepath.Join(t.TempDir(), "ledger.db") + "?_pragma=busy_timeout(30000)&_pragma=synchronous(off)"}
}

func (d database) open(t *testing.T) *sql.DB {
	t.Helper()
	db, err := sql.Open(d.driver, d.dsn)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func newLedger(t *testing.T, db *sql.DB, table string) qwetty.Ledger {
	t.Helper()
	l, err := qwettysql.NewLedger(t.Context(), db, table)
	if err != nil {
		t.Fatalf("NewLedger(%q): %v", table, err)
	}
	return l
}

func exec(t *testing.T, db *sql.DB, query string, args ...any) {
	t.Helper()
	if _, err := db.ExecContext(t.Context(), query, args...); err != nil {
		t.Fatalf("%s: %v", query, err)
	}
}

func TestSQLite(t *testing.T) { testDatabase(t, newSQLite(t)) }

func TestPostgres(t *testing.T) {
	dsn := testkit.StartPostgres(t)
	for _, name := range []string{"pgx", "postgres"} {
		t.Run(name, func(t *testing.T) {
			exec(t, database{name, dsn}.open(t), "CREATE SCHEMA "+name)
			d := database{name, dsn + "&search_path=" + name}
			testDatabase(t, d)
			t.Run("a user who may not create tables", d.testLimitedUser)
		})
	}
}

func testDatabase(t *testing.T, d database) {
	t.Run("conformance", func(t *testing.T) {
		ledgertest.Run(t, newLedger(t, d.open(t), "ledger"), newLedger(t, d.open(t), "ledger"), nil)
	})
	t.Run("concurrent creators", d.testConcurrentCreators)
	t.Run("odd names", d.testOddNames)
	t.Run("a table of another kind", d.testForeignTable)
	t.Run("format 1", d.testFormat1)
	t.Run("sweep", d.testSweep)
	t.Run("a context that ends behind a lock", d.testCancel)
	t.Run("a closed database", d.testClosed)
}

func (d database) testConcurrentCreators(t *testing.T) {
	db := d.open(t)
	for round := range 5 {
		var wg sync.WaitGroup
		for range 6 {
			wg.Go(func() {
				if _, err := qwettysql.NewLedger(t.Context(), db, fmt.Sprint("created", round)); err != nil {
					t.Errorf("round %d: %v", round, err)
				}
			})
		}
		wg.Wait()
	}
}

func (d database) testOddNames(t *testing.T) {
	db := d.open(t)
	exec(t, db, "CREATE TABLE orders (id TEXT)")
	long := strings.Repeat("n", 62)
	for _, name := range []string{
		"select", "excluded", "stored", "My Ledger", "public.ledger", `a"b`, `"quoted"`, "it's", `back\`, "$1 ? :a %s", "台帳",
		`x"; DROP TABLE orders; --`, long + "1", long + "2", "a`b", "`quoted`", "x`; DROP TABLE orders; --",
	} {
		l := newLedger(t, db, name)
		ledgertest.WantSwap(t, l, "key", nil, []byte("first"), true)
		ledgertest.WantSwap(t, l, "key", []byte("first"), []byte(name), true)
		ledgertest.WantValue(t, l, "key", []byte(name))
		catalog := "SELECT count(*) FROM pg_tables WHERE schemaname = current_schema() AND tablename = $1"
		switch d.driver {
		case "sqlite":
			catalog = "SELECT count(*) FROM sqlite_schema WHERE name = $1"
		case "mysql":
			catalog = "SELECT count(*) FROM information_schema.tables WHERE table_schema = database() AND table_name = ?"
		}
		if got := number(t, db, catalog, name); got != 1 {
			t.Errorf("%d tables are named %q, want 1", got, name)
		}
	}
	exec(t, db, "SELECT id FROM orders")
	for _, name := range []string{"", " ", "a\x00b", "\xff", long + "12"} {
		_, err := qwettysql.NewLedger(t.Context(), db, name)
		if err == nil || !strings.Contains(err.Error(), "the table's name") {
			t.Errorf("the name %q gave the error %v, want a refusal of the name", name, err)
		}
	}
}

func number(t *testing.T, db *sql.DB, query string, args ...any) (n int64) {
	t.Helper()
	if err := db.QueryRowContext(t.Context(), query, args...).Scan(&n); err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	return n
}

func (d database) testForeignTable(t *testing.T) {
	db := d.open(t)
	exec(t, db, "CREATE TABLE accounts (id TEXT)")
	_, err := qwettysql.NewLedger(t.Context(), db, "accounts")
	if err == nil || !strings.Contains(err.Error(), "ledger_key") {
		t.Errorf("got the error %v, want one that names the missing column", err)
	}
}

// The fixtures are frozen: never change them.
func (d database) testFormat1(t *testing.T) {
	path := "testdata/format1.sql"
	if d.driver == "mysql" {
		path = "testdata/format1-mysql.sql"
	}
	fixture, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	db := d.open(t)
	create, insert, _ := strings.Cut(string(fixture), ";")
	exec(t, db, create)
	exec(t, db, insert, []byte("value"))
	l := newLedger(t, db, "format1")
	ledgertest.WantValue(t, l, "key", []byte("value"))

	earliest := time.Now().Add(time.Hour).UnixMilli()
	ledgertest.WantSwap(t, l, "key", []byte("value"), []byte("next"), true)
	latest := time.Now().Add(time.Hour).UnixMilli() + 1
	if got := number(t, db, "SELECT expires_ms FROM format1"); got < earliest || got > latest {
		t.Errorf("expires_ms is %d, want %d to %d", got, earliest, latest)
	}
}

func (d database) testSweep(t *testing.T) {
	db := d.open(t)
	l := newLedger(t, db, "swept")
	var expired []string
	for i := range 1500 {
		expired = append(expired, fmt.Sprintf("('expired %d', 'value', '', 1)", i))
	}
	exec(t, db, "INSERT INTO swept VALUES "+strings.Join(expired, ", "))
	wantRows := map[int]int64{1: 501, 100: 600, 101: 101}
	for swaps := 1; swaps <= 101; swaps++ {
		ledgertest.WantSwap(t, l, fmt.Sprint(swaps), nil, []byte("value"), true)
		got := number(t, db, "SELECT count(*) FROM swept")
		if want, ok := wantRows[swaps]; ok && got != want {
			t.Errorf("after %d swaps the table has %d rows, want %d", swaps, got, want)
		}
	}
}

func (d database) testCancel(t *testing.T) {
	db := d.open(t)
	l := newLedger(t, db, "locked")
	ledgertest.WantSwap(t, l, "key", nil, []byte("first"), true)
	tx, err := d.open(t).BeginTx(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = tx.Rollback() }()
	if _, err := tx.ExecContext(t.Context(), "UPDATE locked SET swap_id = 'other' WHERE ledger_key = 'key'"); err != nil {
		t.Fatal(err)
	}
	blocked := func() { testkit.Eventually(func() bool { return db.Stats().InUse > 0 }) }
	ledgertest.WantCancel(t, blocked, func(ctx context.Context) error {
		_, err := l.Swap(ctx, "key", []byte("first"), []byte("second"), time.Hour)
		return err
	})
}

// The webhook store stops its retries on ErrClosed, so an error that may pass must not match it.
func (d database) testClosed(t *testing.T) {
	db := d.open(t)
	l := newLedger(t, db, "closed")
	wantErrors := func(state string, wantClosed bool) {
		t.Helper()
		wantError := func(call string, err error) {
			t.Helper()
			if err == nil || errors.Is(err, ledger.ErrClosed) != wantClosed {
				t.Errorf("%s: %s gave the error %v, want one for which ErrClosed is %t", state, call, err, wantClosed)
			}
		}
		_, err := l.Get(t.Context(), "key")
		wantError("Get", err)
		for _, old := range [][]byte{nil, []byte("old")} {
			for _, next := range [][]byte{nil, []byte("next")} {
				_, err := l.Swap(t.Context(), "key", old, next, time.Hour)
				wantError(fmt.Sprintf("Swap(%q, %q)", old, next), err)
			}
		}
	}
	exec(t, db, "DROP TABLE closed")
	wantErrors("without its table", false)
	if err := db.Close(); err != nil {
		t.Fatal(err)
	}
	wantErrors("closed", true)
}

func (d database) testLimitedUser(t *testing.T) {
	admin, user := d.open(t), "app_"+d.driver
	newLedger(t, admin, "granted")
	exec(t, admin, "CREATE USER "+user)
	exec(t, admin, "GRANT USAGE ON SCHEMA "+d.driver+" TO "+user)
	exec(t, admin, "GRANT SELECT, INSERT, UPDATE, DELETE ON granted TO "+user)
	db := database{d.driver, strings.Replace(d.dsn, "postgres@", user+"@", 1)}.open(t)
	ledgertest.WantSwap(t, newLedger(t, db, "granted"), "key", nil, []byte("value"), true)
	_, err := qwettysql.NewLedger(t.Context(), db, "missing")
	if err == nil || !strings.Contains(err.Error(), "permission denied") {
		t.Errorf("a missing table gave the error %v, want permission denied", err)
	}
}

func TestASwapThatIsRepeatedAfterALostReplySucceeds(t *testing.T) {
	l, connector := newFailingLedger(t)
	var old []byte
	for _, next := range [][]byte{[]byte("created"), []byte("replaced")} {
		connector.fail(errReplyLost)
		ledgertest.WantSwap(t, l, "key", old, next, true)
		ledgertest.WantValue(t, l, "key", next)
		old = next
	}
}
