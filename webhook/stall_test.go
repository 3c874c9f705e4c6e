package webhook_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qwetty-go/qwetty/webhook"
)

type storeFunc func(ctx context.Context, id string) (func(bool) error, error)

func (f storeFunc) Claim(ctx context.Context, id string, _ time.Duration) (func(bool) error, error) {
	return f(ctx, id)
}

// slowStore returns a store that ignores contexts. Its calls, of Claim and of
// finish, are numbered from 1, and each takes as long as delay says.
func slowStore(delay func(call int64) time.Duration) webhook.Option {
	var calls atomic.Int64
	var states sync.Map
	return webhook.WithStore(storeFunc(func(_ context.Context, id string) (func(bool) error, error) {
		time.Sleep(delay(calls.Add(1)))
		state, taken := states.LoadOrStore(id, webhook.ErrClaimed)
		if taken {
			return nil, state.(error)
		}
		return func(handled bool) error {
			time.Sleep(delay(calls.Add(1)))
			if handled {
				states.Store(id, webhook.ErrHandled)
			} else {
				states.Delete(id)
			}
			return nil
		}, nil
	}))
}

// A message makes four calls: it claims its delivery and its id, and finishes both.
func TestAStalledStoreDoesNotDelayTheReply(t *testing.T) {
	const slow, stall = 1400 * time.Millisecond, 8 * time.Second
	for name, c := range map[string]struct {
		delays map[int64]time.Duration
		status int
		within time.Duration
	}{
		"the first claim":            {map[int64]time.Duration{1: stall}, 503, 2 * time.Second},
		"from the second claim on":   {map[int64]time.Duration{2: stall, 3: stall, 4: stall}, 503, 2 * time.Second},
		"a slow claim, then a stall": {map[int64]time.Duration{1: slow, 2: stall, 3: stall}, 503, slow + 2*time.Second},
		"after the callback":         {map[int64]time.Duration{3: stall, 4: stall}, 200, 5 * time.Second},
		"slow before, stalled after": {map[int64]time.Duration{1: slow, 3: stall, 4: stall}, 200, 5 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var runs []string
				h := newHandler(t, slowStore(func(call int64) time.Duration { return c.delays[call] }))
				h.OnMessage(func(ctx context.Context, e webhook.MessageEvent) error {
					<-ctx.Done() // the slowest callback that is allowed
					runs = append(runs, e.Message.ID)
					return nil
				})
				wantStatusWithin(t, h, message, c.status, c.within)
				time.Sleep(2 * stall)
				wantStatus(t, h, message, 200) // so no claim was left behind
				wantRuns(t, runs, "m1")
			})
		})
	}
}

func TestAStallAtAnyPointOfAListLosesAndRepeatsNothing(t *testing.T) {
	const body = `{"event":"message","data":[{"id":"a"},{"id":"b"},{"id":"c"}]}`
	for first := int64(1); first <= 8; first++ {
		t.Run(fmt.Sprint("from call ", first), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				h := newHandler(t, slowStore(func(call int64) time.Duration {
					if call < first {
						return 0
					}
					return time.Until(start.Add(8 * time.Second))
				}))
				got := recordMessages(h)
				status := post(h, signed(secret, body), body).Code
				if took := time.Since(start); took >= 5*time.Second || (status == 200) != (len(*got) == 3) {
					t.Errorf("status %d after %v and the runs %v, want a reply within 5s, and 200 only if all ran", status, took, *got)
				}
				time.Sleep(9 * time.Second)
				wantStatus(t, h, body, 200)
				wantRuns(t, *got, "a", "b", "c")
			})
		})
	}
}

func TestAStoreMayUseTheClaimsContextToFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var finished atomic.Int64
		h := newHandler(t, webhook.WithStore(storeFunc(func(ctx context.Context, _ string) (func(bool) error, error) {
			return func(bool) error {
				time.Sleep(time.Second)
				if ctx.Err() == nil {
					finished.Add(1)
				}
				return ctx.Err()
			}, nil
		})))
		h.OnMessage(func(ctx context.Context, _ webhook.MessageEvent) error {
			<-ctx.Done()
			return nil
		})
		wantStatus(t, h, message, 200)
		time.Sleep(time.Minute)
		if got := finished.Load(); got != 2 {
			t.Errorf("%d claims finished with a live context, want 2", got)
		}
	})
}

func TestNothingRunsWhileTheStoreIsDown(t *testing.T) {
	for name, store := range map[string]storeFunc{
		"an error": func(context.Context, string) (func(bool) error, error) { return nil, errors.New("down") },
		"a panic":  func(context.Context, string) (func(bool) error, error) { panic("down") },
		"no answer until its context ends": func(ctx context.Context, _ string) (func(bool) error, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h := newHandler(t, webhook.WithStore(store))
				got := record(h)
				wantStatusWithin(t, h, message, 503, 2*time.Second)
				wantRuns(t, *got)
			})
		})
	}
}
