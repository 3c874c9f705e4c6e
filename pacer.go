package qwetty

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/qwetty-go/qwetty/internal/clock"
)

// A pacer makes each attempt wait for a slot. Only the head of its queue asks
// for one, so the work does not grow with the number of callers.
type pacer struct {
	next     stage
	slots    *slots
	queue    *queue
	observer *observer
}

func newPacer(next stage, slots *slots, observer *observer) *pacer {
	return &pacer{next: next, slots: slots, queue: newQueue(slots.own), observer: observer}
}

func (p *pacer) do(ctx context.Context, r *request) (*reply, error) {
	id := rand.Uint64()
	if err := p.await(ctx, r, id); err != nil {
		return nil, err
	}
	rep, err := p.next.do(ctx, r)

	outcome := SlotOutcome{ID: id, Now: r.call.Now(), Answered: rep != nil}
	var limited *RateLimitError
	if errors.As(err, &limited) {
		outcome.Refused, outcome.RetryAfter, outcome.Limit = true, limited.RetryAfter, limited.Limit
	}
	p.slots.done(ctx, outcome)
	if outcome.Refused {
		p.queue.wakeHead() // to learn of the pause, and pass it on
	}
	return rep, err
}

func (p *pacer) await(ctx context.Context, r *request, id uint64) error {
	w := p.queue.join(r)
	defer p.queue.leave(w)
	for ctx.Err() == nil {
		now, sleep := r.call.Now(), clock.Forever
		g, isHead := p.queue.forecast(w, now)
		// A caller that will not sit out a pause asks for itself: the limiter
		// holds it off for one window at most.
		if isHead || g.Pause > r.maxWait {
			var err error
			g, err = p.slots.take(ctx, SlotRequest{
				ID: id, Now: now, Walk: r.walk, Timeout: min(r.attemptTimeout, maxHint), MaxWait: r.maxWait,
			})
			if err != nil || g.Wait <= 0 {
				return err
			}
			p.queue.publish(w, now, g)
			sleep = g.Wait
		}
		if g.Pause > r.maxWait || g.Wait > 0 && outlasts(ctx, g.Wait) {
			return &RateLimitError{RetryAfter: g.Wait, Reset: now.Add(g.Wait), Limit: p.slots.own.rate.N}
		}
		p.announce(ctx, r, now, g)
		if r.call.Park(ctx, sleep); errors.Is(ctx.Err(), context.DeadlineExceeded) {
			// No forecast saw it coming, but the caller should hear the same.
			return fmt.Errorf("%w: %w", &RateLimitError{Limit: p.slots.own.rate.N}, ctx.Err())
		}
	}
	return ctx.Err()
}

// announce reports a wait, unless it only corrects the last one a little.
func (p *pacer) announce(ctx context.Context, r *request, now time.Time, g SlotGrant) {
	if g.Wait <= 0 || now.Add(g.Wait).Sub(r.announced) < min(time.Second, p.slots.own.rate.Per/2) {
		return
	}
	w := Wait{Reason: WaitRateLimit, Duration: g.Wait}
	if g.Pause > 0 {
		w.Reason = WaitPause
	}
	p.observer.wait(ctx, r, w)
}
