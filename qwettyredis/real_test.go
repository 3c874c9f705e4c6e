package qwettyredis_test

import (
	"context"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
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
	c, err := qwetty.NewClient(withSharedLimit(redis.NewClient(&redis.Options{Addr: os.Args[1]})), qwetty.WithAttemptTimeout(attemptTimeout))
	if err != nil {
		log.Fatal(err)
	}
	n, _ := strconv.Atoi(os.Args[3])
	burst(c, os.Args[2], n, log.Fatal)
}

func withSharedLimit(rdb *redis.Client) qwetty.Option {
	return qwetty.WithLimiter(qwettyredis.NewLimiter(rdb, "shop", limit, window))
}

// burst makes n calls at once.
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
			out, err := testkit.Child(t, "replica", r.addr, "/chats", "20").CombinedOutput()
			if err != nil {
				t.Errorf("a replica failed with %v: %s", err, out)
			}
		})
	}
	wg.Wait()
	requests := srv.Requests()
	if len(requests) != 60 || testkit.Count(srv, 429) > 0 {
		t.Fatalf("got %d requests and %d 429s, want 60 and none", len(requests), testkit.Count(srv, 429))
	}
	t.Logf("60 requests in %v; the limit allows no less than %v", requests[59].Time.Sub(requests[0].Time), 5*window)
}

func TestAKilledHoldersSlotsFreeThemselves(t *testing.T) {
	r, srv := startRedis(t), strictMock(t)
	srv.Handle("GET /hang", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	start := time.Now()
	holder := testkit.Child(t, "replica", r.addr, "/hang", strconv.Itoa(limit))
	if err := holder.Start(); err != nil {
		t.Fatal(err)
	}
	holdsAll := testkit.Eventually(func() bool { return len(srv.Requests()) == limit })
	if !holdsAll {
		t.Fatalf("the holder made %d requests, want %d", len(srv.Requests()), limit)
	}
	_ = holder.Process.Kill()
	_ = holder.Wait()

	burst(srv.Client(withSharedLimit(dial(t, r.addr))), "/chats", limit, t.Error)
	if waited := srv.Requests()[limit].Time.Sub(start); waited < attemptTimeout+window || testkit.Count(srv, 429) > 0 {
		t.Errorf("the slots were free after %v, with %d 429s; want at least %v, and none", waited, testkit.Count(srv, 429), attemptTimeout+window)
	}
}

func TestRedisStopsAndStartsAgain(t *testing.T) {
	r, srv := startRedis(t), strictMock(t)
	var logged testkit.Buffer
	rdb := dial(t, r.addr)
	c := srv.Client(withSharedLimit(rdb), qwetty.WithLogger(logged.Logger()))

	burst(c, "/chats", 15, t.Error)
	r.stop()
	burst(c, "/chats", 15, t.Error)
	r.start(t)
	back := testkit.Eventually(func() bool {
		burst(c, "/chats", 5, t.Error)
		return strings.Contains(logged.String(), "is back")
	})
	if !back || !strings.Contains(logged.String(), "pacing alone") {
		t.Errorf("want the failure and the recovery in the log, got:\n%s", &logged)
	}
	keys := rdb.Keys(t.Context(), "qwetty:*").Val()
	if len(keys) != 1 || testkit.Count(srv, 429) > 0 {
		t.Errorf("got the keys %q and %d 429s, want one key and no 429", keys, testkit.Count(srv, 429))
	}
}

func TestAnACLThatLacksACommandIsReportedToTheDefaultLogger(t *testing.T) {
	addr := testkit.StartRedis(t)
	admin := dial(t, addr)
	defer slog.SetDefault(slog.Default())
	// The commands that NewLimiter's documentation names are enough, and TIME is needed.
	for timeRule, wantWarning := range map[string]bool{"+time": false, "-time": true} {
		err := admin.ACLSetUser(t.Context(), "app", "reset", "on", ">password", "~qwetty:*", "+eval", "+evalsha", "+get", "+set", timeRule).Err()
		if err != nil {
			t.Fatal(err)
		}
		rdb := redis.NewClient(&redis.Options{Addr: addr, Username: "app", Password: "password"})
		t.Cleanup(func() { _ = rdb.Close() })
		var logged testkit.Buffer
		slog.SetDefault(logged.Logger())

		burst(mock.New(t).Client(withSharedLimit(rdb)), "/chats", 3, t.Error)

		t.Logf("with %s, the log has: %s", timeRule, &logged)
		warned := strings.Contains(logged.String(), `level=WARN msg="qwetty: the shared limiter failed`)
		if warned != wantWarning {
			t.Errorf("with %s: got a warning: %t, want %t", timeRule, warned, wantWarning)
		}
	}
}

// delayingProxy returns an address from which target is further away by roundTrip.
func delayingProxy(t *testing.T, target string, roundTrip time.Duration) (addr string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	forward := func(dst, src net.Conn) {
		defer dst.Close()
		_, _ = io.Copy(delayedWriter{dst, roundTrip / 2}, src)
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", target)
			if err != nil {
				_ = client.Close()
				continue
			}
			go forward(server, client)
			go forward(client, server)
		}
	}()
	return listener.Addr().String()
}

