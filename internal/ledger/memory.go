package ledger

import (
	"bytes"
	"context"
	"maps"
	"sync"
	"time"
)

// A Memory is a ledger in a map.
type Memory struct {
	mu      sync.Mutex
	values  map[string]expiring
	sweepAt int // the size at which expired values are next removed
}

type expiring struct {
	value   []byte
	expires time.Time
}

// NewMemory returns an empty ledger.
func NewMemory() *Memory { return &Memory{values: map[string]expiring{}} }

// Get implements qwetty.Ledger.
func (l *Memory) Get(_ context.Context, key string) ([]byte, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return bytes.Clone(l.get(key)), nil
}

// Swap implements qwetty.Ledger.
func (l *Memory) Swap(_ context.Context, key string, old, next []byte, keep time.Duration) (bool, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	current := l.get(key)
	if (current == nil) != (old == nil) || !bytes.Equal(current, old) {
		return false, nil
	}
	if next == nil {
		delete(l.values, key)
		return true, nil
	}
	now := time.Now()
	l.values[key] = expiring{value: bytes.Clone(next), expires: now.Add(keep)}
	if len(l.values) >= l.sweepAt {
		maps.DeleteFunc(l.values, func(_ string, e expiring) bool { return !e.expires.After(now) })
		l.sweepAt = 2 * len(l.values)
	}
	return true, nil
}

func (l *Memory) get(key string) []byte {
	e := l.values[key]
	if !e.expires.After(time.Now()) {
		return nil
	}
	return e.value
}
