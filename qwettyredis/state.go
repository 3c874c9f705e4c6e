package qwettyredis

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/qwetty-go/qwetty/internal/throttle"
)

const (
	// format is that of the stored JSON. Replicas of two releases run side by
	// side during a deployment, so a change must still read this one.
	format = 1
	// maxPauseKept bounds how long an absurd Retry-After keeps the key alive.
	maxPauseKept = 24 * time.Hour
)

type stored struct {
	Format int `json:"format"`
	throttle.State
}

// A change edits the state at Redis's time, and reports whether it must be saved.
type change func(s *throttle.State, now time.Time) (changed bool)

// A sharedState is a throttle.State in Redis. The rules run in this process, and
// the result is saved by compare-and-swap.
type sharedState struct {
	rdb  redis.Scripter
	key  string
	rate throttle.Rate
}

var (
	loadScript = redis.NewScript(`
		local now = redis.call('TIME')
		return {now[1], now[2], redis.call('GET', KEYS[1]) or ''}`)
	// go-redis may repeat a swap whose reply was lost. It then finds its own value,
	// which counts as success.
	swapScript = redis.NewScript(`
		local current = redis.call('GET', KEYS[1]) or ''
		if current ~= ARGV[1] and current ~= ARGV[2] then return 0 end
		redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3])
		return 1`)
)

// update applies c, and applies it again if another replica saved first.
func (s sharedState) update(c change) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	for {
		done, err := s.try(ctx, c)
		if err != nil {
			return fmt.Errorf("qwettyredis: %w", err)
		}
		if done {
			return nil
		}
	}
}

func (s sharedState) try(ctx context.Context, c change) (done bool, err error) {
	old, now, err := s.load(ctx)
	if err != nil {
		return false, err
	}
	state := stored{Format: format}
	if old != "" {
		err = json.Unmarshal([]byte(old), &state)
	}
	if err != nil || state.Format != format {
		return false, fmt.Errorf("the value of %s is damaged, or needs a newer version of this module", s.key)
	}
	changed := c(&state.State, now)
	if !changed {
		return true, nil
	}
	next, err := json.Marshal(state)
	if err != nil {
		return false, err
	}
	ttl := min(max(state.IdleAt(s.rate).Sub(now), s.rate.Per), maxPauseKept+2*s.rate.Per)
	return swapScript.Run(ctx, s.rdb, []string{s.key}, old, next, ttl.Milliseconds()+1).Bool()
}

func (s sharedState) load(ctx context.Context) (value string, now time.Time, err error) {
	reply, err := loadScript.Run(ctx, s.rdb, []string{s.key}).StringSlice()
	if err != nil {
		return "", now, err
	}
	seconds, err1 := strconv.ParseInt(reply[0], 10, 64)
	micros, err2 := strconv.ParseInt(reply[1], 10, 64)
	return reply[2], time.Unix(seconds, micros*1000).UTC(), errors.Join(err1, err2)
}
