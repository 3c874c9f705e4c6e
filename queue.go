package qwetty

import (
	"container/heap"
	"sync"
	"time"
)

// pauseSlack is how much later a pause must end to count as a new one. Two
// readings of the same pause differ by the time it took to ask.
const pauseSlack = 50 * time.Millisecond

// A queue orders a client's callers by arrival, direct calls ahead of walks,
// and tells each how long it will wait at least.
type queue struct {
	own *memoryLimiter // the client's count, for forecasts

	mu      sync.Mutex
	line    line
	direct  int // waiters that are not walks
	tickets uint64
	gone    int                  // waiters that have ever left
	unaware map[*waiter]struct{} // parked without a forecast
	paused  time.Time            // the end of the pause that all were told of
}

type waiter struct {
	r     *request
	index int
	// turn is what queue.gone must reach before this waiter can be the head.
	turn int
	// These hold the limiter's last refusal.
	notBefore, pausedUntil time.Time
}

func newQueue(own *memoryLimiter) *queue {
	return &queue{own: own, unaware: map[*waiter]struct{}{}}
}

func (q *queue) join(r *request) *waiter {
	q.mu.Lock()
	defer q.mu.Unlock()
	w := &waiter{r: r}
	if r.ticket == 0 { // a retry has one, and may be anywhere in the line
		q.tickets++
		r.ticket, w.turn = q.tickets, q.gone+q.direct
		if r.walk {
			w.turn = q.gone + len(q.line)
		}
	}
	if !r.walk {
		q.direct++
	}
	heap.Push(&q.line, w)
	return w
}

func (q *queue) leave(w *waiter) {
	q.mu.Lock()
	defer q.mu.Unlock()
	wasHead := w.index == 0
	heap.Remove(&q.line, w.index)
	delete(q.unaware, w)
	q.gone++
	if !w.r.walk {
		q.direct--
	}
	if wasHead && len(q.line) > 0 {
		q.line[0].r.call.Wake()
	}
}

func (q *queue) wakeHead() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.line) > 0 {
		q.line[0].r.call.Wake()
	}
}

// forecast returns the least wait for w if those ahead of it stay. Where that
// is not known yet, it returns none, and w is woken once it is.
func (q *queue) forecast(w *waiter, now time.Time) (g SlotGrant, isHead bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	head := q.line[0]
	if head == w {
		return g, true
	}
	if !head.notBefore.After(now) {
		q.unaware[w] = struct{}{}
		return g, false
	}
	g = SlotGrant{Wait: head.notBefore.Sub(now), Pause: max(head.pausedUntil.Sub(now), 0)}
	if rate, ahead := q.own.rate, max(w.turn-q.gone, 0); rate.N > 0 {
		// The head's wait includes pauses and other clients, which the own count lacks.
		g.Wait = max(g.Wait+time.Duration(ahead/rate.N)*rate.Per, q.own.turnIn(now, ahead))
	}
	return g, false
}

// publish records a refusal. The head's is news to those who have no forecast,
// and a new pause is news to all.
func (q *queue) publish(w *waiter, now time.Time, g SlotGrant) {
	q.mu.Lock()
	defer q.mu.Unlock()
	w.notBefore, w.pausedUntil = now.Add(g.Wait), now.Add(g.Pause)
	if q.line[0] != w {
		return
	}
	if g.Pause > 0 && w.pausedUntil.Sub(q.paused).Abs() > pauseSlack {
		q.paused = w.pausedUntil
		for _, other := range q.line {
			q.unaware[other] = struct{}{}
		}
	}
	delete(q.unaware, w)
	for other := range q.unaware {
		other.r.call.Wake()
	}
	if len(q.unaware) > 0 {
		q.unaware = map[*waiter]struct{}{} // clear would keep it large, and slow to range over
	}
}

// A line is a heap of waiters, with the next to be served first.
type line []*waiter

func (l line) Len() int { return len(l) }

func (l line) Less(i, j int) bool {
	a, b := l[i].r, l[j].r
	if a.walk != b.walk {
		return b.walk
	}
	return a.ticket < b.ticket
}

func (l line) Swap(i, j int) {
	l[i], l[j] = l[j], l[i]
	l[i].index, l[j].index = i, j
}

func (l *line) Push(x any) {
	w := x.(*waiter)
	w.index, *l = len(*l), append(*l, w)
}

func (l *line) Pop() any {
	last := len(*l) - 1
	w := (*l)[last]
	(*l)[last], *l = nil, (*l)[:last]
	return w
}
