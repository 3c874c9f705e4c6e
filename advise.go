package qwetty

import (
	"context"
	"errors"
	"time"

	"github.com/qwetty-go/qwetty/internal/ledger"
	"github.com/qwetty-go/qwetty/internal/once"
	"github.com/qwetty-go/qwetty/internal/wire"
)

// An Action is what a job should do about an error.
type Action string

// The actions.
const (
	// ActionReview means that a write may have been carried out, and that no later
	// call can find out. Never repeat it: a person must look.
	ActionReview Action = "review"
	// ActionDone means that the job is done: the error is nil or [ErrKeyUsed].
	ActionDone Action = "done"
	// ActionBlocked means that calls fail until someone acts or the month turns: the
	// quota or a budget is spent, or the key is refused. Keep the job, and stop bulk work.
	ActionBlocked Action = "blocked"
	// ActionRetry means that repeating the call is safe, and may work.
	ActionRetry Action = "retry"
	// ActionFail means that the call was not carried out, and repeating it will not help.
	ActionFail Action = "fail"
)

// Advice is the result of [Advise].
type Advice struct {
	Action Action
	// After is the least wait before a retry. It is set for ActionRetry, and then never zero.
	After time.Duration
}

// minRetryWait keeps a job that follows the advice from spinning.
const minRetryWait = time.Second

// Advise tells a job what to do with the error of any method, also if it is wrapped.
// An error that is not this package's gets [ActionFail], unless it is a context's.
func Advise(err error) Advice {
	switch {
	case needsReview(err):
		return Advice{Action: ActionReview}
	case err == nil, errors.Is(err, ErrKeyUsed):
		return Advice{Action: ActionDone}
	case isBlocked(err):
		return Advice{Action: ActionBlocked}
	case IsRetryable(err), hasEnded(err), errors.Is(err, errNoKey), errors.Is(err, ErrListUnstable):
		return Advice{Action: ActionRetry, After: max(waitAskedFor(err), minRetryWait)}
	default:
		return Advice{Action: ActionFail}
	}
}

// IsRetryable reports whether the failure is transient and the call is safe to repeat
// later. It is false for the quota, for [ErrOutcomeUnknown], and when the caller's context
// has ended, unless its deadline passed in the wait for a slot. Jobs should use [Advise].
//
// SendOnce and Notify are always safe to repeat. For their errors, IsRetryable is true
// whenever a later call can finish the job without anyone's help. For them, FindByPhone
// and ReplyWindow, that includes an ended context.
func IsRetryable(err error) bool {
	call, api := find[*callError](err), find[*APIError](err)
	switch {
	case needsReview(err), isBlocked(err):
		return false
	case errors.Is(err, once.ErrUnsettled), once.IsTemporary(err), errors.Is(err, ledger.ErrFailed):
		return true
	case call != nil:
		return call.isTransient()
	// The rest is for errors that are made by hand, as in a test's stub.
	case errors.Is(err, context.Canceled):
		return false
	case errors.Is(err, ErrShutdown), find[*RateLimitError](err) != nil:
		return true
	default:
		return api != nil && wire.IsTransient(api.StatusCode)
	}
}

func needsReview(err error) bool {
	return errors.Is(err, errUnknownForGood) || errors.Is(err, ErrOutcomeUnknown) && !errors.Is(err, once.ErrUnsettled)
}

func isBlocked(err error) bool {
	keyIsRefused := errors.Is(err, ErrUnauthorized) || errors.Is(err, ErrForbidden)
	return keyIsRefused || isQuota(err) || errors.Is(err, ErrBudgetSpent)
}

// failsForNow reports whether a read that failed may work later with the same API key.
func failsForNow(err error) bool {
	if err == nil || errors.Is(err, ErrForbidden) {
		return false
	}
	return isProxys404(err) || Advise(err).Action != ActionFail
}

func isQuota(err error) bool { return find[*QuotaExceededError](err) != nil }

func hasEnded(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

// waitAskedFor returns the longest wait that the server or the limiter named.
func waitAskedFor(err error) (wait time.Duration) {
	if call := find[*callError](err); call != nil {
		return max(waitAskedFor(call.last), waitAskedFor(call.stop))
	}
	if limited := find[*RateLimitError](err); limited != nil {
		wait = limited.RetryAfter
	}
	if api := find[*APIError](err); api != nil {
		wait = max(wait, api.retryAfter)
	}
	return wait
}

// find is [errors.As]. It returns nil if err holds no E.
func find[E error](err error) (found E) {
	errors.As(err, &found)
	return found
}
