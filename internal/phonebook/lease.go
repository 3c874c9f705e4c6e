package phonebook

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"time"

	"github.com/qwetty-go/qwetty/internal/ledger"
)

const (
	// leaseTime outlasts a wait for a slot. After a crash, other processes wait so long.
	leaseTime = 70 * time.Second
	// pollEvery is how often a process that waits looks for the lease, and for a newer copy.
	pollEvery = time.Second
	// releaseTimeout bounds giving the lease back, whose caller may have gone.
	releaseTimeout = time.Second
)

// A lease lets one process crawl while the others wait for its copy. If all of them crawled,
// they would share the rate limit and read the same pages. No answer depends on the lease.
type lease struct {
	ledger ledger.Ledger
	key    string
	stored []byte // nil unless this process holds it
	until  time.Time
}

type leaseRecord struct {
	Format int       `json:"format"`
	Nonce  string    `json:"nonce"`
	Until  time.Time `json:"until"`
}

// isFresh reports whether this process holds the lease, and need not renew it yet.
func (l *lease) isFresh(now time.Time) bool {
	return l.stored != nil && l.until.Sub(now) > leaseTime/2
}

// take takes or renews the lease, and reports whether it did.
func (l *lease) take(ctx context.Context, now time.Time) (bool, error) {
	old, err := l.ledger.Get(ctx, l.key)
	if err != nil {
		return false, err
	}
	var other leaseRecord
	isAnothers := string(old) != string(l.stored) && json.Unmarshal(old, &other) == nil
	l.stored = nil
	// A lease that ends much too late is from a process whose clock is wrong.
	if left := other.Until.Sub(now); isAnothers && left > 0 && left < 2*leaseTime {
		return false, nil
	}
	l.until = now.Add(leaseTime)
	next, _ := json.Marshal(leaseRecord{Format: copyFormat, Nonce: rand.Text(), Until: l.until.UTC()}) // it has no type that can fail
	swapped, err := l.ledger.Swap(ctx, l.key, old, next, leaseTime)
	if swapped {
		l.stored = next
	}
	return swapped, err
}

func (l *lease) release(ctx context.Context) {
	if l.stored == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	_, _ = l.ledger.Swap(ctx, l.key, l.stored, nil, leaseTime) // if this fails, it expires
	l.stored = nil
}
