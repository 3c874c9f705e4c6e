package bench

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"

	"github.com/qwetty-go/qwetty"
)

// BenchmarkHugeReply reports the cost of refusing a reply that is just within the
// limit of 32 MiB, and made of tiny values. All that a call allocates is counted,
// so its peak is lower.
func BenchmarkHugeReply(b *testing.B) {
	const maxMegabytes = 300
	var undecodable *qwetty.DecodeError
	isDecodeError := func(err error) bool { return errors.As(err, &undecodable) }
	isValidation := func(err error) bool { return errors.Is(err, qwetty.ErrValidation) }
	for _, c := range []struct {
		name                 string
		status               int
		head, repeated, tail string
		isExpected           func(error) bool
	}{
		{"bare list", 200, `[`, `0,`, `0]`, isDecodeError},
		{"list", 200, `{"success":true,"data":[`, `0,`, `0]}`, isDecodeError},
		{"list within an item", 200, `{"success":true,"data":[{"id":"c","tags":[`, `0,`, `0]}]}`, isDecodeError},
		{"422 with numbers", 422, `{"success":false,"errors":[`, `0,`, `0]}`, isValidation},
		{"422 with complaints", 422, `{"success":false,"errors":{"content":[`, `"x",`, `"x"]}}`, isValidation},
	} {
		b.Run(c.name, func(b *testing.B) {
			room := 32<<20 - len(c.head) - len(c.tail)
			body := c.head + strings.Repeat(c.repeated, room/len(c.repeated)) + c.tail
			srv := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(c.status)
				_, _ = io.WriteString(w, body)
			}))
			defer srv.Close()
			client := newSDK(b, srv.URL)

			before := allocatedMegabytes()
			for b.Loop() {
				_, err := client.Chats.List(b.Context(), qwetty.ListParams{})
				if !c.isExpected(err) {
					b.Fatalf("got %v, want a DecodeError for a 200 and ErrValidation for a 422", err)
				}
			}
			perCall := (allocatedMegabytes() - before) / float64(b.N)
			b.ReportMetric(perCall, "MB/op")
			if perCall > maxMegabytes {
				b.Errorf("a call allocated %.0f MB, want at most %d", perCall, maxMegabytes)
			}
		})
	}
}

func allocatedMegabytes() float64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.TotalAlloc) / 1e6
}
