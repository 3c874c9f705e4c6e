package list

import (
	"context"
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
	errNoTwoAlike = fmt.Errorf("%w: it changes or has ties, and the server does not sort it by id or createdAt", ErrUnstable)
	errTooDeep    = fmt.Errorf("%w: the server gives no pages past some depth", ErrUnstable)
)

// passState is never stored: a pass is delivered whole, so no checkpoint falls inside one.
type passState[T any] struct {
	count    int
	previous set // the items of the last pass, unless it was spoilt

	// The rest is of the current pass.
	all         Batch[T]
	items       set
	first, last Page // its first page, and the last one with items
	pages       int
	longest     int
}

// stepPasses reads a plain page. The walk ends with the second of two equal passes.
func (w *Walk[T]) stepPasses(ctx context.Context) (b Batch[T], err error) {
	s := &w.passes
	b = w.head
	if s.count > 0 || s.pages > 0 || b.Reply == nil {
		wasTiny := w.Size > 0 && w.Size < minLimit
		if b, err = w.read(ctx, Request{Number: s.pages + 1, Limit: w.cfg.MaxLimit, Sort: w.head.Sort}); err != nil {
			return Batch[T]{}, err
		}
		if w.isWhole(&b.Page) {
			return w.finishWith(b), nil
		}
		if wasTiny && w.Size >= minLimit { // it has grown enough for a scan
			w.enter(w.cfg.Plan[0])
			return Batch[T]{Page: b.Page}, nil
		}
	}
	if s.pages == 0 {
		w.NewAfter = max(w.NewAfter, b.time()+lookBack) // no other stage follows, so only a long chase ends a pass
	}
	isOver, err := s.add(b, w.hasStalled)
	hasRepeats := len(s.items) < len(s.all.keys)
	switch {
	case err != nil:
	case hasRepeats, !isOver && !w.spend(b.keys):
		err = w.startPass(nil)
	case isOver && s.isComplete(&b.Page):
		w.Stage, s.all.Request, s.all.Reply, s.all.Total = done, b.Request, b.Reply, b.Total
		return w.deliver(s.all, 0, len(s.all.keys)), nil
	case isOver:
		err = w.startPass(s.items)
	}
	if err != nil { // another Next begins again, as the list may have calmed down
		w.head = Batch[T]{}
		w.enter(w.cfg.Plan[0])
	}
	return Batch[T]{Page: b.Page}, err
}

func (w *Walk[T]) startPass(previous set) error {
	w.passes = passState[T]{count: w.passes.count + 1, previous: previous}
	w.renewAllowance()
	if w.passes.count == maxPasses {
		return errNoTwoAlike
	}
	return nil
}

// add takes the next page, and reports whether the pass is over. After a scan has stalled,
// a page that is refused is more likely too deep than past the end.
func (s *passState[T]) add(b Batch[T], hasStalled bool) (isOver bool, _ error) {
	s.pages++
	if s.pages == 1 {
		s.first, s.items = b.Page, set{}
	}
	isEcho := s.pages > 1 && (b.isSameAs(&s.first) || b.isSameAs(&s.last))
	if b.length > 0 && !isEcho {
		s.last, s.longest = b.Page, max(s.longest, b.length)
		s.all.Items = append(s.all.Items, b.Items...)
		s.all.keys, s.all.identities = append(s.all.keys, b.keys...), append(s.all.identities, b.identities...)
		for _, identity := range b.identities {
			s.items[identity] = struct{}{}
		}
		return b.length < s.longest && s.matchesMeta(), nil
	}

	// Page 1 alone does not show whether the server has a cap.
	size := s.longest
	if s.last.Number <= 1 {
		size = max(size, b.Limit)
	}
	isCutShort := s.last.announcesMore(s.last.Number*size) || s.pages == 1
	mayLackMore := isCutShort || s.longest == b.Limit && !s.matchesMeta()
	isRefusedAfterFullPage := b.Reply == nil && s.last.length == s.longest && s.longest >= minLimit
	switch {
	case isEcho && s.pages == 2 && mayLackMore:
		return false, errPageIgnored
	case b.length == 0 && b.announcesMore(s.pages*size) && s.pages-s.last.Number < maxEmptyPages:
		return false, nil
	case isCutShort, isRefusedAfterFullPage && (hasStalled || !s.matchesMeta()):
		return false, errTooDeep
	default:
		return true, nil
	}
}

func (p *Page) isSameAs(other *Page) bool {
	return len(p.keys) > 0 && slices.Equal(p.identities, other.identities)
}

// matchesMeta reports whether meta says that the pass has the whole list.
func (s *passState[T]) matchesMeta() bool {
	return s.last.pages == s.last.Number || s.last.hasTotal && s.last.Total == len(s.all.keys)
}

// isComplete reports whether a pass that ended at this page has every item.
func (s *passState[T]) isComplete(end *Page) bool {
	// A list that is not paged, or is shorter than any page, was seen at one moment.
	if s.last.Number == 1 && (end.length > 0 || s.longest < minLimit) {
		return true
	}
	return s.previous != nil && maps.Equal(s.previous, s.items)
}
