package walk

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/qwetty-go/qwetty/internal/wire"
)

// ItemKeys is what a walk needs of an item. It is read from the JSON, as the
// caller's type may not have it.
type ItemKeys struct {
	ID string
	// Version is any text that changes with each update.
	Version string
	// SortValue is that of the field that the caller asked to sort by, or "".
	SortValue        string
	Created, Updated time.Time
}

func readKeys(entry gjson.Result, sort string) (k ItemKeys) {
	entry.ForEach(func(name, value gjson.Result) bool {
		switch strings.ToLower(name.Str) {
		case "id":
			k.ID, _ = wire.Text(value)
		case "createdat":
			k.Created, _ = wire.Time(value)
		case "updatedat":
			k.Updated, _ = wire.Time(value)
			k.Version = value.Raw
		}
		if sort != "" && name.Str == sort {
			k.SortValue = value.Raw
		}
		return true
	})
	return k
}

// A reader turns the entries of one walk's pages into items.
type reader struct {
	sort string
	// movable says that some page was not in an order that fixes each item's place.
	movable bool
}

// An Entry is an item, and the value that was decoded from it.
type Entry[T any] struct {
	Item
	Value *T
}

// Read returns the page that a reply holds, for a caller that is not a walk.
func Read[T any](l wire.List[T], req Request) (Page, []Entry[T]) {
	return pageOf(l, new(reader).read(l.Entries, req))
}

// Take hands the walk the reply for the page that Want named. It returns the
// page, and the entries to deliver.
func Take[T any](w *Walk, l wire.List[T]) (Page, []Entry[T], error) {
	req := w.Want()
	page, entries := pageOf(l, w.reader.read(l.Entries, req))
	if req.Order == ListOrder && len(entries) > 0 {
		w.list.inFixedOrder = !w.reader.movable
	}
	fresh, err := w.Got(page)
	for i, at := range fresh {
		entries[i] = entries[at]
	}
	return page, entries[:len(fresh)], err
}

// Values returns the values of the entries.
func Values[T any](entries []Entry[T]) []T {
	values := make([]T, len(entries))
	for i, e := range entries {
		values[i] = *e.Value
	}
	return values
}

func pageOf[T any](l wire.List[T], items []Item) (Page, []Entry[T]) {
	page := Page{Items: items, Reply: l.Reply, Sent: l.Reply.SentAt, Date: l.Reply.Date(), Took: l.Reply.ReceivedAt.Sub(l.Reply.SentAt)}
	page.Total, page.HasTotal = l.Meta("total")
	page.Pages, _ = l.Meta("totalPages")
	entries := make([]Entry[T], 0, len(l.Items))
	for _, it := range items {
		if !it.hole {
			entries = append(entries, Entry[T]{Item: it, Value: &l.Items[len(entries)]})
		}
	}
	return page, entries
}

func (r *reader) read(entries []gjson.Result, req Request) []Item {
	page := make([]ItemKeys, len(entries))
	for i, entry := range entries {
		page[i] = readKeys(entry, r.sort)
	}
	if req.Order == ListOrder && len(page) > 0 && !isInFixedOrder(page, r.sort) {
		r.movable = true
	}
	items := make([]Item, len(entries))
	twins := map[string]int{}
	for i, k := range page {
		if entries[i].Type == gjson.Null {
			items[i] = newHole(req.Offset() + i)
			continue
		}
		if !r.movable {
			// Then an update must not spoil the overlap of two pages: a loop
			// that sends to each chat updates all that it has read.
			k.Version = ""
		}
		identity := k.ID
		if raw := entries[i].Raw; identity == "" {
			twins[raw]++
			identity = raw + strconv.Itoa(twins[raw])
		}
		items[i] = newItem(identity, k)
	}
	return items
}

// isInFixedOrder reports whether the page is in the order of a field that never
// changes. Asking for that order is not enough: the server may ignore it.
func isInFixedOrder(page []ItemKeys, sort string) bool {
	sortedBy := func(compare func(a, b ItemKeys) int) bool {
		return slices.IsSortedFunc(page, compare) || slices.IsSortedFunc(page, func(a, b ItemKeys) int { return compare(b, a) })
	}
	switch sort {
	case "id":
		asText := func(a, b ItemKeys) int { return cmp.Compare(a.ID, b.ID) }
		asNumber := func(a, b ItemKeys) int { return compareAsNumbers(a.ID, b.ID) }
		return page[0].ID != "" && (sortedBy(asText) || sortedBy(asNumber))
	case "createdAt":
		return !page[0].Created.IsZero() && sortedBy(func(a, b ItemKeys) int { return a.Created.Compare(b.Created) })
	}
	return false
}
