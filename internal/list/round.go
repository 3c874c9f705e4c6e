package list

import "time"

// fallsForProof items in the order of updatedAt are no coincidence.
const fallsForProof = 20

// A round is the part of a walk that reads only what has changed, and tells the next
// round where to begin. Cursors store the exported fields.
type round struct {
	// Since is the time from which items count as changed, or 0.
	Since int64 `json:",omitempty"`
	// These are just after the newest item of the first page by updatedAt, and of any page.
	Head, Newest int64 `json:",omitempty"`

	// A server that ignores sort=updatedAt looks right as long as no item has been updated. So
	// the proof needs a page that fits no other order, unless an earlier round had one.
	WasProven bool `json:",omitempty"`
	Fits      orders
	Falls     int `json:",omitempty"`

	endOfHead Key // the last item of that first page
}

func (r *round) note(p *Page) {
	r.Newest = max(r.Newest, p.afterNewest())
	for _, k := range p.keys {
		if k.Updated != 0 && k.Updated < r.endOfHead.Updated { // in any order that puts it first, the head had it
			before, _ := relate(k, r.endOfHead)
			r.Fits &^= before &^ byUpdated
		}
	}
	if p.Sort != byUpdate || len(p.keys) == 0 {
		return
	}
	if r.Head == 0 && p.Number == 1 {
		r.Head, r.endOfHead = p.afterNewest(), p.keys[len(p.keys)-1]
	}
	r.Fits &= fitting(p.keys)
	for i, k := range p.keys {
		if k.Created != 0 && (i == 0 || k.Updated < p.keys[i-1].Updated) {
			r.Falls = min(r.Falls+1, fallsForProof)
		}
	}
}

// isProven reports whether the server sorts by updatedAt, so that a round may stop at an item that is too old.
func (r *round) isProven() bool {
	isProvenNow := r.Falls == fallsForProof && !r.Fits.hasAny(createdFalling|idFalling)
	return r.Fits.hasAny(updatedFalling) && (r.WasProven || isProvenNow)
}

// next returns the round that follows one that began at this time. It reads from before
// any late commit and, as Date may be a proxy's, from no later than the newest item.
func (r *round) next(began int64) round {
	newest := r.Newest
	if r.isProven() && r.Head != 0 {
		newest = r.Head // a later page may show a write that followed one which this round has missed
	}
	return round{Since: max(r.Since, min(began-lookBack, newest)), WasProven: r.isProven(), Fits: anyOrder}
}

// isInRound reports whether an item may have changed in the round's time. A message
// counts only as new: its status changes later.
func (w *Walk[T]) isInRound(k Key) bool {
	switch {
	case w.Round.Since == 0:
		return true
	case w.cfg.IsChat:
		return k.Created == 0 || k.Created >= w.Round.Since
	default:
		return k.Updated == 0 || k.changed() >= w.Round.Since
	}
}

// beginFirstRound takes the page by updatedAt as an opening. A first round reads everything by id.
func (w *Walk[T]) beginFirstRound(b Batch[T]) Batch[T] {
	w.handOver()
	if w.repeatsAreDear { // these items would come again after a resume
		return Batch[T]{Page: b.Page}
	}
	return w.deliver(b, 0, len(b.keys))
}

func roundSince(t time.Time) round {
	return round{Since: max(nanos(t), lookBack) - lookBack, Fits: anyOrder}
}

func newRound[T any](source Source[T], cfg Config, r round) *Walk[T] {
	w := New(source, cfg)
	w.Round = r
	w.enter(w.Stage)
	return w
}

// NextRound returns a walk over what has changed since this one began.
func (w *Walk[T]) NextRound() *Walk[T] {
	return newRound(w.Source, Config{Plan: changesPlan}, w.Round.next(w.Began))
}
