package list

import (
	"cmp"
	"context"
	"maps"
)

// Config describes a walk.
type Config struct {
	Plan Plan
	// Limit is the size of the opening's pages, and MaxLimit the most that any other asks for.
	// Both default to the constant MaxLimit.
	Limit, MaxLimit int
	// IsChat says that the items are messages, which never move.
	IsChat bool
	// Order is what the caller expects, if that is the order of createdAt.
	Order Sort
}

// A stage is one way of reading a list. It does no I/O.
type stage[T any] interface {
	want() Request
	// take is given the page that want named, and returns the items to deliver. They may be repeats.
	take(*fetched[T]) (items[T], outcome, error)
	// store writes the stage's own state into a checkpoint.
	store(*storedWalk)
}

// An outcome tells the walk what follows a page. The package comment explains each.
type outcome int

const (
	goesOn outcome = iota
	complete
	givesWay
	needsPasses
	startsOver
	mustClimbBack
)

// A Batch is a page, and the items that are delivered with it.
type Batch[T any] struct {
	Page
	Items []T
	Keys  []Key
}

// A Walk is one reading of a list.
type Walk[T any] struct {
	// Source may be replaced between steps.
	Source Source[T]

	cfg     Config
	server  *server[T]
	round   *round
	stageID stageID
	stage   stage[T] // nil once the walk is done

	seen      set
	delivered int
	holding   *holding[T] // nil unless items are being held back
	// openingItems counts the items of the opening, with their repeats.
	openingItems int
}

// New returns a walk that has read nothing.
func New[T any](source Source[T], cfg Config) *Walk[T] {
	return newRound(source, cfg, round{fits: anyOrder})
}

func newRound[T any](source Source[T], cfg Config, r round) *Walk[T] {
	w := &Walk[T]{Source: source, cfg: cfg, round: &r, seen: set{}}
	w.server = &server[T]{maxLimit: cmp.Or(cfg.MaxLimit, MaxLimit)}
	w.enter(cfg.Plan.first)
	return w
}

// More reports whether the walk goes on.
func (w *Walk[T]) More() bool { return w.stageID != done }

// Progress returns the items delivered, and an estimate of all that will be, or 0.
func (w *Walk[T]) Progress() (delivered, total int) {
	delivered, total = w.delivered, w.server.total
	switch {
	case !w.More() && delivered > len(w.seen) && total > 0: // it was resumed, so some may have come twice
		return min(delivered, total), min(delivered, total)
	case !w.More():
		return delivered, delivered
	case w.stageID == changes && delivered > 0: // all that lies above the split is still to come
		return delivered, delivered + w.place().Scan.Split
	case total == 0, w.round.since != 0: // most of the rest may be unchanged
		return delivered, 0
	default:
		return min(delivered, total), total // deleted items and repeats count too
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

// Step reads one page. After an error the walk can go on.
func (w *Walk[T]) Step(ctx context.Context) (Batch[T], error) {
	page, err := w.Source.read(ctx, w.stage.want())
	if err != nil {
		return Batch[T]{}, w.takeError(err)
	}
	w.server.note(page)
	w.round.note(&page.Page)

	taken, next, err := w.stage.take(page)
	fresh := w.dropRepeats(taken)
	if w.stageID <= allPages {
		w.openingItems += len(taken.values)
	}
	if w.stageID == changes || w.stageID == newMessages {
		fresh.putOldestFirst(w.cfg.IsChat)
	}
	fresh = w.holdBack(fresh, next == complete)
	w.delivered += len(fresh.values)
	w.server.itemsSeen = max(w.delivered, len(w.seen))
	w.follow(next)
	return Batch[T]{Page: page.Page, Items: fresh.values, Keys: fresh.keys}, err
}

// takeError returns nil if the server has only refused this stage's sort, as another stage may work.
func (w *Walk[T]) takeError(err error) error {
	// Otherwise the error is not about our sort: either the caller chose the order, or earlier pages accepted it.
	isNewSort := sorts[w.stageID] != Sort{} && w.place().Scan.Split == 0
	if isNewSort && mayRefuseSort(w.Source.Status(err), w.server.head != nil) {
		w.follow(givesWay)
		return nil
	}
	if w.server.began == 0 {
		w.follow(startsOver) // no page can be read at all, so the sorts were not to blame
	}
	return err
}

// dropRepeats keeps the items that the caller wants, and has not had.
func (w *Walk[T]) dropRepeats(all items[T]) items[T] {
	fresh := items[T]{values: make([]T, 0, len(all.values)), keys: make([]Key, 0, len(all.values))}
	for i, identity := range all.identities {
		if _, isRepeat := w.seen[identity]; !isRepeat && w.round.includes(all.keys[i], w.cfg.IsChat) {
			w.seen[identity] = struct{}{}
			fresh.values, fresh.keys = append(fresh.values, all.values[i]), append(fresh.keys, all.keys[i])
		}
	}
	return fresh
}

// follow acts on an outcome.
func (w *Walk[T]) follow(next outcome) {
	left := w.stage
	switch next {
	case goesOn:
		return
	case complete:
		w.enter(done)
	case givesWay:
		w.enter(w.cfg.Plan.after(w.stageID, w.server.ownOrderHasNoKey))
	case needsPasses:
		w.enter(allPasses)
	case startsOver:
		w.enter(w.cfg.Plan.first)
	case mustClimbBack:
		d := w.stage.(*descent[T])
		w.stage = w.newClimb(climbBack(d.fits, d.climbFrom))
	}
	w.beginHolding(left)
}

// enter begins a stage.
func (w *Walk[T]) enter(id stageID) {
	w.stageID = id
	switch id {
	case firstPage, allPages:
		w.stage = w.newOpening()
	case changes:
		w.stage = w.newClimb(climbByUpdate(w.round.since))
	case newMessages:
		w.stage = w.newClimb(climbByCreation(w.round.since))
	case latestFirst, ownOrder, lowestIDFirst, highestIDFirst, newestFirst:
		w.stage = w.newDescent()
	case allPasses:
		w.stage = w.newPasses()
	case done:
		w.stage = nil
	}
}

// openingAsPass returns the items of the opening if it can count as the first pass: it
// read several pages without a repeat, and no later stage has found more.
func (w *Walk[T]) openingAsPass() set {
	if w.cfg.Plan.first == allPages && w.openingItems == len(w.seen) && w.delivered > w.server.size {
		return maps.Clone(w.seen)
	}
	return nil
}
