package list

const (
	// A page overlaps the last one by a margin, so that a small shift costs no request.
	// It grows by the largest shift of late, which fades with each page.
	shiftMemory = 0.95
	minMargin   = 2
	// Equal times are passed once they have come in the order of their ids so often that
	// chance would do that about once in a million times.
	tiesForProof = 20
	// maxStalls pages in a row may span the split and have only ties beyond it.
	maxStalls = 3
)

// A scan is the state of the rule in the package comment. It goes down from the head of a sorted
// list, or climbs towards it. "Above" is nearer the head.
type scan struct {
	climbs bool
	// fits has the orders that fit every page so far. The scan goes by those that are in by too.
	fits, by orders
	// ties has the orders of ids that fit all equal times so far, and tied weighs that evidence.
	ties orders
	tied int
	// mark is the last item passed, or only a time. While it is zero, nothing is passed.
	mark Key
	// split is the offset of the split when it was last seen.
	split  int
	search search

	shift      float64 // the largest of late
	stalls     int
	isUnderWay bool
}

// A result is what a page meant to a scan.
type result int

const (
	continues result = iota
	// maybeEnded is a short page whose meta announces more: the total is stale, or rows are hidden.
	maybeEnded
	ended
	// stuck means that no order fits, that ties fill the page, or that the split cannot be found.
	stuck
	// The scanner adds these two.
	outrun     // the list grows faster than the scan reads
	cannotScan // the server's pages cannot overlap, or the list grows too fast for any scan
)

func newScan(by orders) scan { return scan{fits: anyOrder, by: by, ties: byID} }

func (s *scan) usable() orders { return s.fits & s.by }

// chases reports whether new items, or changed ones, keep turning up ahead of the scan.
func (s *scan) chases() bool {
	return s.climbs || s.usable().hasAny(anyRising) && !s.usable().hasAny(idFalling)
}

// hasBegun reports whether the scan has passed any page.
func (s *scan) hasBegun() bool { return s.split != 0 }

// nextPage returns the page to read, for a server whose pages hold size items.
func (s *scan) nextPage(size int) Request {
	margin := min(int(s.shift)+minMargin, size/3)
	switch {
	case s.stalls > 0:
		margin = 1 // ties leave no room for more
	case s.split == 0:
		margin = 0
	}
	switch {
	case s.search.misses > 0:
		return pageHolding(s.search.next, size, false)
	case s.climbs:
		return pageHolding(s.split+margin-1, size, true)
	default:
		return pageHolding(s.split-margin, size, false)
	}
}

// learn drops the orders that a page does not fit, and reports whether any is left.
func (s *scan) learn(keys []Key) bool {
	s.fits &= fitting(keys)
	run := 0
	for i := 1; i < len(keys); i++ {
		before, tied := relate(keys[i-1], keys[i])
		run++
		if tied.hasAny(s.usable() &^ byID) {
			s.ties &= before
			s.tied = min(s.tied+min(run, 3), tiesForProof) // a long run is in order by chance less often
		} else {
			run = 0
		}
	}
	return s.usable() != 0
}

// hasPassed reports whether k is behind the mark in every order that may be the list's.
func (s *scan) hasPassed(k Key) bool {
	if s.mark == (Key{}) {
		return false
	}
	behind, tied := relate(k, s.mark)
	if s.climbs {
		behind, tied = relate(s.mark, k)
	}
	if k.ID == s.mark.ID {
		behind |= byID
	}
	tiesGoByID := s.tied == tiesForProof && s.ties != 0 && s.mark.ID != ""
	if tiesGoByID && behind.hasAll(s.ties) {
		behind |= tied
	}
	return behind.hasAll(s.usable())
}

// above returns how many of the keys lie above the split.
func (s *scan) above(keys []Key) (n int) {
	for n < len(keys) && s.hasPassed(keys[n]) != s.climbs {
		n++
	}
	return n
}

// apply applies the rule to the page that nextPage named. The items from one index to another are to be delivered.
func (s *scan) apply(p *Page, size int) (from, to int, _ result) {
	if !s.learn(p.keys) || s.search.misses >= maxMisses {
		return 0, 0, stuck
	}
	limit, above := min(p.Limit, size), s.above(p.keys)
	isShort := p.length < limit
	isLast := isShort && !p.announcesMore(p.end())
	mayBeLast := isShort && !s.climbs // which only a scan downwards can confirm
	switch {
	case p.Number > 1 && above == 0:
		s.search.tooDeep(p.offset(), size)
		return 0, 0, continues
	case above == len(p.keys) && !isLast && !mayBeLast:
		s.search.tooShallow(p.offset()+limit, size)
		return 0, 0, continues
	}

	from, to, reachesEnd := above, len(p.keys), isLast
	if s.climbs {
		from, to, reachesEnd = 0, above, p.Number == 1
	}
	hasMoved := s.moveMark(p, limit, above)
	switch {
	case reachesEnd:
		return from, to, ended
	case s.stalls >= maxStalls:
		return 0, 0, stuck
	case mayBeLast:
		return from, to, maybeEnded
	case hasMoved:
		return from, to, continues
	case s.nextPage(size).offset() == p.offset(): // no other page can do better
		return 0, 0, stuck
	default: // the ties come with the page that passes them, so that each batch gets a walk further
		return 0, 0, continues
	}
}

// moveMark puts the mark at the far end of a page that spans the split. It reports
// whether that passes any item: ties of the mark are not passed.
func (s *scan) moveMark(p *Page, limit, above int) bool {
	switch {
	case s.climbs && above > 0:
		s.mark = p.keys[0]
	case !s.climbs && above < len(p.keys):
		s.mark = p.keys[len(p.keys)-1]
	}
	if len(s.mark.ID) > maxIDLength {
		s.mark.ID = ""
	}
	aboveNow, hidden := s.above(p.keys), limit-len(p.keys) // nulls and hidden rows take up places too
	shift, split := s.split-(p.offset()+above), p.offset()+aboveNow+hidden
	if s.climbs {
		shift, split = -shift, split-hidden
	}
	if s.isUnderWay { // what has shifted during a stop says nothing about the next request
		s.shift = min(max(s.shift*shiftMemory, float64(shift)), float64(limit/3))
	}
	s.split, s.search, s.isUnderWay = split, search{}, true
	s.stalls++
	if aboveNow != above {
		s.stalls = 0
	}
	return aboveNow != above
}
