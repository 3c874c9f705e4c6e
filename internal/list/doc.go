// Package list reads a list that is paged by offset, and may change meanwhile, so that
// every item that is there throughout arrives once. It never asks whether the list has changed.
//
// # The rule
//
// A scan reads a list that is sorted by a key. Its mark splits the list into what it has
// passed and what it has not. A page counts only if it spans that split: then nothing lies
// between it and the page before, however the list has shifted.
//
// Asking for a sort proves nothing. So a scan keeps every order that fits all its pages,
// and passes an item only if it is behind the mark in all of them.
//
// # The stages
//
// A walk follows a [Plan]. Each stage delivers only what has not come yet, and hands
// over to the next unless it has read the whole list.
//
//	opening  Plain pages in the caller's order. They prove nothing.
//	scans    One for each sort that may work, by id first. A scan hands over if no order
//	         fits, if ties stall it, or if the list grows faster than it reads.
//	passes   Plain pages again and again, until two passes are equal. If none are, the
//	         walk fails with [ErrUnstable].
//
// In a list by latest update, an item that changes jumps to the head. So a scan that has
// read such a list downwards climbs back up from the time when it began: an item can only
// jump ahead of a climb. A round of changes is that climb alone.
//
// # The files
//
//   - order.go, scan.go and search.go: the rule. They do no I/O.
//   - page.go and source.go: a page, and fetching it.
//   - plan.go, walk.go, opening.go, scanning.go and passes.go: the stages.
//   - round.go, messages.go and chat.go: reading what has changed.
//   - stored.go and stored_old.go: checkpoints and cursors.
package list
