package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
)

// A fleet is a service whose replicas share a ledger, a limiter and a queue of jobs.
// It belongs inside synctest.
type fleet struct {
	phoneShop
	t      *testing.T
	ledger qwetty.Ledger
	// transport is the way to the server, before its latency.
	transport http.RoundTripper
	options   []qwetty.Option
	replicas  atomic.Uint64

	due   chan func(context.Context, *qwetty.Client)
	began time.Time
	mu    sync.Mutex
	ended []time.Duration // of each job
}

func newFleet(t *testing.T, chats int, searchesNumbers bool) *fleet {
	shop := newPhoneShop(t, chats, searchesNumbers)
	return &fleet{
		phoneShop: shop, t: t, ledger: qwetty.NewMemoryLedger(), transport: shop.Transport(),
		due: make(chan func(context.Context, *qwetty.Client), 10_000), began: time.Now(),
	}
}

func (f *fleet) newReplica() *qwetty.Client {
	return f.Client(append([]qwetty.Option{
		qwetty.WithLedger(f.ledger),
		qwetty.WithLimiter(qwetty.NewSharedLimiter(f.ledger, "shop", 60, time.Minute)),
		qwetty.WithHTTPClient(testkit.Distant(f.transport, f.replicas.Add(1))),
	}, f.options...)...)
}

// add queues a job, which is snoozed as the manual's worker does it.
func (f *fleet) add(job func(context.Context, *qwetty.Client) error) {
	var try func(context.Context, *qwetty.Client)
	try = func(ctx context.Context, c *qwetty.Client) {
		err := job(ctx, c)
		advice := qwetty.Advise(err)
		if advice.Action == qwetty.ActionRetry {
			time.AfterFunc(advice.After, func() { f.due <- try })
			return
		}
		if err != nil {
			f.t.Errorf("a job ended with %s: %v", advice.Action, err)
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		f.ended = append(f.ended, time.Since(f.began))
	}
	f.due <- try
}

// addNotices queues a notification for each of n customers, spread over so many chats.
func (f *fleet) addNotices(n, chats int, message qwetty.Notification, opts ...qwetty.RequestOption) {
	for _, i := range rand.New(rand.NewPCG(3, 0)).Perm(chats)[:n] {
		f.add(func(ctx context.Context, c *qwetty.Client) error {
			_, err := c.Messages.Notify(ctx, "order", phoneOf(i), message, opts...)
			return err
		})
	}
}

// start runs replicas with so many workers in all. Its result stops them as a deploy does.
func (f *fleet) start(replicas, workers int, timeout time.Duration) (stop func()) {
	var clients []*qwetty.Client
	for range replicas {
		clients = append(clients, f.newReplica())
	}
	stopped := make(chan struct{})
	var wg sync.WaitGroup
	for i := range workers {
		wg.Go(func() {
			for {
				select {
				case <-stopped:
					return
				case try := <-f.due:
					ctx, cancel := context.WithTimeout(f.t.Context(), timeout)
					try(ctx, clients[i%replicas])
					cancel()
				}
			}
		})
	}
	return func() {
		close(stopped)
		for _, c := range clients {
			wg.Go(func() { _ = c.Shutdown(f.t.Context()) })
		}
		wg.Wait()
	}
}

func (f *fleet) endedJobs() []time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.ended)
}

// waitFor returns once so many jobs have ended, or at the limit.
func (f *fleet) waitFor(jobs int, limit time.Duration) bool {
	for end := time.Now().Add(limit); len(f.endedJobs()) < jobs && time.Now().Before(end); {
		time.Sleep(time.Second)
	}
	return len(f.endedJobs()) >= jobs
}

