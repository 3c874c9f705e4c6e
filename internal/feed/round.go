package feed

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/qwetty-go/qwetty/internal/walk"
)

// sortRefusals are the statuses that are taken for a refusal of sort=updatedAt.
var sortRefusals = []int{http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusNotImplemented}

type phase uint8

const (
	climbing phase = iota
	walking
	done
)

// roundState is the part of a round that cursors store. Times are the server's.
type roundState struct {
	Since int64 // when the previous round began, or 0
	Began int64 // 0 until a reply has told the time
	Phase phase
	// Order is what earlier rounds have shown of sort=updatedAt.
	Order       proof
	Evidence    orderEvidence
	SortRefused bool
	Delivered   int64
	Total       int64 // the list's length, as far as it is known
}

// floor is the time from which items count as changed.
func (s roundState) floor() int64 {
	if s.Since == 0 {
		return 0
	}
	return s.Since - lookBack
}

// next returns the state in which the next round begins.
func (s roundState) next() roundState {
	next := roundState{Since: s.Began, Order: s.Evidence.verdict(s.Order)}
	if s.Began == 0 {
		next.Since = s.Since // the server sends no Date, and our own clock is no substitute
	}
	return next
}

// A Round reads the items of a list that have changed since the previous round.
type Round[T any] struct {
	roundState
	source Source[T]
	name   string
	// byID is for a caller that pays dearly for each item that comes again.
	byID bool

	climb climb
	walk  *walk.Walk  // nil while climbing
	head  []walk.Item // the latest page 1
}

// NewRound returns a round, or an error for a cursor that does not open.
func NewRound[T any](source Source[T], start Start) (*Round[T], error) {
	r := &Round[T]{source: source, name: start.Name}
	c, err := open(start)
	if err != nil {
		return nil, err
	}
	return r, r.load(c)
}

func (r *Round[T]) load(c cursor) error {
	r.roundState = c.Round
	r.climb = newClimb(max(r.floor(), c.Climb.Reached))
	if c.Climb.Offset > 0 {
		r.climb = climb{climbPlace: c.Climb}
	}
	if r.Phase == walking || r.Since == 0 {
		r.startWalk()
	}
	if len(c.walk) == 0 || r.Phase != walking {
		return nil
	}
	if err := r.walk.Load("", walkFormat, c.walk); err != nil || r.walk.Done() {
		return cursors.Damaged()
	}
	return nil
}

func (r *Round[T]) save() cursor {
	if r.Phase == done {
		return cursor{header: header{Round: r.next()}}
	}
	c := cursor{header: header{Round: r.roundState, Climb: r.climb.climbPlace}}
	if r.Phase == walking {
		c.walk = r.walk.Save("")
	}
	return c
}

// Cursor returns the place after all that Next has returned.
func (r *Round[T]) Cursor() string { return r.save().seal(r.name) }

// More reports whether the round goes on.
func (r *Round[T]) More() bool { return r.Phase != done }

// Progress returns the items delivered, and an estimate of all that will be, or 0.
func (r *Round[T]) Progress() (delivered, total int) {
	left, known := r.left()
	if !known {
		return int(r.Delivered), 0
	}
	return int(r.Delivered), int(r.Delivered) + left
}

func (r *Round[T]) left() (_ int, known bool) {
	switch r.Phase {
	case climbing:
		return int(r.climb.Offset), r.Delivered > 0
	case walking:
		read, total := r.walk.Progress()
		return total - read, total > 0 && r.Since == 0 // or else most of the rest may be unchanged
	default:
		return 0, true
	}
}

// Next returns the next batch, which is empty only at the end.
func (r *Round[T]) Next(ctx context.Context) ([]T, error) {
	for r.More() {
		if entries, err := r.step(ctx); err != nil || len(entries) > 0 {
			return walk.Values(entries), err
		}
	}
	return nil, nil
}

func (r *Round[T]) step(ctx context.Context) (entries []walk.Entry[T], err error) {
	asksForOrder := r.Phase == climbing || !r.SortRefused && r.walk.Want().Order == walk.ListOrder
	if r.Phase == climbing {
		entries, err = r.climbStep(ctx)
	} else {
		entries, err = r.walkStep(ctx)
	}
	if asksForOrder && slices.Contains(sortRefusals, r.source.Status(err)) {
		r.SortRefused = true
		r.distrustOrder()
		return nil, nil
	}
	r.Delivered += int64(len(entries))
	return entries, err
}

