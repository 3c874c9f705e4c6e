package list

// maxMisses pages in a row may miss the split. That is enough to find it among a million items.
const maxMisses = 30

// A search finds the split again after the list has shifted. It takes longer and longer
// strides until it has stepped over the split, and then halves the gap.
type search struct {
	low, high int // the split lay between these offsets; 0 if not known
	stride    int
	misses    int
	next      int // the offset that the next page must hold
}

// tooDeep takes the offset of a page that began after the split.
func (s *search) tooDeep(offset, size int) {
	s.misses++
	s.high = offset
	if s.low > 0 && s.low < s.high {
		s.halve(size)
		return
	}
	s.low, s.stride = 0, 2*s.stride+size/4+1
	s.next = offset - s.stride
}

// tooShallow takes the end of a page that ended before the split.
func (s *search) tooShallow(end, size int) {
	s.misses++
	s.low = end
	if s.high > s.low {
		s.halve(size)
		return
	}
	s.next = end - 1 + s.stride
	s.high, s.stride = 0, 2*s.stride+size
}

func (s *search) halve(size int) { s.next, s.stride = max(s.low-1, (s.low+s.high-size)/2), 0 }

// pageHolding returns the page that has this offset and reaches furthest from it, down
// the list or up. Pages begin only at multiples of their limit, so it tries each limit.
func pageHolding(offset, size int, up bool) Request {
	holding := func(limit int) Request {
		return Request{Number: min(max(offset, 0), maxOffset)/limit + 1, Limit: limit}
	}
	best := holding(size)
	for limit := size - 1; limit > size/2; limit-- {
		r := holding(limit)
		reachesFurther := r.end() > best.end()
		if up {
			reachesFurther = r.offset() < best.offset()
		}
		if reachesFurther {
			best = r
		}
	}
	return best
}
