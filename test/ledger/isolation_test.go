package ledger

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/lib/pq"
	"modernc.org/sqlite"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/ledgertest"
	"github.com/qwetty-go/qwetty/internal/testkit"
	"github.com/qwetty-go/qwetty/mock"
)

func TestPostgresUnderEveryIsolationLevel(t *testing.T) {
	dsn := testkit.StartPostgres(t)
	for _, name := range []string{"pgx", "postgres"} {
		for _, level := range []string{"read committed", "repeatable read", "serializable"} {
			t.Run(name+", "+level, func(t *testing.T) {
				d := database{name, dsn + "&default_transaction_isolation=" + url.PathEscape(level)}
				if number(t, d.open(t), "SELECT count(*) WHERE current_setting('transaction_isolation') = $1", level) != 1 {
					t.Fatal("the connection has another isolation level")
				}
				d.testUnderContention(t)
			})
		}
	}
}

func (d database) testUnderContention(t *testing.T) {
	b := d.backend(20)
	t.Run("conformance", func(t *testing.T) {
		connect := b(t)
		ledgertest.Run(t, connect(t), connect(t), nil)
	})
	for _, chats := range []int{200, 20} {
		t.Run(fmt.Sprintf("200 sends to %d chats", chats), func(t *testing.T) { testConcurrentSends(t, b(t), chats) })
	}
}

func TestConcurrentSendsArriveOnce(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, b backend) { testConcurrentSends(t, b(t), 20) })
}

// testConcurrentSends makes 200 sends at once, from two replicas. Then each replica repeats
// the other's sends, which shows a record that was lost as a second message.
func testConcurrentSends(t *testing.T, connect storage, chats int) {
	const sends = 200
	srv := mock.New(t, mock.WithoutRateLimit(), mock.WithoutTimeSkip())
	var chatIDs []string
	for range chats {
		chatIDs = append(chatIDs, srv.AddChat(qwetty.Chat{}).ID)
	}
	var replicas [2]*qwetty.Client
	for i := range replicas {
		replicas[i] = srv.Client(qwetty.WithLedger(connect(t)), qwetty.WithoutRateLimit())
	}
	for round := range 2 {
		var wg sync.WaitGroup
		for i := range sends {
			wg.Go(func() {
				c, order := replicas[(i+round)%2], fmt.Sprint("order ", i)
				_, err := c.Messages.SendOnce(t.Context(), order, chatIDs[i%chats], qwetty.MessageSendParams{Content: order})
				if err != nil {
					t.Errorf("round %d, %s: %v", round, order, err)
				}
			})
		}
		wg.Wait()
	}
	texts := map[string]bool{}
	for _, m := range srv.Sent() {
		texts[m.Content] = true
	}
	if len(srv.Sent()) != sends || len(texts) != sends {
		t.Errorf("%d messages arrived, with %d different texts, want %d of both", len(srv.Sent()), len(texts), sends)
	}
}

// A failingConnector's connections are SQLite's, but fail statements with the given errors.
type failingConnector struct {
	dsn string

	mu     sync.Mutex
	faults []error // one for each statement to come
	times  []time.Time
}

// fail sets the faults, and forgets the statements so far.
func (c *failingConnector) fail(faults ...error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults, c.times = faults, nil
}

// statements returns when each statement was run.
func (c *failingConnector) statements() []time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.times
}

func (c *failingConnector) nextFault() (fault error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.times = append(c.times, time.Now())
	if len(c.faults) > 0 {
		fault, c.faults = c.faults[0], c.faults[1:]
	}
	return fault
}

func (*failingConnector) Driver() driver.Driver { return &sqlite.Driver{} }

func (c *failingConnector) Connect(context.Context) (driver.Conn, error) {
	conn, err := c.Driver().Open(c.dsn)
	return failingConn{conn, c}, err
}

type failingConn struct {
	driver.Conn
	connector *failingConnector
}

// errReplyLost runs the statement and then breaks the connection, so database/sql runs it again.
var errReplyLost = fmt.Errorf("the reply was lost: %w", driver.ErrBadConn)

