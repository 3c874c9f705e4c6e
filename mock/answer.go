package mock

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"
)

// An answer is a reply that has yet to be written.
type answer struct {
	status int
	header http.Header
	body   wireEnvelope
}

func (a answer) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	maps.Copy(w.Header(), a.header)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(a.status)
	_, _ = w.Write(append(marshal(a.body), '\n')) // the client may have gone
}

func success(status int, data json.RawMessage, meta *wireMeta) answer {
	return answer{status: status, body: wireEnvelope{Success: true, Message: http.StatusText(status), Data: data, Meta: meta}}
}

func failure(status int, message string) answer {
	return answer{status: status, header: http.Header{}, body: wireEnvelope{Message: message}}
}

func notFound(what string) answer { return failure(http.StatusNotFound, what+" not found") }

func forbidden(need Permission) answer {
	return failure(http.StatusForbidden, "API key lacks the permission to "+string(need))
}

func gatewayTimeout() answer {
	return failure(http.StatusGatewayTimeout, http.StatusText(http.StatusGatewayTimeout))
}

// problems collects what is wrong with a request, by field.
type problems map[string][]string

func (p problems) check(ok bool, field, problem string) {
	if !ok && !slices.Contains(p[field], problem) {
		p[field] = append(p[field], problem)
	}
}

func (p problems) answer() answer {
	a := failure(http.StatusUnprocessableEntity, "Validation failed")
	a.body.Errors = p
	return a
}

func (a answer) retryAfter(wait time.Duration) answer {
	if wait > 0 {
		a.header.Set("Retry-After", strconv.Itoa(wholeSeconds(wait)))
	}
	return a
}

func tooManyRequests(limit int, now time.Time, wait time.Duration) answer {
	seconds := wholeSeconds(wait)
	a := failure(http.StatusTooManyRequests, fmt.Sprintf("Too many requests. Please retry after %d seconds.", seconds)).retryAfter(wait)
	a.body.RetryAfter = seconds
	a.header.Set("X-RateLimit-Limit", strconv.Itoa(limit))
	a.header.Set("X-RateLimit-Remaining", "0")
	a.header.Set("X-RateLimit-Reset", strconv.FormatInt(now.Add(wait).Add(time.Second-1).Unix(), 10))
	return a
}

func wholeSeconds(d time.Duration) int { return int((d-1)/time.Second) + 1 }
