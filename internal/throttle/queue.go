package throttle

import (
	"container/heap"
	"maps"
	"sync"
	"time"
)

// pauseSlack is how much later a pause must end to count as a new one. Two
// readings of the same pause differ by the time it took to ask.
const pauseSlack = 50 * time.Millisecond

// A queue orders one client's callers. Only its head asks the limits for a slot,
// and the others sleep, so the work for each does not grow with their number.
type queue struct {
	limits *limits

	mu       sync.Mutex
	turns    map[*Turn]struct{}
	lines    [priorityCount][kindCount]line
	arrivals uint64
	passed   passedOver
	outage   outage
	// needForecast has the turns that sleep without knowing for how long.
	needForecast map[*Turn]struct{}
	pausedUntil  time.Time // the end of the last pause that all were told of

	lastRefusal time.Time // by the limits

	permits     [priorityCount]permitPool
	narrowUntil time.Time // until then there are fewer permits
}

// queueEntry is the part of a Turn that the queue's lock guards.
type queueEntry struct {
	arrival uint64 // kept by a retry
	kind    kind
	index   int // in its line
	// This turn is the first of its priority once each line's count of turns that have left reaches goneBefore.
	goneBefore [kindCount]int
	evicted    error
	heldSince  time.Time // zero unless it was held when it last looked
	// notBefore is when the limits told it to ask again, and pausedUntil the end of a 429's pause.
	notBefore, pausedUntil time.Time
}

func (q *queue) lineOf(t *Turn) *line { return &q.lines[t.Priority][t.kind] }

func (q *queue) holdsOf(t *Turn) *holds { return &q.outage.holds[t.kind] }

func (q *queue) join(t *Turn, now time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	t.queueEntry = queueEntry{arrival: t.arrival, kind: q.outage.kindOf(t.Caller, t.isHurried)}
	if t.arrival == 0 {
		q.arrivals++
		t.arrival = q.arrivals
		for i := range t.goneBefore {
			l := &q.lines[t.Priority][i]
			t.goneBefore[i] = l.gone + l.Len()
		}
	}
	heap.Push(q.lineOf(t), t)
	q.turns[t] = struct{}{}
	q.handOutPermits(now) // a longer queue allows more
}

func (q *queue) leave(t *Turn, now time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	wasFront := t.index == 0
	heap.Remove(q.lineOf(t), t.index)
	delete(q.turns, t)
	delete(q.needForecast, t)
	if wasFront {
		q.wakeNext(now)
	}
}

// head returns the turn that may ask for a slot, or nil.
func (q *queue) head(now time.Time) *Turn {
	var fronts [priorityCount]*Turn
	var waiting [priorityCount]bool
	for priority := range priorityCount {
		for k := range kindCount {
			front := q.lines[priority][k].front()
			if front == nil || q.isHeld(front, now) {
				continue
			}
			if !waiting[priority] || front.arrival < fronts[priority].arrival {
				fronts[priority], waiting[priority] = front, true
			}
		}
	}
	priority, ok := q.passed.next(waiting)
	if !ok {
		return nil
	}
	return fronts[priority]
}

// isHeld reports whether an outage keeps t from being sent. The next probe is
// the first request in its line, and a direct one goes before a low-priority one.
func (q *queue) isHeld(t *Turn, now time.Time) bool {
	h := q.holdsOf(t)
	if !h.active(t.holdPriority()) {
		return false
	}
	wait, probing := h.wait(t.holdPriority(), now)
	yields := t.Priority == Low && h.active(Direct) && q.lines[Direct][t.kind].Len() > 0
	isNext := t.index == 0 && !yields
	return wait > 0 || probing || !isNext
}

// wakeNext wakes the head, and the first held requests, which time the hold's pause.
func (q *queue) wakeNext(now time.Time) {
	if head := q.head(now); head != nil {
		head.Clock.Wake()
	}
	for priority := range priorityCount {
		for k := range kindCount {
			if front := q.lines[priority][k].front(); front != nil && q.holdsOf(front).active(front.holdPriority()) {
				front.Clock.Wake()
			}
		}
	}
}

// A status is what a turn should do now.
type status struct {
	evicted error
	// isHead says that it may ask for a slot, with this priority, which is Direct if its own is owed a slot.
	isHead   bool
	priority Priority
	// held says that it has waited heldFor for an outage to end, and isFront that
	// it is the first in its line. probing says that a probe is in flight, so
	// forecast.Wait is only a guess.
	held, isFront, probing bool
	heldFor                time.Duration
	// forecast is its least wait if those ahead stay. If that is zero, the turn is
	// woken once more is known.
	forecast Grant
}

