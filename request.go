package qwetty

import (
	"context"
	"encoding/json"
	"maps"
	"net/url"
	"time"

	"github.com/qwetty-go/qwetty/internal/clock"
)

// A stage is one step of the pipeline. It returns the last reply that there
// was, also beside an error.
type stage interface {
	do(ctx context.Context, r *request) (*reply, error)
}

// A request is one call on its way through the pipeline.
type request struct {
	route
	settings
	rawQuery string
	body     []byte
	walk     bool
	decode   func(*reply) error // stores a 2xx reply's result for the caller

	call      clock.Call
	attempts  int       // made so far
	spent     bool      // the budget allows no other
	sent      time.Time // when the latest began
	ticket    uint64    // the place in the queue, which retries keep
	announced time.Time // the end of the last wait that the observer was told of
}

// A caller builds requests and runs them.
type caller struct {
	pipeline stage
	clock    clock.Clock
	defaults settings
}

func (c *caller) newRequest(rt route, params url.Values, opts []RequestOption) (*request, error) {
	if rt.err != nil {
		return nil, rt.err
	}
	s, err := c.defaults.with(opts)
	if err != nil {
		return nil, err
	}
	query := url.Values{}
	maps.Copy(query, s.extraQuery)
	for _, source := range []url.Values{rt.query, params} {
		for name, values := range source {
			if query.Has(name) {
				return nil, invalidf("%s: the query parameter %q is set in two ways", rt.name(), name)
			}
			query[name] = values
		}
	}
	return &request{route: rt, settings: s, rawQuery: query.Encode()}, nil
}

func (r *request) setBody(body any) (err error) {
	switch {
	case body == nil && r.isWrite():
		r.body = []byte("{}") // net/http may replay a request that has no body
	case body == nil:
	case !r.isWrite():
		return invalidf("%s: a read has no body; use WithQuery", r.name())
	default:
		if r.body, err = json.Marshal(body); err != nil {
			return invalidf("%s: encoding the body: %w", r.name(), err)
		}
	}
	return nil
}

func (c *caller) run(ctx context.Context, r *request) error {
	ctx, r.call = c.clock.Begin(ctx)
	defer r.call.End()
	rep, err := c.pipeline.do(ctx, r)
	if r.response != nil {
		*r.response = rep.public(r.attempts)
	}
	return err
}

// fetchInto calls an endpoint, and decodes its data into out.
func (c *caller) fetchInto(ctx context.Context, rt route, body, out any, opts []RequestOption) error {
	r, err := c.newRequest(rt, nil, opts)
	if err != nil {
		return err
	}
	if err := r.setBody(body); err != nil {
		return err
	}
	r.decode = func(rep *reply) error { return rep.into(out) }
	return c.run(ctx, r)
}

// fetch calls an endpoint that returns one object.
func fetch[T any](ctx context.Context, c *caller, rt route, body any, opts []RequestOption) (*T, error) {
	out := new(T)
	if err := c.fetchInto(ctx, rt, body, out, opts); err != nil {
		return nil, err
	}
	return out, nil
}
