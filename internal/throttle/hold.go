package throttle

import "time"

const (
	// holdAfter doubtful calls in a row mean an outage.
	holdAfter = 3
	// The pause between two probes doubles from firstHoldPause to maxHoldPause.
	firstHoldPause = time.Second
	maxHoldPause   = time.Minute
	// Low-priority probes come less often, as each spends the budget and nobody is waiting.
	maxLowHoldPause = 90 * time.Second
)

// Health is what an attempt shows about the server.
type Health int

// The kinds of health.
const (
	// Unclear is a 429, an invited 503, a failed connection or a quick cancellation.
	Unclear Health = iota
	// Healthy is a success or a final refusal.
	Healthy
	// Doubtful is a failure of the server. A write may or may not have been carried out.
	Doubtful
)

// A hold stops requests during an outage, when each write would end as "maybe sent" and each
// read would only spend the quota. It lets one through at a time as a probe.
type hold struct {
	doubtful int // calls in a row
	began    time.Time
	pause    time.Duration // the latest
	until    time.Time     // when the next probe may start
	probe    uint64        // the slot of the probe in flight, or 0
}

func (h *hold) active() bool { return h.doubtful >= holdAfter }

// holds has one hold for all requests of a kind, and one for the low-priority ones. A
// campaign that fails for a reason of its own must not stop other sends.
type holds struct{ all, low hold }

// of returns the holds that the priority's requests obey, the priority's own first.
func (h *holds) of(priority Priority) []*hold {
	if priority == Low {
		return []*hold{&h.low, &h.all}
	}
	return []*hold{&h.all}
}

func (h *holds) startPause(one *hold, now time.Time) {
	limit := maxHoldPause
	if one == &h.low {
		limit = maxLowHoldPause
	}
	one.pause = min(max(2*one.pause, firstHoldPause), limit)
	one.until = now.Add(one.pause)
}

func (h *holds) active(priority Priority) bool {
	return h.all.active() || priority == Low && h.low.active()
}

// since returns when the priority's requests began to be held.
func (h *holds) since(priority Priority) (began time.Time) {
	for _, one := range h.of(priority) {
		if one.active() && (began.IsZero() || one.began.Before(began)) {
			began = one.began
		}
	}
	return began
}

// wait returns the time until the priority may send a probe. While one is in flight
// that is not known, and wait is the pause that preceded it.
func (h *holds) wait(priority Priority, now time.Time) (wait time.Duration, probing bool) {
	for _, one := range h.of(priority) {
		if one.probe != 0 {
			return one.pause, true
		}
		if one.active() {
			wait = max(wait, one.until.Sub(now))
		}
	}
	return wait, false
}

// start makes a request the probe of each active hold that it obeys.
func (h *holds) start(priority Priority, slot uint64) {
	for _, one := range h.of(priority) {
		if one.active() {
			one.probe = slot
		}
	}
}

// cancel undoes start for a request that was never sent.
func (h *holds) cancel(priority Priority, slot uint64) {
	for _, one := range h.of(priority) {
		if one.probe == slot {
			one.probe = 0
		}
	}
}

// end takes the result of a request, and reports whether a hold began.
func (h *holds) end(priority Priority, slot uint64, health Health, now time.Time) (began bool) {
	for _, one := range h.of(priority) {
		switch {
		case health == Healthy:
			*one = hold{}
		case one.probe == slot:
			one.probe = 0
			h.startPause(one, now)
		}
	}
	own := h.of(priority)[0]
	if health != Doubtful || own.active() {
		return false
	}
	own.doubtful++
	if own.active() {
		own.began = now
		h.startPause(own, now)
	}
	return own.active()
}
