package list

import (
	"context"
	"slices"
)

func (w *Walk[T]) scanRequest() Request {
	req := Request{Number: 1}
	if w.Size >= minLimit {
		req = w.Scan.want(w.Size)
	}
	if req.Number == 1 {
		req.Limit = w.cfg.MaxLimit // which shows the server's cap
	}
	req.Sort = sorts[w.Stage]
	return req
}

// takeScan hands a page to the scan. It changes nothing if a further request fails.
func (w *Walk[T]) takeScan(ctx context.Context, b Batch[T]) (Batch[T], error) {
	ignores, err := w.ignoresLimit(ctx, &b.Page)
	if err != nil {
		return Batch[T]{}, err
	}
	if ignores {
		w.enter(passes)
		return Batch[T]{Page: b.Page}, nil
	}

	s := w.Scan
	from, to, result := s.take(&b.Page, w.Size)
	if result == maybeEnded {
		if result, err = w.confirmEnd(ctx, &s, &b.Page); err != nil {
			return Batch[T]{}, err
		}
	}
	isClimbingBack := s.Climbs && w.Stage >= latestFirst
	if isClimbingBack && s.usable() == 0 && s.Fits != 0 { // the list proves to be in an order where nothing moves
		w.Stage = done
		return Batch[T]{Page: b.Page}, nil
	}
	if result == stuck {
		w.hasStalled = w.hasStalled || s.usable() != 0
		w.Scan.Fits = s.Fits
		return w.giveWay(b, w.handOver), nil
	}
	if w.ClimbFrom == 0 && b.Number == 1 {
		w.ClimbFrom = max(min(b.time()-lookBack, b.afterNewest()), 1)
	}
	before, after := w.Scan.above(b.keys), s.above(b.keys)
	isOutrun := s.chases() && !w.spend(b.keys[min(before, after):max(before, after)])
	w.Scan = s
	fresh := w.deliver(b, from, to)
	switch {
	case result == ended:
		w.endScan()
	case isOutrun:
		w.handOver()
	case w.Stage == newMessages && w.Round.Since == 0 && s.Mark == Key{}:
		w.Scan.search.next = max(s.search.next, w.Total-1) // a whole chat is climbed from its end
	}
	return fresh, nil
}

func (w *Walk[T]) endScan() {
	mayHaveMoved := !w.Scan.Climbs && !w.cfg.IsChat && w.Scan.Fits.hasAny(updatedFalling)
	switch {
	case w.Stage == changes && !w.Round.isProven():
		w.handOver() // older items may have changed too
	case mayHaveMoved:
		w.Scan = scan{Climbs: true, Fits: w.Scan.Fits, By: updatedFalling, Ties: byID, Mark: Key{Updated: w.ClimbFrom}}
		w.renewAllowance()
	default:
		w.Stage = done
	}
}

// ignoresLimit asks for a page of one item, unless a later page has shown that the server
// honours the limit. If it does not, no two pages overlap, and a search would be in vain.
func (w *Walk[T]) ignoresLimit(ctx context.Context, p *Page) (bool, error) {
	overlaps := len(p.keys) > 0 && slices.Contains(w.head.identities, p.identities[0])
	isCut := p.length == p.Limit && p.Limit < w.Size
	if p.Number > 1 && (overlaps || isCut) {
		w.honoursLimit = true
	}
	if w.honoursLimit || p.Number == 1 || p.length == w.Size {
		return false, nil
	}
	one, err := w.read(ctx, Request{Number: 1, Limit: 1, Sort: p.Sort})
	w.honoursLimit = err == nil && one.length <= 1
	return one.length > 1, err
}

// confirmEnd asks for the other end of the list, to see whether a short page was the last.
func (w *Walk[T]) confirmEnd(ctx context.Context, s *scan, short *Page) (result, error) {
	if short.Sort == (Sort{}) {
		return goesOn, nil
	}
	other, err := w.read(ctx, Request{Number: 1, Limit: minLimit, Sort: Sort{Field: short.Sort.Field, Rising: !short.Sort.Rising}})
	if err != nil || len(other.keys) < 2 {
		return goesOn, err
	}
	last := other.keys[0]
	slices.Reverse(other.keys)
	isReversed := fitting(other.keys).hasAll(s.usable())
	if isReversed && (s.hasPassed(last) || slices.Contains(short.keys, last)) {
		return ended, nil
	}
	return goesOn, nil
}