type delayedWriter struct {
	io.Writer
	delay time.Duration
}

func (w delayedWriter) Write(p []byte) (int, error) {
	time.Sleep(w.delay)
	return w.Writer.Write(p)
}

// scriptsRun returns how many scripts Redis has run. The limiter sends no other command.
func scriptsRun(t *testing.T, rdb *redis.Client) (total int) {
	stats, err := rdb.Info(t.Context(), "commandstats").Result()
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile(`cmdstat_eval(?:sha)?:calls=(\d+)`).FindAllStringSubmatch(stats, -1) {
		calls, _ := strconv.Atoi(match[1])
		total += calls
	}
	return total
}

// percentUsed returns how much of the limit each window after the first used. At full use,
// a request comes one window after the one that had its slot before. stalled has, for
// each request, how long the machine had stalled until then.
func percentUsed(requests []mock.Request, stalled []time.Duration, window time.Duration) (percents []float64) {
	for first := limit; first+limit <= len(requests); first += limit {
		var cycles time.Duration
		for i := first; i < first+limit; i++ {
			cycles += max(requests[i].Time.Sub(requests[i-limit].Time)-(stalled[i]-stalled[i-limit]), window)
		}
		percents = append(percents, 100*limit*window.Seconds()/cycles.Seconds())
	}
	return percents
}

func TestADistantReplicaGetsItsTurnBesideABusyOne(t *testing.T) {
	const (
		// Each slot is idle for a few round trips a window. This is long enough to keep
		// that under 3% on a busy machine.
		window  = 2 * time.Second
		windows = 5
		// A request takes a refusal, a grant and a report, each of two scripts. The rest
		// is for conflicts. Polling every 50 ms would go past it.
		maxScriptsPerRequest = 16
	)
	addr := testkit.StartRedis(t)
	srv := mock.New(t, mock.WithRateLimit(limit, window), mock.WithWindow(mock.StrictWindow), mock.WithoutTimeSkip())
	var mu sync.Mutex
	var stalled []time.Duration
	stalls := testkit.Stalls(t)
	srv.OnRequest(func(mock.Request) {
		mu.Lock()
		defer mu.Unlock()
		stalled = append(stalled, stalls())
	})
	replica := func(distance time.Duration) *qwetty.Client {
		rdb := dial(t, delayingProxy(t, addr, distance))
		return srv.Client(qwetty.WithLimiter(qwettyredis.NewLimiter(rdb, "shop", limit, window)))
	}
	busy, distant := replica(0), replica(2*time.Millisecond)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	time.AfterFunc(windows*window-window/4, cancel) // a deadline would refuse calls early
	// callUntilEnd returns the longest wait, including that of the call that was cancelled.
	callUntilEnd := func(c *qwetty.Client) (longest time.Duration) {
		for ctx.Err() == nil {
			start := time.Now()
			err := list(ctx, c)
			longest = max(longest, time.Since(start))
			if err != nil && ctx.Err() == nil {
				t.Error(err)
				break
			}
		}
		return longest
	}
	var wg sync.WaitGroup
	for range 50 {
		wg.Go(func() { callUntilEnd(busy) })
	}
	testkit.Eventually(func() bool { return len(srv.Requests()) >= limit })
	longest := callUntilEnd(distant)
	wg.Wait()

	requests := srv.Requests()
	if len(requests) != windows*limit || testkit.Count(srv, 429) > 0 {
		t.Fatalf("got %d requests and %d 429s, want %d and none", len(requests), testkit.Count(srv, 429), windows*limit)
	}
	used := percentUsed(requests, stalled, window)
	scripts := scriptsRun(t, dial(t, addr))
	t.Logf("the distant replica made %d of %d requests and waited %v at most; %.1f%% of the limit used, by window; %d scripts",
		distant.Stats().Requests, len(requests), longest, used, scripts)
	if longest > 2*window {
		t.Errorf("the distant replica waited %v, want at most %v", longest, 2*window)
	}
	if slices.Min(used) < 97 {
		t.Errorf("the windows used %.1f%% of the limit, want at least 97%% in each", used)
	}
	if scripts < len(requests) || scripts > maxScriptsPerRequest*len(requests) {
		t.Errorf("Redis ran %d scripts for %d requests, want 1 to %d for each", scripts, len(requests), maxScriptsPerRequest)
	}
}
