package phonebook

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/qwetty-go/qwetty/internal/clock"
	"github.com/qwetty-go/qwetty/internal/list"
	"github.com/qwetty-go/qwetty/internal/phone"
)

const (
	// A chat from the index counts as its number's best for trustHits.
	trustHits = time.Hour
	// A low-priority lookup takes "no chat" from a round of up to this age.
	trustMisses = 5 * time.Minute
	// rememberTries is how long a failed lookup waits for its next try.
	rememberTries = time.Hour
)

// ErrNoChat is the answer for a number without a chat.
var ErrNoChat = errors.New("no WhatsApp chat has this phone number")

// A Server makes one call's requests.
type Server[C any] interface {
	// Prepare waits until the call may make a request of its own, which Search and Newest are.
	Prepare(context.Context) error
	// Search and Newest read one page. It is empty if the server refuses the parameters.
	Search(ctx context.Context, text string) ([]C, error)
	Newest(context.Context) ([]C, error)
	// Pages fetches the pages of the index, which other calls may be waiting for.
	Pages() list.Source[C]
	// WaitForIndex parks the call until it is woken or the time has passed, and returns why it must stop, or nil.
	WaitForIndex(context.Context, time.Duration) error
	// OnCopyFailed is told why the saved copy could not be loaded or saved.
	OnCopyFailed(context.Context, error)
}

// A Query describes one call's lookup.
type Query[C any] struct {
	Server Server[C]
	Clock  clock.Call
	Number phone.Number
	// Key tells the tries of one job from those of others for the same number.
	Key         string
	LowPriority bool
}

// A Match is a chat of the number. It may have been deleted since the index saw it.
type Match[C any] struct {
	ID             string
	IsDisconnected bool
	// Chat is nil unless the server has shown it during this lookup. It must not be changed.
	Chat *C
}

// A Lookup is one try at finding the chats of a number. Only one goroutine may use it.
type Lookup[C any] struct {
	Query[C]
	index *Index[C]

	began  time.Time // zero before the first Find
	before status    // the index's, at that time
	progress
	denied []string // the chats that the server says are gone

	// The index's lock guards these.
	shown     map[string]candidate[C] // by id
	isWaiting bool
}

type candidate[C any] struct {
	entry
	chat *C // nil if only the index has it
}

type job struct{ number, key string }

// A job's progress outlasts a try that fails. If each try wanted a round of its own, none
// would finish where a round takes longer than a call.
type progress struct {
	// These rounds and reads of the newest page had begun before the first try.
	roundsBefore, headsBefore int
	hasSearched               bool
	searchMissed              bool // and that has not been counted against the search yet
	lastTried                 time.Time
}

// NewLookup returns a lookup that has done nothing. Close must follow.
func (x *Index[C]) NewLookup(q Query[C]) *Lookup[C] {
	return &Lookup[C]{Query: q, index: x, shown: map[string]candidate[C]{}}
}

func (l *Lookup[C]) job() job { return job{l.Number.Key, l.Key} }

func (l *Lookup[C]) begin() {
	x := l.index
	l.began = l.Clock.Now()
	x.mu.Lock()
	defer x.mu.Unlock()
	x.lookups[l.Number.Key] = append(x.lookups[l.Number.Key], l)
	l.startOver()
	if earlier, ok := x.unanswered[l.job()]; ok && l.began.Sub(earlier.lastTried) <= rememberTries {
		l.progress = earlier
		l.hasSearched = earlier.searchMissed // what a hit showed is not kept
	}
}

// startOver needs the index's lock.
func (l *Lookup[C]) startOver() {
	l.before = l.index.status
	l.progress = progress{roundsBefore: l.before.rounds.begun, headsBefore: l.before.heads.begun}
}

// Close ends the lookup.
func (l *Lookup[C]) Close() {
	x, key := l.index, l.Number.Key
	x.mu.Lock()
	defer x.mu.Unlock()
	x.lookups[key] = slices.DeleteFunc(x.lookups[key], func(other *Lookup[C]) bool { return other == l })
	if len(x.lookups[key]) == 0 {
		delete(x.lookups, key)
	}
}