func (q *queue) status(t *Turn, now time.Time) status {
	q.mu.Lock()
	defer q.mu.Unlock()
	if k := q.outage.kindOf(t.Caller, t.isHurried); k != t.kind { // its chat has failed or recovered meanwhile
		heap.Remove(q.lineOf(t), t.index)
		t.kind = k
		heap.Push(q.lineOf(t), t)
		q.wakeNext(now)
	}
	s := status{evicted: t.evicted, priority: t.Priority, held: q.isHeld(t, now)}
	if s.held {
		if t.heldSince.IsZero() {
			t.heldSince = now
		}
		s.isFront = t.index == 0
		s.heldFor = now.Sub(later(t.heldSince, q.holdsOf(t).since(t.holdPriority())))
		s.forecast.Wait, s.probing = q.holdsOf(t).wait(t.holdPriority(), now)
		return s
	}
	t.heldSince = time.Time{}
	if q.passed.owed(t.Priority) {
		s.priority = Direct
	}
	switch head := q.head(now); {
	case head == t:
		s.isHead = true
	case head.notBefore.After(now):
		s.forecast = q.forecast(t, head, now)
	default:
		q.needForecast[t] = struct{}{}
	}
	return s
}

func (q *queue) forecast(t, head *Turn, now time.Time) Grant {
	ahead, direct := 0, 0
	for k := range kindCount {
		if !q.outage.holds[k].active(t.Priority) {
			ahead += max(t.goneBefore[k]-q.lines[t.Priority][k].gone, 0)
		}
		direct += q.lines[Direct][k].Len()
	}
	if t.Priority != Direct {
		ahead += min(direct, maxPassed*ahead)
	}
	g := Grant{Pause: max(head.pausedUntil.Sub(now), 0)}
	for _, count := range q.limits.own {
		g.Wait = max(g.Wait, count.forecast(now, head.notBefore.Sub(now), ahead))
	}
	return g
}

// refused records the limits' refusal of t. If t is the head, it wakes the callers that
// do not know their wait yet. After a new 429 pause, it wakes everyone.
func (q *queue) refused(t *Turn, now time.Time, g Grant) {
	q.mu.Lock()
	defer q.mu.Unlock()
	t.notBefore, t.pausedUntil = now.Add(g.Wait), now.Add(g.Pause)
	q.lastRefusal = now
	if q.head(now) != t {
		return
	}
	if g.Pause > 0 && t.pausedUntil.Sub(q.pausedUntil).Abs() > pauseSlack {
		q.pausedUntil = t.pausedUntil
		maps.Copy(q.needForecast, q.turns)
	}
	delete(q.needForecast, t)
	for other := range q.needForecast {
		other.Clock.Wake()
	}
	if len(q.needForecast) > 0 {
		q.needForecast = map[*Turn]struct{}{} // clear would keep it large, and slow to range over
	}
}

// granted records that t got a slot. It reports false if t was held or evicted
// while it asked for one.
func (q *queue) granted(t *Turn, now time.Time) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if t.evicted != nil || q.isHeld(t, now) {
		return false
	}
	q.passed.grant(t.Priority)
	q.holdsOf(t).start(t.holdPriority(), t.slot)
	return true
}

// released takes the end of t's attempt.
func (q *queue) released(t *Turn, o Outcome, health Health) {
	q.mu.Lock()
	defer q.mu.Unlock()
	wasHolding := q.holdsOf(t).active(t.holdPriority()) || q.outage.holdsReads()
	holdBegan := false
	if o.Unused {
		q.holdsOf(t).cancel(t.holdPriority(), o.ID)
	} else {
		holdBegan = q.outage.end(t.Caller, t.kind, o.ID, health, o.Now)
	}
	if holdBegan {
		for other := range q.turns {
			// One that saw an earlier hold still has a timer, and needs no waking.
			if other.heldSince.IsZero() && q.holdsOf(other).active(other.holdPriority()) {
				other.Clock.Wake()
			}
		}
	}
	if holdBegan || wasHolding {
		q.wakeNext(o.Now)
	}
}

func (q *queue) wakeHead(now time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.wakeNext(now)
}

func (q *queue) evict(err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for t := range q.turns {
		t.evicted = err
		t.Clock.Wake()
	}
	for priority := range q.permits {
		q.permits[priority].evict(err)
	}
}

func (q *queue) len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	n := len(q.turns)
	for priority := range q.permits {
		n += q.permits[priority].waiting.Len()
	}
	return n
}
