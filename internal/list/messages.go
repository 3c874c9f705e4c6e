package list

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
)

// A round that has read each chat maxRereads times is unlikely to end by being resumed.
const maxRereads = 4

var errRereads = fmt.Errorf("%w: the same chats are read again after each resume; read the round in one run", ErrUnstable)

// A ChatSource reads the messages of chats.
type ChatSource[M any] struct {
	Of func(chatID string) Source[M]
	// IsGone is true for the answer that a chat does not exist.
	IsGone func(error) bool
	// OnOddChat is told of a round's first chat that has a message which did not move it.
	OnOddChat func(context.Context)
}

// Messages is a round over the new messages of all chats. It reads a page of the chats that
// have changed, then the messages of each, and so on.
type Messages[C, M any] struct {
	chats  *Walk[C]
	source ChatSource[M]
	trust  trust

	// pending are the chats of lastPage that are still to be read. Until they are, a cursor has the place before that page.
	pending    []Key
	lastPage   Page
	beforePage storedWalk

	// Chats are known by the hashes of their ids. A cursor has room for the recent ones only.
	visited map[uint64]bool
	recent  []uint64
	visits  int

	reader *Walk[M] // of pending[0]
	failed bool     // on that chat
	// partChat is partly read, up to partPlace.
	partChat  uint64
	partPlace *storedWalk

	isSampling, isOver bool
}

func newMessagesRound[C, M any](chats *Walk[C], source ChatSource[M], earlierTrust int) *Messages[C, M] {
	return &Messages[C, M]{chats: chats, source: source, trust: trust{earlier: earlierTrust}, visited: map[uint64]bool{}}
}

// newChatWalk reads a chat from a time on, oldest first. It climbs, so that a long chat needs little memory and can be resumed.
func newChatWalk[M any](source Source[M], since int64) *Walk[M] {
	return newRound(source, Config{Plan: newMessagesPlan, IsChat: true, Order: Sort{Field: "createdAt", Rising: true}}, round{since: since})
}

// More reports whether the round goes on.
func (m *Messages[C, M]) More() bool { return !m.isOver }

// Progress returns the chats read, and an estimate of all that will be, or 0.
func (m *Messages[C, M]) Progress() (visited, total int) {
	delivered, all := m.chats.Progress()
	if all == 0 && m.chats.More() {
		return m.visits, 0
	}
	return m.visits, m.visits + len(m.pending) + all - delivered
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
		case m.trust.earlier <= 0 && !m.isSampling:
			m.pickSamples()
		default:
			err = m.end()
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
	if m.visits > maxRereads*(max(m.chats.server.total, m.chats.delivered)+MaxLimit) {
		m.visits = 0
		return errRereads
	}
	if c, ok := m.chats.stage.(*climb[C]); ok && c.isOutrun() { // see finishChat
		m.chats.follow(givesWay)
	}
	m.beforePage = m.chats.place()
	b, err := m.chats.Step(ctx)
	after := m.chats.place()
	// The chats of this page are read before it is read again, so the next round must know what it showed.
	m.beforePage.Began, m.beforePage.Total, m.beforePage.Round = after.Began, after.Total, after.Round
	m.lastPage = b.Page
	if m.beforePage.Stage == changes && m.chats.round.since == 0 && m.chats.More() {
		// A descent over all chats follows. If these were read now, a resumed round would read them twice.
		m.chats.seen, m.chats.delivered = set{}, 0
		return err
	}
	for _, chat := range b.Keys {
		switch hash := storedHash(chat.ID); {
		case m.visited[hash]:
			m.remember(hash) // it must not be forgotten before its page is finished
		case hash == m.partChat:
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
		if len(m.pending) < maxTrust && !m.chats.round.includes(chat, false) && !m.visited[storedHash(chat.ID)] {
			m.pending = append(m.pending, chat)
		}
	}
}

func (m *Messages[C, M]) readChat(ctx context.Context) ([]M, error) {
	chat := m.pending[0]
	hash := storedHash(chat.ID)
	if m.reader == nil {
		m.reader = newChatWalk(m.source.Of(chat.ID), m.chats.round.since)
		if hash == m.partChat && m.partPlace != nil {
			m.reader.moveTo(*m.partPlace)
		}
	}
	b, err := m.reader.Step(ctx)
	if m.source.IsGone(err) {
		m.finishChat() // it was deleted meanwhile
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if hash != m.partChat { // this is its first page
		m.weigh(ctx, chat, b.keys)
		m.partChat, m.partPlace = hash, nil
	}
	if m.reader.stageID == newMessages && m.reader.holding == nil {
		reached := m.reader.place()
		reached.Scan.Mark.ID = "" // a cursor holds one id at most
		m.partPlace = &reached
	}
	if !m.reader.More() {
		m.finishChat()
	}
	return b.Items, nil
}

func (m *Messages[C, M]) weigh(ctx context.Context, chat Key, messages []Key) {
	hadOddChat := m.trust.oddChat != ""
	m.trust.add(chat, messages, m.chats.server.began, m.isSampling)
	if !hadOddChat && m.trust.oddChat != "" {
		m.source.OnOddChat(ctx)
	}
}

func (m *Messages[C, M]) finishChat() {
	hash := storedHash(m.pending[0].ID)
	m.pending, m.reader, m.partChat, m.partPlace = m.pending[1:], nil, 0, nil
	m.visited[hash] = true
	m.remember(hash)
	m.visits++
	// A climb that is resumed after each chat may never finish its page, so the chats count towards its bound.
	if m.beforePage.Scan.Climbs {
		m.beforePage.Bound.NewItems++
	}
}

// remember keeps as many chats as one page has.
func (m *Messages[C, M]) remember(hash uint64) {
	m.recent = slices.DeleteFunc(m.recent, func(other uint64) bool { return other == hash })
	m.recent = append(m.recent, hash)
	m.recent = m.recent[max(len(m.recent)-MaxLimit, 0):]
}

// end ends the round. If messages seem not to move their chats, it fails and begins the round again.
func (m *Messages[C, M]) end() error {
	sum := m.trust.sum()
	isUnread := func(chat Key) bool { return !m.visited[storedHash(chat.ID)] }
	hasReadAll := m.chats.round.since == 0 || m.chats.server.isWhole(&m.lastPage) && !slices.ContainsFunc(m.lastPage.keys, isUnread)
	if sum >= 0 || hasReadAll {
		m.trust.earlier, m.isOver = sum, true
		return nil
	}
	err := fmt.Errorf("%w (an earlier round found that)", ErrChatsDoNotMove)
	if m.trust.oddChat != "" {
		err = fmt.Errorf("%w (see the chat %q)", ErrChatsDoNotMove, m.trust.oddChat)
	}
	again := newRound(m.chats.Source, m.chats.cfg, m.chats.round.next(0))
	*m = *newMessagesRound(again, m.source, sum)
	return err
}
