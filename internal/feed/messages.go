package feed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/qwetty-go/qwetty/internal/walk"
)

const (
	// maxSamples unchanged chats are read in a round, until it is proven that a
	// message moves its chat's updatedAt.
	maxSamples = 3
	// A round that has read each chat maxRereads times is unlikely to end by being resumed.
	maxRereads = 4
	// Times within closeEnough of each other belong to one event, and times more
	// than farApart to two.
	closeEnough = int64(5 * time.Second)
	farApart    = int64(time.Minute)
)

// ErrChatsDoNotMove means that the changed chats do not lead to all new messages.
var ErrChatsDoNotMove = errors.New("a new message did not move its chat's updatedAt on this server, so Messages.Changes would miss messages; " +
	"read each chat with Messages.All, or start each round without a cursor")

var errRereads = fmt.Errorf("%w: the same chats are read again after each resume; read the round in one run", walk.ErrUnstable)

// messagesState is the part of a message feed that cursors store.
type messagesState struct {
	// Moves is what is known of the assumption that a message moves its chat's updatedAt.
	Moves   proof
	Visited int64
	// Chat is the hash of the chat that is partly read, up to Place.
	Chat  uint64
	Place climbPlace
}

// Messages is a round over the new messages of all chats.
type Messages[C, M any] struct {
	messagesState
	chats  *Round[C]
	source Source[M]

	// pending chats have left the round. Until they are read, the cursor holds the
	// round as it was before, and the hashes of the chats that were read last.
	pending []walk.Item
	before  cursor
	recent  []string
	visited map[string]bool

	reader *chatReader[M] // of pending[0]
	failed bool           // on that chat
}

// NewMessages returns a round, or an error for a cursor that does not open.
func NewMessages[C, M any](chats Source[C], messages Source[M], start Start) (*Messages[C, M], error) {
	c, err := open(start)
	if err != nil {
		return nil, err
	}
	m := &Messages[C, M]{messagesState: c.Messages, source: messages, recent: c.recent, visited: map[string]bool{}}
	m.chats = &Round[C]{source: chats, name: start.Name, byID: true}
	return m, m.chats.load(c)
}

// More reports whether the round goes on.
func (m *Messages[C, M]) More() bool { return m.chats.More() || len(m.pending) > 0 }

// Progress returns the chats read, and an estimate of all that will be, or 0.
func (m *Messages[C, M]) Progress() (visited, total int) {
	left, known := m.chats.left()
	if !known {
		return int(m.Visited), 0
	}
	return int(m.Visited), int(m.Visited) + len(m.pending) + left
}

// Cursor returns the place after all that Next has returned.
func (m *Messages[C, M]) Cursor() string {
	c := m.before
	if len(m.pending) == 0 {
		c = m.chats.save()
	}
	c.Messages.Moves = m.Moves
	if m.More() {
		c.Messages, c.recent = m.messagesState, m.recent
	}
	return c.seal(m.chats.name)
}

// Next returns the next messages of one chat. They are empty only at the end.
func (m *Messages[C, M]) Next(ctx context.Context) (batch []M, err error) {
	m.failed = false
	if m.Moves == disproven && m.chats.Since != 0 {
		return nil, ErrChatsDoNotMove
	}
	for m.More() && len(batch) == 0 && err == nil {
		if len(m.pending) == 0 {
			err = m.findChats(ctx)
		} else {
			batch, err = m.readChat(ctx)
			m.failed = err != nil
		}
	}
	return batch, err
}

// Skip passes over the chat that Next failed on, and returns its id, or else "".
func (m *Messages[C, M]) Skip() string {
	if !m.failed {
		return ""
	}
	m.failed = false
	id := m.pending[0].ID
	m.finishChat()
	return id
}

