package qwettyredis

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/qwetty-go/qwetty/webhook"
)

const (
	// lease is how long the claim of a replica that died blocks a delivery.
	lease = 30 * time.Second
	// handled is a stored value, and must not change. Any other value is a claim.
	handled = "handled"
	// writeTimeout limits each write that follows a claim.
	writeTimeout = time.Second
	// retryInterval is short, so that a write reaches a recovered Redis before
	// Qwetty's next delivery does.
	retryInterval = 250 * time.Millisecond
)

// NewStore returns a memory of webhook deliveries that all handlers with this
// name on this Redis share, so that one of them handles each delivery. With a
// [redis.Ring], [webhook.NewHandler] fails, and so does every claim.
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

// KEYS[1] is the delivery, and ARGV[2] a lifetime in milliseconds. KEYS[2] marks a
// claim as released: after a stall, Redis may get a claim later than its release.
var (
	// claimScript takes a free key or renews the caller's own, and returns its value.
	claimScript = redis.NewScript(`
		if redis.call('GET', KEYS[2]) then return 'released' end
		local current = redis.call('GET', KEYS[1]) or ARGV[1]
		if current == ARGV[1] then redis.call('SET', KEYS[1], current, 'PX', ARGV[2]) end
		return current`)
	rememberScript = redis.NewScript(`return redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])`)
	releaseScript  = redis.NewScript(`
		if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end
		return redis.call('SET', KEYS[2], '', 'PX', ARGV[2])`)
)

// Validate lets [webhook.NewHandler] fail at startup, and not at the first delivery.
func (s *store) Validate() error { return checkClient(s.rdb) }

func (s *store) Claim(ctx context.Context, id string, keep time.Duration) (func(bool) error, error) {
	if err := s.Validate(); err != nil {
		return nil, err
	}
	key, token := s.prefix+id, "claimed:"+rand.Text()
	// The braces put both keys in the same slot of a Redis Cluster.
	keys := []string{key, "qwetty:released:{" + key + "}:" + token}
	holder, err := runScript(ctx, s.rdb, claimScript, keys, token, lease.Milliseconds())

	ctx = context.WithoutCancel(ctx) // the claim outlives ctx, as a callback may
	release := func() error { return s.write(ctx, releaseScript, keys, token, lease) }
	remember := func() error { return s.write(ctx, rememberScript, keys, handled, keep) }
	switch {
	case err != nil:
		go retryFor(lease, release) // Redis may have taken the claim, or may take it later
		return nil, err
	case holder == handled:
		return nil, webhook.ErrHandled
	case holder != token:
		return nil, webhook.ErrClaimed
	}

	// A renewal that fails is ignored, as the next one may work.
	stopRenewing := every(lease/3, func() { _ = s.write(ctx, claimScript, keys, token, lease) })
	return func(isHandled bool) error {
		stopRenewing()
		write, limit := release, lease
		if isHandled {
			write, limit = remember, keep // retry for long: without this record, the callback could run again
		}
		err := write()
		if err != nil {
			go retryFor(limit, write)
		}
		return err
	}, nil
}

func (s *store) write(ctx context.Context, script *redis.Script, keys []string, value string, lifetime time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	_, err := runScript(ctx, s.rdb, script, keys, value, lifetime.Milliseconds())
	return err
}

// retryFor repeats a write until it works, the client is closed or limit has passed.
func retryFor(limit time.Duration, write func() error) {
	end := time.Now().Add(limit)
	for time.Now().Before(end) {
		err := write()
		if err == nil || errors.Is(err, redis.ErrClosed) {
			return
		}
		time.Sleep(retryInterval)
	}
}

// every runs f at intervals until stop is called.
func every(interval time.Duration, f func()) (stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		tick := time.Tick(interval)
		for {
			select {
			case <-tick:
				f()
			case <-ctx.Done():
				return
			}
		}
	}()
	return stop
}
