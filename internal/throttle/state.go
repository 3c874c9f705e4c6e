package throttle

import (
	"maps"
	"slices"
	"time"
)

const (
	// roomShare is the part of the limit that crawls and low-priority calls leave to
	// direct calls: 10 of 60.
	roomShare = 6
	// lateShare is the part of a window for which an abandoned request may
	// still be on its way to the server: 1 s of 60.
	lateShare = 60
)

// Rate is N requests in any span of Per. With N zero, only pauses apply.
type Rate struct {
	N   int
	Per time.Duration
}

// Request, Grant and Outcome convert to and from the public types of package
// qwetty, which document the fields.
type (
	// Request asks for a slot.
	Request struct {
		ID          uint64
		Now         time.Time
		Walk        bool
		Timeout     time.Duration
		MaxWait     time.Duration
		LowPriority bool
		Client      uint64
	}
	// Grant answers a Request.
	Grant struct {
		Wait  time.Duration
		Pause time.Duration
	}
	// Outcome says how an attempt ended.
	Outcome struct {
		ID         uint64
		Now        time.Time
		Answered   bool
		Refused    bool
		RetryAfter time.Duration
		Limit      int
		Unused     bool
	}
)

func (r Request) priority() Priority {
	switch {
	case r.LowPriority:
		return Low
	case r.Walk:
		return Crawl
	default:
		return Direct
	}
}

// State is all that a limiter knows: a log of slots. Every attempt takes one. It
// comes free one window after the reply, because the server counted the request
// at some moment before that. This respects fixed and sliding windows alike.
//
// The zero value is an unused limiter. Its JSON is a stored format.
type State struct {
	// InFlight says when each held slot frees itself if its holder has died.
	InFlight map[uint64]time.Time `json:"inFlight,omitempty"`
	// Cooling says when each other used slot comes free, soonest first.
	Cooling   []time.Time `json:"cooling,omitempty"`
	LastGrant time.Time   `json:"lastGrant,omitzero"`

	PausedAt    time.Time `json:"pausedAt,omitzero"`
	PausedUntil time.Time `json:"pausedUntil,omitzero"`

	// Share is our reduced limit while another client uses the same API key. It
	// grows again from CleanFrom, the end of the last 429's pause.
	Share     int       `json:"share,omitempty"`
	CleanFrom time.Time `json:"cleanFrom,omitzero"`
	// CutFrom is the limit that was configured when Share was set. A limiter with a higher
	// one ignores Share, or a raised limit would take hours to reach. Without CutFrom,
	// Share holds for every limiter.
	CutFrom int `json:"cutFrom,omitempty"`

	// Cap is a lower limit that the server reported.
	Cap      int       `json:"cap,omitempty"`
	CapUntil time.Time `json:"capUntil,omitzero"`

	// Tickets stand for the clients that wait for a slot, oldest first.
	Tickets []Ticket `json:"tickets,omitempty"`
}

// Take grants a slot, or says how long to wait before asking again. No slot comes
// free before that wait ends, so the limiter never has to wake a waiting client.
func (s *State) Take(rate Rate, r Request) Grant {
	if g := s.pause(rate, r); g.Wait > 0 || rate.N == 0 {
		return g
	}
	s.expire(r.Now)
	if _, held := s.InFlight[r.ID]; held {
		return Grant{} // it has its slot: the ledger repeated this call after a lost reply
	}
	p := s.placeOf(r)
	if wait := s.slotWait(rate, r.Now, p); wait > 0 {
		if p.reserved > 0 {
			wait = min(wait, p.lapses.Sub(r.Now)) // ask again when the tickets ahead lapse: their clients may have gone
		}
		s.keepTicket(p, r.Now.Add(wait))
		return Grant{Wait: wait}
	}
	s.redeemTicket(p)
	if s.InFlight == nil {
		s.InFlight = map[uint64]time.Time{}
	}
	s.InFlight[r.ID] = r.Now.Add(r.Timeout).Add(rate.Per)
	s.LastGrant = r.Now
	return Grant{}
}

// Done records the end of an attempt, whose slot comes free one window later. An attempt
// that Take never granted uses a slot too, because the server has counted it.
func (s *State) Done(rate Rate, o Outcome) {
	if o.Unused {
		delete(s.InFlight, o.ID)
		s.LastGrant = time.Time{} // nothing was sent, so a call of lower priority need not wait after it
		return
	}
	if o.Refused {
		s.startPause(rate, o)
	}
	if rate.N == 0 {
		return
	}
	if o.Refused {
		s.adapt(rate, o)
	}
	delete(s.InFlight, o.ID)
	free := o.Now.Add(rate.Per)
	if !o.Answered {
		free = free.Add(rate.Per / lateShare)
	}
	i, _ := slices.BinarySearchFunc(s.Cooling, free, time.Time.Compare)
	s.Cooling = slices.Insert(s.Cooling, i, free)
}

// waitBehind returns the least wait for a caller that has so many others ahead.
// The rate must have a limit.
func (s *State) waitBehind(rate Rate, now time.Time, ahead int) time.Duration {
	s.expire(now)
	wait := time.Duration(ahead/rate.N) * rate.Per // each slot serves one caller a window
	if free := rate.N - len(s.InFlight) - len(s.Cooling); ahead%rate.N >= free {
		wait += s.freesIn(rate, now, ahead%rate.N-free)
	}
	return wait
}

// IdleAt returns when the state may be deleted, if nobody uses it until then.
func (s *State) IdleAt(rate Rate) time.Time {
	ends := slices.Concat(slices.Collect(maps.Values(s.InFlight)), s.Cooling, []time.Time{s.PausedUntil, s.CapUntil})
	return slices.MaxFunc(ends, time.Time.Compare).Add(rate.Per)
}

func (s *State) expire(now time.Time) {
	for len(s.Cooling) > 0 && !s.Cooling[0].After(now) {
		s.Cooling = s.Cooling[1:]
	}
	maps.DeleteFunc(s.InFlight, func(_ uint64, free time.Time) bool { return !free.After(now) })
	s.Tickets = slices.DeleteFunc(s.Tickets, func(t Ticket) bool { return !t.Lapses.After(now) })
}

// slotWait returns how long the request at place p must wait for a slot, or 0.
func (s *State) slotWait(rate Rate, now time.Time, p place) time.Duration {
	limit := min(s.share(rate, now), s.ceiling(rate, now))
	free := limit - len(s.InFlight) - len(s.Cooling) - p.reserved
	if free <= 0 {
		return s.freesIn(rate, now, -free)
	}
	priority := p.ticket.rank()
	if priority == Direct {
		return 0
	}
	step := rate.Per / time.Duration(limit)
	spacing := s.LastGrant.Add(step).Sub(now)
	var wait time.Duration
	if free <= limit/roomShare {
		// Calls of lower priority take the last slots one at a time, and only when more
		// are about to come free, so a direct call never waits long for one.
		oldest := s.freesIn(rate, now, 0)
		wait = min(oldest, max(oldest-time.Duration(free)*step, spacing))
	}
	if priority == Low {
		wait = max(wait, spacing) // low-priority calls are spread out, so their slots come free evenly
	}
	return wait
}

// freesIn returns the least time until n+1 more slots are free.
func (s *State) freesIn(rate Rate, now time.Time, n int) time.Duration {
	wait := rate.Per // a request in flight could end now, and free its slot in one window
	if n < len(s.Cooling) {
		wait = min(wait, s.Cooling[n].Sub(now))
	}
	for _, free := range s.InFlight {
		wait = min(wait, free.Sub(now))
	}
	return wait
}
