package limitertest

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/qwetty-go/qwetty"
)

func slotFreesAfterReply(r *rig) {
	ids := r.hold(direct)
	r.advance(5 * time.Second)
	for _, id := range ids {
		r.done(qwetty.SlotOutcome{ID: id, Answered: true})
	}
	r.advance(59 * time.Second)
	r.wantWait(direct, qwetty.SlotGrant{Wait: time.Second})
	r.advance(time.Second)
	r.wantBurst(direct, 60)
}

func abandonedHoldsLonger(r *rig) {
	for _, id := range r.hold(direct) {
		r.done(qwetty.SlotOutcome{ID: id})
	}
	r.advance(time.Minute)
	r.wantWait(direct, qwetty.SlotGrant{Wait: time.Second})
}

func deadHolder(r *rig) {
	r.hold(direct)
	r.advance(89 * time.Second)
	r.wantWait(direct, qwetty.SlotGrant{Wait: time.Second})
	r.advance(time.Second)
	r.wantBurst(direct, 60)
}

func unusedSlot(r *rig) {
	// A low-priority call need not keep its distance from a request that was never sent.
	id, _ := r.take(low)
	r.done(qwetty.SlotOutcome{ID: id, Unused: true})
	r.wantBurst(low, 1)

	ids := r.hold(direct)
	r.done(qwetty.SlotOutcome{ID: ids[0], Unused: true})
	r.done(qwetty.SlotOutcome{ID: ids[0], Unused: true})        // a repeat frees nothing more
	r.done(qwetty.SlotOutcome{ID: rand.Uint64(), Unused: true}) // nor does a slot that was never granted
	r.wantBurst(direct, 1)
}

func concurrentCallers(r *rig) {
	var granted atomic.Int64
	var wg sync.WaitGroup
	for range 150 {
		wg.Go(func() {
			_, g := r.take(direct)
			if g.Wait == 0 {
				granted.Add(1)
			}
		})
	}
	wg.Wait()
	if granted.Load() != 60 {
		r.Errorf("%d slots were granted, want 60", granted.Load())
	}
}

func walkLeavesRoom(r *rig) {
	r.wantBurst(walk, 50)
	r.wantWait(walk, qwetty.SlotGrant{Wait: 50 * time.Second})
	r.advance(50 * time.Second)
	r.wantBurst(walk, 1)
	r.wantWait(walk, qwetty.SlotGrant{Wait: time.Second})
	r.wantBurst(direct, 9)
}

func lowNeverBursts(r *rig) {
	r.wantBurst(low, 1)
	r.wantWait(low, qwetty.SlotGrant{Wait: time.Second})
	r.advance(10 * time.Second) // idle time earns no burst
	r.wantBurst(low, 1)
	r.advance(600 * time.Millisecond)
	r.wantSlot(direct)
	r.wantWait(low, qwetty.SlotGrant{Wait: time.Second}) // counted from the last grant, of any priority
	r.wantBurst(direct, 57)
}

func lowUsesTheLimit(r *rig) {
	for range 3 * 60 {
		r.wantBurst(low, 1)
		r.advance(time.Second)
	}
}
