package qwetty

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/qwetty-go/qwetty/internal/once"
	"github.com/qwetty-go/qwetty/internal/throttle"
	"github.com/qwetty-go/qwetty/internal/wire"
)

// A callError is how a call ended. It holds facts, and [Advise] judges them.
type callError struct {
	route     string
	attempts  int
	last      error // what the last attempt met, if there was one
	transient bool  // another attempt may go better than that one
	stop      error // what kept the call from another attempt, if it had one left
	unknown   bool  // a write may have been carried out
	resumable bool  // the method is safe to repeat in any case, as SendOnce is
}

func (e *callError) isTransient() bool {
	switch {
	case errors.Is(e.stop, ErrShutdown), find[*RateLimitError](e.stop) != nil:
		return true
	case hasEnded(e.stop):
		return e.resumable
	case e.resumable && isProxys404(e.last):
		return true
	default:
		return e.transient && !errors.Is(e.stop, errNoKey)
	}
}

// errUnknownForGood lets Advise find a write that nobody can settle, even if its error is
// joined with that of a SendOnce which a later call can.
var errUnknownForGood = errors.New("no later call can find out")

func (e *callError) Is(target error) bool {
	return target == errUnknownForGood && e.unknown && !e.resumable
}

func (e *callError) Unwrap() []error {
	errs := []error{e.last, e.stop}
	if e.unknown {
		errs = append(errs, ErrOutcomeUnknown)
	}
	if e.unknown && e.resumable {
		errs = append(errs, once.ErrUnsettled)
	}
	return slices.DeleteFunc(errs, func(err error) bool { return err == nil })
}

func (e *callError) Error() string {
	var parts []string
	for _, err := range e.Unwrap() {
		parts = append(parts, err.Error())
	}
	count := fmt.Sprintf("%d attempts", e.attempts)
	switch {
	case e.attempts == 1:
		count = "1 attempt"
	case e.attempts == 0 && !e.unknown:
		count = "nothing was sent"
	}
	return fmt.Sprintf("qwetty: %s: %s (%s)", e.route, strings.Join(slices.Compact(parts), "; "), count)
}

// refusalCause names the throttle's own reasons. It returns "" for the rate limit.
func refusalCause(reason throttle.Reason, isWrite bool) string {
	switch {
	case reason == throttle.Held && isWrite:
		return "writes are held during an outage, because the last ones failed or had an unknown outcome"
	case reason == throttle.Held:
		return "low-priority reads are held during an outage, because the last ones failed"
	case reason == throttle.TooLate && isWrite:
		return "after its wait the write would start too close to the context's deadline"
	case reason == throttle.TooLate:
		return "the read would start too close to the context's deadline"
	default:
		return ""
	}
}

// stopBeforeSending records why the next attempt was never made.
func (e *callError) stopBeforeSending(err error, isWrite bool, now time.Time) {
	refusal := find[*throttle.Refusal](err)
	if refusal == nil {
		e.stop = cloneError(err)
		return
	}
	limited := &RateLimitError{RetryAfter: refusal.RetryAfter, Limit: refusal.Limit, cause: refusalCause(refusal.Reason, isWrite)}
	if limited.RetryAfter > 0 {
		limited.Reset = now.Add(limited.RetryAfter)
	}
	e.stop = limited
	switch {
	case refusal.Err != nil:
		e.stop = fmt.Errorf("%w: %w", limited, refusal.Err)
	case limited.cause != "" && e.last != nil:
		e.stop = errors.New(limited.cause + ", so nothing more was sent") // no RateLimitError, so that the caller matches the server's error
	}
}

func (e callError) clone() *callError {
	e.last, e.stop = cloneError(e.last), cloneError(e.stop)
	return &e
}

// cloneError copies the errors that have exported fields, so that callers who
// share a result cannot change each other's.
func cloneError(err error) error {
	switch e := err.(type) { //nolint:errorlint // it copies these very values, not what they wrap
	case *callError:
		return e.clone()
	case *APIError:
		own := *e
		own.Body, own.Fields = slices.Clone(e.Body), maps.Clone(e.Fields)
		for name, texts := range own.Fields {
			own.Fields[name] = slices.Clone(texts)
		}
		return &own
	case *DecodeError:
		own := *e
		own.Body = slices.Clone(e.Body)
		return &own
	case *RateLimitError:
		own := *e
		own.reply = cloneError(e.reply)
		return &own
	case *QuotaExceededError:
		return &QuotaExceededError{Message: e.Message, reply: cloneError(e.reply)}
	default:
		return err
	}
}

// resumable returns err as the error of a method that is safe to repeat in any case.
// A job must not be dropped because its timeout ended such a method.
func resumable(route string, err error) *callError {
	end := &callError{route: route, stop: err}
	if inner, ok := err.(*callError); ok { //nolint:errorlint // unwrapping would drop what the wrapper adds
		end = inner.clone()
	}
	end.resumable = true
	return end
}

// A redactedError is a transport's error whose text quoted the request.
type redactedError struct {
	text  string
	cause error
}

func (e *redactedError) Error() string { return e.text }
func (e *redactedError) Unwrap() error { return e.cause }

func redactError(err error, hide wire.Redactor) error {
	if text := hide.All(err.Error()); text != err.Error() {
		return &redactedError{text: text, cause: err}
	}
	return err
}

// invalid marks the error of a bad argument or option, unless it is nil.
func invalid(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("qwetty: %w: %w", ErrValidation, err)
}

func invalidf(format string, args ...any) error { return invalid(fmt.Errorf(format, args...)) }

func require(ok bool, problem string) error {
	if ok {
		return nil
	}
	return invalid(errors.New(problem))
}
