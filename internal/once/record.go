package once

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"slices"
	"time"
)

const (
	// format is that of the records' JSON, of their keys and of the hashes in both.
	// Users' ledgers hold them for 30 days: a change must still read this one.
	format = 1
	// Keep is how long a key is remembered.
	Keep = 30 * 24 * time.Hour
	// maxKnown ids are enough, because anything older than one of them is left out too.
	maxKnown = 8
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
	Message   string `json:"message"`
	MessageID string `json:"messageId,omitempty"`
	// Refusal is the status with which reading the chat was refused, if that is why it is Unknown.
	Refusal int `json:"refusal,omitempty"`
}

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
	// Looks counts the early looks at the chat that have been made or passed over.
	Looks int `json:"looks,omitempty"`
}

// A Chat is a chat's record.
type Chat struct {
	Format  int     `json:"format"`
	Attempt Attempt `json:"attempt"`
	// Known are messages that existed before the attempt, or that it sent.
	Known []string `json:"known,omitempty"`
	// UnreadUntil is the end of the settle time of an earlier attempt for which the
	// chat could not be read. Its message is not known, and may land until then.
	UnreadUntil time.Time `json:"unreadUntil,omitzero"`
}

type keyRecord struct {
	Format int `json:"format"`
	Outcome
}

// Remember adds a message to the known ones.
func (c *Chat) Remember(id string) {
	if id != "" && !slices.Contains(c.Known, id) {
		c.Known = append(slices.Clone(c.Known[max(len(c.Known)+1-maxKnown, 0):]), id)
	}
}

var errUnreadable = errors.New("a record is damaged, or needs a newer version of this SDK")

func parseChat(data []byte) (Chat, error) {
	if data == nil {
		return Chat{Format: format, Attempt: Attempt{Outcome: Outcome{State: NotSent}}}, nil
	}
	var c Chat
	if json.Unmarshal(data, &c) != nil || c.Format != format || !slices.Contains([]State{Open, Sent, NotSent, Unknown}, c.Attempt.State) {
		return c, errUnreadable
	}
	return c, nil
}

func parseOutcome(data []byte) (Outcome, error) {
	if data == nil {
		return Outcome{State: NotSent}, nil
	}
	var r keyRecord
	if json.Unmarshal(data, &r) != nil || r.Format != format || r.State != Sent && r.State != Unknown {
		return Outcome{}, errUnreadable
	}
	return r.Outcome, nil
}

// Hash returns 128 bits that stand for these texts. The chat's id is the salt. It is
// not stored, so a short text cannot be found by brute force.
func Hash(chatID string, texts ...string) string {
	data := make([]byte, 0, 128)
	for _, text := range append([]string{chatID}, texts...) {
		data = binary.BigEndian.AppendUint64(data, uint64(len(text)))
		data = append(data, text...)
	}
	sum := sha256.Sum256(data)
	return base64.RawURLEncoding.EncodeToString(sum[:16])
}
