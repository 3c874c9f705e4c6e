package throttle

import "time"

// A Lane is a priority. Each lane is served in order of arrival.
type Lane int

// The lanes, highest first. Tickets store these numbers.
const (
	Direct Lane = iota
	Walk
	Low
	laneCount
)

// maxPassed slots may go to others before a lower lane is owed one.
const maxPassed = 5

// passedOver counts, for each lane, the slots that went to others since its last.
// It counts while the lane is empty too: a walk is out of the queue during each
// of its requests.
type passedOver [laneCount]int

func (p *passedOver) grant(lane Lane) {
	for other := range p {
		p[other]++
	}
	p[lane] = 0
}

func (p *passedOver) owed(lane Lane) bool { return lane != Direct && p[lane] >= maxPassed }

// next returns the lane to serve: the highest that is owed a slot, or else the highest.
func (p *passedOver) next(waiting [laneCount]bool) (_ Lane, ok bool) {
	for lane := range laneCount {
		if waiting[lane] && p.owed(lane) {
			return lane, true
		}
	}
	for lane := range laneCount {
		if waiting[lane] {
			return lane, true
		}
	}
	return 0, false
}

// maxReserve is enough for a healthy server to answer.
const maxReserve = 2 * time.Second

// reserve returns the time that a write must still have when it starts after a
// wait. With less, its own deadline would cut it off and leave the outcome unknown.
func reserve(timeAtStart time.Duration) time.Duration { return min(maxReserve, timeAtStart/2) }
