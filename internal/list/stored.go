package list

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/qwetty-go/qwetty/internal/token"
)

// Users store these tokens. Their data is the JSON of a stored, so a change to any
// field in it needs a new format.
var (
	checkpoints = token.Kind{Name: "checkpoint", BelongsTo: "list, search or order", Prefix: "qw", Format: 3}
	cursors     = token.Kind{Name: "cursor", BelongsTo: "feed", Prefix: "qc", Format: 2}
)

type stored struct {
	List     uint64 // the hash of its name
	Walk     place
	Messages tally `json:",omitzero"`
}

const hashSize = 8

func storedHash(text string) uint64 {
	sum := sha256.Sum256([]byte(text))
	return binary.BigEndian.Uint64(sum[:])
}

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

func (p *place) isPlausible(plan Plan) bool {
	counts := []int{p.Opening.Pages, p.Opening.Limit, p.Scan.Split, p.Size, p.Delivered, p.Total}
	areCounts := slices.Min(counts) >= 0 && slices.Max(counts) <= 2*maxOffset
	areSmall := max(p.Opening.Limit, p.Size) <= MaxLimit && len(p.Scan.Mark.ID) <= maxIDLength
	hasStage := p.Stage == done || slices.Contains(plan, p.Stage)
	return areCounts && areSmall && hasStage
}

func (t *tally) isPlausible() bool {
	hasHashes := len(t.Recent)%hashSize == 0 && len(t.Recent) <= MaxLimit*hashSize
	hasChatWalk := t.ChatWalk == nil || t.ChatWalk.isPlausible(Plan{newMessages})
	return hasHashes && hasChatWalk && t.Visited >= 0
}

// Checkpoint returns the walk's place. The name is any text that identifies the list.
func (w *Walk[T]) Checkpoint(name string) string {
	p := w.place
	p.Round = round{}
	return stored{List: storedHash(name), Walk: p}.seal(checkpoints)
}

// Resume moves the walk to a checkpoint of the same list. On an error the walk is as it was.
func (w *Walk[T]) Resume(name, checkpoint string) error {
	s, err := open(checkpoints, checkpoint, name, w.cfg.Plan)
	if err != nil {
		return err
	}
	*w = *New(w.Source, w.cfg)
	s.Walk.Round = w.Round
	w.place = s.Walk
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
	w, t, err := openRound(chats, start)
	w.repeatsAreDear = true
	m := &Messages[C, M]{tally: t, chats: w, source: source, visited: map[uint64]bool{}}
	for _, hash := range t.recent() {
		m.visited[hash] = true
	}
	return m, err
}

func openRound[T any](source Source[T], start Start) (*Walk[T], tally, error) {
	w := newRound(source, Config{Plan: changesPlan}, roundSince(start.Since))
	if start.Cursor == "" {
		return w, tally{}, nil
	}
	s, err := open(cursors, start.Cursor, start.Name, changesPlan)
	w.place = s.Walk
	return w, s.Messages, err
}

// Cursor returns the round's place or, after its end, the start of the next round.
func (w *Walk[T]) Cursor(name string) string {
	if !w.More() {
		w = w.NextRound()
	}
	return stored{List: storedHash(name), Walk: w.place}.seal(cursors)
}

// Cursor returns the round's place or, after its end, the start of the next round.
func (m *Messages[C, M]) Cursor(name string) string {
	s := stored{List: storedHash(name), Walk: m.before, Messages: m.tally}
	s.Messages.Confirmed, s.Messages.Contradicted = min(m.Confirmed, 2*maxTrust), min(m.Contradicted, maxTrust)
	switch {
	case m.isOver:
		s.Walk, s.Messages = m.chats.NextRound().place, tally{Trust: m.Trust}
	case len(m.pending) == 0 && m.chats.More():
		s.Walk = m.chats.place
	}
	return s.seal(cursors)
}
