package list

import "cmp"

// An opening is the place in the plain pages of the caller's order.
type opening struct {
	Pages, Limit int
	// Last is the hash of the last item's id. Some servers answer pages past the end with the last one.
	Last uint64
}

func (o opening) want(limit int) Request {
	return Request{Number: o.Pages + 1, Limit: cmp.Or(o.Limit, limit, MaxLimit)}
}

// takeOpening delivers a page. The opening may end too soon: a scan follows anyway.
func (w *Walk[T]) takeOpening(b Batch[T]) Batch[T] {
	w.ownOrderHasNoKey = w.ownOrderHasNoKey || fitting(b.keys) == 0
	next := opening{Pages: b.Number, Limit: b.Limit}
	if n := len(b.keys); n > 0 {
		next.Last = storedHash(b.keys[n-1].ID)
	}
	isLast := w.isShort(&b.Page) || next.Last == w.Opening.Last
	hasAllowance := w.spend(b.keys)
	fresh := w.deliver(b, 0, len(b.keys))
	w.Opening, w.openingLength = next, w.openingLength+len(b.keys)
	if w.Stage == firstPage || isLast || !hasAllowance {
		w.handOver()
	}
	return fresh
}
