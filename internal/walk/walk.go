package walk

import (
	"errors"
	"fmt"
	"net/http"
)

// ErrUnstable means that the walk cannot be sure that it has seen every item.
var ErrUnstable = errors.New("the list could not be read completely")

var (
	errTooBusy = fmt.Errorf("%w: it changes too fast, has ties in its sort key or has fewer items than its total, "+
		"and it cannot be read in the order of its ids", ErrUnstable)
	errPageIgnored = fmt.Errorf("%w: the server seems to ignore the page parameter", ErrUnstable)
	errRestarts    = fmt.Errorf("%w: it had to start over after each Resume, and cannot be read in the order of its ids; read it in one run", ErrUnstable)
	errEmptyPages  = fmt.Errorf("%w: the server announces more pages than it fills", ErrUnstable)
)

const (
	// Passes that read pages again may cost baseRequests, and requestFactor times
	// the list's pages. A busy list needs up to 3 times.
	baseRequests  = 30
	requestFactor = 6
	// maxEchoes later pages in a row that repeat page 1 are no coincidence.
	maxEchoes = 3
	// A walk that has started over maxRestarts times is unlikely to end by being resumed.
	maxRestarts = 8
)

// Config describes the list.
type Config struct {
	// Limit is the size of plain pages.
	Limit int
	// Sort is the field that the caller asked to sort by, or "".
	Sort string
	// KeepOrder is how many items stay in the list's own order after a change,
	// before the walk turns to the order of ids.
	KeepOrder int
	// StartByID skips the list's own order. A resumed walk then repeats nothing.
	StartByID bool
	// NoSweep says that the walk must not ask for another order.
	NoSweep bool
	// AppendOnly says that the list is newest first and its items never move. It is
	// delivered in order, without what is added during the walk.
	AppendOnly bool
}

// A pass is one way of reading the list.
type pass interface {
	want(*list) Request
	// got returns the pass for the next page, which is nil at the end. It also
	// returns the page's items, or their tail, to be delivered if they are new.
	got(*list, Page) (next pass, items []Item, err error)
	// save describes the pass in c, or leaves c.Pass zero to start over.
	save(c *checkpoint)
}

// A Walk is the state of one reading of a list.
type Walk struct {
	list   *list
	pass   pass // nil when done
	reader reader
}

// New returns a walk that has read nothing.
func New(cfg Config) *Walk {
	l := newList(cfg)
	return &Walk{list: l, pass: firstPass(l), reader: reader{sort: cfg.Sort}}
}

func firstPass(l *list) pass {
	if l.StartByID && l.canSweep() {
		return newSweep()
	}
	return &sequential{size: l.Limit}
}

// Done reports whether the whole list has been delivered.
func (w *Walk) Done() bool { return w.pass == nil }

// Progress returns the items delivered, and the list's length or 0 if unknown.
func (w *Walk) Progress() (done, total int) {
	l := w.list
	done = l.delivered
	if l.total > 0 && (l.resumed || !w.Done()) {
		done = min(done, l.total) // items that were deleted or came again count too
	}
	if w.Done() {
		return done, done
	}
	return done, l.total
}

// Want returns the page to fetch. It changes nothing.
func (w *Walk) Want() Request { return w.pass.want(w.list) }

// IsRefusal is true for the statuses with which servers answer a page past the end,
// or an order that they do not know.
func IsRefusal(status int) bool {
	return status == http.StatusBadRequest || status == http.StatusNotFound || status == http.StatusUnprocessableEntity
}

// Failed tells the walk that the page that Want named got this status. It reports
// whether the walk can go on without that page.
func (w *Walk) Failed(status int) bool {
	canDoWithout := IsRefusal(status) && (w.mayBePastEnd() || w.Want().Order != ListOrder)
	if s, ok := w.pass.(*sweep); ok && s.last == "" && !w.list.StartByID {
		// The list could be read until now, so the cause is most likely the order.
		canDoWithout = canDoWithout || status == http.StatusInternalServerError || status == http.StatusNotImplemented
	}
	if !canDoWithout {
		return false
	}
	_, err := w.Got(Page{})
	return err == nil
}

// mayBePastEnd reports whether the page that Want names is asked for only to see
// that the list has ended.
func (w *Walk) mayBePastEnd() bool {
	switch pass := w.pass.(type) {
	case *sequential:
		return pass.isPastTotal()
	case *overlapping:
		return pass.beyond != nil
	case *rescan:
		return pass.mayBePastEnd
	case *remainder:
		return true
	default:
		return false
	}
}

// Got takes the page that Want named, and returns the indexes of the items to
// deliver, not counting holes. After an error the walk can go on, with a new allowance.
func (w *Walk) Got(p Page) (fresh []int, err error) {
	l, req := w.list, w.Want()
	if l.restarts >= maxRestarts {
		l.restarts = 0
		return nil, errRestarts
	}
	if l.repeatsLastPage(req, p) && w.mayBePastEnd() {
		p = Page{}
	}
	p = l.noteTotals(req, p)
	next, err := w.interruption(req, p)
	if next != nil {
		w.pass = next
		return nil, err
	}
	next, items, err := w.pass.got(l, p)
	w.pass = next
	return l.deliver(p.Items, len(p.Items)-len(items), req.Order), err
}

// interruption applies the checks that several passes share. If one fails, it
// returns the pass to go on with, and the page is dropped.
func (w *Walk) interruption(req Request, p Page) (pass, error) {
	l := w.list
	switch pass := w.pass.(type) {
	case *sweep, *verify, *remainder:
		return nil, nil
	case *sequential:
		if pass.isPastTotal() {
			return nil, nil
		}
	default:
		l.requests++
	}
	switch {
	case l.isEcho(req, p):
		if l.echoes%maxEchoes == 0 {
			return newOverlapping(), errPageIgnored
		}
		return newOverlapping(), nil
	case !l.hidesRows && l.showsHiddenRows(req, p):
		l.hidesRows = true
		return &rescan{page: 1}, nil
	case l.requests <= l.allowance():
		return nil, nil
	}
	l.requests = 0
	if l.canSweep() {
		return newSweep(), nil
	}
	return w.pass, errTooBusy
}
