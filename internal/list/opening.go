package list

import "cmp"

// An opening reads plain pages in the caller's order, and delivers them as they come. If the
// list shifts meanwhile it misses items, so it then gives way to a descent, which adds them.
//
// It gives way after its first page or, if it wants all pages, after the last or when the list
// grows faster than it reads. It is complete only if page 1 is the whole list. It
// needs passes if the server's pages cannot overlap.
type opening[T any] struct {
	server        *server[T]
	wantsAllPages bool
	limit         int
	pages         int // that it has read
	// last is the hash of the last item's id. Some servers answer pages past the end with the last one.
	last  uint64
	bound bound
}

func (w *Walk[T]) newOpening() *opening[T] {
	return &opening[T]{server: w.server, wantsAllPages: w.stageID == allPages, limit: cmp.Or(w.cfg.Limit, MaxLimit)}
}

func (o *opening[T]) want() Request { return Request{Number: o.pages + 1, Limit: o.limit} }

func (o *opening[T]) take(p *fetched[T]) (items[T], outcome, error) {
	switch {
	case o.server.isWhole(&p.Page):
		return p.all(), complete, nil
	case !p.canOverlap():
		return p.allIfCallersOwn(), needsPasses, nil
	case fitting(p.keys) == 0:
		o.server.ownOrderHasNoKey = true
	}
	var last uint64
	if n := len(p.keys); n > 0 {
		last = storedHash(p.keys[n-1].ID)
	}
	isLast := o.server.isShort(&p.Page) || last == o.last
	o.pages, o.last = p.Number, last
	o.server.count(&o.bound, p.keys)
	if !o.wantsAllPages || isLast || o.bound.isSpent(1) {
		return p.all(), givesWay, nil
	}
	return p.all(), goesOn, nil
}
