package phonebook

import (
	"context"
	"slices"
	"time"

	"github.com/qwetty-go/qwetty/internal/throttle"
)

const (
	// A search may lag behind new chats, so only missing one that was quiet for so long counts against it.
	quietFor = 10 * time.Minute
	// missesForBlind is more than one, as a search that works may still miss an odd chat.
	missesForBlind = 2
	// A blind search is tried again so often, in case it works after all.
	retryBlindSearch = time.Hour

	// Live calls go before the pages of the crawl. So while slots are short, a backlog of them
	// would keep the crawl that they all need from its slots, unless fruitless shortcuts pause.
	// A process that crawls alone pauses only the newest page, and briefly.
	newestPause = 5 * time.Second
	// Those that share a crawl pause that page for longPause, and their search for a time that doubles up to it.
	firstSearchPause, longPause = 15 * time.Second, 2 * time.Minute
)

// The shortcuts are the two requests that may answer a lookup without the index: a
// search, and the newest page of chats. This is what all lookups have learnt of them.
type shortcuts struct {
	// searchMisses counts the chats that the search should have found, since its last hit.
	searchMisses int
	searchHasHit bool
	lastSearch   time.Time
	// owesPage says that a low-priority call has searched since the index last read a page.
	owesPage bool
	// crawlIsNearItsEnd says that a fifth of it is left at most, so that a low-priority call may as well finish it.
	crawlIsNearItsEnd bool

	fruitlessSearches int // of live calls, in a row
	searchPausedUntil time.Time
	// lastNewest is when a lookup last asked for the newest page, unless that found a customer who had just written.
	lastNewest time.Time
}

func (s shortcuts) searchIsBlind() bool { return s.searchMisses >= missesForBlind }

func (s shortcuts) searchWorks() bool { return s.searchHasHit && !s.searchIsBlind() }

func (s *shortcuts) noteLiveSearch(isHit bool, now time.Time) {
	if isHit {
		s.fruitlessSearches, s.searchPausedUntil = 0, time.Time{}
		return
	}
	if s.fruitlessSearches > 0 {
		s.searchPausedUntil = now.Add(throttle.Backoff(firstSearchPause, longPause, s.fruitlessSearches))
	}
	s.fruitlessSearches++
}

func (s status) newestIsPaused(now time.Time) bool {
	if s.sharesCrawl {
		return now.Sub(s.lastNewest) < longPause
	}
	return !s.isComplete && now.Sub(s.lastNewest) < newestPause
}

func (l *Lookup[C]) needsSearch(v view[C]) bool {
	switch {
	case l.hasSearched, v.searchIsBlind() && l.Clock.Now().Sub(v.lastSearch) < retryBlindSearch:
		return false
	case l.LowPriority:
		// Read one page of the index for each search, so that a long campaign soon needs no searches.
		return !v.isComplete && !v.crawlIsNearItsEnd && !v.owesPage && !l.isAnswered(v)
	default:
		isPaused := v.sharesCrawl && l.Clock.Now().Before(v.searchPausedUntil)
		return !isPaused || v.searchWorks() || l.isAnswered(v)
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
	x.mu.Lock()
	defer x.mu.Unlock()
	if isHit {
		x.searchMisses, x.searchHasHit = 0, true
	}
	if !l.LowPriority {
		x.noteLiveSearch(isHit, l.Clock.Now())
	}
	return nil
}

// needsNewest is for a customer who has just written. A new round begins with that very page.
func (l *Lookup[C]) needsNewest(v view[C]) bool {
	switch {
	case l.LowPriority, v.heads.lastEnded > l.before.heads.begun:
		return false
	case l.isAnswered(v): // a round that began before this try may have missed a chat that is newer
		return len(v.chats) == 0
	case v.newestIsPaused(l.Clock.Now()) && l.Server.IsLimitBusy():
		return false
	default: // the index may take long. A low-priority reader may even be held, until an answer to us ends the hold
		return v.isInRound || l.wantsCrawl(v) || v.readerIsLow
	}
}

func (l *Lookup[C]) readNewest(ctx context.Context) error {
	if err := l.Server.Prepare(ctx); err != nil {
		return err
	}
	if !l.needsNewest(l.view()) { // other calls have read meanwhile
		return nil
	}
	x, now := l.index, l.Clock.Now()
	x.locked(func() { x.lastNewest = now })
	if err := x.addPage(true, func() ([]C, error) { return l.Server.Newest(ctx) }); err != nil {
		return err
	}
	if slices.ContainsFunc(l.view().chats, func(c candidate[C]) bool { return c.chat != nil && !l.wasQuiet(c.entry) }) {
		x.locked(func() { x.lastNewest = time.Time{} })
	}
	return nil
}

// Confirm says that a match has proved to exist. If the search missed it, the search may be blind.
func (l *Lookup[C]) Confirm(chatID string) {
	isProof := func(c candidate[C]) bool { return c.id == chatID && l.wasQuiet(c.entry) }
	if l.searchMissed && !l.missIsCounted && slices.ContainsFunc(l.view().chats, isProof) {
		l.missIsCounted = true
		l.index.locked(func() { l.index.searchMisses++ })
	}
}

func (l *Lookup[C]) wasQuiet(e entry) bool {
	return e.updated != 0 && e.updated <= l.began.Add(-quietFor).UnixMilli()
}
