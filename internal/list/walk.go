package list

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"
)

// minAllowance is added to the length of a list, which may be unknown or 0.
const minAllowance = MaxLimit

// Config describes a walk.
type Config struct {
	Plan Plan
	// Limit is the size of the opening's pages, and MaxLimit the most that any other asks for.
	// Both default to the constant MaxLimit.
	Limit, MaxLimit int
	// IsChat says that the items are messages, which never move.
	IsChat bool
}

// A place is the part of a walk that checkpoints and cursors store.
type place struct {
	Stage   stage
	Opening opening `json:",omitzero"`
	Scan    scan    `json:",omitzero"`
	// ClimbFrom is when the scan began, should it have to climb back.
	ClimbFrom int64 `json:",omitempty"`
	Round     round `json:",omitzero"`
	// Began is the time of the first page.
	Began int64
	// Size is the length of the longest page 1. The server's pages hold at least that much.
	Size             int
	Delivered, Total int
	// A stage gives way once it has read more than Allowance items that were written after
	// NewAfter, which is when it began. That is about the list's length.
	Allowance int
	NewAfter  int64
}

// A set has the identities of items.
type set map[uint64]struct{}

// A Walk is one reading of a list.
type Walk[T any] struct {
	// Source may be replaced between steps.
	Source Source[T]

	place
	cfg    Config
	seen   set
	head   Batch[T] // the latest page 1 of the largest limit
	passes passState[T]

	repeatsAreDear bool
	echoes         int
	openingLength  int // of all its pages
	// These record what the server has shown.
	ownOrderHasNoKey, honoursLimit, hasStalled bool
}

// New returns a walk that has read nothing.
func New[T any](source Source[T], cfg Config) *Walk[T] {
	cfg.MaxLimit = cmp.Or(cfg.MaxLimit, MaxLimit)
	w := &Walk[T]{Source: source, cfg: cfg, seen: set{}}
	w.Round.Fits = anyOrder
	w.enter(cfg.Plan[0])
	return w
}

// More reports whether the walk goes on.
func (w *Walk[T]) More() bool { return w.Stage != done }

// Progress returns the items delivered, and an estimate of all that will be, or 0.
func (w *Walk[T]) Progress() (delivered, total int) {
	switch {
	case !w.More() && w.Delivered > len(w.seen) && w.Total > 0: // it was resumed, so some may have come twice
		return min(w.Delivered, w.Total), min(w.Delivered, w.Total)
	case !w.More():
		return w.Delivered, w.Delivered
	case w.Stage == changes && w.Delivered > 0:
		return w.Delivered, w.Delivered + w.Scan.Split
	case w.Total == 0, w.Round.Since != 0: // most of the rest may be unchanged
		return w.Delivered, 0
	default:
		return min(w.Delivered, w.Total), w.Total // deleted items and repeats count too
	}
}

// Next returns the next items, which are empty only at the end.
func (w *Walk[T]) Next(ctx context.Context) ([]T, error) {
	for w.More() {
		if b, err := w.Step(ctx); err != nil || len(b.Items) > 0 {
			return b.Items, err
		}
	}
	return nil, nil
}

// Step reads a page. After an error the walk can go on.
func (w *Walk[T]) Step(ctx context.Context) (Batch[T], error) {
	isChanges := w.Stage == changes
	b, err := w.step(ctx)
	if w.refusesSort(err) {
		w.Scan.Fits = 0
		w.handOver()
		return Batch[T]{}, nil
	}
	if err != nil && w.Began == 0 {
		w.enter(w.cfg.Plan[0]) // no page can be read at all, so the sorts were not to blame
	}
	if isChanges { // oldest first, as the climb goes
		slices.Reverse(b.Items)
		slices.Reverse(b.Keys)
	}
	return b, err
}

func (w *Walk[T]) step(ctx context.Context) (Batch[T], error) {
	if w.Stage == passes {
		return w.stepPasses(ctx)
	}
	isOpening := w.Stage <= allPages
	req := w.Opening.want(w.cfg.Limit)
	if !isOpening {
		req = w.scanRequest()
	}
	b, err := w.read(ctx, req)
	switch {
	case err != nil:
		return Batch[T]{}, err
	case w.isWhole(&b.Page):
		return w.finishWith(b), nil
	case !b.canOverlap():
		return w.giveWay(b, func() { w.enter(passes) }), nil
	case isOpening:
		return w.takeOpening(b), nil
	case w.Stage == changes && w.Round.Since == 0:
		return w.beginFirstRound(b), nil
	default:
		return w.takeScan(ctx, b)
	}
}

