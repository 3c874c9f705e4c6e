package list

// A stage is one way of reading a list. Checkpoints store these numbers.
type stage uint8

const (
	// The openings.
	firstPage stage = iota
	allPages
	// The climbs from a round's time.
	changes
	newMessages
	// The scans downwards.
	latestFirst
	ownOrder
	lowestIDFirst
	highestIDFirst
	newestFirst

	passes
	done
)

var byUpdate = Sort{Field: "updatedAt"}

var sorts = map[stage]Sort{
	changes: byUpdate, latestFirst: byUpdate,
	lowestIDFirst: {Field: "id", Rising: true}, highestIDFirst: {Field: "id"}, newestFirst: {Field: "createdAt"},
}

// A Plan lists the stages of a walk.
type Plan []stage

// A new list whose ids rise with time also looks sorted by latest update. Read from its highest
// id, it would be climbed back whole. So that scan is only for a list that outgrows the other.
var (
	// AnyOrder is for a caller who names no order.
	AnyOrder = Plan{firstPage, lowestIDFirst, highestIDFirst, newestFirst, ownOrder, passes}
	// NamedOrder is for an order that is not a key's, such as that of names.
	NamedOrder = Plan{allPages, lowestIDFirst, highestIDFirst, newestFirst, ownOrder, passes}
	// KeyOrder is for the order of id or createdAt, and for a chat's messages.
	KeyOrder = Plan{ownOrder, lowestIDFirst, highestIDFirst, newestFirst, passes}
	// OnlyOwnOrder never asks for another order.
	OnlyOwnOrder = Plan{ownOrder, passes}
	// LatestFirst is for a reader who needs the latest items soonest.
	LatestFirst = Plan{latestFirst, lowestIDFirst, highestIDFirst, newestFirst, ownOrder, passes}

	changesPlan     = Plan{changes, lowestIDFirst, highestIDFirst, newestFirst, ownOrder, passes}
	newMessagesPlan = Plan{newMessages, ownOrder, lowestIDFirst, highestIDFirst, passes}
)
