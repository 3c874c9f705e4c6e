// Package walk reads a list that is paged by offset, and may change meanwhile,
// so that every item that is there throughout arrives exactly once.
//
// It does no I/O. The caller asks Want for a page, fetches it and hands it to
// Got, until Done. A walk is a series of passes, each in a file of its own:
//
//   - quick reads plain pages for as long as nothing suggests a change.
//   - careful reads overlapping pages, and accepts one only if it connects to
//     what was read before. It is repeated from the head to catch up with
//     items that moved there.
//   - plain serves where pages cannot overlap. It reads the list until it
//     reads the same twice.
//   - seek finds the place of a checkpoint again.
package walk

import (
	"errors"
	"fmt"
)

// ErrUnstable means that the walk cannot vouch for having seen every item.
var ErrUnstable = errors.New("the list could not be read completely")

const (
	// After the quick pass a walk may cost baseRequests, and requestFactor times
	// the list's pages. A busy list needs up to 3 times.
	baseRequests  = 30
	requestFactor = 6
	// maxEchoes later pages in a row that repeat page 1 are no coincidence.
	maxEchoes = 3
)

// Config describes the list.
type Config struct {
	// Limit is the size of plain pages.
	Limit int
	// ByTime says that the list may be sorted by a timestamp.
	ByTime bool
	// Log says that the list is newest first and its items never move. It is
	// delivered in order, without what is added during the walk.
	Log bool
}

// A pass is one way of reading the list.
type pass interface {
	want() Request
	// got returns the items to deliver, if new. It may start another pass.
	got(Page) ([]Item, error)
	// save describes the pass in c, or leaves c.Pass zero to start over.
	save(c *checkpoint)
}

// A Walk is the state of one reading of a list.
type Walk struct {
	cfg  Config
	pass pass // nil when done

	seen      map[uint64]struct{} // ids
	given     map[uint64]int      // stamps that were delivered before a Resume
	delivered int
	// partial says that the middle of the list was read but not remembered.
	partial, resumed bool

	size     int // of the largest page that the server is known to give
	total    int // the latest
	minTotal int // -1 before the first
	length   int // that the request allowance is based on; 0 while unknown
	requests int // since the quick pass

	newest int64  // of a Log: when its first item was created
	head   uint64 // the id that page 1 last began with
	echoes int
}

// New returns a walk that has read nothing.
func New(cfg Config) *Walk {
	w := &Walk{cfg: cfg}
	w.startOver()
	return w
}

func (w *Walk) startOver() {
	*w = Walk{cfg: w.cfg, seen: map[uint64]struct{}{}, size: MaxLimit, minTotal: -1}
	w.pass = &quick{w: w, size: w.cfg.Limit}
}

// Done reports whether the whole list has been delivered.
func (w *Walk) Done() bool { return w.pass == nil }

// Progress returns the items delivered, and the list's length or 0 if unknown.
func (w *Walk) Progress() (done, total int) {
	if w.Done() {
		return w.delivered, w.delivered
	}
	if w.total == 0 {
		return w.delivered, 0
	}
	return w.delivered, max(w.total, w.delivered)
}

// Want returns the page to fetch. It changes nothing.
func (w *Walk) Want() Request { return w.pass.want() }

// Got takes the page that Want named, and returns the indexes of the items to
// deliver, not counting holes. After an error the walk can go on, with a new allowance.
func (w *Walk) Got(p Page) (fresh []int, err error) {
	req := w.Want()
	// A total that the page itself exceeds is worth nothing.
	p.HasTotal = p.HasTotal && (len(p.Items) == 0 || p.Total >= req.Offset()+len(p.Items))
	if p.HasTotal {
		w.noteTotal(p.Total)
	}
	if w.echo(req, p) {
		w.pass = newCareful(w)
		if w.echoes%maxEchoes == 0 {
			return nil, fmt.Errorf("%w: the server seems to ignore the page parameter", ErrUnstable)
		}
		return nil, nil
	}
	_, inQuick := w.pass.(*quick)
	if !inQuick {
		if w.requests++; w.requests > baseRequests+requestFactor*w.listLength()/w.size {
			w.requests = 0
			return nil, errTooBusy
		}
	}
	items, err := w.pass.got(p)
	return w.deliver(items, !inQuick), err
}

var errTooBusy = fmt.Errorf(`%w: it changes too fast, or has ties in its sort key; try Sort: "id"`, ErrUnstable)

func (w *Walk) noteTotal(total int) {
	w.total = total
	if w.minTotal < 0 {
		w.minTotal, w.length = total, total
	}
	w.minTotal = min(w.minTotal, total)
}

func (w *Walk) listLength() int {
	if w.length > 0 {
		return w.length
	}
	return len(w.seen)
}

// echo reports whether a later page begins as page 1 did.
func (w *Walk) echo(req Request, p Page) bool {
	switch {
	case len(p.Items) == 0:
	case req.Page == 1:
		w.head = p.Items[0].id
	case p.Items[0].id == w.head:
		w.echoes++
		return true
	default:
		w.echoes = 0
	}
	return false
}

// deliver picks the items that the caller has not had. On a page that is read
// again, a Log's leading items may have been added during the walk.
func (w *Walk) deliver(items []Item, reread bool) []int {
	fresh := make([]int, 0, len(items))
	added := reread && w.newest != 0
	i := 0
	for _, it := range items {
		known := len(w.seen)
		if w.seen[it.id] = struct{}{}; it.hole {
			continue
		}
		added = added && it.created > w.newest
		if _, given := w.given[it.stamp]; len(w.seen) > known && !given && !added {
			fresh = append(fresh, i)
		}
		i++
	}
	w.delivered += len(fresh)
	return fresh
}

// finish ends the walk if the ids seen, with those of last, make up the
// smallest total. Otherwise something slipped through, and all is read again.
func (w *Walk) finish(last []Item) {
	count := len(w.seen)
	for _, it := range last {
		if _, ok := w.seen[it.id]; !ok {
			count++
		}
	}
	if w.resumed || count >= w.minTotal {
		w.pass = nil
		return
	}
	c := newCareful(w)
	c.recount = true
	w.pass = c
}
