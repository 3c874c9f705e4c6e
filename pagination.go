package qwetty

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/qwetty-go/qwetty/internal/list"
	"github.com/qwetty-go/qwetty/internal/wire"
)

// A Paginator crawls a list in batches. Every item that is in the list from the
// start of the crawl to its end is returned exactly once, or Next fails with
// [ErrListUnstable]. Items created meanwhile may be left out.
//
// A crawl costs about 1.2 requests for each 100 items. With no order named, only its first
// page comes in the server's order. A Sort other than id or createdAt costs twice as much,
// and items that changes have moved come last.
//
// A Paginator is not safe for concurrent use.
type Paginator[T any] struct {
	client *Client
	walk   *list.Walk[T]
	route  string
	name   string // of the list that a checkpoint belongs to
	err    error  // a bad argument
}

// Paginate crawls any list endpoint, such as "/channels", also one that is not paged. Items
// are told apart by their "id" in the JSON, or else by their content, and are decoded as
// in [Client.Do].
func Paginate[T any](c *Client, path string, p ListParams, opts ...RequestOption) *Paginator[T] {
	return newPaginator[T](c, parseRoute("GET", path), p, opts)
}

func newPaginator[T any](c *Client, rt route, params ListParams, opts []RequestOption) *Paginator[T] {
	p := &Paginator[T]{client: c, route: rt.name}
	cfg := list.Config{Plan: list.OnlyOwnOrder, Limit: params.Limit, IsChat: rt.name == listMessages.name}
	r, err := c.nameList(rt, params, opts)
	switch {
	case err != nil:
		p.err = err
	case r.hasOrderInQuery():
	case cfg.IsChat, params.Sort == "id", params.Sort == "createdAt":
		cfg.Plan = list.KeyOrder
		if params.Sort != "id" {
			cfg.Order = list.Sort{Field: "createdAt", Rising: strings.EqualFold(string(params.Order), string(OrderAsc))}
		}
	case params.Sort != "", params.Order != "":
		cfg.Plan = list.NamedOrder
	default:
		cfg.Plan = list.AnyOrder
	}
	if err == nil {
		p.name = r.path + "?" + r.rawQuery
	}
	p.walk = list.New(pagesOf[T](c, rt, params, opts), cfg)
	return p
}

// nameList checks the arguments of a crawl or a feed, and returns its request without the paging.
func (c *Client) nameList(rt route, p ListParams, opts []RequestOption) (*request, error) {
	if p.Page > 1 {
		return nil, invalidf("a crawl cannot start at Page %d without losing items; use Checkpoint and Resume", p.Page)
	}
	if _, err := p.values(); err != nil {
		return nil, err
	}
	s, err := c.defaults.with(opts)
	if err != nil {
		return nil, err
	}
	return s.newListRequest(rt, p.forPage(list.Request{}))
}

func (r *request) hasOrderInQuery() bool {
	return slices.ContainsFunc([]string{"sort", "order"}, func(name string) bool { return r.extraQuery.Has(name) || r.route.query.Has(name) })
}

// forPage returns the parameters for one page of a crawl.
func (p ListParams) forPage(want list.Request) ListParams {
	p.Page, p.Limit = want.Number, want.Limit
	if want.Sort.Field != "" {
		p.Sort, p.Order = want.Sort.Field, OrderDesc
	}
	if want.Sort.Rising {
		p.Order = OrderAsc
	}
	return p
}

// pagesOf makes each page a call of its own, at the priority of crawls.
func pagesOf[T any](c *Client, rt route, p ListParams, opts []RequestOption) list.Source[T] {
	rt.isCrawl, opts = true, slices.Clone(opts)
	return list.Source[T]{Status: statusOf, Fetch: func(ctx context.Context, want list.Request) (wire.List[T], error) {
		return fetchList[T](ctx, c, rt, p.forPage(want), opts)
	}}
}

// pagesWithin reads the pages within a call.
func pagesWithin[T any](c call, rt route) list.Source[T] {
	return list.Source[T]{Status: statusOf, Fetch: func(ctx context.Context, want list.Request) (wire.List[T], error) {
		return readList[T](ctx, c, rt, ListParams{}.forPage(want))
	}}
}

// statusOf returns the status that the server gave a page, or 0. A missing chat is not about the
// page, and neither is a proxy that cannot find the list at all.
func statusOf(err error) int {
	api := find[*APIError](err)
	if api == nil || api.chatIsGone || api.isFirstPage && isProxys404(err) {
		return 0
	}
	return api.StatusCode
}

// onRoute names the route in an error of a crawl or a feed. A call's own error does that already.
func onRoute(route string, err error) error {
	if err == nil || find[*callError](err) != nil || errors.Is(err, ErrValidation) {
		return err
	}
	return fmt.Errorf("qwetty: %s: %w", route, err)
}

// More reports whether Next has more to do. It stays true after an error.
func (p *Paginator[T]) More() bool { return p.walk.More() }

// Next returns the next batch, which is empty only at the end of the crawl. Each
// page is retried on its own. After an error, Next tries the same page again.
func (p *Paginator[T]) Next(ctx context.Context) ([]T, error) {
	if p.err != nil {
		return nil, p.err
	}
	batch, err := p.walk.Next(ctx)
	return batch, p.client.endListStep(ctx, p.route, p.name, !p.More(), err)
}

// Progress returns how many items have been returned, and how many the list
// has. The total is 0 while it is not known, and otherwise done never passes it.
func (p *Paginator[T]) Progress() (done, total int) { return p.walk.Progress() }

// Checkpoint returns the crawl's place, after all that Next has returned. It is
// ASCII text of at most 4 KB, holds at most one id and no other data of an item,
// and opens in every later version of this SDK. Store it once the last batch is
// safely handled.
func (p *Paginator[T]) Checkpoint() string { return p.walk.Checkpoint(p.name) }

// Resume moves the crawl to a checkpoint. Nothing is lost, even if the list has
// changed since, but items may be returned again. It refuses a checkpoint that
// is damaged, of a newer format, or from another list, search or order.
func (p *Paginator[T]) Resume(checkpoint string) error {
	if p.err != nil {
		return p.err
	}
	return onRoute(p.route, p.walk.Resume(p.name, checkpoint))
}

// all returns an iterator that starts a new crawl each time it is ranged over.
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
