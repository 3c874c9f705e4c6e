package qwetty

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"unicode"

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
	out := new(T)
	if err := c.fetchInto(ctx, rt, body, out, opts); err != nil {
		return nil, err
	}
	return out, nil
}

func (c *Client) fetchInto(ctx context.Context, rt route, body, out any, opts []RequestOption) error {
	return c.run(ctx, rt.name, func(ctx context.Context, call call) error {
		r, err := c.newRequest(rt, nil, body, opts)
		if err != nil {
			return err
		}
		return call.do(ctx, r, func(d *wire.Decoder, reply *wire.Reply) error { return d.Data(reply, out) })
	})
}

// do sends a request, or takes its reply from the cache.
func (c call) do(ctx context.Context, r *request, decode func(*wire.Decoder, *wire.Reply) error) error {
	send := c.send
	if c.cache != nil && r.route.cacheable && !r.route.walk {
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
	// appendOnly marks a list that is newest first, and whose items never move.
	appendOnly bool

	ids   []string   // for the {id} parts of name
	query url.Values // that the caller wrote into a path
	walk  bool       // the request is a page of a walk or of a feed
	err   error      // why the route cannot be called
}

// with returns the route with its ids filled in.
func (rt route) with(ids ...string) route {
	rt.ids = ids
	return rt
}

// parseRoute checks a path that the caller wrote.
func parseRoute(method, path string) route {
	invalid := func(problem string) route { return route{name: "invalid", err: invalidf("%s", problem)} }
	if method == "" || strings.ContainsFunc(method, func(r rune) bool { return r < 'A' || r > 'Z' }) {
		return invalid("the method must be a word such as GET or POST")
	}
	path, rawQuery, _ := strings.Cut(path, "?")
	query, err := url.ParseQuery(rawQuery)
	if err != nil || strings.Contains(path+rawQuery, "#") {
		return invalid("the path has a # or a malformed query; use url.PathEscape and WithQuery")
	}
	rt := route{name: method + " ", query: query}
	for part := range strings.SplitSeq(strings.TrimPrefix(path, "/"), "/") {
		segment, err := url.PathUnescape(part)
		switch {
		case err != nil:
			return invalid("the path has a malformed % escape; use url.PathEscape")
		case !isSegment(segment): // this also refuses a full URL, which would take the key elsewhere
			return invalid(`the path must lie below the base URL, as "/channels" does, with no empty, "." or ".." part`)
		case strings.ContainsFunc(segment, isNotPartOfAWord): // it may be an id, a phone number or an address
			rt.name += "/{id}"
			rt.ids = append(rt.ids, segment)
		default:
			rt.name += "/" + segment
		}
	}
	return rt
}

// isSegment refuses what would change the route even when escaped.
func isSegment(s string) bool { return s != "" && s != "." && s != ".." }

func isNotPartOfAWord(r rune) bool {
	return r > unicode.MaxASCII || !unicode.IsLetter(r) && r != '-' && r != '_'
}

// A request is what a call sends, and how hard it tries. It never changes.
type request struct {
	settings
	route        route
	method, path string // the path is escaped, and lies below the base URL
	rawQuery     string
	body         []byte
}

func (c *Client) newRequest(rt route, params url.Values, body any, opts []RequestOption) (*request, error) {
	s, err := c.defaults.with(opts)
	if err != nil {
		return nil, err
	}
	return buildRequest(s, rt, params, body)
}

func buildRequest(s settings, rt route, params url.Values, body any) (_ *request, err error) {
	if rt.err != nil {
		return nil, rt.err
	}
	r := &request{settings: s, route: rt}
	r.method, r.path, _ = strings.Cut(rt.name, " ")
	for _, id := range rt.ids {
		if !isSegment(id) {
			return nil, invalidf("%s: the id is %q", rt.name, id)
		}
		r.path = strings.Replace(r.path, "{id}", url.PathEscape(id), 1)
	}
	query := url.Values{}
	maps.Copy(query, s.extraQuery)
	for _, source := range []url.Values{rt.query, params} {
		for name, values := range source {
			if query.Has(name) {
				return nil, invalidf("%s: the query parameter %q is set in two ways", rt.name, name)
			}
			query[name] = values
		}
	}
	r.rawQuery = query.Encode()
	r.body, err = encodeBody(r.isWrite(), body)
	if err != nil {
		return nil, invalidf("%s: %w", rt.name, err)
	}
	return r, nil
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
		return nil, errReadWithBody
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

var errReadWithBody = errors.New("a read has no body; use WithQuery")

func (r *request) isWrite() bool {
	return r.method != http.MethodGet && r.method != http.MethodHead && r.method != http.MethodOptions
}

func (r *request) lane() throttle.Lane {
	switch {
	case r.lowPriority:
		return throttle.Low
	case r.route.walk:
		return throttle.Walk
	default:
		return throttle.Direct
	}
}

// storeResponse serves WithResponse.
func (r *request) storeResponse(reply *wire.Reply, attempts int) {
	switch {
	case r.response == nil:
	case reply == nil:
		*r.response = Response{Attempts: attempts}
	default:
		*r.response = Response{StatusCode: reply.Status, Header: reply.Header.Clone(), Body: []byte(reply.Body), Attempts: attempts}
	}
}