func (r *Round[T]) climbStep(ctx context.Context) ([]walk.Entry[T], error) {
	req := r.climb.want()
	page, entries, err := r.source.page(ctx, Request{Request: req, ByUpdate: true})
	if err != nil {
		return nil, err
	}
	r.note(req, page)
	if req.Page == 1 && page.IsWholeList() {
		r.Phase = done
		slices.Reverse(entries)
		return r.changed(entries), nil
	}
	times, _ := timesOf(entries, updatedAt)
	after := r.climb
	from, to, result := after.got(page, times)
	if result == counted || result == finished {
		if err := r.seekProof(ctx); err != nil {
			return nil, err
		}
	}
	switch {
	case r.Evidence.Disorder, result != searching && !r.trustsOrder():
		r.distrustOrder()
		return nil, nil
	case result == givenUp, r.hasOverrun(r.Delivered):
		r.startWalk()
		return nil, nil
	case result == finished:
		r.Phase = done
	}
	r.climb = after
	entries = entries[from:to]
	slices.Reverse(entries)
	return entries, nil
}

// trustsOrder reports whether the round may stop at the first item that is too
// old. After a disproof, that takes one whole round without another.
func (r *Round[T]) trustsOrder() bool {
	return r.Order != disproven && r.Evidence.verdict(r.Order) == proven
}

// seekProof looks at the last page if the pages so far have proved nothing. That
// is cheaper than the walk which would follow.
func (r *Round[T]) seekProof(ctx context.Context) error {
	size := int(r.climb.Size)
	if r.Evidence.verdict(r.Order) != unproven || int(r.Total) <= size {
		return nil
	}
	req := walk.Request{Page: (int(r.Total)-1)/size + 1, Limit: size}
	page, _, err := r.source.page(ctx, Request{Request: req, ByUpdate: true})
	r.Evidence.add(req, page.Items)
	return err
}

// hasOverrun reports whether so many items show that the list changes faster
// than a climb gets on. A walk by id ends even then.
func (r *Round[T]) hasOverrun(handled int64) bool {
	return r.Phase == climbing && handled > r.Total+walk.MaxLimit
}

func (r *Round[T]) distrustOrder() {
	r.climb = newClimb(r.floor())
	r.startWalk()
}

func (r *Round[T]) startWalk() {
	cfg := walk.Config{Limit: walk.MaxLimit, Sort: "updatedAt", StartByID: r.byID}
	if r.SortRefused {
		cfg.Sort = ""
	}
	r.Phase, r.walk = walking, walk.New(cfg)
}

func (r *Round[T]) walkStep(ctx context.Context) ([]walk.Entry[T], error) {
	req := r.walk.Want()
	page, entries, err := r.source.step(ctx, r.walk, Request{ByUpdate: !r.SortRefused})
	if err != nil {
		return nil, err
	}
	r.note(req, page)
	if r.walk.Done() {
		r.Phase = done
	}
	return r.changed(entries), nil
}

func (r *Round[T]) note(req walk.Request, p walk.Page) {
	if r.Began == 0 && !p.Date.IsZero() {
		r.Began = unixNanos(p.Date.Add(-p.Took))
	}
	if req.Page == 1 {
		r.head = p.Items
	}
	if p.HasTotal && r.Total == 0 {
		r.Total = int64(min(p.Total, maxOffset))
	}
	if len(p.Items) > 0 && (r.Delivered == 0 || r.Phase == walking) { // the total may be missing or capped
		r.Total = max(r.Total, int64(min(req.Offset()+len(p.Items), maxOffset)))
	}
	if req.Order == walk.ListOrder && !r.SortRefused {
		r.Evidence.add(req, p.Items)
	}
}

// changed keeps the entries that the round has yet to deliver. One without an
// updatedAt may have changed.
func (r *Round[T]) changed(entries []walk.Entry[T]) []walk.Entry[T] {
	from := r.climb.Reached
	if r.Evidence.Disorder {
		from = r.floor()
	}
	return slices.DeleteFunc(entries, func(e walk.Entry[T]) bool { return e.Updated != 0 && e.Changed() < from })
}

// unixNanos is never negative, as a cursor holds no time before 1970.
func unixNanos(t time.Time) int64 { return max(walk.Nanos(t), 0) }
