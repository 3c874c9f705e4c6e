package list

// A climb scans a list that is sorted by time, latest first. It begins at a given time, and goes
// up to the head. An item that changes jumps to the head, which is still ahead, so a climb misses
// none. It reads the changes of a round, the new messages of a chat, or what jumped behind a descent.
//
// It is complete at the head. It gives way as a descent does: if the order does not fit its
// pages, if equal times fill a whole page, or if the list changes faster than it reads. A climb of
// changes also gives way if it has no time to begin at, or no proof that the server sorts by updatedAt.
// It needs passes when a descent would.
type climb[T any] struct {
	scanner[T]
	round   *round
	purpose stageID // changes, newMessages, or the descent that it follows
}

func (w *Walk[T]) newClimb(s scan) *climb[T] {
	return &climb[T]{scanner: w.newScanner(s), round: w.round, purpose: w.stageID}
}

func climbByUpdate(since int64) scan { return climbBack(anyOrder, since) }

// climbBack follows a descent, whose pages fitted these orders.
func climbBack(fits orders, since int64) scan {
	return scan{climbs: true, fits: fits, by: updatedFalling, ties: byID, mark: Key{Updated: since}}
}

// climbByCreation does not break ties by id, as a cursor has no room for a message's id.
func climbByCreation(since int64) scan {
	return scan{climbs: true, fits: anyOrder, by: createdFalling, mark: Key{Created: since}}
}

func (c *climb[T]) take(p *fetched[T]) (items[T], outcome, error) {
	switch {
	case c.server.isWhole(&p.Page):
		return p.all(), complete, nil
	case c.purpose == changes && c.round.since == 0 && p.canOverlap():
		// A first round needs every item, which a descent by id reads best. The round has noted this page's times.
		return p.all(), givesWay, nil
	}
	reached, r := c.advance(p)
	if c.mark == (Key{}) { // a whole chat is climbed from its very end
		c.search.next = max(c.search.next, c.server.total-1)
	}
	isClimbingBack := c.purpose != changes && c.purpose != newMessages
	isInAnotherOrder := c.usable() == 0 && c.fits != 0
	switch {
	case r == cannotScan:
		return reached, needsPasses, nil
	case isClimbingBack && isInAnotherOrder: // nothing jumps in that order, so the descent has missed nothing
		return reached, complete, nil
	case r == stuck, r == outrun:
		return reached, givesWay, nil
	case r == ended && c.purpose == changes && !c.round.isProven(): // changed items may lie further down too
		return reached, givesWay, nil
	case r == ended:
		return reached, complete, nil
	default:
		return reached, goesOn, nil
	}
}
