package qwettysql

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// The wait between tries doubles from firstWait to maxWait, less up to half as jitter.
// All the waits together take about 8 seconds.
const (
	maxTries  = 30
	firstWait = 4 * time.Millisecond
	maxWait   = 500 * time.Millisecond
)

// repeatOnConflict runs a statement, and runs it again while the database undoes it
// because of a concurrent transaction.
//
// A conflict that lasts is an error, and never a lost swap. The other transaction may have
// written another key, or nothing. A caller that took it for a write to its own key would
// drop its record, and could send a message twice.
func repeatOnConflict[T any](ctx context.Context, statement func() (T, error)) (T, error) {
	wait := firstWait
	for try := 1; ; try++ {
		result, err := statement()
		if !isConflict(err) {
			return result, err
		}
		if try == maxTries {
			return result, fmt.Errorf("the statement conflicted with other transactions %d times: %w", maxTries, err)
		}
		select {
		case <-time.After(wait - rand.N(wait/2)):
		case <-ctx.Done():
			return result, ctx.Err()
		}
		wait = min(2*wait, maxWait)
	}
}

// isConflict reports whether the database undid a statement because of another transaction.
func isConflict(err error) bool {
	if err == nil {
		return false
	}
	// PostgreSQL's serialization failure, at the levels "repeatable read" and "serializable".
	var coded interface{ SQLState() string }
	if errors.As(err, &coded) {
		return coded.SQLState() == "40001"
	}
	// MySQL's deadlock is 1213, and MariaDB's conflict under snapshot isolation is 1020.
	// The driver's error has no method that gives the number, so it is read from the text.
	text := err.Error()
	return strings.Contains(text, "Error 1213") || strings.Contains(text, "Error 1020")
}
