package list

import "slices"

const (
	// maxEchoes later pages in a row that begin as page 1 did are no coincidence.
	maxEchoes = 2
	// A list that outruns a scan, and has grown to maxGrowth times its length, is not scanned again.
	maxGrowth = 8
)

// A scanner runs a scan on a real server, for a descent or a climb. The scan needs pages that
// overlap, so the scanner watches for a server that ignores the limit or the page's number.
type scanner[T any] struct {
	scan
	server *server[T]
	sort   Sort
	bound  bound
	// checksLimit says that the next page is of one item, to see whether the server honours the limit.
	checksLimit bool
	echoes      int
}

func (w *Walk[T]) newScanner(s scan) scanner[T] {
	return scanner[T]{scan: s, server: w.server, sort: sorts[w.stageID]}
}

func (s *scanner[T]) want() Request {
	req := Request{Number: 1, Limit: s.server.maxLimit, Sort: s.sort} // the largest limit shows the server's cap
	switch {
	case s.checksLimit:
		req.Limit = 1
	case s.server.size >= minLimit:
		if next := s.nextPage(s.server.size); next.Number > 1 {
			req.Number, req.Limit = next.Number, next.Limit
		}
	}
	return req
}

// advance gives a page to the scan, and returns the items that it has reached.
func (s *scanner[T]) advance(p *fetched[T]) (items[T], result) {
	if s.checksLimit {
		s.checksLimit, s.server.honoursLimit = false, p.length <= 1
		if s.server.honoursLimit {
			return items[T]{}, continues
		}
	}
	s.notePaging(&p.Page)
	if !p.canOverlap() || s.server.repeatsHead {
		return items[T]{}, cannotScan
	}
	before := s.scan
	from, to, r := s.apply(&p.Page, s.server.size)
	if r == stuck {
		s.server.hasStalled = s.server.hasStalled || s.usable() != 0
		return items[T]{}, stuck
	}
	// If the server ignores the limit, the search for the split would be in vain.
	s.checksLimit = s.search.misses > 0 && !s.server.honoursLimit && p.Number > 1 && p.length != s.server.size
	was, is := before.above(p.keys), s.above(p.keys)
	s.server.count(&s.bound, p.keys[min(was, is):max(was, is)])
	if r != ended && s.isOutrun() {
		r = outrun
		// Each further scan would find the list several times longer again.
		if s.server.wasOutrun || s.server.total > maxGrowth*max(s.server.firstTotal, MaxLimit) {
			r = cannotScan
		}
		s.server.wasOutrun = true
	}
	return p.slice(from, to), r
}

// isOutrun is patient with a descent, as the fallback for it costs much more than a few further pages.
func (s *scanner[T]) isOutrun() bool {
	if s.climbs {
		return s.bound.isSpent(1)
	}
	return s.chases() && s.bound.isSpent(2)
}

// notePaging learns from a later page whether the server honours its limit and its number.
func (s *scanner[T]) notePaging(p *Page) {
	if p.Number == 1 || p.Reply == nil {
		return
	}
	placeInHead := -1
	if head := s.server.head; head != nil && len(p.keys) > 0 {
		placeInHead = slices.Index(head.identities, p.identities[0])
	}
	isCutToLimit := p.length == p.Limit && p.Limit < s.server.size
	if placeInHead >= 0 || isCutToLimit {
		s.server.honoursLimit = true
	}
	s.echoes++
	if placeInHead != 0 || p.length != p.Limit {
		s.echoes = 0
	}
	s.server.repeatsHead = s.echoes >= maxEchoes
}
