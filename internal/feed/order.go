package feed

import "github.com/qwetty-go/qwetty/internal/walk"

// itemsForProof in the order of updatedAt are no coincidence.
const itemsForProof = 20

// A proof says what is known of an assumption about the server. Cursors store it.
type proof uint8

const (
	unproven proof = iota
	proven
	disproven
)

// orderEvidence is what one round has seen of the order of updatedAt. A server
// that ignores the sort can look right, as long as no item has been updated.
type orderEvidence struct {
	// Disorder is a page that was not in that order.
	Disorder bool
	// Falls counts the items that were older than the one before, up to itemsForProof.
	Falls uint8
	// NotByCreation is an item that came after one that was created earlier.
	NotByCreation bool
	// Oldest is the earliest createdAt on page 1, and OldestUpdated that item's updatedAt.
	Oldest, OldestUpdated int64
}

func (e *orderEvidence) add(req walk.Request, items []walk.Item) {
	var before walk.Item
	for _, it := range items {
		if it.ID == "" {
			continue // a null
		}
		e.Disorder = e.Disorder || it.Updated == 0 || before.ID != "" && it.Updated > before.Updated
		if it.Updated < before.Updated || before.ID == "" && req.Page == 1 {
			e.Falls = min(e.Falls+1, itemsForProof)
		}
		isAfter := func(created, updated int64) bool { return created != 0 && created < it.Created && updated > it.Updated }
		e.NotByCreation = e.NotByCreation || isAfter(before.Created, before.Updated) || isAfter(e.Oldest, e.OldestUpdated)
		if req.Page == 1 && (e.Oldest == 0 || it.Created < e.Oldest) {
			e.Oldest, e.OldestUpdated = it.Created, it.Updated
		}
		before = it
	}
}

// verdict returns what is known after this evidence, given what was known before.
func (e *orderEvidence) verdict(before proof) proof {
	switch {
	case e.Disorder:
		return disproven
	case e.Falls == itemsForProof && e.NotByCreation:
		return proven
	default:
		return before
	}
}
