package qwetty

import (
	"context"
	"math"
	"time"

	"github.com/qwetty-go/qwetty/internal/ledger"
	"github.com/qwetty-go/qwetty/internal/throttle"
)

// maxPauseKept bounds how long an absurd Retry-After keeps a limiter's record alive.
const maxPauseKept = 24 * time.Hour

// NewSharedLimiter returns a limit of n requests in any span of per. All limiters with this
// name in this ledger share it, also across restarts. Give each API key a name of its own.
//
// It uses the clocks of the processes. If one clock is behind the others, the limiter adds the
// difference. If a process dies during a request, its slot comes free after the attempt timeout
// plus a window. While the ledger fails, or leaves one operation unanswered for a second, each
// client paces by itself and logs that.
func NewSharedLimiter(l Ledger, name string, n int, per time.Duration) Limiter {
	return &ledgerLimiter{
		rate:   throttle.Rate{N: n, Per: per},
		record: ledger.Batcher[limitRecord]{Ledger: l, Key: ledger.Key("limit", name)},
		lead:   math.MinInt64,
	}
}

type limitRecord struct {
	Format int `json:"format"`
	throttle.State
	// Latest is the latest time of any caller.
	Latest time.Time `json:"latest,omitzero"`
}

type ledgerLimiter struct {
	rate   throttle.Rate
	record ledger.Batcher[limitRecord]
	// lead is how far the callers' clock is ahead of the machine's, as the mock's clock can be.
	// lag is how far it is behind the clocks of other processes. They need no lock, because
	// only changes to the record use them, and the Batcher runs those one at a time.
	lead, lag time.Duration
}

// Validate lets [NewClient] fail at startup.
func (l *ledgerLimiter) Validate() error { return ledger.Validate(l.record.Ledger) }

func (l *ledgerLimiter) Rate() (int, time.Duration) { return l.rate.N, l.rate.Per }

func (l *ledgerLimiter) Take(ctx context.Context, r SlotRequest) (SlotGrant, error) {
	var g throttle.Grant
	err := l.update(ctx, r.Now, func(s *throttle.State, now time.Time) bool {
		request := throttle.Request(r)
		request.Now = now
		g = s.Take(l.rate, request)
		return g.Wait <= 0 || r.Client != 0 // a refusal changes the client's ticket
	})
	if err == nil {
		return SlotGrant(g), nil
	}
	if ctx.Err() != nil { // the batch may still take the slot, so give it back
		_ = l.Done(ctx, SlotOutcome{ID: r.ID, Now: r.Now, Unused: true})
	}
	return SlotGrant{}, err
}

func (l *ledgerLimiter) Done(ctx context.Context, o SlotOutcome) error {
	return l.update(ctx, o.Now, func(s *throttle.State, now time.Time) bool {
		o.Now = now
		s.Done(l.rate, throttle.Outcome(o))
		return true
	})
}

func (l *ledgerLimiter) update(ctx context.Context, callersTime time.Time, change func(*throttle.State, time.Time) (changed bool)) error {
	if err := l.Validate(); err != nil {
		return err
	}
	lead := time.Until(callersTime.Round(0))
	return l.record.Do(ctx, func(r *limitRecord) (keep time.Duration) {
		// After the caller has gone, the mock's clock may skip, and lead would be out of date.
		if ctx.Err() == nil {
			l.compareClocks(lead, r.Latest)
		}
		now := l.advance(r, callersTime)
		if !change(&r.State, now) {
			return ledger.Unchanged
		}
		return min(max(r.IdleAt(l.rate).Sub(now), l.rate.Per), maxPauseKept+2*l.rate.Per)
	})
}

// compareClocks updates lead and lag. It compares the record's latest time with the present,
// and not with the time when the caller began to wait. If that wait counted as lag, the
// processes would keep pushing each other's clocks ahead.
func (l *ledgerLimiter) compareClocks(lead time.Duration, latest time.Time) {
	l.lead = max(l.lead, lead)
	l.lag = max(l.lag, latest.Sub(time.Now().Add(l.lead)))
}

// advance returns the time at which a change applies: the ledger's own, if it has a clock.
// Otherwise it is the latest time of any caller, so that it never runs backwards.
func (l *ledgerLimiter) advance(r *limitRecord, callersTime time.Time) time.Time {
	if timed, ok := l.record.Ledger.(ledger.Timed); ok {
		return timed.TimeOfLastGet()
	}
	if now := callersTime.UTC().Add(l.lag); now.After(r.Latest) {
		r.Latest = now
	}
	return r.Latest
}
