package qwetty

import (
	"context"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/qwetty-go/qwetty/internal/walk"
)

// A Paginator walks a list in batches. Every item that is in the list from the
// start of the walk to its end is returned exactly once, or Next fails with
// [ErrListUnstable]. Items created meanwhile may be left out.
//
// A list that stands still costs one request for each 100 items, and one more.
// After a sign of change the walk also reads the list in the order of its ids, to
// find what it has missed. That costs about twice as much at most, and those items
// come out of turn. If no order was named, so may all after the first 1,000.
//
// A Paginator is not safe for concurrent use.
type Paginator[T any] struct {
	client *Client
	route  route
	params ListParams
	opts   []RequestOption

	list string // what a checkpoint belongs to
	walk *walk.Walk
	err  error // a bad argument
}

// Paginate walks any list endpoint, such as "/channels". Items are told apart
// by their "id" in the JSON, or else by their content, and are decoded as in
// [Client.Do].
func Paginate[T any](c *Client, path string, p ListParams, opts ...RequestOption) *Paginator[T] {
	return newPaginator[T](c, parseRoute("GET", path), p, opts)
}

func newPaginator[T any](c *Client, rt route, params ListParams, opts []RequestOption) *Paginator[T] {
	rt.walk = true
	p := &Paginator[T]{client: c, route: rt, params: params, opts: slices.Clone(opts)}
	cfg := walk.Config{Limit: walk.MaxLimit, Sort: params.Sort, KeepOrder: itemsInOrder(rt, params), AppendOnly: rt.appendOnly}
	if params.Limit > 0 {
		cfg.Limit = params.Limit
	}
	p.list, cfg.NoSweep, p.err = p.identify()
	p.walk = walk.New(cfg)
	return p
}

// itemsInOrder returns how many items a walk keeps in the list's order after a change.
func itemsInOrder(rt route, p ListParams) int {
	switch {
	case p.Sort == "id" && !strings.EqualFold(string(p.Order), string(OrderAsc)):
		return 0 // the sweep has that order too
	case p.Sort != "" || p.Order != "" || rt.appendOnly:
		return math.MaxInt
	default:
		return 1000 // for a loop that looks at the head and breaks
	}
}

// identify checks the arguments, and names the list apart from its paging. It
// also reports whether the caller's own query sets the order.
func (p *Paginator[T]) identify() (list string, queryHasOrder bool, err error) {
	if p.params.Page > 1 {
		return "", false, invalidf("a walk cannot start at Page %d without losing items; use Checkpoint and Resume", p.params.Page)
	}
	if _, err := p.params.values(); err != nil {
		return "", false, err
	}
	r, err := p.client.newListRequest(p.route, p.params.forPage(walk.Request{}), p.opts)
	if err != nil {
		return "", false, err
	}
	queryHasOrder = r.extraQuery.Has("sort") || r.extraQuery.Has("order") || r.route.query.Has("sort") || r.route.query.Has("order")
	return r.path + "?" + r.rawQuery, queryHasOrder, nil
}

// forPage returns the parameters for one page of a walk.
func (p ListParams) forPage(want walk.Request) ListParams {
	p.Page, p.Limit = want.Page, want.Limit
	switch want.Order {
	case walk.IDDescending:
		p.Sort, p.Order = "id", OrderDesc
	case walk.IDAscending:
		p.Sort, p.Order = "id", OrderAsc
	case walk.ListOrder:
	}
	return p
}

// More reports whether Next has more to do. It stays true after an error.
func (p *Paginator[T]) More() bool { return !p.walk.Done() }

// Next returns the next batch, which is empty only at the end of the walk. Each
// page is retried on its own. After an error, Next tries the same page again.
func (p *Paginator[T]) Next(ctx context.Context) ([]T, error) {
	if p.err != nil {
		return nil, p.err
	}
	for p.More() {
		if batch, err := p.step(ctx); err != nil || len(batch) > 0 {
			return batch, err
		}
	}
	return nil, nil
}

func (p *Paginator[T]) step(ctx context.Context) ([]T, error) {
	l, err := fetchList[T](ctx, p.client, p.route, p.params.forPage(p.walk.Want()), p.opts)
	if p.walk.Failed(statusOf(err)) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	_, fresh, err := walk.Take(p.walk, l)
	if err != nil {
		return nil, onRoute(p.route.name, err)
	}
	return walk.Values(fresh), nil
}

// statusOf returns the status that the server gave a page, or 0. The quota's 403 is not about the page.
func statusOf(err error) int {
	api := find[*APIError](err)
	if api == nil || isQuota(err) {
		return 0
	}
	return api.StatusCode
}

// Progress returns how many items have been returned, and how many the list
// has. The total is 0 while it is not known, and otherwise done never passes it.
func (p *Paginator[T]) Progress() (done, total int) { return p.walk.Progress() }

// Checkpoint returns the walk's place, after all that Next has returned. It is
// ASCII text of at most 4 KB, holds at most one id and no other data of an item,
// and opens in every later version of this SDK. Store it once the last batch is
// safely handled.
func (p *Paginator[T]) Checkpoint() string { return p.walk.Checkpoint(p.list) }

// Resume moves the walk to a checkpoint. Nothing is lost, even if the list has
// changed since, but items may be returned again. It refuses a checkpoint that
// is damaged, of a newer format, or from another list, search or order.
func (p *Paginator[T]) Resume(checkpoint string) error {
	if p.err != nil {
		return p.err
	}
	if err := p.walk.Resume(p.list, checkpoint); err != nil {
		return onRoute(p.route.name, err)
	}
	return nil
}

// all returns an iterator that starts a new walk each time it is ranged over.
func all[T any](ctx context.Context, start func() *Paginator[T]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for p := start(); p.More(); {
			batch, err := p.Next(ctx)
			if err != nil {
				var zero T
				yield(zero, err)
				return
			}
			for _, item := range batch {
				if !yield(item, nil) {
					return
				}
			}
		}
	}
}
