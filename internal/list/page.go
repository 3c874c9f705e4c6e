package list

import (
	"cmp"
	"hash/maphash"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/qwetty-go/qwetty/internal/wire"
)

const (
	// MaxLimit is the largest page that Qwetty gives.
	MaxLimit = 100
	// minLimit is Qwetty's default page. Only a test's handler gives smaller ones.
	minLimit  = 10
	maxOffset = math.MaxInt32 / 2
	// lookBack is how long after its timestamp a row may be committed.
	lookBack = int64(5 * time.Minute)
)

// A Sort is an order to ask for. The zero value is the caller's own.
type Sort struct {
	Field  string
	Rising bool
}

// A Request names a page.
type Request struct {
	Number, Limit int
	Sort          Sort
}

// NewestPage has the items that were updated last.
var NewestPage = Request{Number: 1, Limit: MaxLimit, Sort: byUpdate}

func (r Request) offset() int { return (r.Number - 1) * r.Limit }
func (r Request) end() int    { return r.Number * r.Limit }

func (r Request) isCallersOwn() bool { return r.Number == 1 && r.Sort == Sort{} }

// A Page is what the server gave for a Request.
type Page struct {
	Request
	// Reply is nil if the server refused the page.
	Reply *wire.Reply
	// Total is 0 if the server gave none.
	Total int

	hasTotal bool
	pages    int // 0 if the server did not say
	length   int // with the nulls
	// Each item has a key and an identity, which is the hash of its id or else of its content.
	// Among a million items, two hashes collide with a chance of 1 in 37 million.
	keys       []Key
	identities []uint64
}

var seed = maphash.MakeSeed()

// newPage reads the keys from the JSON, as the caller's type may not have them.
func newPage[T any](req Request, l wire.List[T]) *fetched[T] {
	p := Page{Request: req, Reply: l.Reply, length: len(l.Entries)}
	p.Total, p.hasTotal = l.Meta("total")
	p.pages, _ = l.Meta("totalPages")
	p.keys, p.identities = make([]Key, 0, len(l.Items)), make([]uint64, 0, len(l.Items))
	twins := map[string]int{}
	for _, entry := range l.Entries {
		if entry.Type == gjson.Null {
			continue
		}
		k := readKey(entry)
		identity := k.ID
		if identity == "" {
			twins[entry.Raw]++
			identity = entry.Raw + strconv.Itoa(twins[entry.Raw])
		}
		p.keys, p.identities = append(p.keys, k), append(p.identities, maphash.String(seed, identity))
	}
	return &fetched[T]{Page: p, values: l.Items}
}

func readKey(entry gjson.Result) (k Key) {
	entry.ForEach(func(name, value gjson.Result) bool {
		switch {
		case strings.EqualFold(name.Str, "id"):
			k.ID, _ = wire.Text(value)
		case strings.EqualFold(name.Str, "createdAt"):
			created, _ := wire.Time(value)
			k.Created = nanos(created)
		case strings.EqualFold(name.Str, "updatedAt"):
			updated, _ := wire.Time(value)
			k.Updated = nanos(updated)
		}
		return true
	})
	return k
}

// nanos returns t as a Key holds it.
func nanos(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return int64(t.Sub(time.Unix(0, 0))) // saturates, where UnixNano wraps
}

// canOverlap is false if the server ignores the limit, or gives pages that are too small to scan.
func (p *Page) canOverlap() bool {
	isTiny := p.Number == 1 && p.length < min(p.Limit, minLimit)
	return p.length <= p.Limit && !isTiny
}

// announcesMore reports whether meta says that the list goes on after this page, which ends at that offset.
func (p *Page) announcesMore(end int) bool {
	if p.pages > 0 {
		return p.pages > p.Number
	}
	return p.Total > end
}

// time returns the server's time when it read the page. Date has whole seconds, so our
// own clock is better where it agrees.
func (p *Page) time() int64 {
	date, sent := p.Reply.Date(), p.Reply.SentAt
	if date.IsZero() || !date.After(p.Reply.ReceivedAt) && sent.Sub(date) < time.Second {
		return nanos(sent)
	}
	return nanos(date.Add(sent.Sub(p.Reply.ReceivedAt)))
}

// medianChange returns when the page's items were last written. One row with a wrong date does not move it.
func (p *Page) medianChange() int64 {
	if len(p.keys) == 0 {
		return 0
	}
	byChange := slices.SortedFunc(slices.Values(p.keys), func(a, b Key) int { return cmp.Compare(a.changed(), b.changed()) })
	return byChange[len(byChange)/2].changed()
}

// afterNewest returns a time that no later write is dated before, whatever Date says.
// Without Date, nothing else allows for a late commit.
func (p *Page) afterNewest() (t int64) {
	for _, k := range p.keys {
		t = max(t, min(k.changed(), math.MaxInt64-1)+1)
	}
	if p.Reply.Date().IsZero() {
		t -= lookBack
	}
	return max(t, 0)
}
