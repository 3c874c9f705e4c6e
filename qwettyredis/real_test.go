package qwettyredis_test

import (
	"context"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
	"github.com/qwetty-go/qwetty/mock"
	"github.com/qwetty-go/qwetty/qwettyredis"
)

// These tests run in real time, as Redis does, so their window is short.
const (
	limit          = 10
	window         = 500 * time.Millisecond
	attemptTimeout = 2 * time.Second
)

type quietLogger struct{}

func (quietLogger) Printf(context.Context, string, ...any) {}

func TestMain(m *testing.M) {
	redis.SetLogger(quietLogger{})
	if testkit.Role() == "" {
		os.Exit(m.Run())
	}
	// A replica: it takes Redis's address, a path and a number of calls.
	c, err := qwetty.NewClient(shared(redis.NewClient(&redis.Options{Addr: os.Args[1]})), qwetty.WithAttemptTimeout(attemptTimeout))
	if err != nil {
		log.Fatal(err)
	}
	n, _ := strconv.Atoi(os.Args[3])
	burst(c, os.Args[2], n, log.Fatal)
}

func shared(rdb *redis.Client) qwetty.Option {
	return qwetty.WithLimiter(qwettyredis.NewLimiter(rdb, "shop", limit, window))
}

func burst(c *qwetty.Client, path string, n int, fail func(...any)) {
	var wg sync.WaitGroup
	for range n {
		wg.Go(func() {
			if err := c.Do(context.Background(), "GET", path, nil, nil); err != nil {
				fail(err)
			}
		})
	}
	wg.Wait()
}

type redisServer struct {
	addr string
	stop func()
}

func startRedis(t *testing.T) *redisServer {
	testkit.NeedServers(t)
	r := &redisServer{addr: testkit.FreeAddr(t)}
	r.start(t)
	return r
}

func (r *redisServer) start(t *testing.T) {
	host, port, _ := net.SplitHostPort(r.addr)
	r.stop = testkit.StartServer(t, r.addr, "redis-server", "--bind", host, "--port", port, "--save", "", "--dir", t.TempDir())
}

func strictMock(t *testing.T) *mock.Server {
	srv := mock.New(t, mock.WithRateLimit(limit, window), mock.WithWindow(mock.StrictWindow), mock.WithoutTimeSkip())
	srv.Setenv(t)
	return srv
}

func TestThreeProcessesKeepOneLimit(t *testing.T) {
	r, srv := startRedis(t), strictMock(t)
	var wg sync.WaitGroup
	for range 3 {
		wg.Go(func() {
			if out, err := testkit.Child(t, "replica", r.addr, "/chats", "40").CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, out)
			}
		})
	}
	wg.Wait()
	requests := srv.Requests()
	if len(requests) != 120 || testkit.Count(srv, 429) > 0 {
		t.Fatalf("%d requests, %d refused", len(requests), testkit.Count(srv, 429))
	}
	t.Logf("120 requests in %v; the limit allows no less than %v", requests[119].Time.Sub(requests[0].Time), 11*window)
}

func TestAKilledHoldersSlotsFreeThemselves(t *testing.T) {
	r, srv := startRedis(t), strictMock(t)
	srv.Handle("GET /hang", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	start := time.Now()
	holder := testkit.Child(t, "replica", r.addr, "/hang", strconv.Itoa(limit))
	if err := holder.Start(); err != nil || !testkit.Eventually(func() bool { return len(srv.Requests()) == limit }) {
		t.Fatalf("%d requests, error %v", len(srv.Requests()), err)
	}
	_ = holder.Process.Kill()
	_ = holder.Wait()

	burst(srv.Client(shared(dial(t, r.addr))), "/chats", limit, t.Error)
	if waited := srv.Requests()[limit].Time.Sub(start); waited < attemptTimeout+window || testkit.Count(srv, 429) > 0 {
		t.Errorf("the slots were free after %v; %d refused", waited, testkit.Count(srv, 429))
	}
}

func TestRedisStopsAndStartsAgain(t *testing.T) {
	r, srv := startRedis(t), strictMock(t)
	var logged testkit.Buffer
	rdb := dial(t, r.addr)
	c := srv.Client(shared(rdb), qwetty.WithLogger(logged.Logger()))

	burst(c, "/chats", 15, t.Error)
	r.stop()
	burst(c, "/chats", 15, t.Error)
	r.start(t)
	back := testkit.Eventually(func() bool {
		burst(c, "/chats", 5, t.Error)
		return strings.Contains(logged.String(), "is back")
	})
	if !back || !strings.Contains(logged.String(), "pacing alone") || len(rdb.Keys(t.Context(), "qwetty:*").Val()) != 1 || testkit.Count(srv, 429) > 0 {
		t.Errorf("%d refused; log:\n%s", testkit.Count(srv, 429), &logged)
	}
}
