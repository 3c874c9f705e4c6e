package list

import "time"

// fallsForProof items in the order of updatedAt are no coincidence.
const fallsForProof = 20

// A round limits a walk to what has changed, and tells the next round where to begin.
// A crawl has one too, which includes every item.
type round struct {
	// since is the time from which items count as changed, or 0.
	since int64
	// These are just after the newest item of the first page by updatedAt, and of any page.
	head, newest int64
	endOfHead    Key // the last item of that first page

	// A server that ignores sort=updatedAt looks right as long as no item has been updated. So
	// the proof needs a page that fits no other order, unless an earlier round had one.
	wasProven bool
	fits      orders // those that fit all pages by updatedAt
	falls     int    // how often updatedAt fell from one item to the next in them
}

func roundSince(t time.Time) round {
	return round{since: max(nanos(t), lookBack) - lookBack, fits: anyOrder}
}

func (r *round) note(p *Page) {
	if p.Reply == nil {
		return
	}
	r.newest = max(r.newest, p.afterNewest())
	for _, k := range p.keys {
		// The first page lacked this item, so that page was in no order that would put the item on it.
		if k.Updated != 0 && k.Updated < r.endOfHead.Updated {
			before, _ := relate(k, r.endOfHead)
			r.fits &^= before &^ byUpdated
		}
	}
	if p.Sort != byUpdate || len(p.keys) == 0 {
		return
	}
	if r.head == 0 && p.Number == 1 {
		r.head, r.endOfHead = p.afterNewest(), p.keys[len(p.keys)-1]
	}
	r.fits &= fitting(p.keys)
	for i, k := range p.keys {
		if k.Created != 0 && (i == 0 || k.Updated < p.keys[i-1].Updated) {
			r.falls = min(r.falls+1, fallsForProof)
		}
	}
}

// isProven reports whether the server sorts by updatedAt, so that a round may stop at an item that is too old.
func (r *round) isProven() bool {
	isProvenNow := r.falls == fallsForProof && !r.fits.hasAny(createdFalling|idFalling)
	return r.fits.hasAny(updatedFalling) && (r.wasProven || isProvenNow)
}

// next returns the round that follows one that began at this time. It reads from before
// any late commit and, as Date may be a proxy's, from no later than the newest item.
func (r *round) next(began int64) round {
	newest := r.newest
	if r.isProven() && r.head != 0 {
		newest = r.head // a later page may show a write that followed one which this round has missed
	}
	return round{since: max(r.since, min(began-lookBack, newest)), wasProven: r.isProven(), fits: anyOrder}
}

// includes reports whether an item may have changed in the round's time. A message
// counts only as new: its status changes later.
func (r *round) includes(k Key, isMessage bool) bool {
	switch {
	case r.since == 0:
		return true
	case isMessage:
		return k.Created == 0 || k.Created >= r.since
	default:
		return k.Updated == 0 || k.changed() >= r.since
	}
}

// NextRound returns a walk over what has changed since this one began.
func (w *Walk[T]) NextRound() *Walk[T] {
	return newRound(w.Source, Config{Plan: changesPlan}, w.round.next(w.server.began))
}
