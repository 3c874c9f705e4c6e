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
// It fails after maxPasses, or if two equal passes both lack a part of the list. One incomplete pass
// proves nothing: a bulk delete or a burst of inserts can look like a fault of the server's. It
// returns its error with "starts over", so that another Next begins again. It also starts over
// if a list that was too short to scan has grown.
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
	if now.bound.newAfter == 0 { // no other stage follows, so only items written minutes into the pass count as new
		now.bound = s.server.newBound()
		now.bound.newAfter += lookBack
	}
	s.server.count(&now.bound, p.keys)
	isRepeated := s.previous != nil && isOver && maps.Equal(s.previous, now.set)
	previous := now.set
	switch {
	case len(now.set) < len(now.all.keys), !isOver && now.bound.isSpent(1):
		previous = nil // the pass is spoilt: an item came twice, so the list has shifted, or it outruns the pass
	case !isOver:
		return items[T]{}, goesOn, nil
	case fault != nil && isRepeated:
		return items[T]{}, s.fail(), fault
	case fault == nil && (isRepeated || now.wasOneMoment(&p.Page)):
		return now.all, complete, nil
	}
	s.count++
	if s.count == maxPasses {
		return items[T]{}, s.fail(), errNoTwoAlike
	}
	s.previous, s.current = previous, newPass[T]()
	return items[T]{}, goesOn, nil
}

// fail lets the walk begin again if it is asked to go on, as the list may have calmed down.
func (s *passes[T]) fail() outcome {
	s.server.head, s.server.repeatsHead, s.server.now, s.server.wasOutrun = nil, false, 0, false
	return startsOver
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

// isOver reports whether the pass ends at its latest page and, if it then lacks a part of the list, why.
func (s *pass[T]) isOver(p *Page, hasItems, hasStalled bool) (_ bool, fault error) {
	if hasItems {
		return p.length < s.longest && s.matchesMeta(), nil
	}
	// The page is empty, refused or a copy. That is the end, unless something says that more should follow.
	pageSize := s.longest
	if s.last.Number <= 1 { // page 1 alone does not show whether the server has a cap
		pageSize = max(pageSize, p.Limit)
	}
	moreIsAnnounced := s.last.announcesMore(s.last.Number*pageSize) || s.pages == 1
	fullPagesMayGoOn := s.longest == p.Limit && !s.matchesMeta()
	mayBeHiddenRows := p.length == 0 && p.announcesMore(s.pages*pageSize) && s.pages-s.last.Number < maxEmptyPages
	// A refusal after a full page may mean "past the end". Believe that only if meta agrees, and no scan has stalled.
	isRefusedAfterFullPage := p.Reply == nil && s.last.length == s.longest && s.longest >= minLimit
	isRefusedTooSoon := isRefusedAfterFullPage && (hasStalled || !s.matchesMeta())
	switch {
	case s.pages == 2 && s.isEcho(p) && (moreIsAnnounced || fullPagesMayGoOn):
		return true, errPageIgnored
	case mayBeHiddenRows:
		return false, nil
	case moreIsAnnounced, isRefusedTooSoon:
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
