package list

import (
	"cmp"
	"strings"
)

// A Key has the fields of an item that a list can be scanned by. Those that it lacks are zero.
type Key struct {
	ID               string
	Created, Updated int64 // Unix nanoseconds
}

// changed returns when the item was last written.
func (k Key) changed() int64 { return max(k.Created, k.Updated) }

// maxIDLength keeps a checkpoint small. A list with longer ids is not scanned by them.
const maxIDLength = 128

// comparisons are the ways in which a server may sort by a key. Checkpoints store their positions.
var comparisons = [...]func(a, b Key) int{
	func(a, b Key) int { return strings.Compare(a.ID, b.ID) },
	func(a, b Key) int { return cmp.Or(cmp.Compare(len(a.ID), len(b.ID)), strings.Compare(a.ID, b.ID)) }, // as numbers
	func(a, b Key) int { return strings.Compare(strings.ToLower(a.ID), strings.ToLower(b.ID)) },
	func(a, b Key) int { return cmp.Compare(a.Created, b.Created) },
	func(a, b Key) int { return cmp.Compare(a.Updated, b.Updated) },
}

// orders is a set. Its low byte has a bit for each comparison, rising, and its high byte for each, falling.
type orders uint16

const (
	idRising, createdRising, updatedRising    orders = 0b111, 1 << 3, 1 << 4
	idFalling, createdFalling, updatedFalling        = idRising << 8, createdRising << 8, updatedRising << 8

	byID, byCreated, byUpdated = idRising | idFalling, createdRising | createdFalling, updatedRising | updatedFalling
	anyOrder                   = byID | byCreated | byUpdated
	anyRising                  = idRising | createdRising | updatedRising
)

func (o orders) hasAny(other orders) bool { return o&other != 0 }
func (o orders) hasAll(other orders) bool { return o&other == other }

// relate returns the orders in which a comes before b, and those in which they tie.
func relate(a, b Key) (before, tied orders) {
	for i, compare := range comparisons {
		rising, falling := orders(1)<<i, orders(1)<<(8+i)
		switch n := compare(a, b); {
		case n < 0:
			before |= rising
		case n > 0:
			before |= falling
		default:
			tied |= rising | falling
		}
	}
	return before, tied
}

// fitting returns the orders that these keys are in.
func fitting(keys []Key) orders {
	fits := anyOrder
	for i, k := range keys {
		if k.ID == "" || len(k.ID) > maxIDLength {
			fits &^= byID
		}
		if k.Created == 0 {
			fits &^= byCreated
		}
		if k.Updated == 0 {
			fits &^= byUpdated
		}
		if i > 0 {
			before, tied := relate(keys[i-1], k)
			fits &= before | tied
		}
	}
	return fits
}

// IDsFall reports whether a scan would take these ids for sorted, highest first.
func IDsFall(ids []string) bool {
	keys := make([]Key, len(ids))
	for i, id := range ids {
		keys[i].ID = id
	}
	return fitting(keys).hasAny(idFalling)
}
