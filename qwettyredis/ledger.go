package qwettyredis

import (
	"bytes"
	"context"
	"crypto/rand"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/ledger"
)

// NewLedger returns a ledger that all clients with this name on this Redis
// share. With a [redis.Ring], every call fails.
//
// A write that Redis loses can cause a duplicate message. So set appendonly to
// yes, appendfsync to always and maxmemory-policy to noeviction. A failover can
// still lose the latest writes, as Redis replicates them after it confirms them.
func NewLedger(rdb redis.Scripter, name string) qwetty.Ledger {
	return &redisLedger{values: bare{rdb: rdb, header: "1:[^:]*:"}, prefix: ledger.Key("ledger", name) + ":"}
}

// A redisLedger stores "1:<swap id>:<value>", where 1 is the format. go-redis may run a
// script again after a lost reply: the swap id lets the second run see that the
// first one worked.
type redisLedger struct {
	values bare
	prefix string
}

// Validate lets [qwetty.NewClient] fail at startup.
func (l *redisLedger) Validate() error { return l.values.Validate() }

func (l *redisLedger) Get(ctx context.Context, key string) ([]byte, error) {
	record, err := l.values.Get(ctx, l.prefix+key)
	if record == nil {
		return nil, err
	}
	parts := bytes.SplitN(record, []byte(":"), 3)
	if len(parts) != 3 || string(parts[0]) != "1" {
		return nil, ledger.Damaged(key)
	}
	return parts[2], nil
}

func (l *redisLedger) Swap(ctx context.Context, key string, old, next []byte, keep time.Duration) (bool, error) {
	if next != nil {
		next = []byte("1:" + rand.Text() + marked(next))
	}
	return l.values.Swap(ctx, l.prefix+key, old, next, keep)
}
