package walk

import "slices"

// verify reads the head again after a sweep. A list that is sorted by activity
// can look sorted by id, and then an item may have moved there unseen.
type verify struct {
	evidence
	page int
}

func (v *verify) want(l *list) Request {
	return Request{Page: v.page, Limit: l.size, Order: IDDescending}
}

func (v *verify) got(l *list, p Page) (pass, []Item, error) {
	if !v.add(p.Items) {
		return withoutSweep(l)
	}
	if v.NotByActivity || len(p.Items) == 0 || p.Items[0].Updated <= v.Latest {
		return nil, nil, nil
	}
	// Whatever has moved lies ahead of the first item that has not.
	reachesUnchanged := slices.ContainsFunc(p.Items, func(it Item) bool { return it.Updated <= v.Latest })
	switch {
	case reachesUnchanged || len(p.Items) < l.size:
		return nil, p.Items, nil
	case v.page > l.allowance():
		return withoutSweep(l)
	default:
		return &verify{evidence: v.evidence, page: v.page + 1}, p.Items, nil
	}
}

func (v *verify) save(c *checkpoint) {
	c.Pass, c.Next, c.Evidence = passVerify, int64(v.page), v.evidence
}