// Find returns the number's chats, best first, or ErrNoChat.
func (l *Lookup[C]) Find(ctx context.Context) ([]Match[C], error) {
	if l.began.IsZero() {
		l.begin()
	}
	l.index.locked(func() { l.index.finding++ })
	defer l.leave(ctx)
	for {
		var err error
		switch v := l.view(); {
		case l.needsSearch(v):
			err = l.search(ctx)
		case l.needsNewest(v):
			err = l.readNewest(ctx)
		case l.isAnswered(v):
			return l.answer(v)
		default:
			err = l.readIndex(ctx)
		}
		if err != nil {
			l.rememberTry()
			return nil, err
		}
	}
}

// leave ends a Find. The last to leave lets another process go on with the crawl.
func (l *Lookup[C]) leave(ctx context.Context) {
	x, isLast := l.index, false
	x.locked(func() {
		x.finding--
		isLast = x.finding == 0
	})
	if isLast && x.copy != nil && x.beginReading(l) {
		defer x.endReading()
		x.stopCrawling(ctx, l)
	}
}

// A view is the index at one moment, as it concerns one lookup.
type view[C any] struct {
	status
	chats []candidate[C] // best first
	// isInTable says that the table has a chat of the number, which need not be among those.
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

func (l *Lookup[C]) isAnswered(v view[C]) bool {
	age := l.began.Sub(v.asOf)
	isUsable := len(v.chats) > 0 && v.chats[0].state == connected // or else it is worth reading on for another
	if isUsable && (age <= trustHits || v.chats[0].chat != nil) {
		return true
	}
	hasOwnRound := v.rounds.lastEnded > max(l.roundsBefore, l.before.rounds.lastEnded)
	isCurrent := hasOwnRound || l.LowPriority && age <= trustMisses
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
	matches := make([]Match[C], len(v.chats))
	for i, c := range v.chats {
		matches[i] = Match[C]{ID: c.id, IsDisconnected: c.state == disconnected, Chat: c.chat}
	}
	return matches, nil
}

func (l *Lookup[C]) rememberTry() {
	l.lastTried = l.Clock.Now()
	l.index.locked(func() { l.index.unanswered[l.job()] = l.progress })
}

// wantsCrawl reports whether the crawl should go on, rather than a round. A round is of use
// only if the table has a chat of the number, which it is too old to vouch for.
func (l *Lookup[C]) wantsCrawl(v view[C]) bool {
	return v.rounds.begun > 0 && !v.isComplete && (!v.isInTable || l.began.Sub(v.asOf) <= trustHits)
}

// readIndex reads a page of the index, or waits while another call does.
func (l *Lookup[C]) readIndex(ctx context.Context) error {
	if !l.index.beginReading(l) {
		return l.Server.WaitForIndex(ctx, clock.Forever)
	}
	defer l.index.endReading()
	if l.isAnswered(l.view()) { // by the page that ended a moment ago
		return nil
	}
	return l.index.readPage(ctx, l)
}

// Show takes a chat that the caller has fetched.
func (l *Lookup[C]) Show(chat C) { l.index.add([]C{chat}) }

// Forget says that a chat does not exist. Find then leaves it out.
func (l *Lookup[C]) Forget(chatID string) {
	x := l.index
	l.denied = append(l.denied, chatID)
	x.mu.Lock()
	defer x.mu.Unlock()
	x.table.markGone(chatID)
	if wasGoneAtSearch := l.searchMissed && x.searchMisses == 0; !wasGoneAtSearch {
		// It may have been replaced a moment ago, so what was read before proves nothing.
		l.startOver()
	}
}

// MadeProgress reports whether the index has come further during this lookup. The next try goes on from there.
func (l *Lookup[C]) MadeProgress() bool {
	return !l.began.IsZero() && l.index.currentStatus().steps > l.before.steps
}