// isWhole reports whether a page shows the whole list at one moment. A full page does
// not: the total may be capped.
func (w *Walk[T]) isWhole(p *Page) bool {
	if p.Number > 1 || p.length == p.Limit || p.announcesMore(p.Limit) {
		return false
	}
	return w.isShort(p) || p.hasTotal && p.length == p.Total
}

func (w *Walk[T]) isShort(p *Page) bool { return p.length == 0 || p.length < min(p.Limit, w.Size) }

// canOverlap is false if the server ignores the limit, or gives pages that are too small to scan.
func (p *Page) canOverlap() bool {
	isTiny := p.Number == 1 && p.length < min(p.Limit, minLimit)
	return p.length <= p.Limit && !isTiny
}

func (w *Walk[T]) finishWith(whole Batch[T]) Batch[T] {
	from, to := 0, len(whole.keys)
	if w.cfg.IsChat && !w.Scan.Climbs && w.Scan.learn(whole.keys) {
		from = w.Scan.above(whole.keys) // what has arrived meanwhile would come out of turn
	}
	w.Stage = done
	return w.deliver(whole, from, to)
}

// giveWay ends a stage that cannot use a page. The caller's own first page is delivered
// all the same, for a loop that wants no more.
func (w *Walk[T]) giveWay(b Batch[T], leave func()) Batch[T] {
	hasBegun := w.Scan.Split != 0 || w.Scan.Climbs
	leave()
	if b.isCallersOwn() && !hasBegun {
		return w.deliver(b, 0, len(b.keys))
	}
	return Batch[T]{Page: b.Page}
}

// handOver enters the next stage that can do better than this one.
func (w *Walk[T]) handOver() {
	next := slices.Index(w.cfg.Plan, w.Stage) + 1
	if w.cfg.Plan[next] == highestIDFirst && !w.Scan.usable().hasAny(byID) {
		next++
	}
	if w.cfg.Plan[next] == ownOrder && w.ownOrderHasNoKey {
		next++
	}
	w.enter(w.cfg.Plan[next])
}

func (w *Walk[T]) enter(s stage) {
	w.Stage, w.Opening, w.ClimbFrom, w.passes = s, opening{}, 0, passState[T]{}
	w.renewAllowance()
	openingWasAPass := w.cfg.Plan[0] == allPages && w.openingLength == len(w.seen) && w.Delivered > w.Size
	switch {
	case s == passes && openingWasAPass:
		w.passes.previous, w.head = maps.Clone(w.seen), Batch[T]{}
	case s == changes:
		w.Scan = newScan(updatedFalling)
		w.Scan.Climbs, w.Scan.Mark.Updated = true, w.Round.Since
	case s == newMessages:
		w.Scan = newScan(createdFalling)
		w.Scan.Climbs, w.Scan.Mark.Created = true, w.Round.Since
		w.Scan.Ties = 0 // a cursor has no room for a message's id
	case w.cfg.IsChat:
		w.Scan = newScan(byID | byCreated)
	default:
		w.Scan = newScan(anyOrder)
	}
}

func (w *Walk[T]) renewAllowance() {
	w.Allowance, w.NewAfter = minAllowance+max(w.Total, w.Delivered), 0
}

// spend charges the allowance for items that have been passed, and reports whether any is left.
// Without it, a list that grows fast enough would lead a stage on for ever.
func (w *Walk[T]) spend(passed []Key) bool {
	for _, k := range passed {
		isNew := k.changed() > w.NewAfter+int64(time.Second) // Date has whole seconds
		mayBeNew := k.changed() > w.NewAfter || k.changed() == 0 && w.Stage == lowestIDFirst
		switch {
		case isNew, mayBeNew && w.Stage == lowestIDFirst: // where giving way costs little
			w.Allowance--
		case !mayBeNew && w.Total == 0: // the list proves to be longer
			w.Allowance++
		}
	}
	return w.Allowance >= 0
}

// deliver picks the items from one index to another that the caller wants and has not had.
func (w *Walk[T]) deliver(b Batch[T], from, to int) Batch[T] {
	fresh := Batch[T]{Page: b.Page, Items: make([]T, 0, to-from), Keys: make([]Key, 0, to-from)}
	for i := from; i < to; i++ {
		if _, isRepeat := w.seen[b.identities[i]]; !isRepeat && w.isInRound(b.keys[i]) {
			w.seen[b.identities[i]] = struct{}{}
			fresh.Items, fresh.Keys = append(fresh.Items, b.Items[i]), append(fresh.Keys, b.keys[i])
		}
	}
	w.Delivered += len(fresh.Items)
	return fresh
}
