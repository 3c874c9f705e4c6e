// Package walk reads a list that is paged by offset, and may change meanwhile,
// so that every item that is there throughout arrives exactly once.
//
// It does no I/O. The caller asks Want for a page, fetches it and hands it to
// Got, until Done. A walk is a series of passes. Each has a file of its own, and
// returns the pass that reads the next page:
//
//	Pass         Reads                       When                                Next
//	sequential   pages 1, 2, 3, …            the total is reached                done
//	                                         there is no total                   overlapping
//	                                         the list changes                    remainder
//	                                         … but its items never move          overlapping
//	remainder    the rest, in the same way   it ends, or is past KeepOrder       sweep
//	sweep        by id, in overlapping pages the lowest id is reached            verify
//	                                         the server does not sort by id      overlapping
//	verify       page 1 by id                it is still in order                done
//	                                         it is not                           overlapping
//	overlapping  overlapping pages           it ends                             overlapping, to catch up from the head
//	                                         it has caught up                    done
//	                                         items move, or have long ties       remainder
//	                                         pages cannot overlap                rescan
//	rescan       all pages, again and again  two rounds agree                    done
//	                                         they differ                         sweep
//	relocate     around a checkpoint's place it is found                         sequential or overlapping
//	                                         it is not, or items may have moved  remainder
//
// Once the server has failed to sort by id, overlapping and rescan go on instead
// of leaving for remainder or sweep. Only they can end with [ErrUnstable].
//
// # An example
//
// A list has the chats 1 to 2,500, with the most recently active first.
//
//  1. sequential reads pages 1 to 14, and delivers the chats 2,500 to 1,101.
//  2. A customer writes in chat 7, which moves to the head. No later page will have it.
//  3. Page 15 begins with chat 1,101, which was on page 14: a sign of change. The
//     caller named no order and has had 1,000 items, so remainder delivers this
//     page and hands over at once.
//  4. sweep reads by id, highest first. Nothing moves in that order. Each page
//     starts a little before the end of the last one, which proves that no id lies
//     between them. Chats that were delivered are left out, and chat 7 is among the rest.
//  5. verify finds page 1 still in the order of ids, so the server does sort by id.
package walk
