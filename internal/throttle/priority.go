package throttle

import "time"

// A Priority ranks a request. Those of one priority are served in order of arrival.
type Priority int

// The priorities, highest first. Tickets store these numbers.
const (
	Direct Priority = iota
	Crawl
	Low
	priorityCount
)

// maxPassed slots may go to others before a lower priority is owed one.
const maxPassed = 5

// passedOver counts, for each priority, the slots that went to others since its last.
// It counts while nobody of that priority waits, too: a crawl is out of the queue during each
// of its requests.
type passedOver [priorityCount]int

func (p *passedOver) grant(priority Priority) {
	for other := range p {
		p[other]++
	}
	p[priority] = 0
}

func (p *passedOver) owed(priority Priority) bool {
	return priority != Direct && p[priority] >= maxPassed
}

// next returns the priority to serve: the highest that is owed a slot, or else the highest.
func (p *passedOver) next(waiting [priorityCount]bool) (_ Priority, ok bool) {
	for priority := range priorityCount {
		if waiting[priority] && p.owed(priority) {
			return priority, true
		}
	}
	for priority := range priorityCount {
		if waiting[priority] {
			return priority, true
		}
	}
	return 0, false
}

// maxReserve is enough for a healthy server to answer.
const maxReserve = 2 * time.Second

// reserve returns the time that a write must still have when it starts after a
// wait. With less, its own deadline would cut it off and leave the outcome unknown.
func reserve(timeAtStart time.Duration) time.Duration { return min(maxReserve, timeAtStart/2) }
