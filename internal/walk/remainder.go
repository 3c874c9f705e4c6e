package walk

import "slices"

// remainder reads on in plain pages after a change, so that the caller gets the
// list's own order. It may skip items: the sweep that follows finds them.
type remainder struct {
	size, next int
	length     int      // the total when this pass began, or 0
	previous   []uint64 // the fingerprints of the last page

	pagesWithoutNews int
}

// leaveOrder returns the pass that follows when the list's own order cannot be
// trusted any more, with so many items read.
func leaveOrder(l *list, read, size int) pass {
	if hasKeptOrder(l, read) {
		return newSweep()
	}
	return &remainder{size: size, next: read - read%size, length: l.total}
}

func hasKeptOrder(l *list, read int) bool {
	return read >= l.KeepOrder && (l.total > read || l.KeepOrder == 0)
}

func (r *remainder) want(*list) Request { return plainPage(r.next, r.size) }

func (r *remainder) got(l *list, p Page) (pass, []Item, error) {
	page := ends(fingerprintsOf(p.Items))
	isOver := len(p.Items) < r.size || r.isGoingInCircles(l, p, page) || r.isOutgrown(l, p)
	r.next, r.previous = r.next+r.size, page
	if isOver || hasKeptOrder(l, r.next) {
		return newSweep(), p.Items, nil
	}
	return r, p.Items, nil
}

// isGoingInCircles is for servers that give the first or the last page again past
// the end, perhaps with its ties shuffled.
func (r *remainder) isGoingInCircles(l *list, p Page, page []uint64) bool {
	repeated := 0
	for _, fingerprint := range page {
		if slices.Contains(r.previous, fingerprint) {
			repeated++
		}
	}
	r.pagesWithoutNews++
	if slices.ContainsFunc(p.Items, func(it Item) bool { return !l.hasSeen(it) }) {
		r.pagesWithoutNews = 0
	}
	isPastTotal := r.length > 0 && l.total == 0
	return repeated == len(page) || isPastTotal && repeated > len(page)/10 || r.pagesWithoutNews > baseRequests ||
		r.next > 0 && p.Items[0].key == l.head
}

// isOutgrown is for a list that grows at its end, and could lead this pass on for ever.
func (r *remainder) isOutgrown(l *list, p Page) bool {
	allAreNew := !slices.ContainsFunc(p.Items, func(it Item) bool { return it.Created <= l.start })
	return allAreNew && r.next >= r.length || l.total > 0 && r.length > 0 && r.next > 2*r.length
}

func (r *remainder) save(c *checkpoint) {
	c.Pass, c.Next, c.Total, c.PageSize = passRemainder, int64(r.next), int64(r.length), int64(r.size)
	c.trail = r.previous
}
