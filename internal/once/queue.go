package once

import (
	"container/list"
	"sync"
)

// A Line names the calls that wait for each other. Low-priority calls have a line
// of their own, so that one deep in a campaign does not hold up an urgent one.
type Line struct {
	ChatID      string
	LowPriority bool
}

// A Queue lets one call of each line go ahead at a time, in order of arrival. The
// ledger alone would keep the promise, but not the order, and they would all poll it.
type Queue struct {
	mu    sync.Mutex
	lines map[Line]*list.List // of wake functions
}

// A Place is one call's place in its line.
type Place struct {
	queue   *Queue
	line    Line
	element *list.Element
}

// Join puts a call last. When it becomes first, wake is called. Leave must follow.
func (q *Queue) Join(line Line, wake func()) Place {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.lines == nil {
		q.lines = map[Line]*list.List{}
	}
	if q.lines[line] == nil {
		q.lines[line] = list.New()
	}
	return Place{queue: q, line: line, element: q.lines[line].PushBack(wake)}
}

// IsFirst reports whether the call may go ahead.
func (p Place) IsFirst() bool {
	p.queue.mu.Lock()
	defer p.queue.mu.Unlock()
	return p.queue.lines[p.line].Front() == p.element
}

// Leave makes room for the next call.
func (p Place) Leave() {
	p.queue.mu.Lock()
	defer p.queue.mu.Unlock()
	calls := p.queue.lines[p.line]
	calls.Remove(p.element)
	if calls.Len() == 0 {
		delete(p.queue.lines, p.line)
		return
	}
	if wake, ok := calls.Front().Value.(func()); ok {
		wake()
	}
}
