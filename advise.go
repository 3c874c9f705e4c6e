package qwetty

import (
	"context"
	"errors"
	"time"

	"github.com/qwetty-go/qwetty/internal/ledger"
	"github.com/qwetty-go/qwetty/internal/list"
	"github.com/qwetty-go/qwetty/internal/once"
	"github.com/qwetty-go/qwetty/internal/wire"
)

// An Action is what a job should do about an error.
type Action string

// The actions.
const (
	// ActionReview means that a person must look: a write may have been carried out and no
	// later call can find out, or the key has sent another message. Never repeat the call.
	ActionReview Action = "review"
	// ActionDone means that the job is done: the error is nil.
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
	// While the same call keeps failing on one client, it grows from a second to 10 minutes.
	After time.Duration
}

// Advise tells a job what to do with the error of any method, also if it is wrapped.
// An error that is not this package's gets [ActionFail], unless it is a context's.
func Advise(err error) Advice {
	switch {
	case needsReview(err):
		return Advice{Action: ActionReview}
	case err == nil:
		return Advice{Action: ActionDone}
	case isBlocked(err):
		return Advice{Action: ActionBlocked}
	case IsRetryable(err), mayWorkLater(err):
		return Advice{Action: ActionRetry, After: max(longestWait(err), leastWait(err))}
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
	case needsReview(err), isBlocked(err), errors.Is(err, ErrChannelDisconnected):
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
	cannotBeSettled := errors.Is(err, ErrOutcomeUnknown) && !errors.Is(err, once.ErrUnsettled)
	return cannotBeSettled || errors.Is(err, errUnknownForGood) || errors.Is(err, ErrKeyUsed)
}

// mayWorkLater is true for the errors that a job should outlast, although they are not transient.
func mayWorkLater(err error) bool {
	listMayCalmDown := errors.Is(err, ErrListUnstable) && !errors.Is(err, list.ErrUnreadable)
	return hasEnded(err) || listMayCalmDown || errors.Is(err, errNoKey) || errors.Is(err, ErrChannelDisconnected)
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

// find is [errors.As]. It returns nil if err holds no E.
func find[E error](err error) (found E) {
	errors.As(err, &found)
	return found
}
