package walk

import "slices"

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

func (l *list) scaled(n int) int { return (n*l.size + MaxLimit - 1) / MaxLimit }
func (l *list) needed() int      { return max(l.scaled(needed), 2) }
func (l *list) minBack() int     { return max(l.scaled(minBack), l.needed()+1) }

// overlapping reads overlapping pages in the list's own order. If a page holds
// unchanged items of the trail, nothing can lie unread between the two. The pass
// is then repeated from the head, to catch up with the items that moved there.
type overlapping struct {
	trail    *trail
	previous *trail // of the pass before, in a catch-up
	recount  bool   // an earlier round fell short of the total
	fromHead bool   // it has read page 1, and so knows the server's cap

	next   int      // the offset after the last accepted page
	total  int      // on that page
	extra  int      // how much further than the least to start before next
	beyond *Request // the page that must be empty, if the list has ended

	requests, rejects int
	rejected          Request // the last page that was rejected
	rejectedDigest    uint64
}

func newOverlapping() *overlapping { return &overlapping{trail: newTrail(nil)} }

func (o *overlapping) want(l *list) Request {
	if o.beyond != nil {
		return *o.beyond
	}
	return reach(o.next-l.minBack()-o.extra, l.size)
}

func (o *overlapping) got(l *list, p Page) (pass, []Item, error) {
	req := o.want(l)
	if o.beyond != nil {
		o.beyond = nil
		if len(p.Items) == 0 {
			return o.end(l, nil), nil, nil
		}
		return o, nil, nil
	}
	o.requests++
	if req.Page == 1 {
		return o.gotFirst(l, p)
	}
	if o.mustSweep(l, req, p) {
		return o.leave(l), nil, nil
	}
	at, ok := o.trail.anchor(p.Items, l.needed())
	if !ok {
		return o.reject(l, req, p)
	}
	return o.accept(l, req, p, at), p.Items, nil
}

// gotFirst takes page 1, which needs no anchor and shows how the server pages.
func (o *overlapping) gotFirst(l *list, p Page) (pass, []Item, error) {
	n := len(p.Items)
	switch {
	case p.IsWholeList(), !p.HasTotal && n == 0:
		return nil, p.Items, nil
	case n == 0:
		return o.reject(l, o.want(l), p)
	case n < minOverlapSize, n > MaxLimit, !p.HasTotal && n < MaxLimit && n != l.size:
		return (&rescan{page: 1, mayOverlap: true}).got(l, p)
	}
	l.size, o.fromHead = n, true
	if l.created == (descent{}) {
		l.noteOrder(p.Items)
	}
	req := Request{Page: 1, Limit: n}
	if (o.next > 0 || o.previous != nil) && o.mustSweep(l, req, p) {
		return o.leave(l), nil, nil
	}
	return o.accept(l, req, p, 0), p.Items, nil
}

// mustSweep reports whether an overlap proves too little, and the sweep can help.
// An item can hide in a long run of ties, or move to a place that was read.
func (o *overlapping) mustSweep(l *list, req Request, p Page) bool {
	if !l.canSweep() {
		return false
	}
	return longestTie(p.Items) >= l.needed() || !l.neverMoves() && o.changed(l, req, p)
}

func (o *overlapping) changed(l *list, req Request, p Page) bool {
	if slices.ContainsFunc(p.Items, func(it Item) bool { return it.Changed() > l.start }) {
		return true
	}
	if o.next == 0 {
		return false
	}
	last := o.next - 1 - req.Offset() // where the trail's last item should be
	if last < 0 || last >= len(p.Items) || !o.trail.endsWith(p.Items[last]) {
		return true
	}
	return p.HasTotal && p.Total != o.total
}

func (o *overlapping) leave(l *list) pass {
	if o.previous != nil {
		return newSweep()
	}
	return leaveOrder(l, o.next, l.size)
}

func (o *overlapping) accept(l *list, req Request, p Page, at int) pass {
	reached := req.Page * req.Limit
	if p.HasTotal {
		reached = req.Offset() + len(p.Items) // the total may promise more than there is
	}
	stuck := reached <= o.next && o.extra == 0 && req.Page > 1
	o.trail.splice(at, p.Items)
	o.next, o.total = req.Offset()+len(p.Items), p.Total
	o.extra = max(min(o.extra-1, l.scaled(maxBack)-l.minBack()), 0)

	short := len(p.Items) < req.Limit
	switch {
	case o.caughtUp(l, p.Items), short && p.HasTotal && o.next >= p.Total:
		return o.end(l, p.Items)
	case short && !p.HasTotal:
		o.beyond = &Request{Page: req.Page + 1, Limit: req.Limit}
	case stuck && !o.fromHead:
		// The small pages may only be the caller's Limit. Page 1 will tell.
		return newOverlapping()
	case stuck:
		// Under a small cap, no page may span this place with enough overlap.
		return &rescan{page: 1}
	}
	return o
}

func (o *overlapping) caughtUp(l *list, items []Item) bool {
	if o.previous == nil {
		return false
	}
	_, ok := o.previous.anchor(items[max(len(items)-l.scaled(lastItems), 0):], l.needed())
	if !ok && l.partial {
		// Only the ends of that trail are known, and a page may reach past one.
		_, ok = o.previous.anchor(items, l.needed())
	}
	return ok
}

func (o *overlapping) reject(l *list, req Request, p Page) (pass, []Item, error) {
	sum := digest(p.Items)
	if len(p.Items) > 0 && sum == o.rejectedDigest && req.Page == o.rejected.Page && req.Limit != o.rejected.Limit {
		return &rescan{page: 1}, nil, nil // the server ignores the limit
	}
	o.rejected, o.rejectedDigest = req, sum
	o.extra = min(l.minBack()+2*o.extra, o.next) // twice as far back
	o.rejects++
	if o.rejects <= baseRejects+o.next/(2*l.size) {
		return o, nil, nil
	}
	if l.canSweep() {
		return o.leave(l), nil, nil
	}
	o.rejects = 0
	return o, nil, errTooBusy
}

// end closes the pass. Unless it took one request, items may have moved to the
// head while it read further on.
func (o *overlapping) end(l *list, last []Item) pass {
	if l.length == 0 || l.total == 0 && o.previous == nil {
		l.length = o.next
	}
	if o.requests == 1 || l.AppendOnly {
		return l.finish(last)
	}
	again := newOverlapping()
	again.previous, again.recount = o.trail, o.recount
	return again
}

func (o *overlapping) save(c *checkpoint) {
	if o.recount || o.next == 0 && o.previous == nil {
		return // a resumed walk cannot count, and this one has yet to
	}
	c.Pass, c.Next, c.trail = passOverlapping, int64(o.next), ends(o.trail.fingerprints)
	if o.previous != nil {
		c.previous = o.previous.fingerprints[:min(len(o.previous.fingerprints), MaxLimit)]
	}
}
