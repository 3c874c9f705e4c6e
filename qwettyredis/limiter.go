package qwettyredis

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/throttle"
)

// timeout is how long a call waits for Redis before the client paces alone.
const timeout = time.Second

// NewLimiter returns a limit of n requests in any span of per. All limiters with
// this name on this Redis share it, with the pause after a 429 and the room that
// walks leave, and their clients take turns. Give each API key a name of its own.
//
// Time is taken from Redis, so the replicas' clocks do not matter. A slot whose
// holder died frees itself after the attempt timeout plus a window. While Redis
// is down, each client paces by itself and logs it.
//
// The Redis user needs the commands EVAL, EVALSHA, TIME, GET and SET.
func NewLimiter(rdb redis.Scripter, name string, n int, per time.Duration) qwetty.Limiter {
	return &limiter{state: sharedState{rdb: rdb, key: keyFor("limit", name), rate: throttle.Rate{N: n, Per: per}}}
}

// A limiter sends the changes of one process in batches, so that they do not
// conflict with each other.
type limiter struct {
	state sharedState

	mu       sync.Mutex
	pending  []*job
	flushing bool
}

// A job is a change that waits for the next batch.
type job struct {
	change change
	done   chan error
}

// Validate lets [qwetty.NewClient] fail at startup.
func (l *limiter) Validate() error { return checkClient(l.state.rdb) }

func (l *limiter) Rate() (int, time.Duration) { return l.state.rate.N, l.state.rate.Per }

func (l *limiter) Take(ctx context.Context, r qwetty.SlotRequest) (qwetty.SlotGrant, error) {
	var g throttle.Grant
	id := r.ID
	saved := l.submit(func(s *throttle.State, now time.Time) bool {
		r.Now = now
		g = s.Take(l.state.rate, throttle.Request(r))
		return g.Wait <= 0 || r.Client != 0 // a refusal changes the client's ticket
	})
	err := await(ctx, saved)
	if err == nil {
		return qwetty.SlotGrant(g), nil
	}
	if ctx.Err() != nil {
		// The slot may yet be granted, and nobody would use it.
		l.submit(func(s *throttle.State, _ time.Time) bool {
			s.Done(l.state.rate, throttle.Outcome{ID: id, Unused: true})
			return true
		})
	}
	return qwetty.SlotGrant{}, err
}

func (l *limiter) Done(ctx context.Context, o qwetty.SlotOutcome) error {
	saved := l.submit(func(s *throttle.State, now time.Time) bool {
		o.Now = now
		s.Done(l.state.rate, throttle.Outcome(o))
		return true
	})
	return await(ctx, saved)
}

func (l *limiter) submit(c change) <-chan error {
	j := &job{change: c, done: make(chan error, 1)}
	if err := l.Validate(); err != nil {
		j.done <- err
		return j.done
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pending = append(l.pending, j)
	if !l.flushing {
		l.flushing = true
		go l.flush()
	}
	return j.done
}

// await does not rely on go-redis to give up: by default it ignores deadlines.
func await(ctx context.Context, done <-chan error) error {
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-timer.C:
		return fmt.Errorf("qwettyredis: no answer within %v", timeout)
	}
}

// flush sends batches until none is left. At most one runs at a time.
func (l *limiter) flush() {
	for {
		jobs := l.nextBatch()
		if len(jobs) == 0 {
			return
		}
		err := l.state.update(func(s *throttle.State, now time.Time) (changed bool) {
			for _, j := range jobs {
				jobChanged := j.change(s, now)
				changed = changed || jobChanged
			}
			return changed
		})
		for _, j := range jobs {
			j.done <- err
		}
	}
}

func (l *limiter) nextBatch() (jobs []*job) {
	l.mu.Lock()
	defer l.mu.Unlock()
	jobs, l.pending = l.pending, nil
	l.flushing = len(jobs) > 0
	return jobs
}
