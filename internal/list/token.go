package list

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"time"

	"github.com/qwetty-go/qwetty/internal/token"
)

// Users store these tokens. Their data is the JSON of a stored.
var (
	checkpoints = token.Kind{Name: "checkpoint", BelongsTo: "list, search or order", Prefix: "qw", Format: 3}
	cursors     = token.Kind{Name: "cursor", BelongsTo: "feed", Prefix: "qc", Format: 2}
)

func (s stored) seal(kind token.Kind) string {
	data, _ := json.Marshal(s) // it has no type that can fail
	return kind.Seal(data)
}

// open checks a token for the list with this name, which is read by this plan.
func open(kind token.Kind, text, name string, plan Plan) (s stored, err error) {
	format, data, err := kind.Open(text)
	switch {
	case err != nil:
		return s, err
	case format < kind.Format && kind == cursors:
		s, err = openOldCursor(data)
	case format < kind.Format:
		s, err = openOldCheckpoint(format, data, name, plan)
	case json.Unmarshal(data, &s) != nil:
		err = kind.Damaged()
	}
	switch {
	case err != nil:
		return s, err
	case s.List != storedHash(name):
		return s, fmt.Errorf("the %s is from another %s", kind.Name, kind.BelongsTo)
	case !s.Walk.isPlausible(plan) || !s.Messages.isPlausible():
		return s, kind.Damaged()
	}
	return s, nil
}

// Checkpoint returns the place after all that has been delivered. The name is any text that identifies the list.
func (w *Walk[T]) Checkpoint(name string) string {
	place := w.place()
	if w.holding != nil {
		place = w.holding.from
	}
	place.Round = storedRound{}
	return stored{List: storedHash(name), Walk: place}.seal(checkpoints)
}

// Resume moves the walk to a checkpoint of the same list. On an error the walk is as it was.
func (w *Walk[T]) Resume(name, checkpoint string) error {
	s, err := open(checkpoints, checkpoint, name, w.cfg.Plan)
	if err != nil {
		return err
	}
	*w = *New(w.Source, w.cfg)
	s.Walk.Round = w.round.stored()
	w.moveTo(s.Walk)
	return nil
}

// Start says where a feed begins. The cursor wins over the time.
type Start struct {
	// Name identifies the feed, so that it can refuse the cursors of others.
	Name, Cursor string
	Since        time.Time
}

// NewChanges returns a round over the items that have changed.
func NewChanges[T any](source Source[T], start Start) (*Walk[T], error) {
	w, _, err := openRound(source, start)
	return w, err
}

// NewMessages returns a round over the new messages of all chats.
func NewMessages[C, M any](chats Source[C], source ChatSource[M], start Start) (*Messages[C, M], error) {
	w, s, err := openRound(chats, start)
	if err != nil {
		return nil, err
	}
	m := newMessagesRound(w, source, s.Trust)
	m.trust.confirmed, m.trust.contradicted = s.Confirmed, s.Contradicted
	m.visits, m.partChat, m.partPlace = s.Visited, s.Chat, s.ChatWalk
	m.recent = make([]uint64, len(s.Recent)/hashSize)
	_, _ = binary.Decode(s.Recent, binary.BigEndian, m.recent) // the lengths match
	for _, hash := range m.recent {
		m.visited[hash] = true
	}
	return m, nil
}

func openRound[T any](source Source[T], start Start) (*Walk[T], storedMessages, error) {
	w := newRound(source, Config{Plan: changesPlan}, roundSince(start.Since))
	if start.Cursor == "" {
		return w, storedMessages{}, nil
	}
	s, err := open(cursors, start.Cursor, start.Name, changesPlan)
	if err != nil {
		return nil, storedMessages{}, err
	}
	w.moveTo(s.Walk)
	return w, s.Messages, nil
}

// Cursor returns the round's place or, after its end, the start of the next round.
func (w *Walk[T]) Cursor(name string) string {
	if !w.More() {
		w = w.NextRound()
	}
	return stored{List: storedHash(name), Walk: w.place()}.seal(cursors)
}

// Cursor returns the round's place or, after its end, the start of the next round.
func (m *Messages[C, M]) Cursor(name string) string {
	s := stored{List: storedHash(name), Walk: m.beforePage, Messages: storedMessages{
		Trust: m.trust.earlier, Visited: m.visits, Chat: m.partChat, ChatWalk: m.partPlace,
		// Both stop at a few, so that the samples of a resumed round can still outvote them.
		Confirmed: min(m.trust.confirmed, 2*maxTrust), Contradicted: min(m.trust.contradicted, maxTrust),
	}}
	s.Messages.Recent, _ = binary.Append(nil, binary.BigEndian, m.recent) // its size is fixed
	switch {
	case m.isOver:
		s.Walk, s.Messages = m.chats.NextRound().place(), storedMessages{Trust: m.trust.earlier}
	case len(m.pending) == 0 && m.chats.More():
		s.Walk = m.chats.place()
	}
	return s.seal(cursors)
}
