package test

import (
	"bufio"
	"database/sql"
	"io"
	"net"
	"testing"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/lib/pq"
	_ "modernc.org/sqlite"

	"github.com/qwetty-go/qwetty/internal/testkit"
)

// These tests tell a broken server or driver from a fault in the SDK.

func TestSQLiteAnswers(t *testing.T) {
	checkDatabase(t, "sqlite", ":memory:")
}

func TestPostgresAnswersBothDrivers(t *testing.T) {
	dsn := testkit.StartPostgres(t)
	checkDatabase(t, "pgx", dsn)
	checkDatabase(t, "postgres", dsn)
}

func TestMariaDBAnswers(t *testing.T) {
	checkDatabase(t, "mysql", testkit.StartMariaDB(t))
}

func checkDatabase(t *testing.T, driver, dsn string) {
	t.Helper()
	db, err := sql.Open(driver, dsn)
	if err != nil {
		t.Fatalf("%s: %v", driver, err)
	}
	defer db.Close()
	var sum int
	err = db.QueryRowContext(t.Context(), "SELECT 1 + 1").Scan(&sum)
	if err != nil || sum != 2 {
		t.Errorf("%s: SELECT 1 + 1 gave %d and the error %v, want 2", driver, sum, err)
	}
}

func TestRedisAnswers(t *testing.T) {
	conn, err := net.Dial("tcp", testkit.StartRedis(t))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := io.WriteString(conn, "PING\r\n"); err != nil {
		t.Fatal(err)
	}
	reply, err := bufio.NewReader(conn).ReadString('\n')
	if reply != "+PONG\r\n" {
		t.Errorf("PING gave %q and the error %v, want +PONG", reply, err)
	}
}
