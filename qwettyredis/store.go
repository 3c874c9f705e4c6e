package qwettyredis

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/qwetty-go/qwetty/webhook"
)

const (
	// lease is how long the claim of a replica that died blocks a delivery.
	lease = 30 * time.Second
	// handled is a stored value, and must not change. Any other is a claim.
	handled = "handled"
	// insistEvery is short, to beat a repeated delivery when Redis comes back.
	insistEvery = 250 * time.Millisecond
)

// NewStore returns a memory of webhook deliveries that all handlers with this
// name on this Redis share, so that one of them handles each delivery.
//
// A claim is renewed while its callback runs. If the replica dies, the delivery
// can run again after 30 seconds. While Redis is down, handlers answer 503.
func NewStore(rdb redis.Scripter, name string) webhook.Store {
	return &store{rdb: rdb, prefix: keyFor("delivery", name) + ":"}
}

type store struct {
	rdb    redis.Scripter
	prefix string
}

var (
	// claimScript takes a free key or renews the caller's own, and returns its value.
	claimScript = redis.NewScript(`
		local current = redis.call('GET', KEYS[1]) or ARGV[1]
		if current == ARGV[1] then redis.call('SET', KEYS[1], current, 'PX', ARGV[2]) end
		return current`)
	keepScript    = redis.NewScript(`return redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])`)
	releaseScript = redis.NewScript(`
		if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end
		return 1`)
)

func (s *store) Claim(ctx context.Context, id string, keep time.Duration) (func(bool) error, error) {
	keys, token := []string{s.prefix + id}, "claimed:"+rand.Text()
	claim := func(ctx context.Context) (string, error) {
		return claimScript.Run(ctx, s.rdb, keys, token, lease.Milliseconds()).Text()
	}
	switch holder, err := claim(ctx); {
	case err != nil:
		return nil, fmt.Errorf("qwettyredis: %w", err)
	case holder == handled:
		return nil, webhook.ErrHandled
	case holder != token:
		return nil, webhook.ErrClaimed
	}

	// The claim outlives ctx, as a callback may.
	ctx = context.WithoutCancel(ctx)
	stop := every(lease/3, func() { _, _ = claim(ctx) }) // the next renewal may work
	return func(done bool) error {
		if stop(); !done {
			return s.run(ctx, releaseScript, keys, token)
		}
		remember := func() error { return s.run(ctx, keepScript, keys, handled, keep.Milliseconds()) }
		err := remember()
		if err != nil {
			go insist(remember, keep) // or the claim would lapse, and the callback run again
		}
		return err
	}, nil
}

func (s *store) run(ctx context.Context, script *redis.Script, keys []string, args ...any) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return script.Run(ctx, s.rdb, keys, args...).Err()
}

// insist repeats a write until it works, the client is closed or limit has passed.
func insist(write func() error, limit time.Duration) {
	for end := time.Now().Add(limit); time.Now().Before(end); {
		time.Sleep(insistEvery)
		if err := write(); err == nil || errors.Is(err, redis.ErrClosed) {
			return
		}
	}
}

// every runs f at intervals. Once stop has returned, f is not running.
func every(interval time.Duration, f func()) (stop func()) {
	quit := make(chan struct{})
	go func() {
		for tick := time.Tick(interval); ; {
			select {
			case <-tick:
				f()
			case <-quit:
				return
			}
		}
	}()
	return func() { quit <- struct{}{} }
}
