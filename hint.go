package qwetty

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/qwetty-go/qwetty/internal/wire"
)

// maxHint stands for any longer hint, and leaves sums room not to overflow.
const maxHint = 100 * 365 * 24 * time.Hour

// readHint returns the wait that a reply asks for, or 0.
func readHint(rep *reply, now time.Time) time.Duration {
	if d, _ := retryAfterHeader(rep, now); d > 0 {
		return d
	}
	body, _ := wire.Object(rep.body)
	text, _ := wire.Text(body.Get("retryAfter"))
	if d, _ := parseSeconds(text); d > 0 {
		return d
	}
	// Other replies may carry this header too, but it is not about them.
	if reset := readReset(rep, now); rep.status == http.StatusTooManyRequests && !reset.IsZero() {
		return until(reset, rep, now)
	}
	return 0
}

// retryAfterHeader reads Retry-After, and reports whether it is well formed.
func retryAfterHeader(rep *reply, now time.Time) (time.Duration, bool) {
	text := rep.header.Get("Retry-After")
	if t, err := http.ParseTime(text); err == nil {
		return until(t, rep, now), true
	}
	return parseSeconds(text)
}

// readReset reads X-RateLimit-Reset: a Unix time in any unit or, as some
// proxies send it, the time that is left.
func readReset(rep *reply, now time.Time) time.Time {
	text := rep.header.Get("X-RateLimit-Reset")
	if t, ok := wire.Unix(text); ok {
		return t
	}
	left, _ := parseSeconds(text)
	if left > time.Hour {
		left /= 1000 // no known window is that long, so these are milliseconds
	}
	if left == 0 || left > time.Hour {
		return time.Time{}
	}
	return serverTime(rep, now).Add(left)
}

// until measures against the server's clock, which may be off ours.
func until(t time.Time, rep *reply, now time.Time) time.Duration {
	return min(max(t.Sub(serverTime(rep, now)), 0), maxHint)
}

func serverTime(rep *reply, now time.Time) time.Time {
	if date := rep.date(); !date.IsZero() {
		return date
	}
	return now
}

func parseSeconds(text string) (time.Duration, bool) {
	if text == "" || text[0] != '.' && (text[0] < '0' || text[0] > '9') {
		return 0, false // negative, NaN, Inf or words
	}
	seconds, err := strconv.ParseFloat(text, 64)
	if err != nil && !errors.Is(err, strconv.ErrRange) {
		return 0, false
	}
	return time.Duration(min(seconds, maxHint.Seconds()) * float64(time.Second)), true
}
