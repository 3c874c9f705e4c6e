package webhook

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/ledger"
)

// The states of a delivery, as the ledger stores them. A random token follows stateClaimed, so
// that a replica can tell its own claim from another's.
const (
	stateFree    = ""
	stateClaimed = "claimed:"
	stateHandled = "handled"
)

const (
	// lease is how long the claim of a replica that died blocks a delivery.
	lease = 30 * time.Second
	// writeTimeout limits each write that follows a claim. A release takes four
	// operations, and a slow ledger must have time for them all.
	writeTimeout = 5 * time.Second
	// A result that could not be stored is retried at an interval that grows between
	// these. It grows slowly, so that the result reaches a recovered ledger before
	// a repeat of its delivery does.
	minRetryInterval = 250 * time.Millisecond
	maxRetryInterval = 50 * time.Second
)

// NewStore returns a memory of deliveries that all handlers with this name in this ledger
// share, so that one of them handles each delivery, also after a restart.
//
// A claim is renewed while its callback runs. If the replica dies, the delivery can run again
// after 30 seconds. The replicas' clocks must agree within 20 seconds. While the ledger
// fails, handlers answer 503.
func NewStore(l qwetty.Ledger, name string) Store {
	_, isTimed := l.(ledger.Timed)
	return &ledgerStore{ledger: l, prefix: ledger.Key("delivery", name) + ":", isTimed: isTimed}
}

type ledgerStore struct {
	ledger  qwetty.Ledger
	prefix  string
	isTimed bool // the ledger expires values on time, so it stores the state without a deliveryRecord
}

// A deliveryRecord is a state and the time when it expires. The time is stored because a
// ledger may keep a value for longer than it was asked to.
type deliveryRecord struct {
	Format int       `json:"format"`
	State  string    `json:"state"`
	Until  time.Time `json:"until"`
}

// Validate lets [NewHandler] fail at startup, and not at the first delivery.
func (s *ledgerStore) Validate() error { return ledger.Validate(s.ledger) }

func (s *ledgerStore) Claim(ctx context.Context, id string, keep time.Duration) (func(bool) error, error) {
	if err := s.Validate(); err != nil {
		return nil, err
	}
	c := ledgerClaim{ledgerStore: s, key: s.prefix + id, state: stateClaimed + rand.Text()}
	triedToWrite, err := c.take(ctx)
	ctx = context.WithoutCancel(ctx) // the claim outlives ctx, as a callback may
	if triedToWrite && isTemporary(err) {
		// The ledger may have stored the claim, or may store it later. If this one release
		// fails, the lease ends the claim: retries for every delivery of an outage would
		// keep the ledger too busy to recover.
		go func() { _ = withTimeout(ctx, c.release) }()
	}
	if err != nil {
		return nil, err
	}
	renewing, stopRenewing := context.WithCancel(ctx)
	go c.renew(renewing)
	return func(isHandled bool) error {
		stopRenewing()
		write, limit := c.release, lease
		if isHandled { // retry for long: without this record, the callback could run again
			write, limit = func(ctx context.Context) error { return c.set(ctx, c.key, stateHandled, keep) }, keep
		}
		err := withTimeout(ctx, write)
		if isTemporary(err) {
			go retryFor(ctx, limit, write)
		}
		return err
	}, nil
}

// A ledgerClaim is one attempt to claim the delivery under key. Its state holds its token.
type ledgerClaim struct {
	*ledgerStore
	key, state string
}

// tombstone returns the key that marks a claim as released. A stalled ledger may store a claim
// after its release, and without the mark that claim would block the delivery for a whole
// lease.
func (c ledgerClaim) tombstone(state string) string { return c.key + ":" + state }

// take claims a free delivery, or renews this claim.
func (c ledgerClaim) take(ctx context.Context) (triedToWrite bool, err error) {
	err = c.update(ctx, c.key, func(state string) (string, time.Duration, error) {
		if err := c.checkFree(ctx, state); err != nil {
			return state, ledger.Unchanged, err
		}
		triedToWrite = true
		return c.state, lease, nil
	})
	return triedToWrite, err
}

// checkFree returns nil if this claim may replace the stored state.
func (c ledgerClaim) checkFree(ctx context.Context, state string) error {
	switch state {
	case stateFree, c.state:
		return nil
	case stateHandled:
		return ErrHandled
	}
	released, err := c.ledger.Get(ctx, c.tombstone(state))
	if err != nil {
		return ledger.Failed(err)
	}
	if released == nil {
		return ErrClaimed
	}
	return nil
}

func (c ledgerClaim) renew(ctx context.Context) {
	for tick := time.Tick(lease / 3); ; {
		select {
		case <-tick:
			err := withTimeout(ctx, func(ctx context.Context) error {
				_, err := c.take(ctx)
				return err
			})
			if errors.Is(err, ledger.ErrClosed) { // after any other error, the next renewal may work
				return
			}
		case <-ctx.Done():
			return
		}
	}
}

func (c ledgerClaim) release(ctx context.Context) error {
	if err := c.set(ctx, c.tombstone(c.state), stateHandled, 2*lease); err != nil {
		return err
	}
	return c.update(ctx, c.key, func(state string) (string, time.Duration, error) {
		if state != c.state {
			return state, ledger.Unchanged, nil
		}
		return stateFree, lease, nil
	})
}

func (s *ledgerStore) set(ctx context.Context, key, state string, keep time.Duration) error {
	return s.update(ctx, key, func(string) (string, time.Duration, error) { return state, keep, nil })
}

// update changes the state under key with ledger.Update, and does the decoding and encoding.
func (s *ledgerStore) update(ctx context.Context, key string, change func(string) (string, time.Duration, error)) error {
	return ledger.Update(ctx, s.ledger, key, func(old []byte) ([]byte, time.Duration, error) {
		state, err := s.decode(key, old)
		if err != nil {
			return nil, ledger.Unchanged, err
		}
		state, keep, err := change(state)
		switch {
		case err != nil, state == stateFree:
			return nil, keep, err
		case s.isTimed:
			return []byte(state), keep, nil
		}
		next, err := json.Marshal(deliveryRecord{Format: ledger.Format, State: state, Until: time.Now().UTC().Add(keep)})
		return next, keep, err
	})
}

func (s *ledgerStore) decode(key string, value []byte) (state string, err error) {
	r := deliveryRecord{State: string(value), Until: time.Now().Add(lease)}
	if !s.isTimed {
		r, err = ledger.Decode[deliveryRecord](key, value)
	}
	isKnown := r.State == stateHandled || strings.HasPrefix(r.State, stateClaimed)
	switch {
	case value == nil:
		return stateFree, nil
	case err != nil, !isKnown, r.Until.IsZero():
		return stateFree, ledger.Damaged(key)
	case time.Now().Before(r.Until):
		return r.State, nil
	default:
		return stateFree, nil
	}
}

func withTimeout(ctx context.Context, write func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return write(ctx)
}

// isTemporary reports whether err is a failure of the ledger that may pass.
func isTemporary(err error) bool {
	return errors.Is(err, ledger.ErrFailed) && !errors.Is(err, ledger.ErrClosed) && !errors.Is(err, ledger.ErrDamaged)
}

// retryFor repeats a failed write until it works, can never work, or limit has passed.
func retryFor(ctx context.Context, limit time.Duration, write func(context.Context) error) {
	start := time.Now()
	for time.Since(start) < limit {
		time.Sleep(min(minRetryInterval+time.Since(start)/1000, maxRetryInterval))
		if err := withTimeout(ctx, write); !isTemporary(err) {
			return
		}
	}
}
