package qwetty

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/qwetty-go/qwetty/internal/walk"
)

// A Paginator walks a list in batches. Every item that is in the list from the
// start of the walk to its end is returned exactly once, or Next fails with
// [ErrListUnstable]. Items created meanwhile may be left out.
//
// A list that stands still costs one request a page. One that changes is read
// in overlapping pages, which usually costs under three times that.
//
// A Paginator is not safe for concurrent use.
type Paginator[T any] struct {
	client *Client
	route  route
	params ListParams
	opts   []RequestOption

	list  string // what a checkpoint belongs to
	walk  *walk.Walk
	items itemReader
	err   error // a bad argument
}

// Paginate walks any list endpoint, such as "/channels". Items are told apart
// by their "id" in the JSON, or else by their content, and are decoded as in
// [Client.Do].
func Paginate[T any](c *Client, path string, p ListParams, opts ...RequestOption) *Paginator[T] {
	return newPaginator[T](c, parseRoute("GET", path), p, opts)
}

func newPaginator[T any](c *Client, rt route, params ListParams, opts []RequestOption) *Paginator[T] {
	rt.walk = true
	p := &Paginator[T]{client: c, route: rt, params: params, opts: slices.Clone(opts), items: itemReader{sort: params.Sort}}
	cfg := walk.Config{Limit: walk.MaxLimit, ByTime: params.Sort == "" || strings.HasSuffix(params.Sort, "At"), Log: rt.appendOnly}
	if params.Limit > 0 {
		cfg.Limit = params.Limit
	}
	p.walk = walk.New(cfg)
	p.list, p.err = p.identify()
	return p
}

// identify checks the arguments, and names the list apart from its paging.
func (p *Paginator[T]) identify() (string, error) {
	if p.params.Page > 1 {
		return "", invalidf("a walk cannot start at Page %d without losing items; use Checkpoint and Resume", p.params.Page)
	}
	if _, err := p.params.values(); err != nil {
		return "", err
	}
	r, err := p.request(walk.Request{})
	if err != nil {
		return "", err
	}
	return r.path + "?" + r.rawQuery, nil
}

func (p *Paginator[T]) request(want walk.Request) (*request, error) {
	params := p.params
	params.Page, params.Limit = want.Page, want.Limit
	return p.client.newListRequest(p.route, params, p.opts)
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
	want := p.walk.Want()
	params := p.params
	params.Page, params.Limit = want.Page, want.Limit
	l, err := fetchList[T](ctx, p.client, p.route, params, p.opts)
	if err != nil {
		return nil, err
	}
	page := walk.Page{Items: p.items.read(l.Entries, want.Offset()), Sent: l.Reply.SentAt, Date: l.Reply.Date()}
	page.Total, page.HasTotal = l.Meta("total")
	fresh, err := p.walk.Got(page)
	if err != nil {
		return nil, fmt.Errorf("qwetty: %s: %w", p.route.name, err)
	}
	for i, at := range fresh {
		l.Items[i] = l.Items[at]
	}
	return l.Items[:len(fresh)], nil
}

// Progress returns how many items have been returned, and how many the list
// has. The total is 0 until the server has given one.
func (p *Paginator[T]) Progress() (done, total int) { return p.walk.Progress() }

// Checkpoint returns the walk's place, after all that Next has returned. It is
// ASCII text of at most 4 KB, holds no item's data, and opens in every later
// version of this SDK. Store it once the last batch is safely handled.
func (p *Paginator[T]) Checkpoint() string { return p.walk.Checkpoint(p.list) }

// Resume moves the walk to a checkpoint. Nothing is lost, even if the list has
// changed since, but items may be returned again. It refuses a checkpoint that
// is damaged, of a newer format, or from another list, search or order.
func (p *Paginator[T]) Resume(checkpoint string) error {
	if p.err != nil {
		return p.err
	}
	if err := p.walk.Resume(p.list, checkpoint); err != nil {
		return fmt.Errorf("qwetty: %s: %w", p.route.name, err)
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
