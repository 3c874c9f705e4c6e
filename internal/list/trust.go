package list

import (
	"errors"
	"time"
)

const (
	// Trust is kept between these. While it is not positive, a round also reads maxTrust
	// chats that claim to be unchanged, as samples.
	minTrust, maxTrust = -1, 3
	// Times within closeEnough of each other belong to one event, and times more than farApart to two.
	closeEnough = int64(5 * time.Second)
	farApart    = int64(time.Minute)
)

// ErrChatsDoNotMove means that the changed chats do not lead to all new messages.
var ErrChatsDoNotMove = errors.New("a new message does not move its chat's updatedAt on this server, so Messages.Changes would miss messages; " +
	"read each chat with Messages.All, or start each round without a cursor")

// A trust weighs the evidence that a new message moves its chat's updatedAt. Qwetty does not
// document that, and a feed of messages reads only the chats that have moved.
type trust struct {
	earlier int // the confirmations less the contradictions of earlier rounds
	// These count this round's chats.
	confirmed, samplesConfirmed, contradicted int
	oddChat                                   string // the last that contradicted
}

// add counts a chat, by the first page of its messages. The round began at the given time.
func (t *trust) add(chat Key, messages []Key, began int64, isSample bool) {
	switch v := vote(chat, messages, began); {
	case v > 0 && isSample:
		t.samplesConfirmed++
	case v > 0:
		t.confirmed++
	case v < 0:
		t.contradicted, t.oddChat = t.contradicted+1, chat.ID
	}
}

// sum returns the trust after this round. It is negative if messages seem not to move their chats.
func (t *trust) sum() int {
	confirmed := t.confirmed
	if t.earlier <= 0 {
		confirmed = min(confirmed, 1) // a changed chat can agree by chance
	}
	return min(max(t.earlier+confirmed+t.samplesConfirmed-t.contradicted, minTrust), maxTrust)
}

// vote returns 1 if a message has moved the chat's updatedAt, -1 if one has not, and
// otherwise 0. A recent message may have come after the chat was listed.
func vote(chat Key, messages []Key, began int64) (v int) {
	for _, m := range messages {
		after := m.Created - chat.Updated
		isReply := chat.Created != 0 && m.Created-chat.Created > farApart // and not what created the chat
		switch {
		case m.Created == 0 || chat.Updated == 0:
		case after > farApart && m.Created < began-lookBack:
			return -1
		case isReply && max(after, -after) <= closeEnough:
			v = 1
		}
	}
	return v
}
