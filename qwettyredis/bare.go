package qwettyredis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/qwetty-go/qwetty/internal/ledger"
)

// A bare ledger stores each value as it is, under "qwetty:" and its key. The limiter and
// the webhook store use it directly, and redisLedger adds a header to its values.
type bare struct {
	rdb       redis.Scripter
	header    string // a Lua pattern for the start of a value, which a swap does not compare
	readsTime bool   // set only for the limiter, which makes one call at a time, so lastGet needs no lock
	lastGet   time.Time
}

// In the scripts' arguments and replies, a value begins with ":", and "" means that the key
// is absent. Otherwise an empty value would look like an absent one.
var (
	// Reading is a script too, because a plain GET may go to a replica that is behind.
	getScript = redis.NewScript(`
		local value = redis.call('GET', KEYS[1])
		local now = {'0', '0'}
		if ARGV[1] == '1' then now = redis.call('TIME') end
		return {value and ':' .. value or '', now[1], now[2]}`)
	// go-redis may repeat a swap whose reply was lost. It then finds its own value,
	// which counts as success.
	swapScript = redis.NewScript(`
		local stored = redis.call('GET', KEYS[1])
		local value = stored and ':' .. string.gsub(stored, '^' .. ARGV[4], '', 1) or ''
		local isRepeat = stored and ':' .. stored == ARGV[2]
		if value ~= ARGV[1] and not isRepeat then return {'differs'} end
		if ARGV[2] == '' then
			redis.call('DEL', KEYS[1])
		else
			redis.call('SET', KEYS[1], string.sub(ARGV[2], 2), 'PX', ARGV[3])
		end
		return {'swapped'}`)
)

// TimeOfLastGet implements ledger.Timed.
func (b *bare) TimeOfLastGet() time.Time { return b.lastGet }

func (b *bare) Get(ctx context.Context, key string) ([]byte, error) {
	reply, err := b.run(ctx, getScript, key, b.readsTime)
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
	reply, err := b.run(ctx, swapScript, key, marked(old), marked(next), lifetime(keep), b.header)
	return err == nil && reply[0] == "swapped", err
}

// Validate lets NewClient and NewHandler refuse a client that cannot keep a key in one place.
func (b *bare) Validate() error {
	// Only a redis.Ring has this method. A test for the method also finds a type that embeds a Ring.
	type ring interface{ SetAddrs(map[string]string) }
	switch b.rdb.(type) {
	case nil:
		return errors.New("qwettyredis: the Redis client is nil")
	case ring:
		return errors.New("qwettyredis: a redis.Ring is not supported: when a shard is down, it moves keys " +
			"to another shard that does not have their values; use a Client, a failover client or a ClusterClient")
	}
	return nil
}

// run returns a script's reply. It returns early if ctx ends, which go-redis
// does not do by default. Redis may then still run the script.
func (b *bare) run(ctx context.Context, script *redis.Script, key string, args ...any) (reply []string, err error) {
	if err := cmp.Or(b.Validate(), ctx.Err()); err != nil {
		return nil, err
	}
	done := make(chan *redis.Cmd, 1)
	go func() { done <- script.Run(ctx, b.rdb, []string{"qwetty:" + key}, args...) }()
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

// marked returns a value as the scripts take it: after a ":", or "" if it is absent.
func marked(value []byte) string {
	if value == nil {
		return ""
	}
	return ":" + string(value)
}

// lifetime returns keep in milliseconds, rounded up. It is at least 1, because Redis refuses 0.
func lifetime(keep time.Duration) int64 {
	return max(keep+time.Millisecond-1, time.Millisecond).Milliseconds()
}
