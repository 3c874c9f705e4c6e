// Package phonebook finds the chats of a phone number. Qwetty has no route for that, and
// nobody knows whether its search matches numbers. A search that does not is called blind.
//
// # The index
//
// An [Index] holds what ranking needs of every WhatsApp chat. A crawl fills it, latest chat
// first, and rounds of changes keep it up to date. It has no goroutine: the calls that need
// it take turns at reading one page, each with its own deadline and options.
//
// # A lookup
//
// A [Lookup] searches, reads the newest page of chats, and then reads pages of the index,
// until one of these holds:
//
//   - The best chat is connected, and the server has shown it during this try, or a round
//     has begun within the last hour and ended.
//   - The crawl has ended, and so has a round that began after the lookup's first try. That
//     round ended during this try. Only then may the answer be "no chat".
//
// # The copy
//
// With a ledger, the index is saved there, so that the next process need not crawl again.
// The copy is a cache: if anything is wrong with it, the server is read. A copy may be
// months old, so it answers nothing until a whole round has followed it. While slots are
// short, one process crawls at a time, and the others load what it saves.
//
// # The files
//
//   - lookup.go: one call's steps. answer.go: ranking the chats, and when the answer is sure.
//   - shortcuts.go: the search and the newest page, and when they are worth a request.
//   - index.go and table.go: what the calls share.
//   - reader.go: reading the next page of the crawl or of a round.
//   - copy.go: when the copy is loaded and saved. copy_format.go: how it is stored.
//   - lease.go: which process crawls.
package phonebook
