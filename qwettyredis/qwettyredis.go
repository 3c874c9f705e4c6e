// Package qwettyredis lets the replicas of a service share, through Redis, one
// rate limit, one memory of webhook deliveries and one ledger for SendOnce.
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
// the API key or a customer's data.
package qwettyredis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/qwetty-go/qwetty/internal/ledger"
)

// checkClient refuses a client that cannot keep a key in one place.
func checkClient(rdb redis.Scripter) error {
	// Only a Ring has this method. Asking for it also finds a type that embeds one.
	type ring interface{ SetAddrs(map[string]string) }
	switch rdb.(type) {
	case nil:
		return errors.New("qwettyredis: the Redis client is nil")
	case ring:
		return errors.New("qwettyredis: a redis.Ring is not supported: when a shard is down, it moves keys " +
			"to another shard that does not have their values; use a Client, a failover client or a ClusterClient")
	}
	return nil
}

// runScript returns a script's reply. It returns early if ctx ends, which go-redis
// does not do by default. Redis may then still run the script.
func runScript(ctx context.Context, rdb redis.Scripter, script *redis.Script, key string, args ...any) (reply []string, err error) {
	if err := cmp.Or(checkClient(rdb), ctx.Err()); err != nil {
		return nil, err
	}
	done := make(chan *redis.Cmd, 1)
	go func() { done <- script.Run(ctx, rdb, []string{"qwetty:" + key}, args...) }()
	select {
	case cmd := <-done:
		reply, err = cmd.StringSlice()
	case <-ctx.Done():
		err = ctx.Err()
	}
	switch {
	case errors.Is(err, redis.ErrClosed):
		return nil, fmt.Errorf("qwettyredis: %w: %w", ledger.ErrClosed, err)
	case err != nil:
		return nil, fmt.Errorf("qwettyredis: %w", err)
	}
	return reply, nil
}

// marked tells an empty value from an absent one, for a script.
func marked(value []byte) string {
	if value == nil {
		return ""
	}
	return ":" + string(value)
}

// lifetime is in milliseconds, rounded up. Redis refuses 0.
func lifetime(keep time.Duration) int64 {
	return max(keep+time.Millisecond-1, time.Millisecond).Milliseconds()
}
