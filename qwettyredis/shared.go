package qwettyredis

import (
	"context"
	"errors"
	"strconv"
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

// A bare ledger stores values as they are, under the keys of version 0.2.
type bare struct {
	rdb       redis.Scripter
	readsTime bool // only the limiter does, and it makes one call at a time
	lastGet   time.Time
}

// The scripts put ":" before a value, and take "" for an absent one.
var (
	bareGetScript = redis.NewScript(`
		local value = redis.call('GET', KEYS[1])
		local now = {'0', '0'}
		if ARGV[1] == '1' then now = redis.call('TIME') end
		return {value and ':' .. value or '', now[1], now[2]}`)
	// go-redis may repeat a swap whose reply was lost. It then finds its own value,
	// which counts as success.
	bareSwapScript = redis.NewScript(`
		local value = redis.call('GET', KEYS[1])
		value = value and ':' .. value or ''
		if value ~= ARGV[1] and value ~= ARGV[2] then return {'differs'} end
		if ARGV[2] == '' then
			redis.call('DEL', KEYS[1])
		else
			redis.call('SET', KEYS[1], string.sub(ARGV[2], 2), 'PX', ARGV[3])
		end
		return {'swapped'}`)
)

// Validate lets NewClient and NewHandler fail at startup.
func (b *bare) Validate() error { return checkClient(b.rdb) }

// TimeOfLastGet implements ledger.Timed.
func (b *bare) TimeOfLastGet() time.Time { return b.lastGet }

func (b *bare) Get(ctx context.Context, key string) ([]byte, error) {
	reply, err := runScript(ctx, b.rdb, bareGetScript, key, b.readsTime)
	if err != nil {
		return nil, err
	}
	if b.readsTime {
		seconds, err1 := strconv.ParseInt(reply[1], 10, 64)
		micros, err2 := strconv.ParseInt(reply[2], 10, 64)
		b.lastGet, err = time.Unix(seconds, micros*1000).UTC(), errors.Join(err1, err2)
	}
	if reply[0] == "" {
		return nil, err
	}
	return []byte(reply[0][1:]), err
}

func (b *bare) Swap(ctx context.Context, key string, old, next []byte, keep time.Duration) (bool, error) {
	reply, err := runScript(ctx, b.rdb, bareSwapScript, key, marked(old), marked(next), lifetime(keep))
	return err == nil && reply[0] == "swapped", err
}
