package bench

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
	"github.com/qwetty-go/qwetty/mock"
)

// A crawl calls found for each chat that it meets.
type crawl func(ctx context.Context, c *qwetty.Client, found func(id string)) error

func plainLoop(ctx context.Context, c *qwetty.Client, found func(string)) error {
	for page := 1; ; page++ {
		p, err := c.Chats.List(ctx, qwetty.ListParams{Page: page, Limit: 100})
		if err != nil {
			return err
		}
		for _, chat := range p.Items {
			found(chat.ID)
		}
		if page >= p.TotalPages {
			return nil
		}
	}
}

func walk(ctx context.Context, c *qwetty.Client, found func(string)) error {
	for chat, err := range c.Chats.All(ctx, qwetty.ListParams{}) {
		if err != nil {
			return err
		}
		found(chat.ID)
	}
	return nil
}

// crawlInbox crawls 5,000 chats, with that many changes before each request but the first.
func crawlInbox(t *testing.T, run crawl, changes int) (lost, repeated, requests int) {
	srv, rng := mock.New(t), rand.New(rand.NewPCG(1, 0))
	var stable []string
	for range 5000 {
		stable = append(stable, srv.AddChat(qwetty.Chat{}).ID)
	}
	srv.OnRequest(func(mock.Request) {
		for n := 0; n < changes && requests > 0; n++ {
			switch i := rng.IntN(len(stable)); rng.IntN(3) {
			case 0:
				srv.AddChat(qwetty.Chat{})
			case 1:
				srv.Receive(stable[i], "Hi")
			default:
				srv.DeleteChat(stable[i])
				stable = slices.Delete(stable, i, i+1)
			}
		}
		requests++
	})
	seen := map[string]bool{}
	err := run(t.Context(), srv.Client(), func(id string) {
		if seen[id] {
			repeated++
		}
		seen[id] = true
	})
	if err != nil {
		t.Fatal(err)
	}
	return len(slices.DeleteFunc(stable, func(id string) bool { return seen[id] })), repeated, requests
}

func TestWalkTable(t *testing.T) {
	if testing.Short() {
		t.Skip("a long run")
	}
	out := table(t, "Changes per request\tLoop: lost\trepeated\trequests\tAll: lost\trepeated\trequests")
	for _, changes := range []int{0, 1, 5, 20} {
		synctest.Test(t, func(t *testing.T) {
			loopLost, loopRepeated, loopRequests := crawlInbox(t, plainLoop, changes)
			lost, repeated, requests := crawlInbox(t, walk, changes)
			fmt.Fprintf(out, "%d\t%d\t%d\t%d\t%d\t%d\t%d\n", changes, loopLost, loopRepeated, loopRequests, lost, repeated, requests)
			if lost+repeated > 0 || requests > 65 || (loopLost > 0) != (changes > 0) {
				t.Errorf("with %d changes the table does not show what the docs say", changes)
			}
		})
	}
}

// longList makes up its pages, so that the memory held is the walk's alone.
func longList(n int, withTotal bool) *http.Client {
	return &http.Client{Transport: testkit.Transport(func(r *http.Request) (*http.Response, error) {
		page, _ := strconv.Atoi(r.URL.Query().Get("page"))
		limit, _ := strconv.Atoi(r.URL.Query().Get("limit"))
		body := []byte(`{"data":[`)
		for i := (page - 1) * limit; i < min(page*limit, n); i++ {
			body = fmt.Appendf(body, `{"id":"3f2b8c1e-7a4d-4e9b-a1c5-%012d","updatedAt":%d},`, i, 1_700_000_000-i)
		}
		body = append(bytes.TrimSuffix(body, []byte(",")), ']')
		if withTotal {
			body = fmt.Appendf(body, `,"meta":{"total":%d}`, n)
		}
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(append(body, '}')))}, nil
	})}
}

func liveBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// walkLongList returns the time for an item, and the most that is held for one
// at any of ten points in the walk's second half.
func walkLongList(b *testing.B, n int, withTotal bool) (nanoseconds, held float64) {
	c := newSDK(b, "https://qwetty.invalid", qwetty.WithHTTPClient(longList(n, withTotal)))
	before, count, start := liveBytes(), 0, time.Now()
	err := walk(b.Context(), c, func(string) {
		count++
		if count > n/2 && count%(n/20) == 0 {
			paused := time.Now()
			held = max(held, (liveBytes()-before)/float64(count))
			start = start.Add(time.Since(paused))
		}
	})
	if err != nil || count != n {
		b.Fatalf("%d of %d items, error %v", count, n, err)
	}
	return float64(time.Since(start)) / float64(n), held
}

func BenchmarkLongWalk(b *testing.B) {
	for _, server := range []string{"with a total", "without"} {
		b.Run(server, func(b *testing.B) {
			for b.Loop() {
				smallTime, smallHeld := walkLongList(b, 100_000, server != "without")
				largeTime, largeHeld := walkLongList(b, 1_000_000, server != "without")
				b.ReportMetric(largeTime/smallTime, "time/item@1M÷100k")
				b.ReportMetric(smallHeld, "B/item@100k")
				b.ReportMetric(largeHeld, "B/item@1M")
			}
		})
	}
}
