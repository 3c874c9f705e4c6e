package limitertest

import (
	"time"

	"github.com/qwetty-go/qwetty"
)

func pause(r *rig) {
	r.refuse(42*time.Second, 0)
	r.refuse(10*time.Second, 0)
	r.wantWait(direct, qwetty.SlotGrant{Wait: 42500 * time.Millisecond, Pause: 42 * time.Second})
	r.advance(43 * time.Second)
	r.wantBurst(direct, 58)
}

func longPause(r *rig) {
	r.refuse(time.Hour, 0)
	r.advance(59 * time.Second)
	r.wantBurst(direct, 0)
	r.advance(time.Second)
	r.wantWait(qwetty.SlotRequest{MaxWait: 2 * time.Hour}, qwetty.SlotGrant{Wait: 59*time.Minute + 500*time.Millisecond, Pause: 59 * time.Minute})
	r.wantBurst(direct, 60)
	r.advance(58 * time.Minute)
	r.wantBurst(direct, 60)
}

func keyUsedElsewhere(r *rig) {
	for range 3 { // one pause, so one cut
		r.refuse(10*time.Second, 60)
	}
	r.advance(time.Minute)
	r.wantBurst(direct, 45)
	r.advance(time.Minute)
	r.wantBurst(direct, 46)
	for range 10 {
		r.refuse(10*time.Second, 60)
		r.advance(time.Minute)
	}
	r.wantBurst(direct, 15)
}

func lowerLimit(r *rig) {
	r.refuse(10*time.Second, 30)
	r.refuse(10*time.Second, 30)
	for _, want := range []int{30, 30, 30, 30, 31, 32, 34, 38, 46, 60, 60} {
		r.advance(time.Minute)
		r.wantBurst(direct, want)
	}
}

func notAdopted(r *rig) {
	r.refuse(10*time.Second, 1000)
	r.advance(time.Minute)
	r.wantBurst(direct, 60)
	r.refuse(time.Second, 5)
	r.advance(time.Minute)
	r.wantBurst(direct, 60)
}
