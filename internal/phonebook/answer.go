package phonebook

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

const (
	// A chat from the index counts as its number's best for trustHits.
	trustHits = time.Hour
	// A low-priority lookup takes "no chat" from a round of up to this age.
	trustMisses = 5 * time.Minute
)

// A candidate is a chat that may be the answer.
type candidate[C any] struct {
	entry
	chat *C // nil if only the index has it
}

// A view is the index at one moment, as it concerns one lookup.
type view[C any] struct {
	status
	chats []candidate[C] // best first
	// isInTable says that the table has a chat of the number. Before a round has followed a
	// loaded copy, such a chat is left out of chats.
	isInTable bool
}

func (l *Lookup[C]) view() view[C] {
	x := l.index
	number, spelling := hash(x.salt, l.Number.Key), x.spellingOf(l.Number)
	x.mu.Lock()
	defer x.mu.Unlock()
	chats := slices.Collect(maps.Values(l.shown))
	for _, e := range x.table.byNumber[number] {
		if _, isShown := l.shown[e.id]; !isShown && !x.asOf.IsZero() {
			chats = append(chats, candidate[C]{entry: e})
		}
	}
	chats = slices.DeleteFunc(chats, func(c candidate[C]) bool { return slices.Contains(l.denied, c.id) })
	// The state counts first, and then whether the chat has the very spelling that was asked for.
	rank := func(c candidate[C]) int {
		if c.spelling == spelling {
			return 2*int(c.state) + 1
		}
		return 2 * int(c.state)
	}
	slices.SortFunc(chats, func(a, b candidate[C]) int {
		return cmp.Or(rank(b)-rank(a), cmp.Compare(b.updated, a.updated), strings.Compare(a.id, b.id))
	})
	return view[C]{status: x.status, chats: chats, isInTable: len(x.table.byNumber[number]) > 0}
}

// trustsTable reports whether a chat from the table may be taken for the number's.
func (l *Lookup[C]) trustsTable(v view[C]) bool { return l.began.Sub(v.asOf) <= trustHits }

func (l *Lookup[C]) isAnswered(v view[C]) bool {
	isUsable := len(v.chats) > 0 && v.chats[0].state == connected // or else it is worth reading on for another
	if isUsable && (v.chats[0].chat != nil || l.trustsTable(v)) {
		return true
	}
	hasOwnRound := v.rounds.lastEnded > max(l.roundsBefore, l.before.rounds.lastEnded)
	isCurrent := hasOwnRound || l.LowPriority && l.began.Sub(v.asOf) <= trustMisses
	return v.isComplete && !v.asOf.IsZero() && isCurrent
}

func (l *Lookup[C]) answer(v view[C]) ([]Match[C], error) {
	l.index.locked(func() { delete(l.index.unanswered, l.job()) })
	if len(v.chats) == 0 {
		return nil, ErrNoChat
	}
	if best := v.chats[0]; best.chat != nil {
		l.Confirm(best.id)
	}
	isDoubtful := l.searchMissed && !v.searchIsBlind() && v.rounds.lastEnded == l.before.rounds.lastEnded
	matches := make([]Match[C], len(v.chats))
	for i, c := range v.chats {
		matches[i] = Match[C]{ID: c.id, IsDisconnected: c.state == disconnected, IsDoubtful: isDoubtful, Chat: c.chat}
	}
	return matches, nil
}
