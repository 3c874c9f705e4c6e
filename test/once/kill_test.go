package once

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
	"github.com/qwetty-go/qwetty/qwettysql"
)

const (
	kills = 50
	// Each process that is killed starts on ordersPerKill orders of its own, because
	// an order that an earlier one left in doubt would only make it wait.
	ordersPerKill = 8
	orders        = kills * ordersPerKill
)

func TestMain(m *testing.M) {
	if testkit.Role() == "" {
		os.Exit(m.Run())
	}
	if err := runSender(os.Args[1], os.Args[2], os.Args[3], os.Args[4]); err != nil {
		log.Fatal(err)
	}
}

func TestKillWithSQLite(t *testing.T) {
	testkit.NeedServers(t) // it waits for the settle time in real time
	t.Parallel()
	testKill(t, "sqlite", "file:"+filepath.Join(t.TempDir(), "ledger.db")+"?_pragma=busy_timeout(30000)&_pragma=journal_mode(wal)")
}

func TestKillWithPostgres(t *testing.T) {
	t.Parallel()
	testKill(t, "pgx", testkit.StartPostgres(t))
}

func testKill(t *testing.T, driver, dsn string) {
	server := &lossyServer{inbox: newInbox(), posted: make(chan struct{}), seen: map[string]bool{}}
	listener := httptest.NewServer(server)
	defer listener.Close()

	rng := rand.New(rand.NewPCG(*firstSeed, 0))
	for round := 1; round <= kills; round++ {
		var stderr testkit.Buffer
		sender := testkit.Child(t, "sender", driver, dsn, listener.URL, strconv.Itoa(round*ordersPerKill))
		sender.Stderr = &stderr
		_, err := sender.StdinPipe() // it stays alive while this is open
		if err != nil {
			t.Fatal(err)
		}
		if err := sender.Start(); err != nil {
			t.Fatal(err)
		}
		select {
		case <-server.posted:
		case <-time.After(time.Minute):
			t.Fatalf("process %d sent nothing: %s", round, &stderr)
		}
		time.Sleep(time.Duration(rng.Int64N(int64(20 * time.Millisecond)))) // to vary the step at which it dies
		_ = sender.Process.Kill()                                           // its exit code is checked below
		_ = sender.Wait()
		if sender.ProcessState.Success() || stderr.String() != "" {
			t.Fatalf("process %d ended before it was killed: %s", round, &stderr)
		}
	}

	last := testkit.Child(t, "sender", driver, dsn, listener.URL, strconv.Itoa(orders))
	var stderr testkit.Buffer
	last.Stderr = &stderr
	output, err := last.Output()
	if err != nil {
		t.Fatalf("the last process: %v: %s", err, &stderr)
	}
	reported := strings.Fields(string(output))
	if len(reported) != orders {
		t.Fatalf("the last process reported %d ids, want %d", len(reported), orders)
	}
	for order, id := range reported {
		var copies []string
		for _, m := range server.newestFirst(chatOf(order)) {
			if m.Text == textOf(order) {
				copies = append(copies, m.ID)
			}
		}
		if len(copies) != 1 || copies[0] != id {
			t.Errorf("order %d arrived as %v, want once, as the reported %s", order, copies, id)
		}
	}
	listener.Close()
	t.Logf("%d messages, %d kills, %d POSTs, %d reads", orders, kills, server.posts, server.reads)
}

func chatOf(order int) string { return fmt.Sprint("chat", order/2) }
func textOf(order int) string { return fmt.Sprintf("Order %d is on its way.", order) }

// runSender sends the orders below count, and prints the id of each message. It
// has no memory but the ledger. It exits when it is done and its input is closed.
func runSender(driver, dsn, baseURL, count string) error {
	n, err := strconv.Atoi(count)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	defer cancel()
	db, err := sql.Open(driver, dsn)
	if err != nil {
		return err
	}
	db.SetMaxOpenConns(4)
	db.SetMaxIdleConns(4)
	ledger, err := qwettysql.NewLedger(ctx, db, "ledger")
	if err != nil {
		return err
	}
	client, err := qwetty.NewClient(
		qwetty.WithAPIKey("test-key"), qwetty.WithBaseURL(baseURL), qwetty.WithoutRateLimit(), qwetty.WithLedger(ledger),
		qwetty.WithSettleTime(time.Second), qwetty.WithAttemptTimeout(2*time.Second),
	)
	if err != nil {
		return err
	}

	ids := make([]string, n)
	var wg sync.WaitGroup
	for order := n - 1; order >= 0; order-- {
		wg.Go(func() { ids[order] = sendOrder(ctx, client, order) })
		if (n-order)%ordersPerKill == 0 {
			time.Sleep(5 * time.Millisecond) // the newest orders go first
		}
	}
	wg.Wait()
	fmt.Println(strings.Join(ids, "\n"))
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

func sendOrder(ctx context.Context, client *qwetty.Client, order int) (id string) {
	for {
		m, err := client.Messages.SendOnce(ctx, fmt.Sprint("order", order), chatOf(order), qwetty.MessageSendParams{Content: textOf(order)})
		if err == nil {
			return m.ID
		}
		if !qwetty.IsRetryable(err) || ctx.Err() != nil {
			log.Fatalf("order %d: %v", order, err)
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// A lossyServer loses the first request, or its reply, for some of the messages.
type lossyServer struct {
	*inbox
	posted chan struct{} // signals a POST to a test that waits for one

	mu           sync.Mutex
	seen         map[string]bool // by text
	posts, reads int
}

func (s *lossyServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	chat := path.Base(path.Dir(r.URL.Path))
	if r.Method == http.MethodGet {
		s.mu.Lock()
		s.reads++
		s.mu.Unlock()
		s.list(w, r, chat)
		return
	}
	m, err := readSend(r, chat, false)
	if err != nil {
		return // the sender was killed in the middle of its request
	}
	select {
	case s.posted <- struct{}{}:
	default:
	}
	s.mu.Lock()
	s.posts++
	posts, first := s.posts, !s.seen[m.Text]
	s.seen[m.Text] = true
	s.mu.Unlock()

	if first && posts%11 == 0 {
		panic(http.ErrAbortHandler)
	}
	m.CreatedAt = time.Now()
	m = s.store(m)
	if first && posts%5 == 0 {
		panic(http.ErrAbortHandler)
	}
	time.Sleep(5 * time.Millisecond) // so that some kills come between the storing and the reply
	writeCreated(w, m)
}
