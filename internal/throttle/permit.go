package throttle

import (
	"container/list"
	"context"
	"time"

	"github.com/qwetty-go/qwetty/internal/clock"
)

const (
	// minPermits calls of each priority may prepare a send at a time, however short the queue is.
	minPermits = 4
	// A call that is refused with a wait of more than longWait has spent its reads in vain.
	// With many replicas that could be all of a burst, so one permit must do for narrowFor.
	longWait  = 30 * time.Second
	narrowFor = 2 * time.Minute
	// maxReadReserve is enough for a read and the send that follows it.
	maxReadReserve = 8 * time.Second
)

// A Permit lets a call make the reads that prepare a send, such as the search for a chat.
//
// Slots come free in bursts. Without permits, a burst would go to the first reads of many
// calls, and all of them would run out of time before their send. With few permits, the
// calls that have begun finish first. Only the call's own goroutine may use its Permit.
type Permit struct {
	throttle *Throttle
	clock    clock.Call
	pool     *permitPool
	reserve  time.Duration // the time that the call must have left to start a read
	onWait   func(Reason, time.Duration)

	// The queue's lock guards the rest.
	isHeld, wasHeld bool
	place           *list.Element // in the pool's line, or nil
	evicted         error
}

// A permitPool has the permits of one priority.
type permitPool struct {
	held    int
	waiting list.List // of *Permit
}

// NewPermit returns the permit of a call that begins now. It is not held yet, and Return must follow.
func (t *Throttle) NewPermit(ctx context.Context, call clock.Call, priority Priority, onWait func(Reason, time.Duration)) *Permit {
	reserve := min(maxReadReserve, TimeLeft(ctx)/4)
	return &Permit{throttle: t, clock: call, pool: &t.queue.permits[priority], reserve: reserve, onWait: onWait}
}

// Take waits for the permit, unless the call holds it. It fails as [Turn.Acquire] does.
func (p *Permit) Take(ctx context.Context) error {
	if p.throttle.queue.askForPermit(p, p.clock.Now()) {
		return nil
	}
	p.onWait(NoSlot, 0)
	if err := p.wait(ctx); err != nil {
		p.Return()
		return err
	}
	return nil
}

func (p *Permit) wait(ctx context.Context) error {
	for {
		isHeld, evicted := p.throttle.queue.permitStatus(p)
		interrupted := p.throttle.waitError(ctx)
		left := timeToStart(ctx, p.reserve)
		switch {
		case evicted != nil:
			return evicted
		case interrupted != nil:
			return interrupted
		case left <= 0:
			return p.throttle.refusal(NoSlot, 0)
		case isHeld:
			return nil
		}
		p.clock.Park(ctx, left)
	}
}

// Return passes the permit on, if the call holds it. A call must return it before it
// waits for another call, which may need it.
func (p *Permit) Return() {
	q := p.throttle.queue
	now := p.clock.Now()
	q.mu.Lock()
	defer q.mu.Unlock()
	if p.place != nil {
		p.pool.waiting.Remove(p.place)
	}
	if p.isHeld {
		p.pool.held--
	}
	p.isHeld, p.place, p.evicted = false, nil, nil
	q.handOutPermits(now)
}

// askForPermit reports whether p is held. If not, its call is woken once it is.
func (q *queue) askForPermit(p *Permit, now time.Time) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case p.isHeld:
		return true
	case p.pool.waiting.Len() == 0 && p.pool.held < q.permitCount(now):
		p.hold()
		return true
	case p.wasHeld: // it has spent requests already
		p.place = p.pool.waiting.PushFront(p)
	default:
		p.place = p.pool.waiting.PushBack(p)
	}
	return false
}

func (p *Permit) hold() {
	p.isHeld, p.wasHeld, p.place = true, true, nil
	p.pool.held++
}

func (q *queue) permitStatus(p *Permit) (isHeld bool, evicted error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return p.isHeld, p.evicted
}

// permitCount grows with the queue, or other traffic would leave the holders too few slots.
func (q *queue) permitCount(now time.Time) int {
	if now.Before(q.narrowUntil) {
		return max(1, len(q.turns)/2)
	}
	return max(minPermits, len(q.turns)/2)
}

func (q *queue) handOutPermits(now time.Time) {
	for priority := range q.permits {
		pool := &q.permits[priority]
		for pool.waiting.Len() > 0 && pool.held < q.permitCount(now) {
			next := pool.waiting.Remove(pool.waiting.Front()).(*Permit)
			next.hold()
			next.clock.Wake()
		}
	}
}

func (q *queue) narrowPermits(now time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.narrowUntil = now.Add(narrowFor)
}

func (pool *permitPool) evict(err error) {
	for place := pool.waiting.Front(); place != nil; place = place.Next() {
		p := place.Value.(*Permit)
		p.evicted = err
		p.clock.Wake()
	}
}
