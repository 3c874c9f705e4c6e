// Package limitertest is the conformance suite for a qwetty.Limiter.
package limitertest

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty"
)

// A Factory returns two handles on one new limit of 60 a minute, and a function
// that sets the time for a limiter that keeps its own.
type Factory func(t *testing.T) (a, b qwetty.Limiter, setTime func(time.Time))

// Run checks every rule. Calls alternate between the handles, so each rule is
// also shown to be shared.
func Run(t *testing.T, factory Factory) {
	for name, check := range map[string]func(*rig){
		"a slot frees one window after its reply":      slotFreesAfterReply,
		"an abandoned request holds its slot longer":   abandonedHoldsLonger,
		"a dead holder's slot frees itself":            deadHolder,
		"concurrent takers get exactly the limit":      concurrentTakers,
		"a walk leaves room":                           walkLeavesRoom,
		"a 429 pauses everyone":                        pause,
		"a long pause holds the impatient one window":  longPause,
		"our own limit in a 429 cuts the share":        stranger,
		"a lower limit is adopted for a while":         lowerLimit,
		"a higher or short-lived limit is not adopted": notAdopted,
	} {
		t.Run(name, func(t *testing.T) {
			a, b, setTime := factory(t)
			r := &rig{T: t, handles: [2]qwetty.Limiter{a, b}, setTime: setTime, now: time.Unix(1_800_000_000, 0)}
			r.pass(0)
			check(r)
		})
	}
}

type rig struct {
	*testing.T
	handles [2]qwetty.Limiter
	calls   atomic.Int64
	setTime func(time.Time)
	now     time.Time
}

func (r *rig) pass(d time.Duration) {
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
)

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
		r.Fatalf("%d slots were granted, want %d", len(ids), want)
	}
	for _, id := range ids {
		r.done(qwetty.SlotOutcome{ID: id, Answered: true})
	}
}

func (r *rig) wantWait(req qwetty.SlotRequest, want qwetty.SlotGrant) {
	r.Helper()
	if _, g := r.take(req); g != want {
		r.Fatalf("got %+v, want %+v", g, want)
	}
}

func (r *rig) refuse(retryAfter time.Duration, limit int) {
	r.done(qwetty.SlotOutcome{ID: rand.Uint64(), Answered: true, Refused: true, RetryAfter: retryAfter, Limit: limit})
}

func slotFreesAfterReply(r *rig) {
	ids := r.hold(direct)
	r.pass(5 * time.Second)
	for _, id := range ids {
		r.done(qwetty.SlotOutcome{ID: id, Answered: true})
	}
	r.pass(59 * time.Second)
	r.wantWait(direct, qwetty.SlotGrant{Wait: time.Second})
	r.pass(time.Second)
	r.wantBurst(direct, 60)
}

func abandonedHoldsLonger(r *rig) {
	for _, id := range r.hold(direct) {
		r.done(qwetty.SlotOutcome{ID: id})
	}
	r.pass(time.Minute)
	r.wantWait(direct, qwetty.SlotGrant{Wait: time.Second})
}

func deadHolder(r *rig) {
	r.hold(direct)
	r.pass(89 * time.Second)
	r.wantWait(direct, qwetty.SlotGrant{Wait: time.Second})
	r.pass(time.Second)
	r.wantBurst(direct, 60)
}

func concurrentTakers(r *rig) {
	var granted atomic.Int64
	var wg sync.WaitGroup
	for range 150 {
		wg.Go(func() {
			if _, g := r.take(direct); g.Wait == 0 {
				granted.Add(1)
			}
		})
	}
	if wg.Wait(); granted.Load() != 60 {
		r.Errorf("%d slots were granted, want 60", granted.Load())
	}
}

func walkLeavesRoom(r *rig) {
	r.wantBurst(walk, 50)
	r.wantWait(walk, qwetty.SlotGrant{Wait: 50 * time.Second})
	r.pass(50 * time.Second)
	r.wantBurst(walk, 1)
	r.wantWait(walk, qwetty.SlotGrant{Wait: time.Second})
	r.wantBurst(direct, 9)
}

func pause(r *rig) {
	r.refuse(42*time.Second, 0)
	r.refuse(10*time.Second, 0)
	r.wantWait(direct, qwetty.SlotGrant{Wait: 42500 * time.Millisecond, Pause: 42 * time.Second})
	r.pass(43 * time.Second)
	r.wantBurst(direct, 58)
}

func longPause(r *rig) {
	r.refuse(time.Hour, 0)
	r.pass(59 * time.Second)
	r.wantBurst(direct, 0)
	r.pass(time.Second)
	r.wantWait(qwetty.SlotRequest{MaxWait: 2 * time.Hour}, qwetty.SlotGrant{Wait: 59*time.Minute + 500*time.Millisecond, Pause: 59 * time.Minute})
	r.wantBurst(direct, 60)
	r.pass(58 * time.Minute)
	r.wantBurst(direct, 60)
}

func stranger(r *rig) {
	for range 3 { // one pause, so one cut
		r.refuse(10*time.Second, 60)
	}
	r.pass(time.Minute)
	r.wantBurst(direct, 45)
	r.pass(time.Minute)
	r.wantBurst(direct, 46)
	for range 10 {
		r.refuse(10*time.Second, 60)
		r.pass(time.Minute)
	}
	r.wantBurst(direct, 15)
}

func lowerLimit(r *rig) {
	r.refuse(10*time.Second, 30)
	r.refuse(10*time.Second, 30)
	for _, want := range []int{30, 30, 30, 30, 31, 32, 34, 38, 46, 60, 60} {
		r.pass(time.Minute)
		r.wantBurst(direct, want)
	}
}

func notAdopted(r *rig) {
	r.refuse(10*time.Second, 1000)
	r.pass(time.Minute)
	r.wantBurst(direct, 60)
	r.refuse(time.Second, 5)
	r.pass(time.Minute)
	r.wantBurst(direct, 60)
}
