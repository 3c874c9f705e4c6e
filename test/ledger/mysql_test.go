package ledger

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qwetty-go/qwetty/internal/ledgertest"
	"github.com/qwetty-go/qwetty/internal/testkit"
	"github.com/qwetty-go/qwetty/qwettysql"
)

func TestMariaDB(t *testing.T) {
	dsn := testkit.StartMariaDB(t)
	admin := database{"mysql", dsn}.open(t)
	for i, options := range []string{
		"",
		"clientFoundRows=true",
		"interpolateParams=true&multiStatements=true&parseTime=true",
		"interpolateParams=true&sql_mode='ANSI_QUOTES,NO_BACKSLASH_ESCAPES'",
		"sql_mode=''&default_storage_engine=MyISAM",
		"sql_mode='TRADITIONAL,ANSI'&sql_safe_updates=1",
		"sql_mode='ORACLE'",
		"charset=latin1",
	} {
		t.Run("options "+options, func(t *testing.T) {
			exec(t, admin, fmt.Sprint("CREATE DATABASE shop", i))
			d := database{"mysql", fmt.Sprint(dsn, i, "?", options)}
			testDatabase(t, d)
			t.Run("a long key", d.testLongKey)
			t.Run("a swap to the same value while the clock stands", d.testSameRow)
			t.Run("a new table is format 1", d.testNewTableIsFormat1)
		})
	}
	for _, level := range []string{"READ-UNCOMMITTED", "READ-COMMITTED", "REPEATABLE-READ", "SERIALIZABLE"} {
		// Snapshot isolation is the default of newer MariaDB servers.
		for _, snapshots := range []string{"OFF", "ON"} {
			d := database{"mysql", dsn + "?tx_isolation='" + level + "'&innodb_snapshot_isolation=" + snapshots}
			t.Run(level+", snapshot isolation "+snapshots, func(t *testing.T) {
				d.testUnderContention(t)
				t.Run("creates and deletes of one key", d.testHotKey)
			})
		}
	}
	d := database{"mysql", dsn}
	t.Run("a user who may not create tables", d.testLimitedMySQLUser)
	t.Run("autocommit is off", d.testWithoutAutocommit)
}

func (d database) testLongKey(t *testing.T) {
	l := newLedger(t, d.open(t), "long_keys")
	longest, value := strings.Repeat("k", 767), []byte("value")
	swapped, err := l.Swap(t.Context(), longest+"k", nil, value, time.Hour)
	if swapped || err == nil || !strings.Contains(err.Error(), "at most 767") {
		t.Errorf("a key of 768 bytes gave %t and the error %v, want an error that names the limit", swapped, err)
	}
	ledgertest.WantSwap(t, l, longest, nil, value, true)
	ledgertest.WantValue(t, l, longest+"k", nil)
	ledgertest.WantSwap(t, l, longest+"k", value, []byte("other"), false)
	ledgertest.WantSwap(t, l, longest+"k", value, nil, false)
	ledgertest.WantValue(t, l, longest, value)
}

func (d database) testSameRow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, value := newLedger(t, d.open(t), "same_row"), []byte("value")
		ledgertest.WantSwap(t, l, "key", nil, value, true)
		ledgertest.WantSwap(t, l, "key", value, value, true)
		ledgertest.WantSwap(t, l, "key", nil, value, false)
	})
}

// testNewTableIsFormat1 needs the table that testFormat1 made from the fixture.
func (d database) testNewTableIsFormat1(t *testing.T) {
	db := d.open(t)
	newLedger(t, db, "fresh")
	describe := func(table string) (description string) {
		err := db.QueryRowContext(t.Context(), `SELECT concat(
			(SELECT engine FROM information_schema.tables WHERE table_schema = database() AND table_name = ?), ': ',
			group_concat(concat_ws(' ', column_name, column_type, is_nullable, column_key) ORDER BY ordinal_position))
			FROM information_schema.columns WHERE table_schema = database() AND table_name = ?`, table, table).Scan(&description)
		if err != nil {
			t.Fatal(err)
		}
		return description
	}
	if got, want := describe("fresh"), describe("format1"); got != want {
		t.Errorf("a new table is %q, want %q", got, want)
	}
}

// testHotKey uses one key as a lock. InnoDB finds deadlocks among inserts that wait for a deleted row.
func (d database) testHotKey(t *testing.T) {
	l := d.backend(16)(t)(t)
	var wg sync.WaitGroup
	for caller := range 16 {
		wg.Go(func() {
			own := fmt.Append(nil, caller)
			for range 50 {
				created, err := l.Swap(t.Context(), "lock", nil, own, time.Hour)
				if err != nil {
					t.Errorf("creating the key: %v", err)
					return
				}
				deleted, err := l.Swap(t.Context(), "lock", own, nil, time.Hour)
				if deleted != created || err != nil {
					t.Errorf("creating the key gave %t, but deleting it %t and the error %v", created, deleted, err)
					return
				}
			}
		})
	}
	wg.Wait()
}

func (d database) testLimitedMySQLUser(t *testing.T) {
	admin := d.open(t)
	newLedger(t, admin, "granted")
	exec(t, admin, "CREATE USER app@'127.0.0.1'")
	exec(t, admin, "GRANT SELECT, INSERT, UPDATE, DELETE ON granted TO app@'127.0.0.1'")
	db := database{d.driver, strings.Replace(d.dsn, "root@", "app@", 1)}.open(t)
	l := newLedger(t, db, "granted")
	ledgertest.Run(t, l, l, nil)
	_, err := qwettysql.NewLedger(t.Context(), db, "missing")
	if err == nil || !strings.Contains(err.Error(), "CREATE command denied") {
		t.Errorf("a missing table gave the error %v, want CREATE command denied", err)
	}
}

func (d database) testWithoutAutocommit(t *testing.T) {
	db := database{d.driver, d.dsn + "?autocommit=0"}.open(t)
	_, err := qwettysql.NewLedger(t.Context(), db, "uncommitted")
	if err == nil || !strings.Contains(err.Error(), "autocommit=1") {
		t.Errorf("got the error %v, want one that asks for autocommit=1", err)
	}
}

func TestAnotherDatabaseIsRefused(t *testing.T) {
	errSyntax := errors.New("incorrect syntax")
	for name, first := range map[string]error{"it needs a FROM": errSyntax, "it can select a number": nil} {
		connector := &failingConnector{dsn: newSQLite(t).dsn}
		connector.fail(append([]error{first}, slices.Repeat([]error{errSyntax}, 10)...)...)
		db := sql.OpenDB(connector)
		defer db.Close()
		_, err := qwettysql.NewLedger(t.Context(), db, "ledger")
		if !errors.Is(err, errSyntax) || !strings.Contains(err.Error(), "PostgreSQL, SQLite, MySQL or MariaDB") {
			t.Errorf("%s: got the error %v, want the cause, and the databases that work", name, err)
		}
	}
}

// A downConnector cannot reach its server.
type downConnector struct{ driver.Connector }

func (downConnector) Connect(context.Context) (driver.Conn, error) { return nil, errDown }

func TestADatabaseThatIsDownIsNotCalledUnknown(t *testing.T) {
	db := sql.OpenDB(downConnector{})
	defer db.Close()
	_, err := qwettysql.NewLedger(t.Context(), db, "ledger")
	if !errors.Is(err, errDown) || strings.Contains(err.Error(), "MariaDB") {
		t.Errorf("got the error %v, want only that of the connection", err)
	}
}
