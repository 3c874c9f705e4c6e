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
	// A search may lag behind new chats, so only missing one that was quiet for so long makes it blind.
	quietFor = 10 * time.Minute
	// A blind search is tried again so often, in case it works after all.
	retryBlindSearch = time.Hour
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
	// WaitForIndex parks the call until it is woken, and returns why it must stop, or nil.
	WaitForIndex(context.Context) error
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
	// roundsBefore had begun before the job's first try.
	roundsBefore int

	hasSearched  bool
	searchMissed bool     // and that has not been counted against the search yet
	denied       []string // the chats that the server says are gone

	// The index's lock guards these.
	shown     map[string]candidate[C] // by id
	isWaiting bool
}

type candidate[C any] struct {
	entry
	chat *C // nil if only the index has it
}

type job struct{ number, key string }

// A firstTry is where a job began. If each try wanted a round of its own, none would
// finish where a round takes longer than a call.
type firstTry struct {
	roundsBefore int
	lastTried    time.Time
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
	l.before, l.roundsBefore = x.status, x.rounds.begun
	if first, ok := x.unanswered[l.job()]; ok {
		l.roundsBefore = first.roundsBefore
	}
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
	for {
		var err error
		switch v := l.view(); {
		case l.needsSearch(v):
			err = l.search(ctx)
		case l.isAnswered(v):
			return l.answer(v)
		case l.needsNewest(v):
			err = l.readNewest(ctx)
		default:
			err = l.readIndex(ctx)
		}
		if err != nil {
			l.rememberTry()
			return nil, err
		}
	}
}

// A view is the index at one moment, as it concerns one lookup.
type view[C any] struct {
	status
	chats []candidate[C] // best first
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
	return view[C]{status: x.status, chats: chats}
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
	x, now := l.index, l.Clock.Now()
	x.locked(func() { x.unanswered[l.job()] = firstTry{roundsBefore: l.roundsBefore, lastTried: now} })
}

func (l *Lookup[C]) needsSearch(v view[C]) bool {
	switch {
	case l.hasSearched, v.searchIsBlind() && l.Clock.Now().Sub(v.lastSearch) < retryBlindSearch:
		return false
	case l.LowPriority:
		// Read one page of the index for each search, so that a long campaign soon needs no searches.
		return !v.isComplete && !v.owesPage && !l.isAnswered(v)
	default:
		return true
	}
}

func (l *Lookup[C]) search(ctx context.Context) error {
	if err := l.Server.Prepare(ctx); err != nil || !l.needsSearch(l.view()) {
		return err
	}
	x, now := l.index, l.Clock.Now()
	x.locked(func() { x.lastSearch, x.owesPage = now, x.owesPage || l.LowPriority })
	chats, err := l.Server.Search(ctx, l.Number.Search)
	if err != nil {
		return err
	}
	x.add(chats)
	isHit := slices.ContainsFunc(chats, func(c C) bool { return x.summarize(c).Number.Key == l.Number.Key })
	l.hasSearched, l.searchMissed = true, !isHit
	if isHit {
		x.locked(func() { x.searchMisses = 0 })
	}
	return nil
}

// needsNewest is for a customer who has just written, and must not wait for a long reading.
// A new round begins with that very page.
func (l *Lookup[C]) needsNewest(v view[C]) bool {
	isInCrawl := !v.isComplete && l.began.Sub(v.asOf) <= trustHits
	hasNewest := v.heads.lastEnded > l.before.heads.begun
	return !l.LowPriority && !hasNewest && (isInCrawl || v.isInRound)
}

func (l *Lookup[C]) readNewest(ctx context.Context) error {
	if err := l.Server.Prepare(ctx); err != nil {
		return err
	}
	if v := l.view(); l.isAnswered(v) || !l.needsNewest(v) { // other calls have read meanwhile
		return nil
	}
	return l.index.readHead(func() ([]C, error) { return l.Server.Newest(ctx) })
}

// readIndex reads a page of the index, or waits while another call does.
func (l *Lookup[C]) readIndex(ctx context.Context) error {
	if !l.index.beginReading(l) {
		return l.Server.WaitForIndex(ctx)
	}
	defer l.index.endReading()
	if l.isAnswered(l.view()) { // by the page that ended a moment ago
		return nil
	}
	return l.index.readPage(ctx, l)
}

// Show takes a chat that the caller has fetched.
func (l *Lookup[C]) Show(chat C) { l.index.add([]C{chat}) }

// Confirm says that a match has proved to exist. If the search missed it, the search may be blind.
func (l *Lookup[C]) Confirm(chatID string) {
	quietSince := l.began.Add(-quietFor).UnixMilli()
	isProof := func(c candidate[C]) bool { return c.id == chatID && c.updated != 0 && c.updated <= quietSince }
	if l.searchMissed && slices.ContainsFunc(l.view().chats, isProof) {
		l.searchMissed = false
		l.index.locked(func() { l.index.searchMisses++ })
	}
}

// Forget says that a chat does not exist. Find then leaves it out.
func (l *Lookup[C]) Forget(chatID string) {
	x := l.index
	l.denied = append(l.denied, chatID)
	x.mu.Lock()
	defer x.mu.Unlock()
	x.table.markGone(chatID)
	if wasGoneAtSearch := l.searchMissed && x.searchMisses == 0; !wasGoneAtSearch {
		// It may have been replaced a moment ago, so what was read before proves nothing.
		l.before, l.roundsBefore, l.hasSearched = x.status, x.rounds.begun, false
	}
}

// MadeProgress reports whether the index has read a page during this lookup. The next try goes on from there.
func (l *Lookup[C]) MadeProgress() bool {
	return !l.began.IsZero() && l.index.currentStatus().pages > l.before.pages
}
