package campaign

import (
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// senders keep the rate limit in use while some wait for a slow reply.
	senders = 5
	// After firstThreshold refusals in a row, a run tries so many probes from all over the list.
	firstThreshold, probes = 5, 5
	// A try that fails can cost eight requests, so maxPause keeps an outage under five a minute.
	maxPause = 2 * time.Minute
)

// A queue decides which row a run tries next, and when.
type queue struct {
	ready  []row
	putOff []row

	refusals  int     // since the last success
	threshold int     // the refusals after which it probes
	offset    float64 // of the evenly spaced probes, from 0 to 1

	failures                  int // since a send last got an answer
	failingSince, pausedUntil time.Time
}

func (q *queue) isEmpty() bool { return len(q.ready)+len(q.putOff) == 0 }

// maxInFlight falls with each refusal or failure, so that probes go one at a time.
func (q *queue) maxInFlight() int { return max(min(q.threshold-q.refusals, senders-q.failures), 1) }

func (q *queue) refusesEverybody() bool { return q.refusals >= q.threshold+probes }

// take returns the row to try now, or else how long to wait. The queue must not be empty.
func (q *queue) take(now time.Time) (row, time.Duration) {
	if now.Before(q.pausedUntil) {
		return row{}, q.pausedUntil.Sub(now)
	}
	if len(q.ready) == 0 {
		slices.SortStableFunc(q.putOff, func(a, b row) int { return a.due.Compare(b.due) })
		for len(q.putOff) > 0 && !now.Before(q.putOff[0].due) {
			q.ready = append(q.ready, q.putOff[0])
			q.putOff = q.putOff[1:]
		}
	}
	if len(q.ready) == 0 {
		return row{}, q.putOff[0].due.Sub(now)
	}
	i := q.nextIndex()
	next := q.ready[i]
	copy(q.ready[1:], q.ready[:i]) // unlike slices.Delete, this is free for the first row
	q.ready = q.ready[1:]
	return next, 0
}

// nextIndex leaves the list's order when the next rows may all be refused or broken. A probe
// that shows nothing, such as a number without a chat, is followed by its neighbor.
func (q *queue) nextIndex() int {
	switch probe := q.refusals - q.threshold; {
	case q.failures > senders:
		return rand.N(len(q.ready))
	case q.failures == senders, probe == 0:
		return len(q.ready) - 1
	case probe < 0:
		return 0
	default:
		share := (float64(probe-1) + q.offset) / (probes - 1)
		return int(share * float64(len(q.ready)-1))
	}
}

// noteSuccess raises the threshold. Otherwise a list that is half refused would be probed
// again and again, until five probes were refused by chance.
func (q *queue) noteSuccess() {
	q.threshold += q.refusals
	q.refusals, q.failures = 0, 0
	q.pausedUntil = time.Time{}
}

func (q *queue) noteRefusal() {
	q.refusals++
	q.failures = 0
	q.pausedUntil = time.Time{}
}

// noteFailure puts a row off until all others were tried, or a few broken chats would keep them out.
// The pause is as long as the failures have lasted, so it doubles from one try to the next.
// It counts from the try's start, as a send in doubt has waited two minutes already.
func (q *queue) noteFailure(r row, began, now time.Time, wait time.Duration) {
	r.due = now.Add(wait)
	q.putOff = append(q.putOff, r)
	if q.failures == 0 {
		q.failingSince = now
	}
	q.failures++
	q.pausedUntil = began.Add(min(max(now.Sub(q.failingSince), time.Second), maxPause))
}
