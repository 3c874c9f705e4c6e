package list

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
)

const (
	// The trust that a message moves its chat is kept between these. While it is not
	// positive, a round also reads maxTrust unchanged chats.
	minTrust, maxTrust = -1, 3
	// A round that has read each chat maxRereads times is unlikely to end by being resumed.
	maxRereads = 4
)

// ErrChatsDoNotMove means that the changed chats do not lead to all new messages.
var ErrChatsDoNotMove = errors.New("a new message does not move its chat's updatedAt on this server, so Messages.Changes would miss messages; " +
	"read each chat with Messages.All, or start each round without a cursor")

var errRereads = fmt.Errorf("%w: the same chats are read again after each resume; read the round in one run", ErrUnstable)

// A tally is the part of a round of messages that cursors store.
type tally struct {
	// Trust is the confirmations less the contradictions of earlier rounds.
	Trust int
	// Confirmed counts only changed chats. Both stop at a few, so that the samples of
	// a resumed round can still outvote them.
	Confirmed, Contradicted int `json:",omitempty"`
	Visited                 int `json:",omitempty"`
	// Recent has the hashes of the chats that were read last.
	Recent []byte `json:",omitempty"`
	// Chat is the hash of the chat that is partly read, up to ChatWalk.
	Chat     uint64 `json:",omitempty"`
	ChatWalk *place `json:",omitempty"`
}

// A ChatSource reads the messages of chats.
type ChatSource[M any] struct {
	Of func(chatID string) Source[M]
	// IsGone is true for the answer that a chat does not exist.
	IsGone func(error) bool
	// OnOddChat is told of a round's first chat that has a message which did not move it.
	OnOddChat func(context.Context)
}

// Messages is a round over the new messages of all chats.
type Messages[C, M any] struct {
	tally
	chats  *Walk[C]
	source ChatSource[M]

	// pending chats have left the walk. Until they are read, a cursor has its place from before.
	pending  []Key
	before   place
	lastPage Page
	visited  map[uint64]bool
	reader   *chatReader[M] // of pending[0]
	failed   bool           // on that chat

	isSampling, isOver bool
	samplesConfirmed   int
	oddChat            string
}

// More reports whether the round goes on.
func (m *Messages[C, M]) More() bool { return !m.isOver }

// Progress returns the chats read, and an estimate of all that will be, or 0.
func (m *Messages[C, M]) Progress() (visited, total int) {
	delivered, all := m.chats.Progress()
	if all == 0 && m.chats.More() {
		return m.Visited, 0
	}
	return m.Visited, m.Visited + len(m.pending) + all - delivered
}

// Next returns the next messages of one chat. They are empty only at the end.
func (m *Messages[C, M]) Next(ctx context.Context) (batch []M, err error) {
	m.failed = false
	for m.More() && len(batch) == 0 && err == nil {
		switch {
		case len(m.pending) > 0:
			batch, err = m.readChat(ctx)
			m.failed = err != nil
		case m.chats.More():
			err = m.findChats(ctx)
		case m.Trust <= 0 && !m.isSampling:
			m.pickSamples()
		default:
			err = m.judge()
		}
	}
	return batch, err
}

// Skip passes over the chat that Next failed on, and returns its id, or else "".
func (m *Messages[C, M]) Skip() string {
	if !m.failed {
		return ""
	}
	id := m.pending[0].ID
	m.failed = false
	m.finishChat()
	return id
}

func (m *Messages[C, M]) findChats(ctx context.Context) error {
	if m.Visited > maxRereads*(max(m.chats.Total, m.chats.Delivered)+MaxLimit) {
		m.Visited = 0
		return errRereads
	}
	if m.chats.Scan.Climbs && m.chats.Allowance < 0 {
		m.chats.handOver()
	}
	m.before = m.chats.place
	b, err := m.chats.Step(ctx)
	m.before.Began, m.before.Total, m.before.Round, m.lastPage = m.chats.Began, m.chats.Total, m.chats.Round, b.Page
	for _, chat := range b.Keys {
		switch hash := storedHash(chat.ID); {
		case m.visited[hash]:
			m.remember(hash) // it must not be forgotten before its page is finished
		case hash == m.Chat:
			m.pending = slices.Insert(m.pending, 0, chat)
		default:
			m.pending = append(m.pending, chat)
		}
	}
	return err
}

