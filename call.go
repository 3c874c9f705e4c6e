package qwetty

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/qwetty-go/qwetty/internal/clock"
	"github.com/qwetty-go/qwetty/internal/throttle"
	"github.com/qwetty-go/qwetty/internal/transport"
	"github.com/qwetty-go/qwetty/internal/wire"
)

// A call is one call of a public method, or one page of a crawl, while it runs.
type call struct {
	*Client
	settings
	clock   clock.Call
	history *history
	permit  *throttle.Permit // nil unless the call prepares a send, or looks up a number
}

var errPanicked = errors.New("qwetty: the call panicked")

// run makes f a call: the hooks see it, and Shutdown waits for it.
func run[T any](ctx context.Context, c *Client, route string, opts []RequestOption, f func(context.Context, call) (T, error)) (result T, err error) {
	s, badOption := c.defaults.with(opts)
	ctx, done := c.observer.beginCall(ctx, Call{Route: route, LowPriority: s.lowPriority})
	ctx, callClock := c.clock.Begin(ctx)
	defer callClock.End()
	defer c.throttle.Exit(callClock)
	defer func() { done(err) }()
	if err := c.throttle.Enter(callClock); err != nil {
		return result, &callError{route: route, stop: err}
	}
	if badOption != nil {
		return result, badOption
	}
	err = errPanicked // unless f returns
	h := &history{route: route, began: callClock.Now()}
	result, err = f(ctx, call{Client: c, settings: s, clock: callClock, history: h})
	return result, c.withAdvisedWait(h, callClock, err)
}

// A handler is the part of the loop that differs between methods.
type handler struct {
	// decode stores the result of a 2xx reply for the caller.
	decode func(*wire.Decoder, *wire.Reply) error

	// The rest is for SendOnce. beforeSend runs once the slot is granted, and may
	// stop the attempt. afterSend runs once the slot is released.
	beforeSend      func(context.Context) error
	afterSend       func(context.Context, attempt)
	earlierAttempts int
	// timeAtStart is the time that the call had at first. It decides how much must be left for the send.
	timeAtStart time.Duration
}

// send is the one loop that every request goes through: get a slot, make an
// attempt, and wait before the next one if that is safe. It returns the last
// reply that there was, the number of attempts, and a *callError.
func (c call) send(ctx context.Context, r *request, h handler) (*wire.Reply, int, error) {
	turn := c.throttle.NewTurn(ctx, c.callerFor(ctx, r))
	if h.timeAtStart > 0 {
		turn.FollowsWait(h.timeAtStart)
	}
	defer func() { c.history.isExcused = c.history.isExcused || turn.LackedSlot() }()
	var lastReply *wire.Reply
	end := callError{route: r.route.name, attempts: h.earlierAttempts}
	for {
		a, err := c.attempt(ctx, r, h, turn)
		if err != nil {
			c.history.noteRefusal(err)
			end.stopBeforeSending(err, r.isWrite(), c.clock.Now())
			break
		}
		end.attempts++
		failed := a.failed
		if h.afterSend != nil {
			h.afterSend(ctx, a)
		}
		c.observer.attempt(ctx, r.route.name, end.attempts, a)
		if failed == nil {
			return a.reply, end.attempts, nil
		}
		c.history.noteFailure(a, ctx.Err() != nil, c.clock.Now())
		lastReply, end.last, end.transient = a.reply, failed.cause, failed.transient
		// One doubtful attempt makes the outcome unknown, whatever later ones meet.
		end.unknown = end.unknown || failed.doubtful && r.isWrite()

		isSafe := !end.unknown || r.atLeastOnce
		again := failed.transient && isSafe && end.attempts < r.maxAttempts
		if again && ctx.Err() == nil {
			end.stop = c.waitToRetry(ctx, r, turn, failed, end.attempts)
		}
		if ctx.Err() != nil && failed.transient {
			end.stop = ctx.Err()
		}
		if !again || end.stop != nil {
			break
		}
	}
	result := end // a copy, so that a successful call allocates none
	return lastReply, end.attempts, &result
}

// An attempt is one request that was sent.
type attempt struct {
	reply      *wire.Reply // nil if none came
	failed     *failure    // nil if it succeeded
	took       time.Duration
	unreadable []string // the fields that went into Extra
}

