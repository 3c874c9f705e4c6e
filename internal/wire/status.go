package wire

import (
	"net/http"
	"slices"
)

// refusals are the statuses that prove that a request was not carried out. Any
// other may come after the work was done: a 303 usually does, and a proxy sends
// a 408 or a 5xx when it has lost its backend.
var refusals = []int{301, 307, 308, 400, 401, 402, 403, 404, 405, 406, 407, 409, 410, 411, 413, 414, 415, 422, 429, 431, 501}

// ProvesRefusal reports whether the reply shows that the request was not carried out.
//
// A 503 shows that only if it has both Retry-After and Qwetty's own error body. Retry-After
// alone is not enough: Varnish sends it after its backend has stored the message.
func (r *Reply) ProvesRefusal() bool {
	if r.Status == http.StatusServiceUnavailable {
		_, hasRetryAfter := r.retryAfterHeader()
		return hasRetryAfter && r.SaysFailure()
	}
	return slices.Contains(refusals, r.Status)
}

// IsTransient reports whether another attempt may get a better status.
func IsTransient(status int) bool {
	switch status {
	case http.StatusRequestTimeout, http.StatusMisdirectedRequest, http.StatusTooEarly, http.StatusTooManyRequests:
		return true
	default:
		return status >= 500 && status != http.StatusNotImplemented
	}
}
