package walk

import (
	"slices"
	"strings"
)

const (
	// A page starts at least minMargin items before the end of the last one, so that
	// a few deletes cost no extra request.
	minMargin = 3
	// maxMisses requests in a row may bring the sweep no further.
	maxMisses      = 30
	askLowestEvery = 5 // misses
)

// sweep reads the list by id, where nothing moves and nothing ties. A page counts
// if it begins at or before the last id read. It descends, because new ids are
// often the highest, and an ascending sweep would chase them for ever.
type sweep struct {
	evidence
	last   string // the lowest id read, or "" before page 1
	offset int    // at or before which the next page must start
	margin int
	search search
	// suspectedEnd is a page that may have been the last. The next request asks for
	// the other end of the list, to find out.
	suspectedEnd *suspectedEnd
}

type suspectedEnd struct{ offset, items int }

// evidence is what shows whether the server sorts by id or only seems to.
type evidence struct {
	Order idOrder
	// NotByActivity says that a page was not also in the order of updatedAt.
	NotByActivity bool
	// Latest is the highest updatedAt on the sweep's first page.
	Latest int64
}

// add reports whether the page is in the order of ids.
func (e *evidence) add(items []Item) bool {
	e.Order = e.Order.fitting(idsOf(items))
	var updated descent
	for _, it := range items {
		updated.add(it.Updated)
	}
	e.NotByActivity = e.NotByActivity || updated.Broken
	return e.Order != 0
}

func newSweep() *sweep { return &sweep{evidence: evidence{Order: anyIDOrder}, margin: minMargin} }

// withoutSweep is the way on when the server does not sort by id.
func withoutSweep(l *list) (pass, []Item, error) {
	l.NoSweep, l.requests = true, 0
	return newOverlapping(), nil, nil
}

func (s *sweep) want(l *list) Request {
	if s.suspectedEnd != nil {
		return Request{Page: 1, Limit: l.size, Order: IDAscending}
	}
	req := reach(s.offset, l.size)
	req.Order = IDDescending
	return req
}

func (s *sweep) got(l *list, p Page) (pass, []Item, error) {
	if s.suspectedEnd != nil {
		return s.gotLowest(l, p)
	}
	req, n, ids := s.want(l), len(p.Items), idsOf(p.Items)
	switch {
	case req.Page == 1 && p.IsWholeList():
		return nil, p.Items, nil
	case req.Page == 1 && n == 0 && p.HasTotal && p.Total < MaxLimit:
		if s.search.misses > 0 { // it is empty again, so the total is wrong
			return nil, nil, nil
		}
		s.search.misses++
		return s, nil, nil
	case !s.add(p.Items), n > req.Limit, req.Page == 1 && len(ids) == 0, s.search.misses > maxMisses:
		return withoutSweep(l)
	case req.Page > 1 && (len(ids) == 0 || s.Order.mayBeBelow(ids[0], s.last)):
		s.margin = min(2*s.margin, l.size/3)
		s.offset = s.search.before(req.Offset(), l.size)
		return s, nil, nil
	case req.Page == 1:
		l.size = max(l.size, n)
		req.Limit = l.size
	}
	unread := s.advance(req, p.Items, l.size)
	isShort := n < req.Limit
	if isShort && p.HasTotal && req.Offset()+n == p.Total {
		return &verify{evidence: s.evidence, page: 1}, unread, nil
	}
	// Some servers answer every page past the end with the last one.
	if isShort || s.search.misses%askLowestEvery == askLowestEvery-1 {
		s.suspectedEnd = &suspectedEnd{offset: req.Offset(), items: n}
	}
	return s, unread, nil
}

// advance takes a page that counts, and returns its items past the last id.
func (s *sweep) advance(req Request, items []Item, size int) []Item {
	if s.last == "" {
		s.Latest = items[0].Updated
	}
	end := req.Offset() + req.Limit
	from := slices.IndexFunc(items, func(it Item) bool { return !it.hole && (s.last == "" || s.Order.mayBeBelow(it.ID, s.last)) })
	if from < 0 {
		s.offset = s.search.after(end, size)
		return nil
	}
	ids := idsOf(items[from:])
	s.last = strings.Clone(ids[len(ids)-1]) // or it would keep the whole reply alive
	s.offset, s.search = end-s.margin, search{}
	s.margin = max(s.margin-1, minMargin)
	return items[from:]
}

func (s *sweep) gotLowest(l *list, p Page) (pass, []Item, error) {
	end := s.suspectedEnd
	s.suspectedEnd = nil
	ids := idsOf(p.Items)
	slices.Reverse(ids)
	if len(ids) > 0 && s.Order.fitting(ids) != 0 && !s.Order.mayBeBelow(ids[len(ids)-1], s.last) {
		return &verify{evidence: s.evidence, page: 1}, nil, nil
	}
	switch {
	case end.offset > 0:
	case end.items >= minOverlapSize: // so that is the server's cap
		l.size, s.offset = end.items, end.items-1
	default: // a short list has grown, or the cap is too low for a sweep
		s.offset = 0
	}
	return s, nil, nil
}

func (s *sweep) save(c *checkpoint) {
	c.Pass, c.Next, c.Evidence, c.lastID = passSweep, int64(max(s.offset, 0)), s.evidence, s.last
	if s.suspectedEnd != nil {
		c.Next = int64(s.suspectedEnd.offset) // to read it again
	}
}

// A search finds the last id again after the list has shifted. It takes longer
// and longer steps until it has passed the id, and then halves the gap.
type search struct {
	low, high int // the id lay between these offsets; 0 if not known
	step      int
	misses    int
}

// before returns the offset to try, given one that lies past the id.
func (s *search) before(offset, size int) int {
	s.misses++
	s.high, s.step = offset, 2*s.step+size/4
	if s.low == 0 || s.low >= s.high {
		s.low = 0
		return s.high - s.step
	}
	return s.middle(size)
}

// after returns the offset to try, given the end of a page that did not pass the id.
func (s *search) after(end, size int) int {
	s.misses++
	s.low = end - 1
	if s.high > s.low {
		return s.middle(size)
	}
	offset := s.low + s.step
	s.high, s.step = 0, 2*s.step+size/4
	return offset
}

func (s *search) middle(size int) int {
	s.step = 0
	return max(s.low, (s.low+s.high-size)/2)
}
