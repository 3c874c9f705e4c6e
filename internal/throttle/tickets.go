package throttle

import (
	"slices"
	"time"
)

// ticketGrace is how long a ticket outlives the time when its client was told to ask again.
const ticketGrace = time.Second

// A Ticket is a refused client's place among the clients of one limiter. Without
// it, the client that is nearest to the limiter would win every free slot.
type Ticket struct {
	Client   uint64    `json:"client"`
	Priority Priority  `json:"lane,omitempty"`
	Lapses   time.Time `json:"lapses"`
	// Passed counts the slots that others got since the ticket was issued.
	Passed int `json:"passed,omitempty"`
}

// rank is the priority that the ticket has now. After maxPassed slots have gone to others,
// any ticket counts as that of a direct call, so that no client waits forever.
func (t Ticket) rank() Priority {
	if t.Passed >= maxPassed {
		return Direct
	}
	return t.Priority
}

// A place is where a request stands among the tickets.
type place struct {
	index  int // of its own ticket, or -1
	ticket Ticket
	// reserved counts the tickets ahead of it. A free slot is kept for each of them.
	reserved int
	lapses   time.Time // when the last of those tickets ends
}

func (s *State) placeOf(r Request) place {
	p := place{ticket: Ticket{Client: r.Client}}
	p.index = slices.IndexFunc(s.Tickets, func(t Ticket) bool { return t.Client == r.Client })
	if p.index >= 0 {
		p.ticket = s.Tickets[p.index]
	}
	p.ticket.Priority = r.priority()
	for i, other := range s.Tickets {
		isOlder := p.index < 0 || i < p.index
		isAhead := other.rank() < p.ticket.rank() || other.rank() == p.ticket.rank() && isOlder
		if isAhead && i != p.index {
			p.reserved++
			p.lapses = later(p.lapses, other.Lapses)
		}
	}
	return p
}

// keepTicket issues or renews the ticket of a refused client.
func (s *State) keepTicket(p place, askAgain time.Time) {
	p.ticket.Lapses = askAgain.Add(ticketGrace)
	switch {
	case p.index >= 0:
		s.Tickets[p.index] = p.ticket
	case p.ticket.Client != 0:
		s.Tickets = append(s.Tickets, p.ticket)
	}
}

// redeemTicket removes the ticket of a client that got a slot, and counts that slot
// on the tickets that still wait.
func (s *State) redeemTicket(p place) {
	if p.index >= 0 {
		s.Tickets = slices.Delete(s.Tickets, p.index, p.index+1)
	}
	for i := range s.Tickets {
		s.Tickets[i].Passed++
	}
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
