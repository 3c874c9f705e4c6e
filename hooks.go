package qwetty

import (
	"context"
	"time"
)

// Hooks observe a client, for traces, metrics or progress. They run on the
// caller's goroutine, so they must be quick and safe for concurrent use. Any of
// them may be nil. A panic in one is logged, and does not change the call's result.
type Hooks struct {
	// OnCall runs when a call begins, also one that will send nothing, such as a
	// cache hit. The call and its other hooks use the returned context, and done
	// gets the final error. SendOnce, Notify and FindByPhone are one call each, and so is
	// each page of a crawl or a feed.
	OnCall func(context.Context, Call) (_ context.Context, done func(error))
	// OnAttempt runs after each request.
	OnAttempt func(context.Context, Attempt)
	// OnWait runs before each wait.
	OnWait func(context.Context, Wait)
}

// Call describes a call that begins.
type Call struct {
	// Route is a template such as "GET /chats/{id}", fit to be a metric's label.
	Route string
	// LowPriority says that the call has [WithLowPriority].
	LowPriority bool
}

// Attempt describes one request.
type Attempt struct {
	// Route is as in Call.
	Route string
	// Number counts from 1.
	Number int
	// StatusCode is 0 if no reply came.
	StatusCode int
	Duration   time.Duration
	// Err is nil if the attempt succeeded.
	Err error
}

// Wait describes a wait that is about to begin.
type Wait struct {
	// Route is as in Call.
	Route  string
	Reason WaitReason
	// Duration is counted from now. In the limiter's queue it is a forecast, and
	// a later Wait replaces it if it proves too short. It is 0 if the length is not known.
	Duration time.Duration
	// Err is the failure that is being retried, or nil.
	Err error
}

// WaitReason says why a call waits.
type WaitReason string

// The reasons for a wait.
const (
	WaitBackoff    WaitReason = "backoff"     // an attempt failed
	WaitRetryAfter WaitReason = "retry-after" // the server asked this call to wait
	WaitRateLimit  WaitReason = "rate-limit"  // no slot is free
	WaitPause      WaitReason = "pause"       // another call met a 429
	WaitOutage     WaitReason = "outage"      // the request is held, because the last ones failed
	WaitSettle     WaitReason = "settle"      // SendOnce waits to see whether an attempt shows in the chat
)
