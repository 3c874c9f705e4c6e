// Package qwettyredis lets the replicas of a service share, through Redis, one
// rate limit, one memory of webhook deliveries and one [qwetty.Ledger].
//
//	limiter := qwettyredis.NewLimiter(rdb, "shop", 60, time.Minute)
//	ledger := qwettyredis.NewLedger(rdb, "shop")
//	c, err := qwetty.NewClient(qwetty.WithLimiter(limiter), qwetty.WithLedger(ledger))
//
//	store := qwettyredis.NewStore(rdb, "shop")
//	h, err := webhook.NewHandler(secret, webhook.WithStore(store))
//
// It needs Redis 5 or later, and the commands EVAL, EVALSHA, GET, SET and DEL.
// The limiter also needs TIME. Set maxmemory-policy to noeviction: under any other
// policy, a full Redis forgets what was sent and handled. A [redis.Ring] is
// refused, as it forgets them too when a shard is down.
//
// Every key begins with "qwetty:" and expires when idle. No key or value holds
// the API key, a phone number or a message's text.
package qwettyredis

import (
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/webhook"
)

// NewLimiter is [qwetty.NewSharedLimiter] in Redis. Time is taken from Redis, so the
// replicas' clocks do not matter. The Redis user needs the commands EVAL, EVALSHA, TIME,
// GET and SET.
func NewLimiter(rdb redis.Scripter, name string, n int, per time.Duration) qwetty.Limiter {
	return qwetty.NewSharedLimiter(&bare{rdb: rdb, readsTime: true}, name, n, per)
}

// NewStore is [webhook.NewStore] in Redis. Claims end by Redis's clock, so the replicas'
// clocks do not matter.
func NewStore(rdb redis.Scripter, name string) webhook.Store {
	return webhook.NewStore(&bare{rdb: rdb}, name)
}
