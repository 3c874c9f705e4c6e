package qwetty

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/qwetty-go/qwetty/internal/walk"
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
	// Page counts from 1. A walk starts at the head, and refuses a later page.
	Page int
	// Limit is the page size, up to 100. The default is 20 for List, and 100
	// for a walk.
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
	case p.Limit < 0 || p.Limit > walk.MaxLimit:
		return nil, invalidf("Limit is %d; a page holds 1 to %d items", p.Limit, walk.MaxLimit)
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

func (c *caller) newListRequest(rt route, p ListParams, opts []RequestOption) (*request, error) {
	params, err := p.values()
	if err != nil {
		return nil, err
	}
	return c.newRequest(rt, params, opts)
}

// fetchPage calls a list endpoint once.
func fetchPage[T any](ctx context.Context, c *caller, rt route, p ListParams, opts []RequestOption) (*Page[T], error) {
	r, err := c.newListRequest(rt, p, opts)
	if err != nil {
		return nil, err
	}
	page := new(Page[T])
	r.decode = func(rep *reply) error {
		l, err := readListing[T](rep)
		*page = Page[T]{Items: l.items}
		page.Page, _ = l.count("page")
		page.Limit, _ = l.count("limit")
		page.Total, _ = l.count("total")
		page.TotalPages, _ = l.count("totalPages")
		return err
	}
	if err := c.run(ctx, r); err != nil {
		return nil, err
	}
	return page, nil
}

// A listing is the reply of a list endpoint.
type listing[T any] struct {
	entries []gjson.Result // as sent
	items   []T            // decoded, without the nulls
	meta    gjson.Result
}

func (l listing[T]) count(name string) (int, bool) { return wire.Count(l.meta.Get(name)) }

func readListing[T any](rep *reply) (listing[T], error) {
	e, err := rep.envelope()
	l := listing[T]{meta: e.meta}
	total, hasTotal := l.count("total")
	switch {
	case err != nil:
		return l, err
	case e.data.Raw == "null" && hasTotal && total == 0: // how some servers write an empty list
	case e.data.Type == gjson.Null:
		return l, errNoData
	case !e.data.IsArray():
		return l, errors.New("its data is not a list")
	}
	l.entries = e.data.Array()
	l.items = make([]T, 0, min(len(l.entries), walk.MaxLimit))
	for i, entry := range l.entries {
		if entry.Type == gjson.Null {
			continue
		}
		var zero T
		l.items = append(l.items, zero)
		if err := rep.decoder.Into(entry, &l.items[len(l.items)-1]); err != nil {
			return l, fmt.Errorf("item %d: %w", i+1, err)
		}
	}
	return l, nil
}
