// Package list reads a list that is paged by offset, and may change meanwhile, so that
// every item that is there throughout arrives once. It never asks whether the list has changed.
//
// A crawl reads a whole list. A feed reads it in rounds, each of which gives what has changed since
// the last. A checkpoint stores a crawl's place, and a cursor a feed's. "Meta" is the part of a reply
// with the list's total and its count of pages. Rows are "hidden" if the server drops them from
// a page after it has cut the page, which then looks short.
//
// # The rule
//
// A scan reads a list that is sorted by a key, such as the id. Its mark is the last item that
// it has passed. The split is the place in the list between the items that it has passed and
// the others. A page counts only if it spans the split, with items on both sides: then nothing
// lies between it and the page before, however the list has shifted. If a page misses the
// split, the scan searches for it.
//
// Asking for a sort proves nothing, as a server may ignore it. So a scan keeps every order that
// fits all its pages, and passes an item only if it is behind the mark in all of them.
//
// # The stages
//
// A [Walk] is one reading of a list: a crawl, or one round of a feed. It goes through stages.
// A stage says which page it wants, and takes that page: it picks the items to deliver, and
// gives an outcome. It does no I/O. The Walk fetches, drops repeats, keeps the caller's order, and
// acts on the outcome.
//
//	opening  Plain pages in the caller's order, so that this order comes first. They prove nothing.
//	descent  A scan from the head of the list, which is page 1, to its end.
//	climb    A scan by time, from a given time up to the head. A round of changes is a climb.
//	passes   Plain pages again and again, until two passes are equal. The last resort.
//
// The outcomes are:
//
//	goes on          The stage wants another page.
//	complete         Every item has come, and the walk ends.
//	gives way        The stage cannot finish the list, and the next of the [Plan] begins.
//	needs passes     No scan can work on this server, so the walk skips to the passes.
//	starts over      The plan begins again.
//	must climb back  A descent has ended, but items may have jumped behind it. A climb fetches them.
//
// A plan names the first stage. After it come the same fallbacks for all: a descent by id, one
// by createdAt, one in the caller's own order, and the passes. Each begins at the head again.
// If the passes fail too, the walk fails with [ErrUnstable].
//
// # The files
//
//   - walk.go, plan.go and source.go: going through the stages, and fetching.
//   - opening.go, descent.go, climb.go and passes.go: the stages.
//   - scanner.go: what a descent and a climb share. bound.go: ending a stage that a growing list outruns.
//   - scan.go, search.go and order.go: the rule.
//   - page.go and server.go: what one page shows, and what all pages have shown.
//   - items.go and holding.go: the items to deliver, and keeping them in the order of createdAt.
//   - round.go, messages.go and trust.go: reading what has changed.
//   - stored.go, token.go and stored_old.go: checkpoints and cursors.
package list
