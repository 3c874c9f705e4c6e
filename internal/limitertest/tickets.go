package limitertest

import (
	"time"

	"github.com/qwetty-go/qwetty"
)

// fill uses every slot, so that n come free after 50 s, and the rest after 60 s.
func (r *rig) fill(n int) {
	for range n {
		id, _ := r.take(direct)
		r.done(qwetty.SlotOutcome{ID: id, Answered: true})
	}
	r.advance(10 * time.Second)
	r.wantBurst(direct, 60-n)
}

func ticketsInOrder(r *rig) {
	r.fill(2)
	r.wantWait(from(1, direct), qwetty.SlotGrant{Wait: 50 * time.Second})
	r.wantWait(from(2, direct), qwetty.SlotGrant{Wait: 50 * time.Second})
	r.advance(50 * time.Second)
	r.wantBurst(from(3, direct), 0)
	r.wantBurst(from(2, direct), 1) // the other slot is reserved for client 1
	r.wantBurst(from(1, direct), 1)
}

func oneTicketEach(r *rig) {
	r.wantBurst(direct, 60)
	for range 5 {
		r.wantWait(from(1, direct), qwetty.SlotGrant{Wait: time.Minute})
	}
	r.advance(time.Minute)
	r.wantBurst(direct, 59)
	r.wantSlot(from(1, direct))
}

func ticketLapses(r *rig) {
	r.fill(1)
	r.wantWait(from(1, direct), qwetty.SlotGrant{Wait: 50 * time.Second})
	r.advance(50 * time.Second)
	r.wantWait(from(2, direct), qwetty.SlotGrant{Wait: time.Second})
	r.advance(999 * time.Millisecond)
	r.wantWait(from(2, direct), qwetty.SlotGrant{Wait: time.Millisecond})
	r.advance(time.Millisecond)
	r.wantSlot(from(2, direct))
}

func ticketIsRenewed(r *rig) {
	r.fill(1)
	r.wantWait(from(1, direct), qwetty.SlotGrant{Wait: 50 * time.Second})
	r.wantWait(from(2, direct), qwetty.SlotGrant{Wait: 51 * time.Second})
	r.advance(50 * time.Second)
	r.wantSlot(from(1, direct))
	r.wantWait(from(2, direct), qwetty.SlotGrant{Wait: 10 * time.Second})
	r.advance(10 * time.Second)
	r.wantBurst(direct, 58)
	r.wantSlot(from(2, direct))
}

func lowerTicketYields(r *rig) {
	for _, lane := range []qwetty.SlotRequest{walk, low} {
		for _, c := range []struct{ free, leftForLane int }{{5, 0}, {6, 1}} {
			r.fill(c.free)
			r.wantWait(from(1, lane), qwetty.SlotGrant{Wait: 50 * time.Second})
			r.advance(50 * time.Second)
			r.wantBurst(direct, 5)
			r.wantBurst(from(1, lane), c.leftForLane)
			r.advance(2 * time.Minute) // every slot frees, and every ticket lapses
		}
	}
}
