package list

// A server is what all pages of a walk have shown. The stages share it.
type server[T any] struct {
	maxLimit int // the most that the walk asks for
	// size is the length of the longest page 1. The server's pages hold at least that much.
	size int
	// total is the latest that the server gave, or 0 if it gives none or has a cap on it.
	total int
	// began is the server's time at the walk's first page, or 0 before it.
	began int64
	// now is the time of the latest page, by the clock that dates the rows. That clock may be
	// ahead of the replies' Date, as with a wrong time zone.
	now, datedAhead int64
	// firstTotal is the total of the first page since the walk began or was resumed.
	firstTotal int
	itemsSeen  int // which the list has at least had
	// head is the latest page 1 of the largest limit, or nil.
	head *fetched[T]

	// The stages set these.
	honoursLimit     bool // a page has had the length that was asked for, and not a fixed one
	repeatsHead      bool // later pages have begun as page 1 did
	ownOrderHasNoKey bool // the caller's own order is not that of any key, so no scan can follow it
	wasOutrun        bool // the list has grown faster than a scan read it
	hasStalled       bool // a scan knew the order, and still could not go on
}

func (s *server[T]) note(p *fetched[T]) {
	if p.Reply == nil {
		return
	}
	s.total = min(p.Total, maxOffset)
	if p.length > 0 && p.Total < p.offset()+p.length {
		s.total = 0
	}
	if s.began == 0 {
		s.began = p.time()
	}
	if s.now == 0 {
		s.datedAhead, s.firstTotal = max(p.medianChange()-p.time(), 0), s.total
	}
	s.now = p.time() + s.datedAhead
	if p.Number > 1 {
		return
	}
	s.size = max(s.size, min(p.length, p.Limit))
	if p.Limit < s.maxLimit {
		return
	}
	s.head = p
	if p.announcesMore(p.Limit) { // the server may have lowered its cap on a page's length
		s.size = min(p.length, p.Limit)
	}
}

// isWhole reports whether a page shows the whole list at one moment. A full page does
// not, as the total may have a cap.
func (s *server[T]) isWhole(p *Page) bool {
	if p.Number > 1 || p.length == p.Limit || p.announcesMore(p.Limit) {
		return false
	}
	return s.isShort(p) || p.hasTotal && p.length == p.Total
}

func (s *server[T]) isShort(p *Page) bool { return p.length == 0 || p.length < min(p.Limit, s.size) }
