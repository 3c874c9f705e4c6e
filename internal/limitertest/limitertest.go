// Package limitertest is the conformance suite for a qwetty.Limiter.
package limitertest

import (
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty"
)

// A Factory returns two handles on one new limit of 60 a minute, and a function
// that sets the time for a limiter that keeps its own.
type Factory func(t *testing.T) (a, b qwetty.Limiter, setTime func(time.Time))

var start = time.Unix(1_800_000_000, 0)

// Run checks every rule. Calls alternate between the handles, so each rule is
// also shown to be shared.
func Run(t *testing.T, factory Factory) {
	for name, check := range map[string]func(*rig){
		"a slot frees one window after its reply":    slotFreesAfterReply,
		"an abandoned request holds its slot longer": abandonedHoldsLonger,
		"a dead holder's slot frees itself":          deadHolder,
		"an unused slot is free at once":             unusedSlot,
		"concurrent callers get exactly the limit":   concurrentCallers,

		"a crawl leaves room":                    walkLeavesRoom,
		"low-priority calls never burst":         lowNeverBursts,
		"low-priority calls use the whole limit": lowUsesTheLimit,

		"refused clients are served in order":         ticketsInOrder,
		"a client has one ticket":                     oneTicketEach,
		"a ticket lapses after a second":              ticketLapses,
		"asking again renews a ticket":                ticketIsRenewed,
		"a lower priority's ticket yields five slots": lowerTicketYields,

		"a 429 pauses everyone":                        pause,
		"a pause beyond MaxWait lasts one window":      longPause,
		"our own limit in a 429 cuts the share":        keyUsedElsewhere,
		"a lower limit is adopted for a while":         lowerLimit,
		"a higher or short-lived limit is not adopted": notAdopted,
	} {
		t.Run(name, func(t *testing.T) {
			a, b, setTime := factory(t)
			r := &rig{T: t, handles: [2]qwetty.Limiter{a, b}, setTime: setTime, now: start}
			r.advance(0)
			check(r)
		})
	}
}

// A rig drives one limit on a clock that only advance moves.
type rig struct {
	*testing.T
	handles [2]qwetty.Limiter
	calls   atomic.Int64
	setTime func(time.Time)
	now     time.Time
}

func (r *rig) advance(d time.Duration) {
	r.now = r.now.Add(d)
	r.setTime(r.now)
}

func (r *rig) limiter() qwetty.Limiter { return r.handles[r.calls.Add(1)%2] }

func (r *rig) take(req qwetty.SlotRequest) (uint64, qwetty.SlotGrant) {
	req.ID, req.Now, req.Timeout = rand.Uint64(), r.now, 30*time.Second
	g, err := r.limiter().Take(r.Context(), req)
	if err != nil {
		r.Error(err)
	}
	return req.ID, g
}

func (r *rig) done(o qwetty.SlotOutcome) {
	o.Now = r.now
	if err := r.limiter().Done(r.Context(), o); err != nil {
		r.Error(err)
	}
}

var (
	direct = qwetty.SlotRequest{MaxWait: 2 * time.Minute}
	walk   = qwetty.SlotRequest{MaxWait: 2 * time.Minute, Walk: true}
	low    = qwetty.SlotRequest{MaxWait: 2 * time.Minute, Walk: true, LowPriority: true}
)

// from returns req as that client's. Only a named client keeps its place after a refusal.
func from(client uint64, req qwetty.SlotRequest) qwetty.SlotRequest {
	req.Client = client
	return req
}

// hold takes slots until one is refused.
func (r *rig) hold(req qwetty.SlotRequest) (ids []uint64) {
	for len(ids) < 100 {
		id, g := r.take(req)
		if g.Wait > 0 {
			break
		}
		ids = append(ids, id)
	}
	return ids
}

// wantBurst checks how many requests can be made right now, and makes them.
func (r *rig) wantBurst(req qwetty.SlotRequest, want int) {
	r.Helper()
	ids := r.hold(req)
	if len(ids) != want {
		r.Fatalf("at %v, %+v: got %d slots, want %d", r.now.Sub(start), req, len(ids), want)
	}
	for _, id := range ids {
		r.done(qwetty.SlotOutcome{ID: id, Answered: true})
	}
}

func (r *rig) wantWait(req qwetty.SlotRequest, want qwetty.SlotGrant) {
	r.Helper()
	_, got := r.take(req)
	if got != want {
		r.Fatalf("at %v, %+v: got %+v, want %+v", r.now.Sub(start), req, got, want)
	}
}

// wantSlot takes one slot, and keeps it.
func (r *rig) wantSlot(req qwetty.SlotRequest) {
	r.Helper()
	r.wantWait(req, qwetty.SlotGrant{})
}

// refuse reports a 429.
func (r *rig) refuse(retryAfter time.Duration, limit int) {
	r.done(qwetty.SlotOutcome{ID: rand.Uint64(), Answered: true, Refused: true, RetryAfter: retryAfter, Limit: limit})
}
