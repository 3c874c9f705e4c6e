package throttle

import (
	"math/rand/v2"
	"time"
)

// Backoff returns the wait after the nth attempt: base·2^(n-1), capped at limit,
// plus up to a quarter of jitter.
func Backoff(base, limit time.Duration, n int) time.Duration {
	d := limit
	if base <= limit>>(n-1) {
		d = base << (n - 1)
	}
	return d + jitter(d/4)
}

// AfterHint returns the wait that the server asked for, plus a little jitter.
func AfterHint(hint time.Duration) time.Duration { return hint + jitter(margin(hint)) }

func jitter(limit time.Duration) time.Duration { return rand.N(max(limit, 1)) }