func (m *Messages[C, M]) findChats(ctx context.Context) error {
	round := m.chats
	if round.hasOverrun(m.Visited) {
		round.startWalk()
	}
	if m.Visited > maxRereads*(round.Total+walk.MaxLimit) {
		m.Visited = 0
		return errRereads
	}
	m.before = round.save()
	entries, err := round.step(ctx)
	m.before.Round.Began, m.before.Round.Total = round.Began, round.Total
	for _, chat := range entries {
		// If new chats keep the round from ending, they are left to the next.
		if m.Visited <= round.Total || round.Began == 0 || chat.Created <= round.Began+lookBack {
			m.enqueue(chat.Item)
		}
	}
	if !round.More() && m.Moves == unproven && round.Since != 0 {
		m.enqueueSamples()
	}
	return err
}

func (m *Messages[C, M]) enqueue(chat walk.Item) {
	hash := hashOf(chat.ID)
	read := slices.IndexFunc(m.recent, func(prefix string) bool { return strings.HasPrefix(hash, prefix) })
	switch {
	case read >= 0:
		// It must not be forgotten before its page is finished.
		m.recent = append(slices.Delete(m.recent, read, read+1), hash)
	case m.visited[chat.ID]:
		m.remember(hash)
	case m.Chat == number(hash):
		m.pending = slices.Insert(m.pending, 0, chat)
	default:
		m.pending = append(m.pending, chat)
	}
}

// enqueueSamples picks chats that claim to be unchanged, and others in each round.
func (m *Messages[C, M]) enqueueSamples() {
	round := m.chats
	unchanged := slices.DeleteFunc(slices.Clone(round.head), func(chat walk.Item) bool {
		return chat.Updated == 0 || chat.Changed() >= round.floor()
	})
	salt := time.Unix(0, round.Began).UTC().String()
	slices.SortFunc(unchanged, func(a, b walk.Item) int { return strings.Compare(hashOf(salt+a.ID), hashOf(salt+b.ID)) })
	for _, chat := range unchanged[:min(len(unchanged), maxSamples)] {
		m.enqueue(chat)
	}
}

func (m *Messages[C, M]) readChat(ctx context.Context) ([]M, error) {
	chat := m.pending[0]
	if m.reader == nil {
		floor := m.chats.floor()
		m.reader = &chatReader[M]{source: m.source, chatID: chat.ID, floor: floor, climb: newClimb(floor)}
		if m.Chat == number(hashOf(chat.ID)) {
			m.reader.climb = climb{climbPlace: m.Place}
		}
	}
	page, entries, isLast, err := m.reader.step(ctx)
	if m.source.IsGone(err) {
		m.finishChat() // it was deleted meanwhile
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	moves := movesChat(chat, page.Items, m.chats.Began)
	switch {
	case moves == disproven && m.chats.Since != 0:
		m.reader = nil // so that another Next reads this page again
		return nil, ErrChatsDoNotMove
	case moves != unproven && m.Moves != disproven: // a first round reads every chat, so it can go on
		m.Moves = moves
	}
	m.Chat, m.Place = number(hashOf(chat.ID)), m.reader.climb.climbPlace
	if isLast {
		m.finishChat()
	}
	return walk.Values(entries), nil
}

func (m *Messages[C, M]) finishChat() {
	id := m.pending[0].ID
	m.pending, m.reader, m.Chat, m.Place = m.pending[1:], nil, 0, climbPlace{}
	m.visited[strings.Clone(id)] = true
	m.remember(hashOf(id))
	m.Visited++
}

func (m *Messages[C, M]) remember(hash string) {
	m.recent = append(m.recent[max(len(m.recent)+1-maxRecent, 0):], hash)
}

// movesChat returns what these messages show of the assumption that a message
// moves its chat's updatedAt. The chat was read after the round began.
func movesChat(chat walk.Item, messages []walk.Item, began int64) proof {
	result := unproven
	for _, message := range messages {
		after := message.Created - chat.Updated
		switch {
		case message.Created == 0 || chat.Updated == 0:
		case after > farApart && message.Created < began-lookBack:
			return disproven
		case chat.Created != 0 && message.Created-chat.Created > farApart && max(after, -after) <= closeEnough:
			result = proven
		}
	}
	return result
}
