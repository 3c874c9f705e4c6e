package webhook

import (
	"context"
	"errors"
	"sync"
	"time"
)

// A Store remembers which deliveries have been handled. [NewStore] returns one
// that replicas can share.
type Store interface {
	// Claim locks an id for the caller, or fails with ErrHandled or ErrClaimed. The
	// caller calls finish once. If handled is true, the id is remembered for keep;
	// if not, it is unlocked.
	//
	// An id is 64 hex digits. A handler claims one for the delivery and, while it
	// holds that, one for each message or list item in it. It cancels ctx when it
	// stops waiting for Claim, or else when finish has returned.
	Claim(ctx context.Context, id string, keep time.Duration) (finish func(handled bool) error, err error)
}

// A [Store] refuses a claim with one of these.
var (
	ErrHandled = errors.New("webhook: the delivery has been handled")
	ErrClaimed = errors.New("webhook: the delivery is being handled")
)

// maxRemembered is the most ids that a memoryStore keeps, which takes about 45 MB. Past that,
// it forgets the oldest. A message takes two ids: its own, and its delivery's.
const maxRemembered = 200_000

type memoryStore struct {
	mu      sync.Mutex
	states  map[string]error // ErrClaimed or ErrHandled
	handled []remembered     // oldest first
}

type remembered struct {
	id    string
	until time.Time
}

func newMemoryStore() *memoryStore { return &memoryStore{states: map[string]error{}} }

func (s *memoryStore) Claim(_ context.Context, id string, keep time.Duration) (func(bool) error, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	for len(s.handled) > 0 && (len(s.handled) > maxRemembered || now.After(s.handled[0].until)) {
		delete(s.states, s.handled[0].id)
		s.handled = s.handled[1:]
	}
	if err := s.states[id]; err != nil {
		return nil, err
	}
	s.states[id] = ErrClaimed
	return func(handled bool) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		if !handled {
			delete(s.states, id)
			return nil
		}
		s.states[id] = ErrHandled
		s.handled = append(s.handled, remembered{id, time.Now().Add(keep)})
		return nil
	}, nil
}
