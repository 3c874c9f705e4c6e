package walk

import (
	"math"
	"math/bits"
	"strconv"
	"time"

	"github.com/qwetty-go/qwetty/internal/wire"
)

// MaxLimit is the largest page that Qwetty gives.
const MaxLimit = 100

// An Order is the order in which a page is asked for.
type Order uint8

// The orders. ListOrder is the caller's, or else the server's.
const (
	ListOrder Order = iota
	IDDescending
	IDAscending
)

// A Request names the page that a walk wants next.
type Request struct {
	Page, Limit int
	Order       Order
}

// Offset returns how many items come before the page.
func (r Request) Offset() int { return (r.Page - 1) * r.Limit }

// plainPage returns the page of this size that holds offset.
func plainPage(offset, size int) Request {
	return Request{Page: offset/size + 1, Limit: min(size, MaxLimit)}
}

// reach returns the page that starts at or before offset and ends last. Page 1
// always asks for the most, so that it shows the server's cap.
func reach(offset, size int) Request {
	best := Request{Page: 1, Limit: size}
	for limit := size; limit >= (size+1)/2; limit-- {
		if page := max(offset, 0)/limit + 1; page*limit > best.Page*best.Limit {
			best = Request{Page: page, Limit: limit}
		}
	}
	if best.Page == 1 {
		best.Limit = MaxLimit
	}
	return best
}

// A Page is what the server gave for a Request.
type Page struct {
	Items    []Item
	Total    int
	HasTotal bool
	Pages    int // 0 if the server did not say
	// Sent is when the request left, on our clock. Date is the reply's Date, if any.
	Sent, Date time.Time
	Took       time.Duration
	Reply      *wire.Reply
}

// IsWholeList reports whether page 1, asked for with MaxLimit, shows the whole
// list at one moment. A full page does not: the total may be capped.
func (p Page) IsWholeList() bool {
	return p.HasTotal && len(p.Items) == p.Total && p.Total != MaxLimit
}

// An Item is all that a walk needs to know of a list's entry.
type Item struct {
	ID               string // "" if it has none
	Created, Updated int64  // Unix nanoseconds, or 0 if unknown

	key         uint64 // the hash of its identity
	fingerprint uint64 // differs once the item has been updated
	sortValue   string
	hole        bool
}

// NewItem makes an Item that has an id.
func NewItem(k ItemKeys) Item { return newItem(k.ID, k) }

// Only 64-bit hashes are kept. Among a million ids, two collide with a chance
// of 1 in 37 million.
func newItem(identity string, k ItemKeys) Item {
	key := hash(hashSeed, identity)
	return Item{
		ID: k.ID, Created: Nanos(k.Created), Updated: Nanos(k.Updated),
		key: key, fingerprint: hash(key*hashPrime, k.Version), sortValue: k.SortValue,
	}
}

// newHole makes the Item for a null: it fills a place, but is not delivered.
func newHole(offset int) Item {
	key := hash(hashSeed, "\x00"+strconv.Itoa(offset))
	return Item{key: key, fingerprint: key, hole: true}
}

// Changed returns when the item was last written, or 0 if that is unknown.
func (it Item) Changed() int64 { return max(it.Created, it.Updated) }

// tiesWith reports whether the two may have the same sort key.
func (it Item) tiesWith(other Item) bool {
	if it.sortValue != "" {
		return it.sortValue == other.sortValue
	}
	return it.Created != 0 && it.Created == other.Created || it.Updated != 0 && it.Updated == other.Updated
}

// longestTie returns the length of the longest run of items that may be tied.
func longestTie(items []Item) (longest int) {
	run := 0
	for i, it := range items {
		if i == 0 || !it.tiesWith(items[i-1]) {
			run = 0
		}
		run++
		longest = max(longest, run)
	}
	return longest
}

// The hash is FNV-1a. Checkpoints store it, so it must never change.
const (
	hashSeed  = 14695981039346656037
	hashPrime = 1099511628211
)

func hash(h uint64, s string) uint64 {
	for i := range len(s) {
		h = (h ^ uint64(s[i])) * hashPrime
	}
	return h
}

// digest sums up which items there are, in any order.
func digest(items []Item) (sum uint64) {
	for _, it := range items {
		// Similar ids have hashes that differ in a regular way, and could cancel out.
		high, low := bits.Mul64(it.key, it.key^hashSeed)
		sum += high ^ low
	}
	return sum
}

// Nanos returns t as an Item holds it: in Unix nanoseconds, or 0 for the zero time.
func Nanos(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return int64(t.Sub(time.Unix(0, 0))) // saturates, where UnixNano wraps
}

// startTime estimates the server's time when it read p. Date has whole seconds
// only, so our own clock is better when it agrees with Date.
func startTime(p Page) int64 {
	if p.Date.IsZero() || p.Sent.Truncate(time.Second).Equal(p.Date) {
		return Nanos(p.Sent)
	}
	return Nanos(p.Date)
}

// A descent watches whether one timestamp falls along the list.
type descent struct {
	Last         int64
	Fell, Broken bool
}

func (d *descent) add(t int64) {
	last := d.Last
	if last == 0 {
		last = math.MaxInt64
	}
	d.Broken = d.Broken || t == 0 || t > last
	d.Fell = d.Fell || t < d.Last
	d.Last = t
}

func (d *descent) holds() bool { return d.Fell && !d.Broken }
