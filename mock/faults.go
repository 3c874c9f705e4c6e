package mock

import (
	"fmt"
	"net/http"
	"time"
)

// An Op names an endpoint.
type Op string

// The endpoints.
const (
	ListChats     Op = "ListChats"
	GetChat       Op = "GetChat"
	ListMessages  Op = "ListMessages"
	SendMessage   Op = "SendMessage"
	ListContacts  Op = "ListContacts"
	GetContact    Op = "GetContact"
	ListTemplates Op = "ListTemplates"
	GetTemplate   Op = "GetTemplate"
	// OtherOp is any other route, whether or not [Server.Handle] serves it.
	OtherOp Op = "OtherOp"
	// AnyOp makes [Server.Fail] apply to every endpoint.
	AnyOp Op = "AnyOp"
)

// A Fault is what happens to one call. See [Server.Fail].
type Fault struct {
	status     int // if set, nothing is carried out
	retryAfter time.Duration
	delay      time.Duration
	lose       bool
	landsAfter time.Duration
}

// Fail gives the next calls of op these faults, one each and in order. An
// endpoint's own faults come before those of [AnyOp].
func (s *Server) Fail(op Op, faults ...Fault) {
	s.lock()
	defer s.mu.Unlock()
	s.faults[op] = append(s.faults[op], faults...)
}

func (s *Server) nextFault(op Op) Fault {
	for _, op := range []Op{op, AnyOp} {
		if queue := s.faults[op]; len(queue) > 0 {
			s.faults[op] = queue[1:]
			return queue[0]
		}
	}
	return Pass()
}

// Status carries nothing out, and answers with an error of that status. A client
// cannot know that nothing happened, so after a 5xx a send's outcome is unknown.
func Status(code int) Fault {
	if code < 200 || code > 599 {
		panic(fmt.Sprintf("mock: Status: %d is not a final HTTP status", code))
	}
	return Fault{status: code}
}

// RateLimited carries nothing out, and answers with Qwetty's 429. The wait is
// rounded up to whole seconds.
func RateLimited(retryAfter time.Duration) Fault {
	return Fault{status: http.StatusTooManyRequests, retryAfter: retryAfter}
}

// Unavailable carries nothing out, and answers 503 with Retry-After, which
// makes a send safe to repeat.
func Unavailable(retryAfter time.Duration) Fault {
	return Fault{status: http.StatusServiceUnavailable, retryAfter: max(retryAfter, time.Second)}
}

// Slow carries the call out, and delays the reply.
func Slow(d time.Duration) Fault { return Fault{delay: d} }

// LostReply carries the call out, and drops the connection.
func LostReply() Fault { return Fault{lose: true} }

// LandsLate answers a send with a 504 at once, and stores the message after d on
// the server's clock, as when a gateway gives up on a slow backend. Until then the
// chat does not show it. Any other call gets the 504, and is not carried out.
func LandsLate(d time.Duration) Fault { return Fault{landsAfter: max(d, time.Nanosecond)} }

// Pass lets a call through, so that a later fault hits a later call.
func Pass() Fault { return Fault{} }
