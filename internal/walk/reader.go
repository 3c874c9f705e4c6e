package walk

import (
	"cmp"
	"slices"
	"strconv"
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
		switch name.Str {
		case "id":
			k.ID, _ = wire.Text(value)
		case "createdAt":
			k.Created, _ = wire.Time(value)
		case "updatedAt":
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

// Items reads the entries of the page that Want named.
func (w *Walk) Items(entries []gjson.Result) []Item {
	req := w.Want()
	items := w.reader.read(entries, req)
	if req.Order == ListOrder && len(items) > 0 {
		w.list.inFixedOrder = !w.reader.movable
	}
	return items
}

// ReadItems reads the entries of a page that is not part of a walk.
func ReadItems(entries []gjson.Result, req Request) []Item { return new(reader).read(entries, req) }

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
		asNumber := func(a, b ItemKeys) int { return cmp.Or(cmp.Compare(len(a.ID), len(b.ID)), asText(a, b)) }
		return page[0].ID != "" && (sortedBy(asText) || sortedBy(asNumber))
	case "createdAt":
		return !page[0].Created.IsZero() && sortedBy(func(a, b ItemKeys) int { return a.Created.Compare(b.Created) })
	}
	return false
}
