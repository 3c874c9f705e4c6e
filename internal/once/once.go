// Package once holds the records and the decisions of SendOnce.
//
// A chat has one record in the ledger: its latest attempt, and the ids of its last
// few messages. Every decision is one Swap of that record. Whoever finds the
// attempt open settles it first, whatever their own key, and the next sender files
// it under its key before replacing it. With a record for each key instead, an
// abandoned key could take a later key's message for its own.
//
//   - record.go: the stored format.
//   - book.go: reading and swapping the records.
//   - verdict.go: when to look at the chat, and what it shows. Pure functions.
//   - content.go: recognizing a message from hashes.
//   - queue.go: one process's calls to a chat, in order.
//   - memory.go: the ledger in memory.
package once

import "errors"

// ErrUnsettled marks an unknown outcome that a later SendOnce with the same key
// can still settle. An unknown outcome without it is unknown for good.
var ErrUnsettled = errors.New("call SendOnce again with the same key to settle it")
