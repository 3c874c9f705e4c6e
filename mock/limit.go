package mock

import "time"

// A Window is a way of counting requests. Qwetty does not say which it uses.
type Window int

// The five ways that the client is built to respect.
const (
	// FixedWindow starts a window at the first request after the last one ended.
	FixedWindow Window = iota
	// ClockWindow starts a window on the minute.
	ClockWindow
	// SlidingWindow counts the requests accepted in the last minute.
	SlidingWindow
	// BlockingWindow slides, and refuses everything for a minute once tripped.
	BlockingWindow
	// StrictWindow slides, and counts refused requests too.
	StrictWindow
)

// tickMargin lets a request stop counting a little early. Each change on the server moves
// its clock by a nanosecond, which could make a client that keeps the limit exactly draw a 429.
const tickMargin = 100 * time.Microsecond

// A limiter enforces the server's rate limit. It shares no code with the client's limiter, so
// that a bug in one of them fails a test.
type limiter struct {
	n      int
	per    time.Duration
	window Window
	off    bool

	expiries     []time.Time // when each counted request stops counting
	blockedUntil time.Time
}

// admit counts a request. It returns how long a refused one should wait, or 0.
func (l *limiter) admit(now time.Time) time.Duration {
	if l.off {
		return 0
	}
	if now.Before(l.blockedUntil) {
		return l.blockedUntil.Sub(now)
	}
	for len(l.expiries) > 0 && !now.Add(tickMargin).Before(l.expiries[0]) {
		l.expiries = l.expiries[1:]
	}
	full := len(l.expiries) >= l.n
	if !full || l.window == StrictWindow {
		l.expiries = append(l.expiries, l.expiry(now))
	}
	switch {
	case !full:
		return 0
	case l.window == BlockingWindow:
		l.blockedUntil = now.Add(l.per)
		return l.per
	default:
		return l.expiries[len(l.expiries)-l.n].Sub(now)
	}
}

func (l *limiter) expiry(now time.Time) time.Time {
	switch {
	case l.window == FixedWindow && len(l.expiries) > 0:
		return l.expiries[0]
	case l.window == ClockWindow:
		return now.Truncate(l.per).Add(l.per)
	default:
		return now.Add(l.per)
	}
}
