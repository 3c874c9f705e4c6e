package walk

// sequential reads plain pages for as long as nothing suggests a change.
type sequential struct {
	size         int
	next         int      // items read
	total        int      // on page 1
	fingerprints []uint64 // of both ends of what was read
}

func (s *sequential) want(*list) Request { return plainPage(s.next, s.size) }

// isPastTotal is true after a full page that reached the total. That is not yet
// the end, because servers cap and cache their totals.
func (s *sequential) isPastTotal() bool { return s.next > 0 && s.next >= s.total }

func (s *sequential) got(l *list, p Page) (pass, []Item, error) {
	if s.next == 0 {
		s.begin(l, p)
	}
	switch {
	case s.next == 0 && !p.HasTotal && (s.size == MaxLimit || len(p.Items) < s.size && l.AppendOnly || len(p.Items) == 0):
		return newOverlapping().got(l, p) // which would ask for this very page
	case s.next == 0 && !p.HasTotal:
		return newOverlapping(), nil, nil
	case s.isPastTotal() && s.isEnd(l, p):
		return nil, nil, nil
	case s.changed(l, p):
		return s.afterChange(l, p)
	}
	l.noteOrder(p.Items)
	s.fingerprints = ends(append(s.fingerprints, fingerprintsOf(p.Items)...))
	s.next += len(p.Items)
	if len(p.Items) < s.size {
		return nil, p.Items, nil
	}
	return s, p.Items, nil
}

func (s *sequential) begin(l *list, p Page) {
	s.total, l.start = p.Total, startTime(p)
	n := len(p.Items)
	if p.HasTotal && n > 0 && (n < p.Total || n > s.size) {
		s.size, l.size = n, min(n, MaxLimit) // the server may cap its pages
	}
	var created descent
	for _, it := range p.Items {
		created.add(it.Created)
	}
	if l.AppendOnly && n > 0 && !created.Broken {
		l.newest = p.Items[0].Created
	}
}

// isEnd reads the page past the total. Some servers give the last or the first page again.
func (s *sequential) isEnd(l *list, p Page) bool {
	n := len(p.Items)
	if n == 0 {
		return true
	}
	isRepeat := p.Items[n-1].fingerprint == s.fingerprints[len(s.fingerprints)-1] || p.Items[0].key == l.head
	return isRepeat && n == s.size && p.Total == s.total
}

func (s *sequential) changed(l *list, p Page) bool {
	if !p.HasTotal || p.Total != s.total || len(p.Items) != min(s.size, s.total-s.next) {
		return true
	}
	if s.next == 0 {
		return false
	}
	for _, it := range p.Items {
		// A repeat shows that the list shifted. A recent item may be an insert
		// that hides a delete from the total.
		if l.hasSeen(it) || it.Changed() > l.start {
			return true
		}
	}
	return false
}

func (s *sequential) afterChange(l *list, p Page) (pass, []Item, error) {
	// Under a total that is too low, a delete may have shifted the pages unseen.
	canCarryOn := s.canCarryOn(l) && p.HasTotal
	switch {
	case canCarryOn && (l.neverMoves() || l.resumed && !l.canSweep()):
		l.partial = true
		return &overlapping{trail: newTrail(s.fingerprints), next: s.next, requests: 1}, nil, nil
	case l.canSweep() && (l.resumed || !l.neverMoves()):
		return (&remainder{size: s.size, next: s.next, length: s.total}).got(l, p)
	default:
		return newOverlapping(), nil, nil
	}
}

// canCarryOn reports whether an overlapping pass may begin where this one stands.
func (s *sequential) canCarryOn(l *list) bool { return s.size >= minOverlapSize && l.isNewestFirst() }

func (s *sequential) save(c *checkpoint) {
	if s.next == 0 {
		return
	}
	c.Pass, c.Next, c.Total, c.PageSize = passSequential, int64(s.next), int64(s.total), int64(s.size)
	c.trail = s.fingerprints
}