// wantEachOnce checks that so many customers got one message each, and that the limit was kept.
func (f *fleet) wantEachOnce(customers int) {
	f.t.Helper()
	chats := map[string]bool{}
	for _, sent := range f.Sent() {
		chats[sent.ChatID] = true
	}
	if refused := testkit.Count(f.Server, http.StatusTooManyRequests); len(chats) != customers || len(f.Sent()) != customers || refused > 0 {
		f.t.Errorf("%d messages to %d customers, and %d 429s; want %d each, and none", len(f.Sent()), len(chats), refused, customers)
	}
}

var templateOnly = qwetty.Notification{TemplateID: "t1"}

// A crew is how a backlog is worked off.
type crew struct {
	replicas, workers int
	timeout           time.Duration
}

func crews(replicas ...int) (all []crew) {
	for _, n := range replicas {
		if !*fullSize {
			all = append(all, crew{n, 40, time.Minute})
			continue
		}
		for _, workers := range []int{20, 40, 100, 300} {
			all = append(all, crew{n, workers, 30 * time.Second}, crew{n, workers, time.Minute})
		}
	}
	return all
}

func TestBacklogTable(t *testing.T) {
	out := table(t, "Jobs among 3,000 chats\tSearch\tReplicas\tMost requests\tGoal\tHalf were done at")
	for _, c := range []struct {
		name     string
		jobs     int
		message  qwetty.Notification
		searches bool
		replicas []int
		goal     int
		isQuick  bool
	}{
		{"300 texts", 300, live, true, []int{1}, 1050, true},
		{"300 texts", 300, live, true, []int{3}, 1170, false},
		{"300 texts", 300, live, false, []int{1}, 815, false},
		{"300 texts", 300, live, false, []int{3}, 1030, true},
		{"300 templates", 300, templateOnly, true, []int{1}, 700, false},
		{"300 templates", 300, templateOnly, true, []int{3}, 720, false},
		{"300 templates", 300, templateOnly, false, []int{1}, 500, false},
		{"300 templates", 300, templateOnly, false, []int{3}, 745, false},
		{"150 texts", 150, live, true, []int{8, 16}, 740, false},
		{"150 texts", 150, live, false, []int{8, 16}, 830, false},
	} {
		if testing.Short() && !c.isQuick {
			continue
		}
		most, latestHalf := 0, 0.0
		for _, crew := range crews(c.replicas...) {
			synctest.Test(t, func(t *testing.T) {
				f := newFleet(t, 3000, c.searches)
				f.addNotices(c.jobs, 3000, c.message)
				defer f.start(crew.replicas, crew.workers, crew.timeout)()
				if !f.waitFor(c.jobs, 40*time.Minute) {
					t.Fatalf("%s, %+v: %d jobs ended in 40 minutes", c.name, crew, len(f.endedJobs()))
				}
				f.wantEachOnce(c.jobs)
				ended := f.endedJobs()
				half := float64(ended[c.jobs/2]) / float64(ended[c.jobs-1])
				most, latestHalf = max(most, len(f.Requests())), max(latestHalf, half)
				if len(f.Requests()) > c.goal || half > 0.8 {
					t.Errorf("%s, search %t, %+v: %d requests, and half were done at %.0f%%; want at most %d and 80%%", c.name, c.searches, crew, len(f.Requests()), 100*half, c.goal)
				}
			})
		}
		fmt.Fprintf(out, "%s\t%t\t%v\t%d\t%d\t%.0f%%\n", c.name, c.searches, c.replicas, most, c.goal, 100*latestHalf)
	}
}

