package throttle

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/qwetty-go/qwetty/internal/clock"
)

// A Caller describes a call that needs slots.
type Caller struct {
	Clock    clock.Call
	Priority Priority
	Write    bool
	// LowPriority is set for a low-priority call, also if this request has a higher one.
	LowPriority bool
	// Path is that of the request. ChatID is set for a send.
	Path, ChatID string
	// Permit is set if the call prepares a send. The request takes it if it NeedsPermit,
	// and otherwise returns it.
	Permit      *Permit
	NeedsPermit bool
	// Timeout bounds one attempt. MaxWait bounds a 429's pause, and the hold.
	Timeout, MaxWait time.Duration
	// OnWait is told of each wait in the queue, with a forecast of its length.
	OnWait func(Reason, time.Duration)
}

// A Reason says why a call cannot start now.
type Reason int

// The reasons.
const (
	NoSlot  Reason = iota
	Paused         // after a 429
	Held           // during an outage
	TooLate        // the request would start too close to its deadline
)

// A Refusal ends a call that cannot start in time.
type Refusal struct {
	Reason Reason
	// RetryAfter is the least time until it could start, or 0 if that is not known.
	RetryAfter time.Duration
	Limit      int
	// Err is the context's error, if its deadline has passed.
	Err error
}

func (*Refusal) Error() string { return "the call cannot start in time" }

// A Turn is one call's place in the queue, which its retries keep. Only the
// call's own goroutine may use it.
type Turn struct {
	Caller
	throttle  *Throttle
	reserve   time.Duration // the time that it must have left when it starts after a wait
	isHurried bool          // its deadline is closer than the longest pause of a hold

	slot       uint64    // the ID of the latest request for one
	hasWaited  bool      // in the queue, or before a retry
	announced  time.Time // the end of the last wait that the caller was told of
	toldOfHold bool
	wasCounted bool // as doubtful
	lackedSlot bool

	queueEntry
}

// NewTurn returns the turn of a call that begins now.
func (t *Throttle) NewTurn(ctx context.Context, c Caller) *Turn {
	turn := &Turn{Caller: c, throttle: t}
	switch {
	case c.Write:
		left := TimeLeft(ctx)
		turn.reserve, turn.isHurried = reserve(left), left <= maxHoldPause
	case c.Permit != nil:
		turn.reserve, turn.hasWaited = c.Permit.reserve, true
	}
	return turn
}

// FollowsWait is for a send that follows other requests of its call. The call had timeAtStart
// at first, which decides how much of it the send must have left.
func (t *Turn) FollowsWait(timeAtStart time.Duration) {
	t.hasWaited, t.reserve = true, reserve(timeAtStart)
}

// LackedSlot reports whether the call has had to wait for a slot, or was refused one.
func (t *Turn) LackedSlot() bool { return t.lackedSlot }

// Acquire waits for a slot. Release must follow, unless it fails: with
// a *Refusal, ErrShutdown, the context's error, or the error given to Evict.
func (t *Turn) Acquire(ctx context.Context) error {
	if t.NeedsPermit {
		if err := t.Permit.Take(ctx); err != nil {
			return err
		}
	}
	return t.waitInQueue(ctx)
}

func (t *Turn) returnPermit() {
	if t.Permit != nil {
		t.Permit.Return()
	}
}

func (t *Turn) waitInQueue(ctx context.Context) error {
	q := t.throttle.queue
	q.join(t, t.Clock.Now())
	defer func() { q.leave(t, t.Clock.Now()) }()
	if !t.NeedsPermit {
		t.returnPermit() // after joining, so that a send stays ahead of the next call's reads
	}
	if err := t.throttle.Interrupted(ctx); err != nil {
		return err
	}
	for {
		now := t.Clock.Now()
		s := q.status(t, now)
		var sleep time.Duration
		var err error
		switch {
		case s.evicted != nil:
			return s.evicted
		case s.held:
			t.returnPermit()
			sleep, err = t.planHold(ctx, now, s)
		case s.isHead, s.forecast.Pause > t.MaxWait:
			// A caller that will not wait for so long a pause asks the limits itself. After one
			// window they let it try, in case the server's hint was wrong.
			var started bool
			started, sleep, err = t.ask(ctx, now, s.priority)
			if started {
				return nil
			}
		default:
			sleep, err = clock.Forever, t.planWait(ctx, now, s.forecast)
		}
		if err != nil {
			return err
		}
		if err := t.park(ctx, sleep); err != nil {
			return err
		}
	}
}

