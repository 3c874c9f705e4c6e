package list

import (
	"fmt"
	"maps"
	"slices"
)

const (
	maxPasses = 6
	// maxEmptyPages in a row may be all hidden rows, while meta announces more.
	maxEmptyPages = 30
)

var (
	errNoTwoAlike = fmt.Errorf("%w: it changes or has ties, and the server does not sort it by id or createdAt in an order that the SDK can follow", ErrUnstable)

	errTooDeep     = fmt.Errorf("%w: the server gives no pages past some depth; %w", ErrUnstable, ErrUnreadable)
	errPageIgnored = fmt.Errorf("%w: the server seems to ignore the page parameter; %w", ErrUnstable, ErrUnreadable)
)

// passes is the last resort. It reads all plain pages again and again, and delivers nothing
// until two passes in a row have the same items. Then the list stood still, and it is complete.
//
// It fails after maxPasses, or if two equal passes both lack a part of the list. One would not
// show that: a bulk delete or a burst of inserts can look like a fault of the server's. After
// a failure the walk starts over, as it does if a list that was too short to scan has grown.
//
// A pass is delivered whole, so a checkpoint holds nothing of this stage.
type passes[T any] struct {
	server   *server[T]
	sort     Sort
	count    int // of those that have ended
	previous set // the items of the last pass, unless it was spoilt
	current  pass[T]
	wasTiny  bool
}

// A pass is one reading of all pages.
type pass[T any] struct {
	all         items[T]
	set         set
	first, last *Page // its first page, and the last one with items
	pages       int
	longest     int
	bound       bound
}

func (w *Walk[T]) newPasses() *passes[T] {
	s := &passes[T]{server: w.server, previous: w.openingAsPass(), wasTiny: w.server.size > 0 && w.server.size < minLimit}
	s.current = newPass[T]()
	head := w.server.head
	switch {
	case head == nil, s.previous != nil:
	case w.server.repeatsHead: // page 1 was all that a pass would have found
		s.sort, s.previous = head.Sort, setOf(head.identities)
	case len(head.keys) > 0: // it spares the first request
		s.sort = head.Sort
		s.current.add(head)
	}
	return s
}

func newPass[T any]() pass[T] { return pass[T]{set: set{}, last: &Page{}} }

func (s *passes[T]) want() Request {
	return Request{Number: s.current.pages + 1, Limit: s.server.maxLimit, Sort: s.sort}
}

func (s *passes[T]) take(p *fetched[T]) (items[T], outcome, error) {
	switch {
	case s.server.isWhole(&p.Page):
		return p.all(), complete, nil
	case s.wasTiny && s.server.size >= minLimit:
		return items[T]{}, startsOver, nil
	}
	now := &s.current
	hasItems := now.add(p)
	isOver, fault := now.isOver(&p.Page, hasItems, s.server.hasStalled)
	if now.bound.newAfter == 0 { // no other stage follows, so only a chase of several minutes spoils a pass
		now.bound = bound{newAfter: max(now.first.time()+lookBack, s.server.newAfter), length: s.server.length}
	}
	s.server.count(&now.bound, p.keys)
	isRepeated := s.previous != nil && isOver && maps.Equal(s.previous, now.set)
	switch {
	case len(now.set) < len(now.all.keys), !isOver && s.server.outruns(now.bound):
		return s.nextPass(nil) // an item came twice, so the list has shifted; or it outruns the pass
	case !isOver:
		return items[T]{}, goesOn, nil
	case fault != nil && isRepeated:
		return s.fail(fault)
	case fault == nil && (isRepeated || now.wasOneMoment(&p.Page)):
		return now.all, complete, nil
	default:
		return s.nextPass(now.set)
	}
}

func (s *passes[T]) nextPass(previous set) (items[T], outcome, error) {
	s.count++
	if s.count == maxPasses {
		return s.fail(errNoTwoAlike)
	}
	s.previous, s.current = previous, newPass[T]()
	return items[T]{}, goesOn, nil
}

// fail lets the walk begin again if it is asked to go on, as the list may have calmed down.
func (s *passes[T]) fail(err error) (items[T], outcome, error) {
	s.server.head, s.server.repeatsHead, s.server.newAfter = nil, false, 0
	return items[T]{}, startsOver, err
}

// add takes the next page, and reports whether it has items. A copy of an earlier page has none.
func (s *pass[T]) add(p *fetched[T]) bool {
	s.pages++
	if s.pages == 1 {
		s.first = &p.Page
	}
	if p.length == 0 || s.isEcho(&p.Page) {
		return false
	}
	s.last, s.longest = &p.Page, max(s.longest, p.length)
	s.all.append(p.all())
	for _, identity := range p.identities {
		s.set[identity] = struct{}{}
	}
	return true
}

func (s *pass[T]) isEcho(p *Page) bool {
	isCopyOf := func(other *Page) bool { return len(p.keys) > 0 && slices.Equal(p.identities, other.identities) }
	return s.pages > 1 && (isCopyOf(s.first) || isCopyOf(s.last))
}

// isOver reports whether the pass ends at its latest page, and why it then lacks a part of the list.
// After a scan has stalled, a page that is refused is more likely too deep than past the end.
func (s *pass[T]) isOver(p *Page, hasItems, hasStalled bool) (_ bool, fault error) {
	if hasItems {
		return p.length < s.longest && s.matchesMeta(), nil
	}
	size := s.longest
	if s.last.Number <= 1 { // page 1 alone does not show whether the server has a cap
		size = max(size, p.Limit)
	}
	isCutShort := s.last.announcesMore(s.last.Number*size) || s.pages == 1
	mayLackMore := isCutShort || s.longest == p.Limit && !s.matchesMeta()
	isRefusedAfterFullPage := p.Reply == nil && s.last.length == s.longest && s.longest >= minLimit
	switch {
	case s.pages == 2 && s.isEcho(p) && mayLackMore:
		return true, errPageIgnored
	case p.length == 0 && p.announcesMore(s.pages*size) && s.pages-s.last.Number < maxEmptyPages:
		return false, nil
	case isCutShort, isRefusedAfterFullPage && (hasStalled || !s.matchesMeta()):
		return true, errTooDeep
	default:
		return true, nil
	}
}

// matchesMeta reports whether meta says that the pass has the whole list.
func (s *pass[T]) matchesMeta() bool {
	return s.last.pages == s.last.Number || s.last.hasTotal && s.last.Total == len(s.all.keys)
}

// wasOneMoment is true for a list that is not paged, or is shorter than any page. It needs no second pass.
func (s *pass[T]) wasOneMoment(end *Page) bool {
	return s.last.Number == 1 && (end.length > 0 || s.longest < minLimit)
}
