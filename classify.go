package qwetty

import (
	"crypto/tls"
	"errors"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/qwetty-go/qwetty/internal/wire"
)

// A failure is a failed attempt, with all that the retry stage needs to know.
type failure struct {
	cause     error
	transient bool          // another attempt may go better
	doubtful  bool          // the server may have carried the request out
	hint      time.Duration // the wait that the server asked for, or 0
}

func (f *failure) Error() string { return f.cause.Error() }
func (f *failure) Unwrap() error { return f.cause }

// classifyReply judges a reply that is not 2xx.
func classifyReply(rep *reply, api *APIError, now time.Time) *failure {
	switch status := rep.status; {
	case status == http.StatusTooManyRequests:
		limited := newRateLimitError(rep, api, now)
		return &failure{cause: limited, transient: true, hint: limited.RetryAfter}
	case status == http.StatusForbidden && isQuota(rep, api.Message):
		api.quota = true
		return &failure{cause: &QuotaExceededError{Message: api.Message, reply: api}}
	case status >= 300 && !isTransientStatus(status):
		// The server refused, and would again.
		return &failure{cause: api}
	default:
		// A 5xx may come from a proxy after the work was done. Only a 503 that
		// asks for a repeat says otherwise.
		_, asked := retryAfterHeader(rep, now)
		invited := status == http.StatusServiceUnavailable && asked
		return &failure{cause: api, transient: true, doubtful: !invited, hint: readHint(rep, now)}
	}
}

func isTransientStatus(status int) bool {
	return status == http.StatusTooManyRequests || status >= 500 && status != http.StatusNotImplemented
}

func newRateLimitError(rep *reply, api *APIError, now time.Time) *RateLimitError {
	count := func(header string) int {
		n, err := strconv.Atoi(rep.header.Get(header))
		if err != nil {
			return 0
		}
		return max(n, 0)
	}
	e := &RateLimitError{
		RetryAfter: readHint(rep, now),
		Reset:      readReset(rep, now),
		Limit:      count("X-RateLimit-Limit"),
		Remaining:  count("X-RateLimit-Remaining"),
		reply:      api,
	}
	if e.Reset.IsZero() && e.RetryAfter > 0 {
		e.Reset = now.Add(e.RetryAfter)
	}
	return e
}

// The text of the quota's 403 is not documented, so these read it in English
// and Indonesian.
var (
	quotaWords      = regexp.MustCompile(`(?i)\b(quotas?|kuota)\b|(quota|kuota)_|_(quota|kuota)|(month|bulan).*(limit|batas|allowance)|(limit|batas|allowance).*(month|bulan)`)
	permissionWords = regexp.MustCompile(`(?i)permission|permitted|scope|izin|hak akses`)
)

func isQuota(rep *reply, message string) bool {
	_, fromQwetty := wire.Object(rep.body) // a firewall answers in HTML
	return fromQwetty && quotaWords.MatchString(message) && !permissionWords.MatchString(message)
}

// classifyTransport judges an exchange that broke off.
func classifyTransport(x exchange) *failure {
	var badCertificate *tls.CertificateVerificationError
	if errors.As(x.err, &badCertificate) || errors.Is(x.err, http.ErrSchemeMismatch) {
		return &failure{cause: x.err}
	}
	unprocessed := x.reply == nil && (x.neverLeft || provesUnprocessed(x.err))
	return &failure{cause: x.err, transient: true, doubtful: !unprocessed}
}

// provesUnprocessed recognises the errors after which net/http would have been
// right to replay the request, had we let it. It exports no types for them.
func provesUnprocessed(err error) bool {
	text := err.Error()
	return strings.Contains(text, "Transport received Server's graceful shutdown GOAWAY") ||
		strings.Contains(text, "; REFUSED_STREAM") ||
		strings.Contains(text, "net/http: cannot rewind body")
}
