// Package once gets a message to its customer once, although a POST can end in doubt.
//
// It has two rules. Send again only if nothing in the chat can be ours. Report "sent"
// only if a message can be nothing but ours. What is left is unknown for good.
//
// # The states
//
// A key is in one of four states in a chat. An attempt is one POST.
//
//	                      the reply has the message,
//	                      or a look finds it in the chat
//	+---------+  Begin  +------+ -----------------------> +------+
//	| NotSent | ------> | Open |                          | Sent |
//	+---------+         +------+                          +------+
//	     ^               |   |    the last look finds a message that may be ours,
//	     |               |   |    or the chat may not be read      +---------+
//	     +---------------+   +-----------------------------------> | Unknown |
//	  the POST was refused or FAILED,                              +---------+
//	  or the last look finds nothing that can be ours
//
// NotSent means that the key is free. Sent and Unknown never change. An attempt stays Open
// after a lost reply, a 5xx or a crash, until some call settles it. To settle is to look at the
// chat: twice early, which can only find it Sent, and a last time after the settle time.
//
// # The records
//
// A chat has one record in the ledger: its latest attempt, and the ids of its newest
// messages. Every decision is one Swap of that record. An attempt is recorded as open
// before it leaves. Whoever finds it open settles it first, whatever their own key. The next
// sender copies its outcome to a record under its key, and then replaces it. If each key had
// only its own record, an abandoned key could take a later key's message for its own.
//
// Notify adds a pin, which says in which chat of a phone number the key is being used.
//
// # The files
//
//   - job.go and sender.go: the state machine, and recording a POST.
//   - notify.go and pin.go: choosing one of the chats of a phone number.
//   - settle.go: when to look at the chat, and storing the verdict.
//   - verdict.go, window.go and content.go: what a look shows. Pure functions.
//   - record.go and book.go: the stored format, and reading and swapping it.
package once

import (
	"errors"
	"strconv"
)

var (
	// ErrUnsettled marks an unknown outcome that a later call with the same key can
	// still settle. An unknown outcome without it is unknown for good.
	ErrUnsettled = errors.New("call again with the same key to settle it")

	errNoAttemptsLeft = Temporary(errors.New("the chat shows that the message was not sent"))
	errTaken          = errors.New("another call came first")
)

// A Refusal is the status with which Qwetty itself refuses to show a chat.
type Refusal int

func (r Refusal) Error() string { return "refused with " + strconv.Itoa(int(r)) }

type temporary struct{ error }

func (t temporary) Unwrap() error { return t.error }

// Temporary marks an error after which a later call can finish the job.
func Temporary(err error) error { return temporary{err} }

// IsTemporary reports whether err has the mark of Temporary.
func IsTemporary(err error) bool { return errors.As(err, new(temporary)) }