// attempt gets a slot, spends the budget, sends, classifies and releases the
// slot. An error means that nothing was sent.
func (c call) attempt(ctx context.Context, r *request, h handler, turn *throttle.Turn) (attempt, error) {
	if c.counters.budgetIsSpent() {
		return attempt{}, ErrBudgetSpent
	}
	if err := turn.Acquire(ctx); err != nil {
		return attempt{}, err
	}
	// The slot is released at the end, also if the caller's own code panics.
	outcome, health, hasLeft := throttle.Outcome{Unused: true}, throttle.Unclear, false
	defer func() { turn.Release(ctx, outcome, health) }()

	key, err := c.apiKey(ctx)
	if err != nil {
		return attempt{}, err
	}
	// The timeout starts before beforeSend, so that a process that freezes there cannot send late.
	attemptCtx, cancel := c.clock.WithTimeout(ctx, r.attemptTimeout)
	defer cancel()
	sendCtx, untilSent := attemptCtx, context.Context(nil)
	if r.gracefulCancel && r.isWrite() {
		sendCtx, cancel = c.clock.WithTimeout(context.WithoutCancel(ctx), r.attemptTimeout)
		defer cancel()
		untilSent = ctx
	}
	if c.lowPriority && c.lowBudget != nil {
		refund, err := c.lowBudget.take(attemptCtx, c.clock.Now())
		if err != nil {
			return attempt{}, err
		}
		defer func() {
			if !hasLeft {
				refund()
			}
		}()
	}
	if err := c.spendBudget(attemptCtx, h.beforeSend); err != nil {
		return attempt{}, err
	}

	outcome = throttle.Outcome{}
	sentAt := c.clock.Now()
	result := c.exchange(sendCtx, cancel, r, transport.Request{Key: key, UntilSent: untilSent})
	took := c.clock.Now().Sub(sentAt)
	hasLeft = !result.NotSent
	if result.Reply != nil {
		result.Reply.SentAt, result.Reply.ReceivedAt = sentAt, sentAt.Add(took)
	}
	if result.Err != nil && ctx.Err() == nil && errors.Is(context.Cause(sendCtx), context.DeadlineExceeded) {
		result.Err = fmt.Errorf("the attempt timed out after %v: %w", r.attemptTimeout, context.DeadlineExceeded)
	}

	decoder := wire.Decoder{Models: models}
	failed := c.classify(r, key, result, func() error { return h.decode(&decoder, result.Reply) })
	outcome, health = slotOutcome(result.Reply, failed), healthOf(r, result.Reply, failed, ctx.Err() != nil, took)
	if failed != nil && isQuota(failed.cause) {
		c.throttle.Evict(cloneError(failed.cause)) // the queued calls would all get the same answer
	}
	return attempt{reply: result.Reply, failed: failed, took: took, unreadable: decoder.Unreadable}, nil
}

// spendBudget takes one request from the budget, unless beforeSend stops the attempt.
func (c call) spendBudget(ctx context.Context, beforeSend func(context.Context) error) error {
	if !c.counters.takeFromBudget() {
		return ErrBudgetSpent
	}
	if beforeSend != nil {
		if err := beforeSend(ctx); err != nil {
			c.counters.budget.Add(1)
			return err
		}
	}
	if c.counters.budgetIsSpent() {
		c.throttle.Evict(ErrBudgetSpent)
	}
	return nil
}

// exchange fills in the rest of out from r, and sends it.
func (c call) exchange(ctx context.Context, cancel context.CancelFunc, r *request, out transport.Request) transport.Result {
	c.counters.requests.Add(1)
	c.counters.inFlight.Add(1)
	defer c.counters.inFlight.Add(-1)
	if c.cache != nil && r.isWrite() {
		defer c.cache.Invalidate(r.path)
	}
	out.Method, out.URL, out.Header, out.Body = r.method, c.baseURL+r.path, r.header, r.body
	if r.rawQuery != "" {
		out.URL += "?" + r.rawQuery
	}
	return c.transport.Send(ctx, cancel, out)
}

// waitToRetry sleeps before the next attempt, or says why there will be none.
func (c call) waitToRetry(ctx context.Context, r *request, turn *throttle.Turn, failed *failure, attempts int) error {
	w := Wait{Route: r.route.name, Reason: WaitBackoff, Duration: throttle.Backoff(r.backoffBase, min(r.backoffMax, wire.MaxHint), attempts), Err: failed.cause}
	if failed.hint > 0 {
		w.Reason, w.Duration = WaitRetryAfter, throttle.AfterHint(failed.hint)
	}
	switch {
	case c.counters.budgetIsSpent():
		return ErrBudgetSpent
	case failed.hint > r.maxWait:
		return fmt.Errorf("the server asks for a wait of %v, and WithMaxWait is %v", failed.hint, r.maxWait)
	case !turn.CanRetryIn(ctx, w.Duration):
		return fmt.Errorf("a wait of %v would leave too little time before the context's deadline, so nothing more was sent", w.Duration.Round(time.Millisecond))
	}
	c.observer.wait(ctx, w)
	return turn.Sleep(ctx, w.Duration)
}
