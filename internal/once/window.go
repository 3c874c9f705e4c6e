package once

import "time"

const (
	// slack is how far two clocks may differ without anything showing it.
	slack = 15 * time.Second
	// horizon is more than a wrong time zone can put a clock off.
	horizon = 16 * time.Hour
)

// An Exchange has the times of a request. Date is its reply's, or zero. The others are on our clock.
type Exchange struct{ SentAt, ReceivedAt, Date time.Time }

// skew returns how far the clock of Date is ahead of ours, at least and at most. Date
// has whole seconds, and was written at some moment of the exchange.
func (e Exchange) skew() (least, most time.Duration) {
	if e.Date.IsZero() {
		return 0, 0
	}
	return e.Date.Sub(e.ReceivedAt), e.Date.Add(time.Second).Sub(e.SentAt)
}

// rowSkew returns how far a message's date lies outside the exchange that created it.
// It is not zero where a proxy writes Date, or a server labels its local time as UTC.
func (e Exchange) rowSkew(created time.Time) time.Duration {
	least, most := e.skew()
	return nearestToZero(created.Sub(e.ReceivedAt.Add(most)), created.Sub(e.SentAt.Add(least)))
}

func nearestToZero(least, most time.Duration) time.Duration { return min(max(0, least), most) }

// A span is a range of the dates of messages.
type span struct{ from, to time.Time }

func (s span) holds(t time.Time) bool { return !t.Before(s.from) && !t.After(s.to) }

// windows say when an attempt's message may be dated.
type windows struct {
	// sure is on our clock, moved only as far as that is proven wrong.
	sure span
	// possible is wider after a slow reply, whose Date proves less.
	possible span
	// far holds the message whichever one clock is wrong.
	far span
}

func (e Exchange) windows(a Attempt, rowSkew time.Duration) windows {
	moved := func(least, most time.Duration) span {
		return span{from: a.Start.Add(least - slack), to: a.End.Add(a.Settle + most + slack)}
	}
	least, most := e.skew()
	proven := nearestToZero(least, most) + rowSkew
	least, most = least+rowSkew, most+rowSkew
	return windows{sure: moved(proven, proven), possible: moved(least, most), far: moved(min(least, 0)-horizon, max(most, 0)+horizon)}
}