// liveBeside returns the longest that a live call takes, with its retries, beside a backlog.
func liveBeside(t *testing.T, searches bool, opts ...qwetty.RequestOption) (slowest time.Duration) {
	f := newFleet(t, 3000, searches)
	c := f.newReplica()
	for _, i := range rand.New(rand.NewPCG(3, 0)).Perm(3000)[:300] {
		f.add(func(ctx context.Context, _ *qwetty.Client) error {
			_, err := c.Messages.Notify(ctx, "order", phoneOf(i), live, opts...)
			return err
		})
	}
	defer f.start(1, 40, time.Minute)()
	for i := 0; !f.waitFor(300, 47*time.Second); i++ {
		phone := phoneOf(8_000_000 + i)
		f.Receive(f.AddChat(qwetty.Chat{PlatformID: phone}).ID, "Hi")
		start := time.Now()
		if _, err := c.Messages.Notify(t.Context(), "live", phone, live); err != nil || i > 100 {
			t.Fatalf("live call %d: %v", i, err)
		}
		slowest = max(slowest, time.Since(start))
	}
	return slowest
}

// afterDeploy returns the requests and the time of a new process's first call, in a blind shop that has a saved index.
func afterDeploy(t *testing.T, chats int, phone string, want error) (int, time.Duration) {
	f := newFleet(t, chats, false)
	if _, err := f.newReplica().Chats.FindByPhone(t.Context(), phoneOf(9_000_000)); !errors.Is(err, qwetty.ErrNotFound) {
		t.Fatal(err)
	}
	time.Sleep(24 * time.Hour)
	for i := range 50 {
		f.Receive(f.AddChat(qwetty.Chat{PlatformID: phoneOf(8_000_000 + i)}).ID, "Hi")
		time.Sleep(time.Minute)
	}
	before, start := len(f.Requests()), time.Now()
	if _, err := f.newReplica().Messages.Notify(t.Context(), "order", phone, live); !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
	return len(f.Requests()) - before, time.Since(start)
}

// oneCallEach returns the requests of 30 processes, two thirds of which look for a number without a chat.
func oneCallEach(t *testing.T, searches bool) int {
	f := newFleet(t, 5000, searches)
	for i := range 30 {
		phone, want := phoneOf(9_000_000+i), qwetty.ErrNotFound
		if i%3 == 0 {
			phone, want = phoneOf(i*151), nil
		}
		if _, err := f.newReplica().Messages.Notify(t.Context(), "order", phone, live); !errors.Is(err, want) {
			t.Errorf("process %d: got %v, want %v", i, err, want)
		}
		time.Sleep(time.Minute)
	}
	f.wantEachOnce(10)
	return len(f.Requests())
}

func replacedEvery3Minutes(t *testing.T) int {
	f := newFleet(t, 6000, false)
	f.addNotices(100, 6000, live)
	for isDone := false; !isDone; {
		stop := f.start(4, 40, time.Minute)
		isDone = f.waitFor(100, 3*time.Minute) || time.Since(f.began) > 40*time.Minute
		stop()
	}
	f.wantEachOnce(100)
	return len(f.Requests())
}

func TestDeployTable(t *testing.T) {
	chats := 2000
	if *fullSize {
		chats = 20_000
	}
	deploy := func(phone string, want error) func(*testing.T) int {
		return func(t *testing.T) int {
			requests, took := afterDeploy(t, chats, phone, want)
			if took > 5*time.Second {
				t.Errorf("the call took %v, want at most 5 s", took)
			}
			return requests
		}
	}
	seconds := func(opts ...qwetty.RequestOption) func(*testing.T) int {
		return func(t *testing.T) int {
			return int((max(liveBeside(t, true, opts...), liveBeside(t, false, opts...)) + time.Second - 1) / time.Second)
		}
	}
	out := table(t, "Case\tResult\tGoal")
	for _, c := range []struct {
		name    string
		measure func(*testing.T) int
		goal    int
		isQuick bool
	}{
		{"Seconds for a live call beside a backlog", seconds(), 120, false},
		{"The same; the backlog has low priority", seconds(qwetty.WithLowPriority()), 10, false},
		{"Requests after a deploy, blind: a hit", deploy(phoneOf(7), nil), 6, true},
		{"The same: a number without a chat", deploy(phoneOf(9_000_001), qwetty.ErrNotFound), 4, true},
		{"Requests of 30 processes with one call each", func(t *testing.T) int { return oneCallEach(t, true) }, 175, false},
		{"The same, blind", func(t *testing.T) int { return oneCallEach(t, false) }, 245, false},
		{"Requests for 100 jobs on 4 replicas that last 3 minutes", replacedEvery3Minutes, 750, false},
		{"Ledger operations for a live send", func(t *testing.T) int {
			l := &testkit.CountingLedger{Ledger: qwetty.NewMemoryLedger()}
			if _, err := newPhoneShop(t, 100, true).Client(qwetty.WithLedger(l)).Messages.Notify(t.Context(), "order", phoneOf(7), live); err != nil {
				t.Error(err)
			}
			return int(l.Operations.Load())
		}, 6, true},
	} {
		if testing.Short() && !c.isQuick {
			continue
		}
		var got int
		synctest.Test(t, func(t *testing.T) { got = c.measure(t) })
		fmt.Fprintf(out, "%s\t%d\t%d\n", c.name, got, c.goal)
		if got > c.goal {
			t.Errorf("%s: %d, want at most %d", c.name, got, c.goal)
		}
	}
}

