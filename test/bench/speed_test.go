package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-resty/resty/v2"

	"github.com/qwetty-go/qwetty"
)

const (
	key       = "bench-key"
	walkPages = 20
	chatJSON  = `{"id":"9d1e6f0a-2b3c-4d5e-8f70-a1b2c3d4e5f6","type":"PRIVATE","name":"Customer 001","platformId":"620000000001",` +
		`"channelId":"5c0ffee0-1a2b-4c3d-9e8f-0123456789ab","contactId":"7b1d2e3f-4a5b-4c6d-8e9f-fedcba987654","avatar":null,` +
		`"createdAt":"2023-11-14T22:13:20.000Z","updatedAt":"2023-11-15T08:30:00.000Z"}`
)

func newSDK(b *testing.B, url string, opts ...qwetty.Option) *qwetty.Client {
	// The limiter is on, with a limit that is never reached.
	c, err := qwetty.NewClient(append(opts, qwetty.WithAPIKey(key), qwetty.WithBaseURL(url), qwetty.WithRateLimit(1e9, time.Second))...)
	if err != nil {
		b.Fatal(err)
	}
	return c
}

func messageJSON(i int) string {
	at := time.Unix(int64(1_700_000_000-i), 0).UTC().Format("2006-01-02T15:04:05.000Z")
	return fmt.Sprintf(`{"id":"3f2b8c1e-7a4d-4e9b-a1c5-%012[1]d","chatId":"9d1e6f0a-2b3c-4d5e-8f70-a1b2c3d4e5f6","platformId":"wamid.HBgN%020[1]d",`+
		`"senderId":null,"text":"Hello, is order %[1]d on its way?%[3]s Thank you","type":"TEXT","status":"READ","sendAt":null,"receivedAt":%[2]q,`+
		`"readAt":%[2]q,"replyToId":null,"metadata":{"source":"whatsapp"},"createdAt":%[2]q,"updatedAt":%[2]q}`, i, at, []string{`\n`, "", " 🙏", ""}[i%4])
}

// cannedPage is a page of a chat's messages.
func cannedPage(page, limit int) []byte {
	const total = walkPages * 100
	var items []string
	for i := (page - 1) * limit; i < min(page*limit, total); i++ {
		items = append(items, messageJSON(i))
	}
	return fmt.Appendf(nil, `{"success":true,"data":[%s],"meta":{"page":%d,"limit":%d,"total":%d,"totalPages":%d}}`,
		strings.Join(items, ","), page, limit, total, (total+limit-1)/limit)
}

// cannedServer makes each reply once, so that the clients' costs show.
func cannedServer(b *testing.B) string {
	var mu sync.Mutex
	bodies := map[string][]byte{"": []byte(`{"success":true,"data":` + chatJSON + `}`)}
	srv := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		body, ok := bodies[r.URL.RawQuery]
		if !ok {
			page, _ := strconv.Atoi(r.FormValue("page"))
			limit, _ := strconv.Atoi(r.FormValue("limit"))
			body = cannedPage(page, limit)
			bodies[r.URL.RawQuery] = body
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		_, _ = w.Write(body)
	}))
	b.Cleanup(srv.Close)
	return srv.URL
}

// The others decode into the SDK's model, which is a plain struct to encoding/json.
type envelope[T any] struct {
	Success bool `json:"success"`
	Data    T    `json:"data"`
	Meta    struct {
		Page, Limit, Total, TotalPages int
	} `json:"meta"`
}

// A getter fetches a URL and decodes its JSON.
type getter func(ctx context.Context, url string, out any) error

func byHand(hc *http.Client) getter {
	return func(ctx context.Context, url string, out any) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		req.Header.Set("Authorization", "Bearer "+key)
		resp, err := hc.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		if err != nil || resp.StatusCode != http.StatusOK {
			return fmt.Errorf("status %d: %w", resp.StatusCode, err)
		}
		return json.Unmarshal(body, out)
	}
}

func byResty() getter {
	c := resty.New().SetAuthToken(key).SetDisableWarn(true)
	return func(ctx context.Context, url string, out any) error {
		_, err := c.R().SetContext(ctx).SetResult(out).Get(url)
		return err
	}
}

// compare times the clients in short turns, so that noise falls on all alike,
// and reports each against the hand-written one. Each call returns how many
// items it read.
func compare(b *testing.B, turn, want int, sdk func() int, other func(getter) int) {
	ownClient := func() *http.Client { return &http.Client{Transport: &http.Transport{}} }
	names := []string{"hand", "sdk", "resty", "retryablehttp"}
	calls := []func() int{nil, sdk, nil, nil}
	for i, get := range map[int]getter{0: byHand(ownClient()), 2: byResty(), 3: byHand(newRetryable(ownClient()))} {
		calls[i] = func() int { return other(get) }
	}
	spent := make([]time.Duration, len(calls))
	for b.Loop() {
		for i, call := range calls {
			start := time.Now()
			for range turn {
				got := call()
				if got != want {
					b.Fatalf("%s read %d items, want %d", names[i], got, want)
				}
			}
			spent[i] += time.Since(start)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(spent[0].Microseconds())/float64(b.N*turn), "hand-µs")
	for i := 1; i < len(calls); i++ {
		b.ReportMetric(float64(spent[i])/float64(spent[0]), names[i]+"÷hand")
	}
}

func BenchmarkSpeed(b *testing.B) {
	url, ctx := cannedServer(b), b.Context()
	c := newSDK(b, url)
	pageByHand := func(get getter, page int) (e envelope[[]qwetty.Message]) {
		_ = get(ctx, url+"/chats/c/messages?limit=100&page="+strconv.Itoa(page), &e) // a failure shows in the count
		return e
	}

	b.Run("small", func(b *testing.B) {
		compare(b, 500, 1, func() int {
			chat, err := c.Chats.Get(ctx, "c")
			if err != nil {
				b.Fatal(err)
			}
			return min(len(chat.ID), 1)
		}, func(get getter) int {
			var e envelope[qwetty.Chat]
			_ = get(ctx, url+"/chats/c", &e)
			return min(len(e.Data.ID), 1)
		})
	})
	b.Run("page", func(b *testing.B) {
		compare(b, 40, 100, func() int {
			page, err := c.Messages.List(ctx, "c", qwetty.MessageListParams{Page: 1, Limit: 100})
			if err != nil {
				b.Fatal(err)
			}
			return len(page.Items)
		}, func(get getter) int { return len(pageByHand(get, 1).Data) })
	})
	b.Run("walk", func(b *testing.B) {
		compare(b, 2, walkPages*100, func() (n int) {
			for _, err := range c.Messages.All(ctx, "c", qwetty.MessageListParams{}) {
				if err != nil {
					b.Fatal(err)
				}
				n++
			}
			return n
		}, func(get getter) (n int) {
			for page, last := 1, 1; page <= last; page++ {
				e := pageByHand(get, page)
				n, last = n+len(e.Data), e.Meta.TotalPages
			}
			return n
		})
	})
}
