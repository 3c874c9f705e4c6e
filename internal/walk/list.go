package walk

import "strings"

// A list is what a walk has learned so far. All its passes share it.
type list struct {
	Config

	seen      map[uint64]struct{} // the keys of the items
	given     map[uint64]int      // the fingerprints that were delivered before a Resume
	delivered int
	resumed   bool
	// partial says that the middle of the list was read but not remembered.
	partial bool

	size      int // of the largest page that the server is believed to give
	largest   int // of the largest page that it has given
	hidesRows bool
	total     int // the latest, or 0
	minTotal  int // -1 before the first
	length    int // that the allowance is based on; 0 while unknown
	requests  int // that count against the allowance

	start            int64   // since when a timestamp is a sign of change, on the server's clock
	created, updated descent // along the head of the list
	inFixedOrder     bool    // by id or createdAt, as the caller asked and all pages confirm
	newest           int64   // if AppendOnly: when the first item was created

	head     uint64 // the key that page 1 last began with
	tail     uint64 // and that the last page ended with
	echoes   int
	restarts int
}

func newList(cfg Config) *list {
	return &list{Config: cfg, seen: map[uint64]struct{}{}, size: MaxLimit, minTotal: -1}
}

func (l *list) hasSeen(it Item) bool {
	_, ok := l.seen[it.key]
	return ok
}

func (l *list) canSweep() bool { return !l.NoSweep }

// isNewestFirst reports whether the list seems to grow only at its head. Then
// plain pages have skipped nothing without a sign: any shift shows as a repeat.
func (l *list) isNewestFirst() bool {
	return l.mayBeByTime() && (l.created.holds() || l.updated.holds())
}

// neverMoves reports whether an update leaves an item in its place.
func (l *list) neverMoves() bool {
	return l.AppendOnly || l.inFixedOrder || l.mayBeByTime() && l.created.holds() && l.updated.Broken
}

func (l *list) mayBeByTime() bool { return l.Sort == "" || strings.HasSuffix(l.Sort, "At") }

func (l *list) noteOrder(items []Item) {
	for _, it := range items {
		l.created.add(it.Created)
		l.updated.add(it.Updated)
	}
}

// noteTotals returns the page without the counts that its own items contradict.
func (l *list) noteTotals(req Request, p Page) Page {
	n := len(p.Items)
	l.largest = max(l.largest, n)
	if n > 0 {
		l.tail = p.Items[n-1].key
	}
	if p.HasTotal && n > 0 && p.Total < req.Offset()+n {
		p.HasTotal, l.total = false, 0
	}
	if !p.HasTotal {
		return p
	}
	l.total = p.Total
	if l.minTotal < 0 {
		l.minTotal, l.length = p.Total, p.Total
	}
	l.minTotal = min(l.minTotal, p.Total)
	return p
}

func (l *list) allowance() int {
	length := max(l.length, len(l.seen))
	if l.length > 0 && l.total > 0 {
		length = l.length // or a list that outruns the walk would raise its own allowance
	}
	return baseRequests + requestFactor*length/l.size
}

// isEcho reports whether a later page begins as page 1 did.
func (l *list) isEcho(req Request, p Page) bool {
	switch {
	case len(p.Items) == 0:
	case req.Page == 1:
		l.head = p.Items[0].key
	case p.Items[0].key == l.head:
		l.echoes++
		return true
	default:
		l.echoes = 0
	}
	return false
}

// repeatsLastPage reports whether a page past those announced is the last one again.
func (l *list) repeatsLastPage(req Request, p Page) bool {
	n := len(p.Items)
	return !p.HasTotal && p.Pages > 0 && req.Page > p.Pages && n > 0 && p.Items[n-1].key == l.tail
}

// showsHiddenRows reports whether a page is short although more are announced,
// as when a server drops the rows that the key may not see after it has cut the page.
func (l *list) showsHiddenRows(req Request, p Page) bool {
	return !p.HasTotal && req.Page < p.Pages && len(p.Items) < min(req.Limit, max(l.largest, 1))
}

// deliver picks the items from an index on that the caller has not had. It leaves
// out what was added to an AppendOnly list, which would come out of turn.
func (l *list) deliver(items []Item, from int, order Order) []int {
	fresh := make([]int, 0, len(items)-from)
	isAdded := l.newest != 0
	holes := 0
	for i, it := range items {
		if it.hole {
			holes++
		}
		if i < from {
			continue
		}
		known := len(l.seen)
		l.seen[it.key] = struct{}{}
		if it.hole {
			continue
		}
		if order == ListOrder {
			isAdded = isAdded && it.Created > l.newest // such items lead the page
		} else {
			isAdded = l.newest != 0 && it.Created > max(l.newest, l.start)
		}
		_, wasGiven := l.given[it.fingerprint]
		if len(l.seen) > known && !wasGiven && !isAdded {
			fresh = append(fresh, i-holes)
		}
	}
	l.delivered += len(fresh)
	return fresh
}

// finish ends the walk if the items seen, with those of last, make up the
// smallest total. Otherwise something was missed, and all is read again.
func (l *list) finish(last []Item) pass {
	count := len(l.seen)
	for _, it := range last {
		if !l.hasSeen(it) {
			count++
		}
	}
	switch {
	case l.resumed || count >= l.minTotal:
		return nil
	case l.canSweep():
		return newSweep()
	default:
		again := newOverlapping()
		again.recount = true
		return again
	}
}
