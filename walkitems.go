package qwetty

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"github.com/qwetty-go/qwetty/internal/walk"
	"github.com/qwetty-go/qwetty/internal/wire"
)

// marks is what a walk needs of an item. It is read from the JSON, as the
// caller's type may not have it.
type marks struct {
	id, version      string
	created, updated time.Time
}

func readMarks(entry gjson.Result) (m marks) {
	entry.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "id":
			m.id, _ = wire.Text(value)
		case "createdAt":
			m.created, _ = wire.Time(value)
		case "updatedAt":
			m.updated, _ = wire.Time(value)
			m.version = value.Raw
		}
		return true
	})
	return m
}

// An itemReader turns the pages of one walk into its items.
type itemReader struct {
	sort string
	// movable says that some page was not in an order that pins each item.
	movable bool
}

func (r *itemReader) read(entries []gjson.Result, offset int) []walk.Item {
	page := make([]marks, len(entries))
	for i, entry := range entries {
		page[i] = readMarks(entry)
	}
	r.movable = r.movable || len(page) > 0 && !isPinned(page, r.sort)

	items := make([]walk.Item, len(entries))
	twins := map[string]int{}
	for i, m := range page {
		if entries[i].Type == gjson.Null {
			items[i] = walk.NewHole(offset + i)
			continue
		}
		if raw := entries[i].Raw; m.id == "" {
			twins[raw]++
			m.id = raw + strconv.Itoa(twins[raw])
		}
		if !r.movable {
			// Then an update must not spoil the overlap of two pages: a loop
			// that sends to each chat updates all that it has read.
			m.version = ""
		}
		items[i] = walk.NewItem(m.id, m.version, m.created, m.updated)
	}
	return items
}

// isPinned reports whether the page is in the order of a field that never
// changes. Asking for that order is not enough: the server may ignore it.
func isPinned(page []marks, sort string) bool {
	sortedBy := func(compare func(a, b marks) int) bool {
		return slices.IsSortedFunc(page, compare) || slices.IsSortedFunc(page, func(a, b marks) int { return compare(b, a) })
	}
	switch sort {
	case "id":
		asText := func(a, b marks) int { return cmp.Compare(a.id, b.id) }
		asNumber := func(a, b marks) int { return cmp.Or(cmp.Compare(len(a.id), len(b.id)), asText(a, b)) }
		return page[0].id != "" && (sortedBy(asText) || sortedBy(asNumber))
	case "createdAt":
		return !page[0].created.IsZero() && sortedBy(func(a, b marks) int { return a.created.Compare(b.created) })
	}
	return false
}