func (c failingConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	fault := c.connector.nextFault()
	if fault != nil && !errors.Is(fault, errReplyLost) {
		return nil, fault
	}
	result, err := c.Conn.(driver.ExecerContext).ExecContext(ctx, query, args)
	if fault != nil {
		return nil, fault
	}
	return result, err
}

func (c failingConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if fault := c.connector.nextFault(); fault != nil {
		return nil, fault
	}
	return c.Conn.(driver.QueryerContext).QueryContext(ctx, query, args)
}

func newFailingLedger(t *testing.T) (qwetty.Ledger, *failingConnector) {
	connector := &failingConnector{dsn: newSQLite(t).dsn}
	db := sql.OpenDB(connector)
	t.Cleanup(func() { _ = db.Close() })
	l := newLedger(t, db, "ledger")
	ledgertest.WantSwap(t, l, "the first swap also sweeps", nil, []byte("value"), true)
	return l, connector
}

var errSerialization = &pgconn.PgError{Code: "40001"}

func TestAStatementIsRepeatedAfterAConflict(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, connector := newFailingLedger(t)
		for _, conflict := range []error{
			errSerialization,
			&pq.Error{Code: "40001"},
			fmt.Errorf("a wrapped driver: %w", errSerialization),
			&mysql.MySQLError{Number: 1213, SQLState: [5]byte([]byte("40001"))},
			&mysql.MySQLError{Number: 1020, SQLState: [5]byte([]byte("HY000"))},
			fmt.Errorf("a wrapped driver: %w", &mysql.MySQLError{Number: 1213}),
		} {
			var old []byte
			for _, next := range [][]byte{[]byte("created"), []byte("replaced"), nil} {
				connector.fail(conflict, conflict)
				ledgertest.WantSwap(t, l, "key", old, next, true)
				connector.fail(conflict, conflict)
				ledgertest.WantValue(t, l, "key", next)
				old = next
			}
		}
	})
}

func TestAConflictAfterALostReplyIsNoLostSwap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, connector := newFailingLedger(t)
		connector.fail(errReplyLost, errSerialization)
		ledgertest.WantSwap(t, l, "key", nil, []byte("value"), true)
	})
}

func TestEndlessConflictsBackOffAndEndInAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, connector := newFailingLedger(t)
		var totals [2]time.Duration
		for i := range totals {
			connector.fail(slices.Repeat([]error{errSerialization}, 1000)...)
			swapped, err := l.Swap(t.Context(), "key", nil, []byte("value"), time.Hour)
			if swapped || !errors.Is(err, errSerialization) || !strings.Contains(err.Error(), "30 times") {
				t.Fatalf("Swap gave %t and the error %v, want the conflict, and how often it came", swapped, err)
			}
			times := connector.statements()
			if len(times) != 30 {
				t.Fatalf("the statement ran %d times, want 30", len(times))
			}
			first, last := times[1].Sub(times[0]), times[29].Sub(times[28])
			totals[i] = times[29].Sub(times[0])
			if first <= 0 || last < 50*first || totals[i] > 15*time.Second {
				t.Errorf("the waits went from %v to %v, and took %v; want them to grow, and to end within 15 s", first, last, totals[i])
			}
		}
		if totals[0] == totals[1] {
			t.Errorf("two swaps both waited %v, want jitter", totals[0])
		}
	})
}

func TestRepeatsEndWithTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, connector := newFailingLedger(t)
		connector.fail(slices.Repeat([]error{errSerialization}, 20)...)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := l.Swap(ctx, "key", nil, []byte("value"), time.Hour); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got the error %v, want context.DeadlineExceeded", err)
		}
		before := len(connector.statements())
		time.Sleep(time.Minute)
		if after := len(connector.statements()) - before; after > 0 {
			t.Errorf("%d statements ran after the deadline, want none", after)
		}
	})
}

// After another error the statement may have worked, so a repeat could report a lost swap.
func TestOtherErrorsAreNotRepeated(t *testing.T) {
	l, connector := newFailingLedger(t)
	for _, fault := range []error{errDown, &pgconn.PgError{Code: "40003"}, mysql.ErrInvalidConn} {
		connector.fail(fault)
		if _, err := l.Swap(t.Context(), "key", nil, []byte("value"), time.Hour); !errors.Is(err, fault) {
			t.Errorf("got the error %v, want %v", err, fault)
		}
	}
}
