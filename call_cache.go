package qwetty

import (
	"context"
	"fmt"

	"github.com/qwetty-go/qwetty/internal/cache"
	"github.com/qwetty-go/qwetty/internal/wire"
)

// sendCached is send behind the cache.
func (c call) sendCached(ctx context.Context, r *request, h handler) (reply *wire.Reply, attempts int, err error) {
	key := cache.Key{Path: r.path, Variant: fmt.Sprintf("%s %q", r.rawQuery, r.header)}
	shared, hit, waitErr := c.cache.Get(ctx, c.clock, key, r.policy, func() cache.Result {
		reply, attempts, err = c.send(ctx, r, h)
		if end := find[*callError](err); end != nil && end.stop != nil {
			return cache.Result{} // this call gave up for its own reasons, so those who wait must send for themselves
		}
		return cache.Result{Reply: reply, Err: cloneError(err)}
	})
	switch {
	case waitErr != nil:
		return nil, 0, &callError{route: r.route.name, stop: waitErr}
	case !hit:
		return reply, attempts, err
	case shared.Err != nil:
		return shared.Reply, 0, cloneError(shared.Err)
	default:
		return shared.Reply, 0, h.decode(&wire.Decoder{Models: models}, shared.Reply)
	}
}
