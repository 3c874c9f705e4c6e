package walk

// plain reads page after page up to an empty one, and again, until a round
// repeats the one before. A skip needs a change ahead of the place being read,
// and the next round would show that change.
//
// It serves servers whose pages cannot overlap. It also settles whether a short
// page 1 without a total is the whole list or the server's cap.
type plain struct {
	w *Walk
	// mayOverlap hands back to a careful pass once the page size is known.
	mayOverlap bool

	page, size int
	round      round
	before     *round
}

type round struct {
	ids     map[uint64]struct{}
	digest  uint64
	read    int
	onePage bool
}

func (s *plain) want() Request {
	if s.page == 1 {
		return Request{Page: 1, Limit: MaxLimit}
	}
	return Request{Page: s.page, Limit: min(s.size, MaxLimit)}
}

func (s *plain) got(p Page) ([]Item, error) {
	n := len(p.Items)
	switch {
	case s.page == 1 && (n == 0 || p.HasTotal && n == p.Total):
		s.w.finish(p.Items)
		return p.Items, nil
	case s.page == 1:
		s.size, s.round = n, round{ids: map[uint64]struct{}{}}
	case n == 0:
		done := s.round
		done.onePage = s.page == 2
		s.before, s.page = &done, 1
		return nil, nil
	case s.mayOverlap && s.size >= minOverlapSize && s.size <= MaxLimit:
		s.w.size, s.w.pass = s.size, newCareful(s.w)
		return nil, nil
	default:
		s.w.size = min(s.size, MaxLimit)
	}
	s.round.add(p.Items)
	if s.settled() {
		s.w.finish(p.Items)
	}
	s.page++
	return p.Items, nil
}

func (r *round) add(items []Item) {
	r.digest += digest(items)
	r.read += len(items)
	for _, it := range items {
		r.ids[it.id] = struct{}{}
	}
}

func (s *plain) settled() bool {
	if s.before == nil {
		return false
	}
	if s.before.onePage && s.page == 1 && s.size != s.before.read {
		return true // a cap does not vary, so the shorter page was the whole list
	}
	return s.round.digest == s.before.digest && len(s.round.ids) == s.round.read
}

func (*plain) save(*checkpoint) {}
