package qwetty

import (
	"context"
	"errors"
	"hash/maphash"
	"time"

	"github.com/qwetty-go/qwetty/internal/clock"
	"github.com/qwetty-go/qwetty/internal/ledger"
	"github.com/qwetty-go/qwetty/internal/throttle"
)

const (
	// minRetryWait keeps a job that follows the advice from spinning.
	minRetryWait = time.Second
	// unstableListWait is longer, because each try at such a list reads it several times.
	unstableListWait = time.Minute
	// disconnectedWait is long, because a person must connect the channel again.
	disconnectedWait = time.Hour
)

// A history is what one call has met. It decides whether the job that repeats the call
// must wait longer than the last time.
type history struct {
	route string
	began time.Time
	// The call is known by its name or, without one, by its first request.
	name  []string
	first *request

	metFault bool // the server failed or hung, or requests were held
	// isExcused says that it had a good reason to run out of time: it waited for
	// a slot, or it made progress that the next try keeps.
	isExcused bool
}

func (h *history) setName(parts ...string) { h.name = parts }

func (h *history) noteWait(reason throttle.Reason) {
	if reason == throttle.Held {
		h.metFault = true
	} else {
		h.isExcused = true
	}
}

func (h *history) noteRefusal(err error) {
	if refusal := find[*throttle.Refusal](err); refusal != nil && refusal.Reason == throttle.Held {
		h.metFault = true
	}
}

// noteFailure takes a failed attempt. wasCut says that the caller's context has ended.
func (h *history) noteFailure(a attempt, wasCut bool, now time.Time) {
	limited := find[*RateLimitError](a.failed.cause)
	switch {
	case limited != nil && limited.RetryAfter > 0:
		h.isExcused = true
	case a.reply == nil && wasCut:
		hasHung := a.took > min(quickCancel, now.Sub(h.began)/2)
		h.metFault = h.metFault || hasHung
	case a.failed.transient:
		h.metFault = true
	}
}

// onlyLackedTime reports whether a call failed although nothing is broken.
func (h *history) onlyLackedTime(err error) bool {
	isOutOfTime := hasEnded(err) || find[*RateLimitError](err) != nil
	isBroken := h.metFault || errors.Is(err, ErrOutcomeUnknown) || errors.Is(err, ledger.ErrFailed) || errors.Is(err, errNoKey)
	return isOutOfTime && h.isExcused && !isBroken
}

var historySeed = maphash.MakeSeed()

func (h *history) id() uint64 {
	parts := append([]string{h.route}, h.name...)
	if r := h.first; h.name == nil && r != nil {
		parts = append(parts, r.path, r.rawQuery, string(r.body))
	}
	var sum maphash.Hash
	sum.SetSeed(historySeed)
	for _, part := range parts {
		maphash.WriteComparable(&sum, part)
	}
	return sum.Sum64()
}

// A waitingError carries the wait that [Advise] gives for a call that keeps failing.
type waitingError struct {
	error
	wait time.Duration
}

func (e *waitingError) Unwrap() error { return e.error }

// withAdvisedWait records how a call ended, and adds the wait to an error that is worth a retry.
func (c *Client) withAdvisedWait(h *history, callClock clock.Call, err error) error {
	switch {
	case err == nil && c.streaks.IsEmpty():
		return nil
	case Advise(err).Action != ActionRetry:
		c.streaks.Forget(h.id())
		return err
	case h.onlyLackedTime(err):
		return err
	default:
		return &waitingError{error: err, wait: c.streaks.Fail(h.id(), callClock.Now(), leastWait(err))}
	}
}

// endListStep does for a crawl or a feed what run does for a call. Each page is a call of
// its own, but ErrListUnstable arises between them.
func (c *Client) endListStep(ctx context.Context, route, name string, isOver bool, err error) error {
	err = onRoute(route, err)
	if !isOver && !errors.Is(err, ErrListUnstable) {
		return err
	}
	_, callClock := c.clock.Begin(ctx)
	defer callClock.End()
	return c.withAdvisedWait(&history{route: route, name: []string{name}}, callClock, err)
}

func leastWait(err error) time.Duration {
	switch {
	case errors.Is(err, ErrChannelDisconnected):
		return disconnectedWait
	case errors.Is(err, ErrListUnstable):
		return unstableListWait
	default:
		return minRetryWait
	}
}

// longestWait returns the longest wait that err, or any error in it, asks for.
func longestWait(err error) (wait time.Duration) {
	switch e := err.(type) { //nolint:errorlint // errors.As would stop at the first
	case *waitingError:
		wait = e.wait
	case *RateLimitError:
		wait = e.RetryAfter
	case *APIError:
		wait = e.retryAfter
	case interface{ Unwrap() []error }:
		for _, inner := range e.Unwrap() {
			wait = max(wait, longestWait(inner))
		}
	}
	if inner := errors.Unwrap(err); inner != nil {
		wait = max(wait, longestWait(inner))
	}
	return wait
}
