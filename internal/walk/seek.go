package walk

import "slices"

// minSeeks pages are searched for a checkpoint's place, and more as long as
// that costs less than half of reading up to it again.
const minSeeks = 4

// seek looks for the items that a checkpoint ended with.
type seek struct {
	w       *Walk
	from    checkpoint
	quick   *quick // goes on if the list has not changed; nil if it had before
	careful *careful
	tries   int
	shift   int // how much the list has grown
}

func (s *seek) want() Request {
	switch {
	case s.tries > 0:
		// The page where the last item should now be, then those around it in turn.
		step := s.tries / 2
		if s.tries%2 == 1 {
			step = -step
		}
		return Request{Page: max((s.careful.next-1+s.shift)/s.w.size+1+step, 1), Limit: s.w.size}
	case s.quick != nil:
		last := s.quick.want()
		last.Page--
		return last
	default:
		return s.careful.want()
	}
}

func (s *seek) got(p Page) ([]Item, error) {
	req := s.want()
	if s.tries == 0 && s.quick != nil {
		if s.unchanged(p) {
			s.w.pass = s.quick
			return p.Items, nil
		}
		if !s.quick.canCarryOn() {
			s.w.startOver()
			return nil, nil
		}
	}
	if at, ok := s.careful.trail.anchor(p.Items, s.careful.need()); ok {
		s.w.pass = s.careful
		s.careful.requests++
		s.careful.next = 0 // unknown until accept sets it
		return s.careful.accept(req, p, at), nil
	}
	if s.tries == 0 && p.HasTotal && s.from.Total > 0 {
		s.shift = p.Total - int(s.from.Total)
	}
	if s.tries++; s.tries > max(minSeeks, s.careful.next/s.w.size/2) {
		s.w.startOver()
	}
	return nil, nil
}

func (s *seek) unchanged(p Page) bool {
	q := s.quick
	if !p.HasTotal || p.Total != q.total || len(p.Items) != q.size {
		return false
	}
	n := min(q.size, len(q.stamps), MaxLimit)
	return slices.EqualFunc(p.Items[q.size-n:], q.stamps[len(q.stamps)-n:], func(it Item, stamp uint64) bool {
		return it.stamp == stamp
	})
}

func (s *seek) save(c *checkpoint) { *c = s.from }
