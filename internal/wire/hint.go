package wire

import (
	"cmp"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// MaxHint is the longest wait that a Hint holds; a longer one is cut to it. It is small enough
// that sums of waits do not overflow.
const MaxHint = 100 * 365 * 24 * time.Hour

// A Hint is what a reply says about waiting and about the rate limit. What it
// does not say is zero.
type Hint struct {
	Wait             time.Duration
	Reset            time.Time
	Limit, Remaining int
}

// Hint reads Retry-After, the body's retryAfter and a 429's X-RateLimit headers.
// The first of them that names a wait wins.
func (r *Reply) Hint() Hint {
	var h Hint
	h.Wait, _ = r.retryAfterHeader()
	if h.Wait == 0 {
		body, _ := Object(r.Body)
		text, _ := Text(Field(body, "retryAfter"))
		h.Wait, _ = parseSeconds(text)
	}
	if r.Status != http.StatusTooManyRequests {
		return h // other replies may carry X-RateLimit headers, but the limit is not why they failed
	}
	h.Limit, h.Remaining = r.headerCount("X-RateLimit-Limit"), r.headerCount("X-RateLimit-Remaining")
	if h.Wait == 0 && h.Remaining > 0 {
		return h // the limit in the headers is not used up, so its reset says nothing about this 429
	}
	h.Reset = r.reset()
	switch {
	case h.Wait == 0 && !h.Reset.IsZero():
		h.Wait = r.until(h.Reset)
	case h.Wait > 0 && h.Reset.IsZero():
		h.Reset = r.ReceivedAt.Add(h.Wait)
	}
	return h
}

func (r *Reply) headerCount(name string) int {
	n, err := strconv.Atoi(r.Header.Get(name))
	if err != nil {
		return 0
	}
	return max(n, 0)
}

func (r *Reply) retryAfterHeader() (wait time.Duration, wellFormed bool) {
	text := r.Header.Get("Retry-After")
	if t, err := http.ParseTime(text); err == nil {
		return r.until(t), true
	}
	return parseSeconds(text)
}

// reset reads X-RateLimit-Reset: a Unix time in any unit or, as some proxies
// send it, the time that is left.
func (r *Reply) reset() time.Time {
	text := r.Header.Get("X-RateLimit-Reset")
	if t, ok := Unix(text); ok {
		return t
	}
	left, _ := parseSeconds(text)
	if left > time.Hour {
		left /= 1000 // no known window is that long, so these are milliseconds
	}
	if left == 0 || left > time.Hour {
		return time.Time{}
	}
	return r.ServerTime().Add(left)
}

// until returns the time left until t by the server's clock, which may differ from ours.
func (r *Reply) until(t time.Time) time.Duration {
	return min(max(t.Sub(r.ServerTime()), 0), MaxHint)
}

// ServerTime returns the reply's Date or, without one, when it was received.
func (r *Reply) ServerTime() time.Time { return cmp.Or(r.Date(), r.ReceivedAt) }

func parseSeconds(text string) (time.Duration, bool) {
	if strings.IndexAny(text, ".0123456789") != 0 {
		return 0, false // negative, NaN, Inf or words
	}
	seconds, err := strconv.ParseFloat(text, 64)
	if err != nil && !errors.Is(err, strconv.ErrRange) {
		return 0, false
	}
	return time.Duration(min(seconds, MaxHint.Seconds()) * float64(time.Second)), true
}
