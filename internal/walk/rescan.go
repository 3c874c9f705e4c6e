package walk

// rescan reads page after page up to an empty one, and again, until a round
// repeats the one before. A skip needs a change ahead of the place being read,
// and the next round would show that change.
//
// It serves servers whose pages cannot overlap. It also settles whether a short
// page 1 without a total is the whole list or the server's cap.
type rescan struct {
	// mayOverlap hands back to an overlapping pass once the page size is known.
	mayOverlap bool

	page, size int
	// mayBePastEnd says that the page before was short, or the last that was announced.
	mayBePastEnd bool
	round        round
	before       *round
}

type round struct {
	keys    map[uint64]struct{}
	head    []uint64 // the first fingerprints
	digest  uint64
	read    int
	onePage bool
	// With hidden rows: a short page came, items followed it, the last page had none.
	hadShort, wentOn, endsEmpty bool
}

func (r *rescan) want(l *list) Request {
	if r.page == 1 || l.hidesRows {
		return Request{Page: r.page, Limit: MaxLimit}
	}
	return Request{Page: r.page, Limit: min(r.size, MaxLimit)}
}

func (r *rescan) got(l *list, p Page) (pass, []Item, error) {
	n := len(p.Items)
	isAnnounced := l.hidesRows && r.page <= p.Pages
	switch {
	case r.page == 1 && !isAnnounced && (n == 0 || p.IsWholeList()):
		return l.finish(p.Items), p.Items, nil
	case r.page == 1:
		r.size, r.round = n, round{keys: map[uint64]struct{}{}}
	case n == 0 && !isAnnounced:
		return r.endRound(l)
	case l.hidesRows:
		l.length = max(l.length, p.Pages*l.size)
	case r.mayOverlap && r.size >= minOverlapSize && r.size <= MaxLimit:
		l.size = r.size
		return newOverlapping(), nil, nil
	default:
		l.size = min(r.size, MaxLimit)
	}
	r.round.add(p.Items, l.largest)
	switch {
	case r.settled(l) && l.minTotal <= MaxLimit: // no server withholds pages so near the head, so the total is wrong
		return nil, p.Items, nil
	case r.settled(l):
		return l.finish(p.Items), p.Items, nil
	}
	r.mayBePastEnd = r.page >= p.Pages && (r.page == 1 || n < r.size || r.page == p.Pages)
	r.page++
	return r, p.Items, nil
}

func (r *rescan) endRound(l *list) (pass, []Item, error) {
	done := r.round
	done.onePage = r.page == 2
	next := &rescan{page: 1, mayOverlap: r.mayOverlap, before: &done}
	switch {
	case l.hidesRows && done.endsEmpty && !done.wentOn && done.read > 0:
		// Then nothing was hidden: the server gives no pages past some depth.
		return &rescan{page: 1}, nil, errEmptyPages
	case r.before != nil && !l.hidesRows && l.canSweep():
		return newSweep(), nil, nil
	default:
		return next, nil, nil
	}
}

func (r *round) add(items []Item, full int) {
	r.wentOn = r.wentOn || r.hadShort && len(items) > 0
	r.hadShort = r.hadShort || len(items) < max(full, 1)
	r.head = append(r.head, fingerprintsOf(items[:min(len(items), 2*MaxLimit-len(r.head))])...)
	r.endsEmpty = len(items) == 0
	r.digest += digest(items)
	r.read += len(items)
	for _, it := range items {
		r.keys[it.key] = struct{}{}
	}
}

func (r *rescan) settled(l *list) bool {
	if r.before == nil {
		return false
	}
	if r.before.onePage && r.page == 1 && r.size != r.before.read && !l.hidesRows {
		return true // a cap does not vary, so the shorter page was the whole list
	}
	return r.round.digest == r.before.digest && len(r.round.keys) == r.round.read
}

// save cannot describe a round. It keeps the head from being delivered again, or
// else a short list that is resumed after each batch would never get past page 1.
func (r *rescan) save(c *checkpoint) {
	c.trail, c.Next, c.PageSize = r.round.head, int64(r.round.read), int64(r.size)
}
