package once

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"slices"
	"time"

	"github.com/qwetty-go/qwetty/internal/ledger"
)

const (
	// Keep is how long a key is remembered: a job can be stopped by the monthly quota
	// more than once.
	Keep = 100 * 24 * time.Hour
	// A chat's record has up to maxKnown ids. Older writers kept as few as minKnownWhenFull,
	// so a record with that many may have dropped some.
	maxKnown, minKnownWhenFull = 64, 8
)

// A State is how far an attempt has come.
type State string

// The states. Only Open ever changes.
const (
	Open    State = "open" // in flight, or in doubt
	Sent    State = "sent"
	NotSent State = "notSent"
	Unknown State = "unknown" // for good
)

// An Outcome is what a key has done. It is also the record under that key.
type Outcome struct {
	State State `json:"state"`
	// Message is the hash of what was sent.
	Message string `json:"message"`
	// MessageID is the message that was sent or, if that is Unknown, one that may be it.
	MessageID string `json:"messageId,omitempty"`
	// These are set if it is Unknown. Refusal is the status with which Qwetty refused to show the chat.
	AttemptedAt time.Time `json:"attemptedAt,omitzero"`
	Refusal     Refusal   `json:"refusal,omitempty"`
}

// IsFinal reports whether the key has done all that it ever will.
func (o Outcome) IsFinal() bool { return o.State == Sent || o.State == Unknown }

// An Attempt is one POST. Its times are those of the process that made it.
type Attempt struct {
	Outcome
	// ID is random, so no two records of a chat are ever the same.
	ID      string  `json:"id"`
	Process string  `json:"process"`
	Key     string  `json:"key"` // the hash of the chat and the key
	Content Content `json:"content,omitzero"`

	Start time.Time `json:"start"`
	// End is when it ended in doubt or, until Ended is set, when it will time out.
	End    time.Time     `json:"end"`
	Ended  bool          `json:"ended,omitempty"`
	Settle time.Duration `json:"settle"`
	// Looks counts the readings of the chat before the settle time is over, also those that were skipped as overdue.
	Looks int `json:"looks,omitempty"`
}

// A Chat is a chat's record. Its key and its hashes belong to the format. An older
// replica drops the fields that it does not know when it writes, so any of them may be missing.
type Chat struct {
	Format  int     `json:"format"`
	Attempt Attempt `json:"attempt"`
	// Known are messages that existed before the attempt, or that it sent, oldest first.
	Known []string `json:"known,omitempty"`
	// UnreadUntil is the end of the settle time of an earlier attempt for which the
	// chat could not be read. Its message is not known, and may land until then.
	UnreadUntil time.Time `json:"unreadUntil,omitzero"`
	// RowSkew is how far the dates of messages were ahead of the Date header.
	RowSkew time.Duration `json:"rowSkew,omitempty"`
	// LookLimit is the page size of the latest look.
	LookLimit int `json:"lookLimit,omitempty"`
}

type keyRecord struct {
	Format int `json:"format"`
	Outcome
}

// remember makes a message the newest known one.
func (c *Chat) remember(id string) {
	known := slices.DeleteFunc(slices.Clone(c.Known), func(other string) bool { return other == id })
	known = append(known, id)
	c.Known = known[max(len(known)-maxKnown, 0):]
}

func parseChat(key string, data []byte) (Chat, error) {
	c, err := ledger.Decode[Chat](key, data)
	if data == nil {
		c.Attempt.State = NotSent
	}
	if err != nil || !slices.Contains([]State{Open, Sent, NotSent, Unknown}, c.Attempt.State) {
		return c, ledger.Damaged(key)
	}
	return c, nil
}

func parseOutcome(key string, data []byte) (Outcome, error) {
	if data == nil {
		return Outcome{State: NotSent}, nil
	}
	r, err := ledger.Decode[keyRecord](key, data)
	if err != nil || !r.IsFinal() {
		return Outcome{}, ledger.Damaged(key)
	}
	return r.Outcome, nil
}

// Hash returns 128 bits that stand for these texts. The chat's id is the salt. A pin
// holds that id, so whoever reads the ledger can test a guess at a text.
func Hash(chatID string, texts ...string) string {
	data := make([]byte, 0, 128)
	for _, text := range append([]string{chatID}, texts...) {
		data = binary.BigEndian.AppendUint64(data, uint64(len(text)))
		data = append(data, text...)
	}
	sum := sha256.Sum256(data)
	return base64.RawURLEncoding.EncodeToString(sum[:16])
}