// pickSamples picks chats that claim to be unchanged, and others each time.
func (m *Messages[C, M]) pickSamples() {
	m.isSampling = true
	for _, i := range rand.Perm(len(m.lastPage.keys)) {
		chat := m.lastPage.keys[i]
		if len(m.pending) < maxTrust && !m.chats.isInRound(chat) && !m.visited[storedHash(chat.ID)] {
			m.pending = append(m.pending, chat)
		}
	}
}

func (m *Messages[C, M]) readChat(ctx context.Context) ([]M, error) {
	chat := m.pending[0]
	hash := storedHash(chat.ID)
	if m.reader == nil {
		m.reader = newChatReader(m.source.Of(chat.ID), m.chats.Round.Since)
		if hash == m.Chat && m.ChatWalk != nil {
			m.reader.place = *m.ChatWalk
		}
	}
	page, messages, err := m.reader.step(ctx)
	if m.source.IsGone(err) {
		m.finishChat() // it was deleted meanwhile
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if hash != m.Chat { // this is its first page
		m.count(ctx, chat, vote(chat, page.keys, m.chats.Began))
		m.Chat, m.ChatWalk = hash, nil
	}
	if m.reader.Stage == newMessages {
		reached := m.reader.place
		reached.Scan.Mark.ID = ""
		m.ChatWalk = &reached
	}
	if !m.reader.More() {
		m.finishChat()
	}
	return messages, nil
}

func (m *Messages[C, M]) count(ctx context.Context, chat Key, vote int) {
	switch {
	case vote > 0 && m.isSampling:
		m.samplesConfirmed++
	case vote > 0:
		m.Confirmed++
	case vote < 0:
		if m.oddChat == "" {
			m.source.OnOddChat(ctx)
		}
		m.Contradicted, m.oddChat = m.Contradicted+1, chat.ID
	}
}

func (m *Messages[C, M]) finishChat() {
	hash := storedHash(m.pending[0].ID)
	m.pending, m.reader, m.Chat, m.ChatWalk = m.pending[1:], nil, 0, nil
	m.visited[hash] = true
	m.remember(hash)
	m.Visited++
	if m.before.Scan.Climbs {
		m.before.Allowance-- // resumed at each chat, a climb may never finish its page
	}
}

// recent returns the hashes in Recent.
func (t *tally) recent() []uint64 {
	hashes := make([]uint64, len(t.Recent)/hashSize)
	_, _ = binary.Decode(t.Recent, binary.BigEndian, hashes) // the lengths match
	return hashes
}

// remember keeps as many chats as one page has.
func (t *tally) remember(hash uint64) {
	others := slices.DeleteFunc(t.recent(), func(other uint64) bool { return other == hash })
	t.Recent, _ = binary.Append(nil, binary.BigEndian, append(others[max(len(others)+1-MaxLimit, 0):], hash))
}

// judge ends the round or, if messages seem not to move their chats, begins it again.
func (m *Messages[C, M]) judge() error {
	confirmed := m.Confirmed
	if m.Trust <= 0 {
		confirmed = min(confirmed, 1) // a changed chat can agree by chance
	}
	trust := min(max(m.Trust+confirmed+m.samplesConfirmed-m.Contradicted, minTrust), maxTrust)
	isUnread := func(chat Key) bool { return !m.visited[storedHash(chat.ID)] }
	hasReadAll := m.chats.Round.Since == 0 || m.chats.isWhole(&m.lastPage) && !slices.ContainsFunc(m.lastPage.keys, isUnread)
	if trust >= 0 || hasReadAll {
		m.Trust, m.isOver = trust, true
		return nil
	}
	err := fmt.Errorf("%w (an earlier round found that)", ErrChatsDoNotMove)
	if m.oddChat != "" {
		err = fmt.Errorf("%w (see the chat %q)", ErrChatsDoNotMove, m.oddChat)
	}
	again := newRound(m.chats.Source, m.chats.cfg, m.chats.Round.next(0))
	*m = Messages[C, M]{tally: tally{Trust: trust}, chats: again, source: m.source, visited: map[uint64]bool{}}
	return err
}
