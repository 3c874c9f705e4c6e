package clock

import (
	"container/list"
	"sync"
)

// Lines let one call go ahead at a time for each key, in order of arrival. The others
// park, where a plain lock would keep the mock's clock from skipping. The zero value is ready.
type Lines[K comparable] struct {
	mu    sync.Mutex
	lines map[K]*list.List // of Call
}

// A Place is one call's place in its line.
type Place[K comparable] struct {
	all     *Lines[K]
	key     K
	element *list.Element
}

// Join puts a call last, and wakes it when it becomes first. Leave must follow.
func (l *Lines[K]) Join(key K, c Call) Place[K] {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lines == nil {
		l.lines = map[K]*list.List{}
	}
	if l.lines[key] == nil {
		l.lines[key] = list.New()
	}
	return Place[K]{all: l, key: key, element: l.lines[key].PushBack(c)}
}

// IsFirst reports whether the call may go ahead.
func (p Place[K]) IsFirst() bool {
	p.all.mu.Lock()
	defer p.all.mu.Unlock()
	return p.all.lines[p.key].Front() == p.element
}

// Leave makes room for the next call.
func (p Place[K]) Leave() {
	p.all.mu.Lock()
	defer p.all.mu.Unlock()
	calls := p.all.lines[p.key]
	calls.Remove(p.element)
	if calls.Len() == 0 {
		delete(p.all.lines, p.key)
		return
	}
	calls.Front().Value.(Call).Wake()
}