// ask asks the limits for a slot. If the call cannot start, it returns when to ask again.
func (t *Turn) ask(ctx context.Context, now time.Time, priority Priority) (started bool, sleep time.Duration, err error) {
	limits, q := t.throttle.limits, t.throttle.queue
	t.slot = rand.Uint64()
	g, err := limits.take(ctx, Request{
		ID: t.slot, Now: now, Walk: priority != Direct, LowPriority: priority == Low, Timeout: t.Timeout, MaxWait: t.MaxWait,
	})
	switch {
	case err != nil:
		return false, 0, err
	case g.Wait > 0:
		q.refused(t, now, g)
		return false, g.Wait, t.planWait(ctx, now, g)
	case t.hasWaited && t.timeToStart(ctx) <= 0:
		err = t.throttle.refusal(TooLate, 0)
	case q.granted(t, now):
		return true, 0, nil
	}
	limits.done(ctx, Outcome{ID: t.slot, Now: now, Unused: true})
	return false, 0, err
}

// planWait announces a wait for a slot, or refuses it as too long.
func (t *Turn) planWait(ctx context.Context, now time.Time, g Grant) error {
	t.lackedSlot = true
	reason := NoSlot
	if g.Pause > 0 {
		reason = Paused
	}
	switch {
	case g.Pause > t.MaxWait, g.Wait > 0 && g.Wait >= TimeLeft(ctx):
		return t.refuseWait(reason, now, g.Wait)
	case t.reserve > 0 && g.Wait >= t.timeToStart(ctx):
		return t.refuseWait(TooLate, now, g.Wait)
	case g.Wait > 0 && t.isNews(now, g.Wait):
		t.announce(reason, now, g.Wait)
	}
	return nil
}

func (t *Turn) refuseWait(reason Reason, now time.Time, wait time.Duration) error {
	if wait > longWait {
		t.throttle.queue.narrowPermits(now)
	}
	return t.throttle.refusal(reason, wait)
}

// planHold announces a wait for an outage to end, or refuses it as too long.
func (t *Turn) planHold(ctx context.Context, now time.Time, s status) (sleep time.Duration, err error) {
	pause := s.forecast.Wait
	if s.probing {
		pause = 0 // the probe may succeed at any moment
	}
	allowed := t.MaxWait - s.heldFor
	if allowed <= 0 || pause > allowed || pause >= t.timeToStart(ctx) {
		return 0, t.throttle.refusal(Held, s.forecast.Wait)
	}
	if !t.toldOfHold || pause > 0 && t.isNews(now, pause) {
		t.toldOfHold = true
		t.announce(Held, now, max(s.forecast.Wait, firstHoldPause))
	}
	if pause > 0 && s.isFront {
		return pause, nil
	}
	return allowed, nil
}

func (t *Turn) park(ctx context.Context, sleep time.Duration) error {
	if t.reserve > 0 {
		sleep = min(sleep, t.timeToStart(ctx))
	}
	if sleep > 0 && t.throttle.Interrupted(ctx) == nil {
		t.Clock.Park(ctx, sleep)
		t.hasWaited = true
	}
	return t.throttle.waitError(ctx)
}

func (t *Turn) timeToStart(ctx context.Context) time.Duration { return timeToStart(ctx, t.reserve) }

// timeToStart returns how long a call may still wait before it starts a request.
func timeToStart(ctx context.Context, reserve time.Duration) time.Duration {
	left := TimeLeft(ctx)
	if reserve <= 0 || left == clock.Forever {
		return left
	}
	return left - reserve + time.Nanosecond // exactly the reserve is enough
}

// isNews reports whether a wait ends clearly later than the last announced one.
func (t *Turn) isNews(now time.Time, wait time.Duration) bool {
	return now.Add(wait).Sub(t.announced) >= min(time.Second, t.throttle.rate().Per/2)
}

func (t *Turn) announce(reason Reason, now time.Time, wait time.Duration) {
	t.announced = now.Add(wait)
	t.OnWait(reason, wait)
}

// CanRetryIn reports whether the call could still start after a wait of d.
func (t *Turn) CanRetryIn(ctx context.Context, d time.Duration) bool { return d < t.timeToStart(ctx) }

// Sleep waits before a retry, unless the call is interrupted. The caller announces it.
func (t *Turn) Sleep(ctx context.Context, d time.Duration) error {
	t.returnPermit()
	t.hasWaited, t.announced = true, t.Clock.Now().Add(d)
	return clock.Sleep(ctx, t.Clock, d, t.throttle.Interrupted)
}

// Release reports how the attempt ended. It fills in the outcome's ID and Now.
func (t *Turn) Release(ctx context.Context, o Outcome, health Health) {
	if health == Doubtful && t.wasCounted {
		health = Unclear // the hold counts calls, not attempts
	}
	t.wasCounted = t.wasCounted || health == Doubtful
	o.ID, o.Now = t.slot, t.Clock.Now()
	t.throttle.queue.released(t, o, health)
	t.throttle.limits.done(ctx, o)
	if o.Refused || o.Unused {
		t.throttle.queue.wakeHead(o.Now) // to learn of the pause or of the free slot
	}
}
