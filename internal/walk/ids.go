package walk

import (
	"cmp"
	"slices"
	"strings"
)

// IDComparisons are the ways in which a server may compare ids: as text, as
// numbers, and without case. Checkpoints store their positions.
var IDComparisons = [...]func(a, b string) int{
	strings.Compare,
	compareAsNumbers,
	func(a, b string) int { return strings.Compare(strings.ToLower(a), strings.ToLower(b)) },
}

func compareAsNumbers(a, b string) int {
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}

// An idOrder has a bit for each comparison that fits all pages so far.
type idOrder uint8

const anyIDOrder idOrder = 1<<len(IDComparisons) - 1

// maxIDLength keeps a checkpoint small.
const maxIDLength = 1000

// fitting returns the comparisons under which the ids fall.
func (o idOrder) fitting(ids []string) idOrder {
	if slices.ContainsFunc(ids, func(id string) bool { return id == "" || len(id) > maxIDLength }) {
		return 0
	}
	for bit, compare := range IDComparisons {
		for i := 1; i < len(ids) && o&(1<<bit) != 0; i++ {
			if ids[i-1] != ids[i] && compare(ids[i-1], ids[i]) <= 0 {
				o &^= 1 << bit
			}
		}
	}
	return o
}

// mayBeBelow reports whether a is lower than b under any of the comparisons.
func (o idOrder) mayBeBelow(a, b string) bool {
	for bit, compare := range IDComparisons {
		if o&(1<<bit) != 0 && compare(a, b) < 0 {
			return true
		}
	}
	return false
}

func idsOf(items []Item) []string {
	ids := make([]string, 0, len(items))
	for _, it := range items {
		if !it.hole {
			ids = append(ids, it.ID)
		}
	}
	return ids
}
