package walk

// The figures are for pages of 100, and are scaled to a server's lower cap.
const (
	// needed unchanged items connect a page to the trail. One would do, but for
	// ties and for items that move without a new updatedAt.
	needed = 10
	// A page starts minBack to maxBack items before the trail's end: enough for
	// a few deletes, while most of the page is still new.
	minBack = 12
	maxBack = 40
	// lastItems of a page must connect to the previous pass to end a catch-up.
	lastItems = 30
	// minOverlapSize is the smallest page that has room for an overlap.
	minOverlapSize = 10
	// A pass may have baseRejects pages rejected, and one more for every two read.
	baseRejects = 20
)

// careful reads overlapping pages. If a page holds unchanged items of the
// trail, nothing can lie unread between the two.
type careful struct {
	w        *Walk
	trail    *trail
	previous *trail // of the pass before, in a catch-up
	recount  bool   // an earlier round fell short of the total
	fromHead bool   // it has read page 1, and so knows the server's cap

	next   int      // the offset after the last accepted page
	extra  int      // how much further than the least to start before next
	beyond *Request // the page that must be empty, if the list has ended

	requests, rejects int
	rejected          Request // the last one, and its digest
	rejectedIDs       uint64
}

func newCareful(w *Walk) *careful {
	return &careful{w: w, trail: newTrail(nil)}
}

func (c *careful) scaled(n int) int { return (n*c.w.size + MaxLimit - 1) / MaxLimit }
func (c *careful) need() int        { return max(c.scaled(needed), 2) }
func (c *careful) leastBack() int   { return max(c.scaled(minBack), c.need()+1) }

func (c *careful) want() Request {
	if c.beyond != nil {
		return *c.beyond
	}
	return reach(c.next-c.leastBack()-c.extra, c.w.size)
}

// reach returns the page that starts at or before offset and ends last. Page 1
// always asks for the most, so that it shows the server's cap.
func reach(offset, size int) Request {
	best := Request{Page: 1, Limit: size}
	for limit := size; limit >= (size+1)/2; limit-- {
		if page := max(offset, 0)/limit + 1; page*limit > best.Page*best.Limit {
			best = Request{Page: page, Limit: limit}
		}
	}
	if best.Page == 1 {
		best.Limit = MaxLimit
	}
	return best
}

func (c *careful) got(p Page) ([]Item, error) {
	req := c.want()
	if c.beyond != nil {
		c.beyond = nil
		if len(p.Items) == 0 {
			c.end(nil)
		}
		return nil, nil
	}
	c.requests++
	if req.Page == 1 {
		return c.first(p)
	}
	at, ok := c.trail.anchor(p.Items, c.need())
	if !ok {
		return nil, c.reject(req, p)
	}
	return c.accept(req, p, at), nil
}

// first takes page 1, which needs no anchor and shows how the server pages.
func (c *careful) first(p Page) ([]Item, error) {
	n := len(p.Items)
	switch {
	case p.HasTotal && n == p.Total, !p.HasTotal && n == 0:
		c.w.pass = nil // the whole list, at one moment
		return p.Items, nil
	case n == 0:
		return nil, c.reject(c.want(), p)
	case n < minOverlapSize, n > MaxLimit, !p.HasTotal && n < MaxLimit && n != c.w.size:
		c.w.pass = &plain{w: c.w, page: 1, mayOverlap: true}
		return c.w.pass.got(p)
	}
	c.w.size, c.fromHead = n, true
	return c.accept(Request{Page: 1, Limit: n}, p, 0), nil
}

func (c *careful) accept(req Request, p Page, at int) []Item {
	stuck := req.Page*req.Limit <= c.next && c.extra == 0 && req.Page > 1
	c.trail.splice(at, p.Items)
	c.next = req.Offset() + len(p.Items)
	c.extra = max(min(c.extra-1, c.scaled(maxBack)-c.leastBack()), 0)

	short := len(p.Items) < req.Limit
	switch {
	case c.caughtUp(p.Items), short && p.HasTotal && c.next >= p.Total:
		c.end(p.Items)
	case short && !p.HasTotal:
		c.beyond = &Request{Page: req.Page + 1, Limit: req.Limit}
	case stuck && !c.fromHead:
		// The small pages may only be the caller's Limit. Page 1 will tell.
		c.w.pass = newCareful(c.w)
	case stuck:
		// Under a small cap, no page may span this place with enough overlap.
		c.w.pass = &plain{w: c.w, page: 1}
	}
	return p.Items
}

func (c *careful) caughtUp(items []Item) bool {
	if c.previous == nil {
		return false
	}
	_, ok := c.previous.anchor(items[max(len(items)-c.scaled(lastItems), 0):], c.need())
	if !ok && c.w.partial {
		// Only the ends of that trail are known, and a page may reach past one.
		_, ok = c.previous.anchor(items, c.need())
	}
	return ok
}

func (c *careful) reject(req Request, p Page) error {
	ids := digest(p.Items)
	if len(p.Items) > 0 && ids == c.rejectedIDs && req.Page == c.rejected.Page && req.Limit != c.rejected.Limit {
		c.w.pass = &plain{w: c.w, page: 1} // the server ignores the limit
		return nil
	}
	c.rejected, c.rejectedIDs = req, ids
	c.extra = min(c.leastBack()+2*c.extra, c.next) // twice as far back
	if c.rejects++; c.rejects > baseRejects+c.next/(2*c.w.size) {
		c.rejects = 0
		return errTooBusy
	}
	return nil
}

// end closes the pass. Unless it took one request, items may have moved to the
// head behind its back.
func (c *careful) end(last []Item) {
	if c.w.length == 0 {
		c.w.length = c.next
	}
	if c.requests == 1 || c.w.cfg.Log {
		c.w.finish(last)
		return
	}
	again := newCareful(c.w)
	again.previous, again.recount = c.trail, c.recount
	c.w.pass = again
}

func (c *careful) save(cp *checkpoint) {
	if c.recount || c.next == 0 && c.previous == nil {
		return // a resumed walk cannot count, and this one has yet to
	}
	cp.Pass, cp.Next, cp.trail = passCareful, int64(c.next), ends(c.trail.stamps)
	if c.previous != nil {
		cp.previous = c.previous.stamps[:min(len(c.previous.stamps), MaxLimit)]
	}
}
