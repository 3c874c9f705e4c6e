package list

import "slices"

// A descent scans a sorted list from its head to its end, and hands over each item as it gets there.
//
// At the end it is complete, unless the list may be sorted by latest update. There an item that
// changes jumps to the head, behind the descent, so the walk must climb back. It gives way if no
// order fits its pages, if equal keys fill a whole page, or if the list grows faster than it
// reads. It needs passes if the server's pages cannot overlap, or if the list keeps outgrowing scans.
type descent[T any] struct {
	scanner[T]
	isChat bool
	// climbFrom is where a climb back would start: a little before the descent did. It is 0 before page 1.
	climbFrom int64
	doubt     *doubtfulEnd[T] // nil unless the next page is the list's other end
}

// A doubtfulEnd is a short page although the server announces more: its total is stale, or it
// hides rows. The page's items wait until the list's other end has shown which it is.
type doubtfulEnd[T any] struct {
	keys    []Key
	reached items[T]
	before  scan
}

func (w *Walk[T]) newDescent() *descent[T] {
	by := anyOrder
	if w.cfg.IsChat {
		by = byID | byCreated // a message's updatedAt changes with its status
	}
	return &descent[T]{scanner: w.newScanner(newScan(by)), isChat: w.cfg.IsChat}
}

func (d *descent[T]) want() Request {
	if d.doubt != nil {
		return Request{Number: 1, Limit: minLimit, Sort: Sort{Field: d.sort.Field, Rising: !d.sort.Rising}}
	}
	return d.scanner.want()
}

func (d *descent[T]) take(p *fetched[T]) (items[T], outcome, error) {
	switch {
	case d.doubt != nil:
		short := d.doubt
		d.doubt = nil
		if d.showsEnd(&p.Page, short.keys) {
			return short.reached, d.atEnd(), nil
		}
		return short.reached, goesOn, nil
	case d.server.isWhole(&p.Page):
		return d.restOf(p), complete, nil
	}
	before := d.scan
	reached, r := d.advance(p)
	if d.climbFrom == 0 && p.Number == 1 {
		d.climbFrom = max(min(p.time()-lookBack, p.afterNewest()), 1)
	}
	if (r == stuck || r == cannotScan) && !before.hasBegun() && len(reached.values) == 0 {
		reached = p.allIfCallersOwn()
	}
	switch r {
	case ended:
		return reached, d.atEnd(), nil
	case maybeEnded:
		if d.sort == (Sort{}) { // the caller's own order cannot be turned round
			return reached, goesOn, nil
		}
		d.doubt = &doubtfulEnd[T]{keys: p.keys, reached: reached, before: before}
		return items[T]{}, goesOn, nil
	case stuck, outrun:
		return reached, givesWay, nil
	case cannotScan:
		return reached, needsPasses, nil
	default:
		return reached, goesOn, nil
	}
}

func (d *descent[T]) atEnd() outcome {
	if !d.isChat && d.fits.hasAny(updatedFalling) {
		return mustClimbBack
	}
	return complete
}

// restOf returns the items of a page that is the whole list. Of a chat it leaves out the
// messages that have arrived meanwhile, which would come out of order.
func (d *descent[T]) restOf(whole *fetched[T]) items[T] {
	if d.isChat && d.learn(whole.keys) {
		return whole.slice(d.above(whole.keys), len(whole.keys))
	}
	return whole.all()
}

// showsEnd takes page 1 of the reversed order, which begins with the list's last item.
// If the descent has had that item, the short page was the last.
func (d *descent[T]) showsEnd(reversed *Page, short []Key) bool {
	if len(reversed.keys) < 2 {
		return false
	}
	last, tail := reversed.keys[0], slices.Clone(reversed.keys)
	slices.Reverse(tail)
	wasReversed := fitting(tail).hasAll(d.usable())
	return wasReversed && (d.hasPassed(last) || slices.Contains(short, last))
}
