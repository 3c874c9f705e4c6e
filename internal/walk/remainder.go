package walk

import "slices"

// remainder reads on in plain pages after a change, so that the caller gets the
// list's own order. It may skip items: the sweep that follows finds them.
type remainder struct {
	size, next int
	previous   uint64   // the digest of the last page
	given      []uint64 // from the checkpoint that it began with
}

// leaveOrder returns the pass that follows when the list's own order cannot be
// trusted any more, with so many items read.
func leaveOrder(l *list, read, size int) pass {
	if read >= l.KeepOrder && (l.total > read || l.KeepOrder == 0) {
		return newSweep()
	}
	return &remainder{size: size, next: read - read%size}
}

func (r *remainder) want(*list) Request { return plainPage(r.next, r.size) }

func (r *remainder) got(l *list, p Page) (pass, []Item, error) {
	sum := digest(p.Items)
	isEnd := len(p.Items) < r.size || sum == r.previous || r.next > 0 && p.Items[0].key == l.head
	// A list that grows at its end could lead this pass on for ever.
	allAreNew := !slices.ContainsFunc(p.Items, func(it Item) bool { return it.Created <= l.start })
	if isEnd || allAreNew || l.total > 0 && l.length > 0 && r.next > 2*l.length {
		return newSweep(), p.Items, nil
	}
	next := leaveOrder(l, r.next+r.size, r.size)
	if more, ok := next.(*remainder); ok {
		more.previous = sum
	}
	return next, p.Items, nil
}

func (r *remainder) save(c *checkpoint) {
	c.Pass, c.Next, c.PageSize = passRemainder, int64(r.next), int64(r.size)
	c.trail = r.given
}
