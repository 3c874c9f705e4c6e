package walk

import "slices"

// minTries pages are searched for a checkpoint's place, and more as long as
// that costs less than half of reading up to it again.
const minTries = 4

// relocate looks for the items that a checkpoint ended with.
type relocate struct {
	from        checkpoint
	sequential  *sequential // goes on if the list has not changed; nil if it had before
	overlapping *overlapping
	tries       int
	shift       int // how much the list has grown
}

func (r *relocate) want(l *list) Request {
	switch {
	case r.tries > 0:
		// The page where the last item should now be, then those around it in turn.
		step := r.tries / 2
		if r.tries%2 == 1 {
			step = -step
		}
		return Request{Page: max((r.overlapping.next-1+r.shift)/l.size+1+step, 1), Limit: l.size}
	case r.sequential != nil:
		return plainPage(r.sequential.next-1, r.sequential.size)
	default:
		return r.overlapping.want(l)
	}
}

func (r *relocate) got(l *list, p Page) (pass, []Item, error) {
	req, o := r.want(l), r.overlapping
	if l.start == 0 { // format 1 did not always store it
		l.start = startTime(p)
	}
	// A run of ties that fills the page may have begun in what is now forgotten.
	ties := longestTie(p.Items)
	if l.canSweep() && ties > 1 && ties == len(p.Items) {
		return r.giveUp(l), nil, nil
	}
	if r.tries == 0 {
		switch {
		case r.sequential != nil && r.isUnchanged(p):
			return r.sequential, p.Items, nil
		case r.sequential == nil && l.canSweep() && !o.changed(l, req, p):
			return o.got(l, p)
		case !r.canCarryOn(l):
			return r.giveUp(l), nil, nil
		case p.HasTotal && r.from.Total > 0:
			r.shift = p.Total - int(r.from.Total)
		}
	}
	if at, ok := o.trail.anchor(p.Items, l.needed()); ok {
		l.start = startTime(p) // the catch-up finds what changed before now
		o.requests++
		o.next = 0 // unknown until accept sets it
		return o.accept(l, req, p, at), p.Items, nil
	}
	r.tries++
	if r.tries > max(minTries, o.next/l.size/2) {
		return r.giveUp(l), nil, nil
	}
	return r, nil, nil
}

func (r *relocate) isUnchanged(p Page) bool {
	s := r.sequential
	if !p.HasTotal || p.Total != s.total || len(p.Items) != s.size {
		return false
	}
	n := min(s.size, len(s.fingerprints), MaxLimit)
	return slices.EqualFunc(p.Items[s.size-n:], s.fingerprints[len(s.fingerprints)-n:], func(it Item, fingerprint uint64) bool {
		return it.fingerprint == fingerprint
	})
}

// canCarryOn reports whether finding the place is enough, now that the list has
// changed. A catch-up that is stopped again and again might never end.
func (r *relocate) canCarryOn(l *list) bool {
	if r.sequential != nil {
		return r.sequential.canCarryOn(l)
	}
	return !l.canSweep() || l.neverMoves() || l.isNewestFirst() && r.overlapping.previous == nil
}

func (r *relocate) giveUp(l *list) pass {
	switch {
	case !l.canSweep():
		restarts := l.restarts + 1
		*l = *newList(l.Config)
		l.restarts = restarts
		return firstPass(l)
	case r.sequential != nil:
		return leaveOrder(l, r.sequential.next, r.sequential.size)
	default:
		return r.overlapping.leave(l)
	}
}

func (r *relocate) save(c *checkpoint) { *c = r.from }
