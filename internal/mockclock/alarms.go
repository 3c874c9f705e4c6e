package mockclock

import (
	"container/heap"
	"time"

	"github.com/qwetty-go/qwetty/internal/clock"
)

// An alarm is something to do at a time.
type alarm struct {
	due  time.Time
	ring func()       // runs under the clock's lock
	call *virtualCall // the call that set the alarm, or nil

	queue *alarmQueue // nil once it has rung or was removed
	index int         // in the queue
	order int         // of two alarms with the same time, the one added first rings first
}

// An alarmQueue is a heap with the earliest alarm first.
type alarmQueue struct {
	alarms []*alarm
	added  int
}

func (q *alarmQueue) add(a *alarm) *alarm {
	q.added++
	a.queue, a.order = q, q.added
	heap.Push(q, a)
	return a
}

// first returns the earliest alarm and the time until it is due, or nil and clock.Forever.
func (q *alarmQueue) first(now time.Time) (*alarm, time.Duration) {
	if len(q.alarms) == 0 {
		return nil, clock.Forever
	}
	return q.alarms[0], q.alarms[0].due.Sub(now)
}

// remove takes the alarm out of its queue. It may be nil, or out already.
func (a *alarm) remove() {
	if a != nil && a.queue != nil {
		heap.Remove(a.queue, a.index)
		a.queue = nil
	}
}

func (q *alarmQueue) Len() int { return len(q.alarms) }

func (q *alarmQueue) Less(i, j int) bool {
	a, b := q.alarms[i], q.alarms[j]
	return a.due.Before(b.due) || a.due.Equal(b.due) && a.order < b.order
}

func (q *alarmQueue) Swap(i, j int) {
	q.alarms[i], q.alarms[j] = q.alarms[j], q.alarms[i]
	q.alarms[i].index, q.alarms[j].index = i, j
}

func (q *alarmQueue) Push(x any) {
	a := x.(*alarm)
	a.index = len(q.alarms)
	q.alarms = append(q.alarms, a)
}

func (q *alarmQueue) Pop() any {
	last := len(q.alarms) - 1
	a := q.alarms[last]
	q.alarms[last] = nil
	q.alarms = q.alarms[:last]
	return a
}
