package list

// A holding keeps the order of createdAt after the first stage has given way, as it does at more
// equal times than a page holds. The fallbacks read in other orders, so their items are held
// back, and delivered in one sorted batch at the end.
type holding[T any] struct {
	items items[T]
	// from is the walk's place when the holding began. A checkpoint stays there, as it cannot store the items.
	from storedWalk
	// first is the scan of the first stage, if that followed the order of createdAt. An item that
	// was created during the walk, in a place that it had passed, is left out to keep the order.
	first *scan
}

// beginHolding is called after each change of stage. The stage that was left may be nil.
func (w *Walk[T]) beginHolding(left stage[T]) {
	if w.cfg.Order == (Sort{}) || w.holding != nil || w.stageID == w.cfg.Plan.first || !w.More() {
		return
	}
	h := &holding[T]{from: w.place()}
	if d, ok := left.(*descent[T]); ok && d.usable().hasAny(byCreated) {
		h.first = &d.scan
	}
	w.holding = h
}

// holdBack returns the items to deliver now.
func (w *Walk[T]) holdBack(fresh items[T], isLast bool) items[T] {
	h := w.holding
	if h == nil {
		return fresh
	}
	for i, k := range fresh.keys {
		isNewAndLate := k.Created > w.server.began && h.first != nil && h.first.hasPassed(k)
		if !isNewAndLate {
			h.items.values, h.items.keys = append(h.items.values, fresh.values[i]), append(h.items.keys, k)
		}
	}
	if !isLast {
		return items[T]{}
	}
	w.holding = nil
	if w.cfg.Plan.first == newMessages {
		h.items.putOldestFirst(true)
	} else {
		h.items.sortByCreation(w.cfg.Order.Rising)
	}
	return h.items
}
