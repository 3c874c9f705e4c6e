package list

import "slices"

// A stageID names a stage and the sort that it asks for. Checkpoints store these numbers.
type stageID uint8

const (
	// The openings.
	firstPage stageID = iota
	allPages
	// The climbs from a round's time.
	changes
	newMessages
	// The descents. A climb back keeps the id of its descent.
	latestFirst
	ownOrder
	lowestIDFirst
	highestIDFirst // in no plan, but a stored token may be in the middle of it
	newestFirst

	allPasses
	done
)

var byUpdate = Sort{Field: "updatedAt"}

// sorts lacks the stages that ask for the caller's own order.
var sorts = map[stageID]Sort{
	changes: byUpdate, latestFirst: byUpdate,
	lowestIDFirst: {Field: "id", Rising: true}, highestIDFirst: {Field: "id"}, newestFirst: {Field: "createdAt"},
}

// fallbacks follow the first stage of every plan. Ids come first, as they never tie or change.
// They are read rising: from the highest id, a new list looks sorted by latest update too,
// and would have to be climbed back.
var fallbacks = []stageID{lowestIDFirst, newestFirst, ownOrder, allPasses}

// A Plan says how a walk begins.
type Plan struct {
	first stageID
	// keepsSort rules out the fallbacks that ask for another sort.
	keepsSort bool
}

var (
	// AnyOrder is for a caller who names no order.
	AnyOrder = Plan{first: firstPage}
	// NamedOrder is for an order that is not a key's, such as that of names.
	NamedOrder = Plan{first: allPages}
	// KeyOrder is for the order of id or createdAt, and for a chat's messages.
	KeyOrder = Plan{first: ownOrder}
	// OnlyOwnOrder never asks for another order.
	OnlyOwnOrder = Plan{first: ownOrder, keepsSort: true}
	// LatestFirst is for a reader who needs the latest items soonest.
	LatestFirst = Plan{first: latestFirst}

	changesPlan     = Plan{first: changes}
	newMessagesPlan = Plan{first: newMessages}
)

// after returns the stage that follows one that has given way.
func (p Plan) after(id stageID, ownOrderHasNoKey bool) stageID {
	switch {
	case p.keepsSort:
		return allPasses
	case id == p.first:
		return fallbacks[0]
	case id == highestIDFirst:
		id = lowestIDFirst
	}
	next := fallbacks[slices.Index(fallbacks, id)+1]
	if next == ownOrder && (p.first == ownOrder || ownOrderHasNoKey) {
		return allPasses
	}
	return next
}

// has reports whether a walk of this plan can be in a stage.
func (p Plan) has(id stageID) bool {
	isFallback := slices.Contains(fallbacks, id) || id == highestIDFirst
	return id == p.first || id == allPasses || id == done || isFallback && !p.keepsSort
}