// BenchmarkIndexHeap reports the memory that a client keeps for its index of phone numbers.
func BenchmarkIndexHeap(b *testing.B) {
	for _, chats := range []int{20_000, 200_000} {
		b.Run(fmt.Sprint(chats), func(b *testing.B) {
			for b.Loop() {
				before := liveHeap()
				c, err := qwetty.NewClient(qwetty.WithAPIKey("key"), qwetty.WithBaseURL("https://qwetty.invalid/api/v1"), qwetty.WithoutRateLimit(),
					qwetty.WithHTTPClient(&http.Client{Transport: latestChatsFirst(chats)}))
				if err != nil {
					b.Fatal(err)
				}
				if _, err := c.Chats.FindByPhone(b.Context(), phoneOf(chats)); !errors.Is(err, qwetty.ErrNotFound) {
					b.Fatal(err)
				}
				b.ReportMetric(float64(liveHeap()-before)/1e6, "MB")
				runtime.KeepAlive(c)
			}
		})
	}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // which also empties the pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// latestChatsFirst serves chats with UUIDs for ids, and stores none of them.
func latestChatsFirst(chats int) testkit.Transport {
	return func(r *http.Request) (*http.Response, error) {
		page, _ := strconv.Atoi(r.URL.Query().Get("page"))
		limit, _ := strconv.Atoi(r.URL.Query().Get("limit"))
		var items []string
		for i := (page - 1) * limit; i < min(page*limit, chats); i++ {
			items = append(items, fmt.Sprintf(`{"id":"%08x-0000-4000-8000-000000000000","name":"Customer","platformId":%q,"createdAt":%d,"updatedAt":%d}`,
				uint32(i)*2654435761, phoneOf(i), 1_600_000_000+i%97, 1_700_000_000-i))
		}
		body := fmt.Sprintf(`{"data":[%s],"meta":{"total":%d}}`, strings.Join(items, ","), chats)
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}, nil
	}
}

func TestALoginCodePassesABurstOfLowPriorityOrders(t *testing.T) {
	for _, replicas := range []int{1, 4} {
		synctest.Test(t, func(t *testing.T) {
			f := newFleet(t, 100, true)
			f.addNotices(100, 100, live, qwetty.WithLowPriority())
			defer f.start(replicas, 40, time.Minute)()
			c, chat := f.newReplica(), f.AddChat(qwetty.Chat{}).ID
			for !f.waitFor(100, 17*time.Second) {
				start := time.Now()
				if _, err := c.Messages.Send(t.Context(), chat, qwetty.MessageSendParams{Content: "123456"}); err != nil || time.Since(start) > 3*time.Second {
					t.Fatalf("%d replicas: got %v after %v, want the code sent within 3 s", replicas, err, time.Since(start))
				}
			}
		})
	}
}
