package feed

import (
	"slices"

	"github.com/qwetty-go/qwetty/internal/walk"
)

const (
	// A page ends margin items later than needed, so that a few inserts cost no request.
	margin = 2
	// A climb gives up after maxMisses requests in a row that bring it no further,
	// or maxStalls that find the right place but only ties there.
	maxMisses = 24
	maxStalls = 3
)

// A climb reads a list that is newest first, from a time up to its head. A page
// counts if it reaches below that time. It then holds every item from there up to
// the time of its first item, whose ties may go on before the page.
//
// The exported fields are stored in cursors.
type climb struct {
	climbPlace
	// The first item before Reached lies between these offsets; 0 if not known.
	low, high      int
	step           int
	misses, stalls int
}

type climbPlace struct {
	Reached int64 // all that is older has been delivered
	Offset  int32 // that the next page must hold
	Size    int32 // of the server's largest page
}

func newClimb(from int64) climb {
	return climb{climbPlace: climbPlace{Reached: from, Size: walk.MaxLimit}, step: walk.MaxLimit - 1}
}

// want returns the page that holds Offset and starts first.
func (c *climb) want() walk.Request {
	offset, size := int(c.Offset), int(c.Size)
	if offset < size {
		return walk.Request{Page: 1, Limit: walk.MaxLimit}
	}
	best := walk.Request{Page: offset/size + 1, Limit: size}
	for limit := size; limit > size/2; limit-- {
		if req := (walk.Request{Page: offset/limit + 1, Limit: limit}); req.Offset() < best.Offset() {
			best = req
		}
	}
	return best
}

// A result says what a page meant to a climb.
type result int

const (
	searching result = iota // it was not the right one
	counted
	finished
	givenUp // ties, or paging that a walk must sort out
)

// got takes a page whose items have these times, in falling order. The items from
// one index to another are to be delivered.
func (c *climb) got(p walk.Page, times []int64) (from, to int, r result) {
	req, n := c.want(), len(p.Items)
	if req.Page == 1 && p.HasTotal && n > 0 && n < p.Total {
		c.Size = int32(min(n, walk.MaxLimit))
		req.Limit = n
	}
	isEnd := n < req.Limit && (p.HasTotal && req.Offset()+n == p.Total || !p.HasTotal && req.Page == p.Pages)
	to = slices.IndexFunc(times, func(t int64) bool { return t < c.Reached })
	if to < 0 && isEnd {
		to = len(times)
	}
	switch {
	case n > req.Limit || c.misses >= maxMisses || c.stalls >= maxStalls:
		return 0, 0, givenUp
	case req.Page == 1 && to >= 0:
		return 0, to, finished
	case req.Page > 1 && (to == 0 || n == 0):
		c.tooDeep(req.Offset())
		return 0, 0, searching
	case to > 0:
		return c.advance(req, times), to, counted
	case n < req.Limit || len(times) == 0 || times[0] == times[len(times)-1]:
		return 0, 0, givenUp
	default:
		c.tooShallow(req.Offset()+n, p)
		return 0, 0, searching
	}
}

// advance moves up to the first item's time, and returns how many items have it.
func (c *climb) advance(req walk.Request, times []int64) (tied int) {
	for tied < len(times) && times[tied] == times[0] {
		tied++
	}
	next := climb{climbPlace: climbPlace{Reached: times[0], Offset: int32(req.Offset() + tied + margin), Size: c.Size}}
	if times[0] == c.Reached {
		next.Offset -= margin
		next.stalls = c.stalls + 1
	}
	*c = next
	return tied
}

func (c *climb) tooDeep(start int) {
	c.misses++
	c.high = start
	if c.low > 0 && c.low <= c.high {
		c.halve()
		return
	}
	c.Offset = int32(max(start-c.step, 0))
	c.low, c.step = 0, 2*c.step+int(c.Size)
}

func (c *climb) tooShallow(end int, p walk.Page) {
	c.misses++
	c.low = end
	if c.high >= c.low {
		c.halve()
		return
	}
	offset := end + c.step
	if p.HasTotal && p.Total >= end && (p.Total < offset || c.Reached <= 0) {
		offset = p.Total
	}
	c.Offset, c.high, c.step = int32(min(offset, maxOffset)), 0, 2*c.step+int(c.Size)/4
}

func (c *climb) halve() {
	c.Offset, c.step = int32(min((c.low+c.high+int(c.Size))/2, c.high)), 0
}

// timesOf returns one time of each entry, and whether all are known and in falling order.
func timesOf[T any](entries []walk.Entry[T], timeOf func(walk.Item) int64) (times []int64, falling bool) {
	falling = true
	for i, e := range entries {
		times = append(times, timeOf(e.Item))
		falling = falling && times[i] != 0 && (i == 0 || times[i] <= times[i-1])
	}
	return times, falling
}

func createdAt(it walk.Item) int64 { return it.Created }
func updatedAt(it walk.Item) int64 { return it.Updated }
