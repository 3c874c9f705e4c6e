package bench

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"text/tabwriter"
	"time"

	"github.com/go-resty/resty/v2"
	"github.com/hashicorp/go-retryablehttp"
	"golang.org/x/time/rate"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
	"github.com/qwetty-go/qwetty/mock"
)

const (
	sends    = 600
	workers  = 50
	sendURL  = "https://qwetty-mock.invalid/api/v1/chats/c/messages"
	sendBody = `{"content":"Hello"}`
)

// A sender makes the function that sends one message. The mock tells what arrived.
type sender func(srv *mock.Server, hc *http.Client) (send func(context.Context))

func withSDK(srv *mock.Server, hc *http.Client) func(context.Context) {
	c := srv.Client(qwetty.WithHTTPClient(hc))
	return func(ctx context.Context) {
		_, _ = c.Messages.Send(ctx, "c", qwetty.MessageSendParams{Content: "Hello"})
	}
}

func post(ctx context.Context, srv *mock.Server, hc *http.Client) {
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, sendURL, strings.NewReader(sendBody))
	req.Header.Set("Authorization", "Bearer "+srv.APIKey())
	resp, err := hc.Do(req)
	if err == nil {
		resp.Body.Close()
	}
}

func newRetryable(hc *http.Client) *http.Client {
	c := retryablehttp.NewClient() // 5 attempts, and it honours Retry-After
	c.HTTPClient, c.Logger = hc, nil
	return c.StandardClient()
}

func withRetryable(srv *mock.Server, hc *http.Client) func(context.Context) {
	hc = newRetryable(hc)
	return func(ctx context.Context) { post(ctx, srv, hc) }
}

func withResty(srv *mock.Server, hc *http.Client) func(context.Context) {
	c := resty.NewWithClient(hc).SetAuthToken(srv.APIKey()).SetRetryCount(4).
		AddRetryCondition(func(r *resty.Response, _ error) bool { return r.StatusCode() == http.StatusTooManyRequests })
	return func(ctx context.Context) { _, _ = c.R().SetContext(ctx).SetBody(sendBody).Post(sendURL) }
}

func withBucket(burst int) sender {
	return func(srv *mock.Server, hc *http.Client) func(context.Context) {
		bucket := rate.NewLimiter(rate.Every(time.Second), burst)
		return func(ctx context.Context) {
			if err := bucket.Wait(ctx); err == nil {
				post(ctx, srv, hc)
			}
		}
	}
}

// table returns a writer for tab-separated rows, which are printed when the test ends.
func table(t *testing.T, heading string) *tabwriter.Writer {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(w, heading)
	t.Cleanup(func() { w.Flush() })
	return w
}

func TestRateLimitTable(t *testing.T) {
	out := table(t, "Client\tCompleted\t429s\tTime")
	for i, c := range []struct {
		name    string
		newSend sender
	}{
		{"this SDK", withSDK},
		{"go-retryablehttp", withRetryable},
		{"resty's retry", withResty},
		{"x/time/rate, burst 60", withBucket(60)},
		{"x/time/rate, burst 1", withBucket(1)},
	} {
		synctest.Test(t, func(t *testing.T) {
			srv := mock.New(t, mock.WithoutTimeSkip())
			srv.AddChat(qwetty.Chat{ID: "c"})
			send, start := c.newSend(srv, testkit.Distant(srv.Transport(), 1)), time.Now()
			var taken atomic.Int64
			var wg sync.WaitGroup
			for range workers {
				wg.Go(func() {
					for taken.Add(1) <= sends {
						send(t.Context())
					}
				})
			}
			wg.Wait()
			sent, refused, took := len(srv.Sent()), testkit.Count(srv, http.StatusTooManyRequests), time.Since(start)
			fmt.Fprintf(out, "%s\t%d\t%d\t%v\n", c.name, sent, refused, took.Round(time.Second))
			// Ten bursts need nine windows, and the limiter may add 2%.
			if i == 0 && (sent != sends || refused > 0 || took > 9*time.Minute*102/100) {
				t.Errorf("the SDK sent %d, with %d 429s, in %v; want %d, none, and 9 minutes plus at most 2%%", sent, refused, took, sends)
			}
		})
	}
}
