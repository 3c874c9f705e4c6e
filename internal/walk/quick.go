package walk

// quick reads plain pages, and gives way to a careful pass at the first sign of
// a change. It does not deliver the page that shows the sign.
type quick struct {
	w     *Walk
	size  int
	next  int   // items read
	total int   // on page 1
	start int64 // when page 1 was read, on the server's clock

	stamps           []uint64 // the ends of what was read
	created, updated descent
}

func (q *quick) want() Request {
	return Request{Page: q.next/q.size + 1, Limit: min(q.size, MaxLimit)}
}

func (q *quick) got(p Page) ([]Item, error) {
	if q.next == 0 {
		q.begin(p)
		if !p.HasTotal && (q.size == MaxLimit || len(p.Items) == 0) {
			q.w.pass = newCareful(q.w) // which would get this very page
			return q.w.pass.got(p)
		}
	}
	if q.changed(p) {
		q.w.pass = q.fallBack()
		return nil, nil
	}
	for _, it := range p.Items {
		q.stamps = append(q.stamps, it.stamp)
		q.created.add(it.created)
		q.updated.add(it.updated)
	}
	q.stamps = ends(q.stamps)
	if q.next += len(p.Items); q.next >= q.total {
		q.w.pass = nil
	}
	return p.Items, nil
}

func (q *quick) begin(p Page) {
	q.total, q.start = p.Total, startTime(p)
	n := len(p.Items)
	if p.HasTotal && n > 0 && (n < p.Total || n > q.size) {
		q.size, q.w.size = n, min(n, MaxLimit) // the server may cap its pages
	}
	var created descent
	for _, it := range p.Items {
		created.add(it.created)
	}
	if q.w.cfg.Log && n > 0 && !created.Broken {
		q.w.newest = p.Items[0].created
	}
}

func (q *quick) changed(p Page) bool {
	if !p.HasTotal || p.Total != q.total || len(p.Items) != min(q.size, q.total-q.next) {
		return true
	}
	if q.next == 0 {
		return false
	}
	for _, it := range p.Items {
		// A repeat shows that the list shifted. A recent item may be an insert
		// that hides a delete from the total.
		if _, repeat := q.w.seen[it.id]; repeat || max(it.created, it.updated) > q.start {
			return true
		}
	}
	return false
}

// canCarryOn reports whether a careful pass may begin where this one stands.
// The pages so far must hide no skipped item, which is so when the list only
// grows at its head: any shift then shows as a repeat.
func (q *quick) canCarryOn() bool {
	return q.size >= minOverlapSize && q.w.cfg.ByTime && (q.created.holds() || q.updated.holds())
}

// fallBack goes on from the current place only where starting at the head
// would do harm, as canCarryOn rests on a guess at the server's order.
func (q *quick) fallBack() *careful {
	if (q.w.cfg.Log || q.w.resumed) && q.canCarryOn() {
		return q.carryOn()
	}
	return newCareful(q.w)
}

func (q *quick) carryOn() *careful {
	c := newCareful(q.w)
	c.trail, c.next, c.requests = newTrail(q.stamps), q.next, 1
	q.w.partial = true
	return c
}

func (q *quick) save(c *checkpoint) {
	if q.next == 0 {
		return
	}
	c.Pass, c.Next, c.Total, c.PageSize = passQuick, int64(q.next), int64(q.total), int64(q.size)
	c.Start, c.Created, c.Updated = q.start, q.created, q.updated
	c.trail = q.stamps
}
