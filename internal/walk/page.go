package walk

import (
	"math"
	"math/bits"
	"strconv"
	"time"
)

// MaxLimit is the largest page that Qwetty gives.
const MaxLimit = 100

// A Request names the page that a walk wants next.
type Request struct {
	Page, Limit int
}

// Offset returns how many items come before the page.
func (r Request) Offset() int { return (r.Page - 1) * r.Limit }

// A Page is what the server gave for a Request.
type Page struct {
	Items    []Item
	Total    int
	HasTotal bool
	// Sent is when the request left, on our clock. Date is the reply's Date, if any.
	Sent, Date time.Time
}

// An Item is all that a walk needs to know of a list's entry.
type Item struct {
	id               uint64
	stamp            uint64 // differs once the item has been updated
	created, updated int64  // Unix nanoseconds, or 0 if unknown
	hole             bool
}

// NewItem makes an Item. The version is any text that changes with each update.
//
// Only 64-bit hashes are kept. Among a million ids, two collide with a chance
// of 1 in 37 million, and the count at the end of the walk then notices.
func NewItem(id, version string, created, updated time.Time) Item {
	h := hash(hashSeed, id)
	return Item{id: h, stamp: hash(h*hashPrime, version), created: nanos(created), updated: nanos(updated)}
}

// NewHole makes the Item for a null: it fills a place, but is not delivered.
func NewHole(offset int) Item {
	h := hash(hashSeed, "\x00"+strconv.Itoa(offset))
	return Item{id: h, stamp: h, hole: true}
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
		high, low := bits.Mul64(it.id, it.id^hashSeed)
		sum += high ^ low
	}
	return sum
}

func nanos(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return int64(t.Sub(time.Unix(0, 0))) // saturates, where UnixNano wraps
}

// startTime estimates the server's time when it read p. Date has whole seconds
// only, so our own clock is better when it agrees with Date.
func startTime(p Page) int64 {
	if p.Date.IsZero() || p.Sent.Truncate(time.Second).Equal(p.Date) {
		return nanos(p.Sent)
	}
	return nanos(p.Date)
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
