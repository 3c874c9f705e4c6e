package qwetty

import (
	"context"
	"net/url"
	"strconv"
	"strings"

	"github.com/qwetty-go/qwetty/internal/list"
	"github.com/qwetty-go/qwetty/internal/wire"
)

// Order is the direction of a sort.
type Order string

// The orders. The server's default is OrderDesc.
const (
	OrderAsc  Order = "asc"
	OrderDesc Order = "desc"
)

// ListParams selects from a list. Zero values are not sent.
type ListParams struct {
	// Page counts from 1. A crawl starts at the head, and refuses a later page.
	Page int
	// Limit is the page size, up to 100. For List the default is 10, and 20 for messages.
	// A crawl uses it only for its first page or, with a Sort other than id or createdAt, for the pages in that order.
	Limit int
	// Search matches names, email addresses and so on, in any case.
	Search string
	// Sort is the JSON name of a field, such as "createdAt".
	Sort  string
	Order Order
}

// A Page is one page of a list. The counts are 0 if the server gave none.
type Page[T any] struct {
	Items                          []T
	Page, Limit, Total, TotalPages int
}

func (p ListParams) values() (url.Values, error) {
	order := Order(strings.ToLower(string(p.Order)))
	switch {
	case p.Page < 0:
		return nil, invalidf("Page is %d; pages count from 1", p.Page)
	case p.Limit < 0 || p.Limit > list.MaxLimit:
		return nil, invalidf("Limit is %d; a page holds 1 to %d items", p.Limit, list.MaxLimit)
	case order != "" && order != OrderAsc && order != OrderDesc:
		return nil, invalidf("Order is %q; use OrderAsc or OrderDesc", p.Order)
	}
	v := url.Values{}
	set := func(name, value, zero string) {
		if value != zero {
			v.Set(name, value)
		}
	}
	set("page", strconv.Itoa(p.Page), "0")
	set("limit", strconv.Itoa(p.Limit), "0")
	set("search", p.Search, "")
	set("sort", p.Sort, "")
	set("order", string(order), "")
	return v, nil
}

func (s settings) newListRequest(rt route, p ListParams) (*request, error) {
	params, err := p.values()
	if err != nil {
		return nil, err
	}
	return s.newRequest(rt, params, nil)
}

// fetchList is readList as a call of its own.
func fetchList[T any](ctx context.Context, c *Client, rt route, p ListParams, opts []RequestOption) (wire.List[T], error) {
	return run(ctx, c, rt.name, opts, func(ctx context.Context, c call) (wire.List[T], error) { return readList[T](ctx, c, rt, p) })
}

// readList reads one page.
func readList[T any](ctx context.Context, c call, rt route, p ListParams) (l wire.List[T], _ error) {
	r, err := c.newListRequest(rt, p)
	if err != nil {
		return l, err
	}
	err = c.do(ctx, r, func(d *wire.Decoder, reply *wire.Reply) (err error) {
		l, err = wire.ReadList[T](d, reply)
		return err
	})
	return l, err
}

func fetchPage[T any](ctx context.Context, c *Client, rt route, p ListParams, opts []RequestOption) (*Page[T], error) {
	l, err := fetchList[T](ctx, c, rt, p, opts)
	if err != nil {
		return nil, err
	}
	page := &Page[T]{Items: l.Items}
	page.Page, _ = l.Meta("page")
	page.Limit, _ = l.Meta("limit")
	page.Total, _ = l.Meta("total")
	page.TotalPages, _ = l.Meta("totalPages")
	return page, nil
}
