package qwetty

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"strings"

	"github.com/qwetty-go/qwetty/internal/throttle"
	"github.com/qwetty-go/qwetty/internal/wire"
)

// models are the types that are decoded tolerantly. Add a new model here.
var models = wire.NewModels(
	reflect.TypeFor[Channel](),
	reflect.TypeFor[Chat](),
	reflect.TypeFor[Contact](),
	reflect.TypeFor[Message](),
	reflect.TypeFor[Template](),
)

// fetch calls an endpoint that returns one object.
func fetch[T any](ctx context.Context, c *Client, rt route, body any, opts []RequestOption) (*T, error) {
	return run(ctx, c, rt.name, opts, func(ctx context.Context, c call) (*T, error) {
		out := new(T)
		if err := c.fetchInto(ctx, rt, body, out); err != nil {
			return nil, err
		}
		return out, nil
	})
}

func (c call) fetchInto(ctx context.Context, rt route, body, out any) error {
	r, err := c.newRequest(rt, nil, body)
	if err != nil {
		return err
	}
	return c.do(ctx, r, func(d *wire.Decoder, reply *wire.Reply) error { return d.Data(reply, out) })
}

// do sends a request, or takes its reply from the cache.
func (c call) do(ctx context.Context, r *request, decode func(*wire.Decoder, *wire.Reply) error) error {
	c.history.first = cmp.Or(c.history.first, r)
	send := c.send
	if c.cache != nil && r.route.cacheable && !r.route.isCrawl {
		send = c.sendCached
	}
	reply, attempts, err := send(ctx, r, handler{decode: decode})
	r.storeResponse(reply, attempts)
	return err
}

// A route is an endpoint. Each is declared once, beside its model.
type route struct {
	// name is the method and the path's template, as in "GET /chats/{id}". Logs
	// and errors show it, so it holds nobody's data.
	name string
	// cacheable lets WithCache keep its replies.
	cacheable bool

	ids     []string   // for the {id} parts of name
	query   url.Values // that the caller wrote into a path
	isCrawl bool       // the request is a page of a crawl or of a feed
	// isShared marks a page that other calls may be waiting for, so it must not queue behind a campaign.
	isShared bool
	err      error // why the route cannot be called
}

// with returns the route with its ids filled in.
func (rt route) with(ids ...string) route {
	rt.ids = ids
	return rt
}

// fresh returns the route for a read that WithCache must not answer.
func (rt route) fresh() route {
	rt.cacheable = false
	return rt
}

// parseRoute checks a path that the caller wrote.
func parseRoute(method, path string) route {
	if method == "" || strings.ContainsFunc(method, func(r rune) bool { return r < 'A' || r > 'Z' }) {
		return route{name: "invalid", err: invalidf("the method must be a word such as GET or POST")}
	}
	p, err := wire.ParsePath(path)
	if err != nil {
		return route{name: "invalid", err: invalid(err)}
	}
	return route{name: method + " " + p.Template, ids: p.IDs, query: p.Query}
}

// A request is what a call sends, and how hard it tries. It never changes.
type request struct {
	settings
	route        route
	method, path string // the path is escaped, and lies below the base URL
	rawQuery     string
	body         []byte
}

func (s settings) newRequest(rt route, params url.Values, body any) (*request, error) {
	if rt.err != nil {
		return nil, rt.err
	}
	r := &request{settings: s, route: rt}
	r.method, r.path, _ = strings.Cut(rt.name, " ")
	for _, id := range rt.ids {
		if !wire.IsSegment(id) {
			return nil, invalidf("%s: the id is %q", rt.name, id)
		}
		r.path = strings.Replace(r.path, "{id}", url.PathEscape(id), 1)
	}
	var badQuery, badBody error
	r.rawQuery, badQuery = encodeQuery(s.extraQuery, rt.query, params)
	r.body, badBody = encodeBody(r.isWrite(), body)
	if err := cmp.Or(badQuery, badBody); err != nil {
		return nil, invalidf("%s: %w", rt.name, err)
	}
	return r, nil
}

func encodeQuery(sources ...url.Values) (string, error) {
	query := url.Values{}
	for _, source := range sources {
		for name, values := range source {
			if query.Has(name) {
				return "", fmt.Errorf("the query parameter %q is set in two ways", name)
			}
			query[name] = values
		}
	}
	return query.Encode(), nil
}

// A params value checks itself, and gives the fields of a request's body.
type params interface {
	fields() (map[string]any, error)
}

func encodeBody(isWrite bool, body any) ([]byte, error) {
	switch {
	case !isWrite && body == nil:
		return nil, nil
	case !isWrite:
		return nil, errors.New("a read has no body; use WithQuery")
	}
	if p, ok := body.(params); ok {
		fields, err := p.fields()
		if err != nil {
			return nil, err
		}
		body = fields
	}
	return wire.EncodeBody(body)
}

func (r *request) isWrite() bool {
	return r.method != http.MethodGet && r.method != http.MethodHead && r.method != http.MethodOptions
}

// recipient returns the chat of a send, or "" for any other request.
func (r *request) recipient() string {
	if r.route.name != sendMessage.name {
		return ""
	}
	return r.route.ids[0]
}

func (r *request) priority() throttle.Priority {
	switch {
	case r.lowPriority && !r.route.isShared:
		return throttle.Low
	case r.route.isCrawl:
		return throttle.Crawl
	default:
		return throttle.Direct
	}
}

// storeResponse serves WithResponse.
func (s *settings) storeResponse(reply *wire.Reply, attempts int) {
	switch {
	case s.response == nil:
	case reply == nil:
		*s.response = Response{Attempts: attempts}
	default:
		*s.response = Response{StatusCode: reply.Status, Header: reply.Header.Clone(), Body: []byte(reply.Body), Attempts: attempts}
	}
}
