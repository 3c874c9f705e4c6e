package phonebook

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/qwetty-go/qwetty/internal/clock"
	"github.com/qwetty-go/qwetty/internal/list"
	"github.com/qwetty-go/qwetty/internal/phone"
	"github.com/qwetty-go/qwetty/internal/throttle"
)

// rememberTries is how long the index remembers a failed lookup, for the job's next try.
const rememberTries = time.Hour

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
	// ReturnPermit undoes Prepare, before the call reads or waits for the index.
	ReturnPermit()
	// Wait parks the call until it is woken or the time has passed, and returns why it must stop, or nil.
	Wait(context.Context, time.Duration) error
	// IsLimitBusy reports whether requests have had to wait for the rate limit of late.
	IsLimitBusy() bool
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
	// IsDoubtful says that the search has missed it, and may be right: the chat may have another number by now.
	IsDoubtful bool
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
	roundsBefore  int
	hasSearched   bool
	searchMissed  bool
	missIsCounted bool // against the search
	// copyTime is what the saved copy may still cost this call.
	copyTime time.Duration
	denied   []string // the chats that the server says are gone

	// The index's lock guards these.
	shown     map[string]candidate[C] // by id
	isWaiting bool
}

type job struct{ number, key string }

// An earlierTry is what a job keeps of a try that failed. If each try wanted a round of its
// own, none would finish where a round takes longer than a call.
type earlierTry struct {
	roundsBefore int
	endedAt      time.Time
}

func (t earlierTry) hasLapsed(now time.Time) bool { return now.Sub(t.endedAt) > rememberTries }

// NewLookup returns a lookup that has done nothing. Close must follow.
func (x *Index[C]) NewLookup(q Query[C]) *Lookup[C] {
	return &Lookup[C]{Query: q, index: x, shown: map[string]candidate[C]{}}
}

func (l *Lookup[C]) job() job { return job{l.Number.Key, l.Key} }

func (l *Lookup[C]) begin(ctx context.Context) {
	x := l.index
	l.began, l.copyTime = l.Clock.Now(), throttle.TimeLeft(ctx)/2
	x.mu.Lock()
	defer x.mu.Unlock()
	x.lookups[l.Number.Key] = append(x.lookups[l.Number.Key], l)
	l.startOver()
	if earlier, ok := x.unanswered[l.job()]; ok && !earlier.hasLapsed(l.began) {
		l.roundsBefore = earlier.roundsBefore
	}
}

// startOver forgets what has been read so far. It needs the index's lock.
func (l *Lookup[C]) startOver() {
	l.before, l.roundsBefore = l.index.status, l.index.rounds.begun
	l.hasSearched, l.searchMissed = false, false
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
		l.begin(ctx)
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
			err = l.readIndex(ctx, v)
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

func (l *Lookup[C]) rememberTry() {
	x, now := l.index, l.Clock.Now()
	x.mu.Lock()
	defer x.mu.Unlock()
	if now.Sub(x.sweptAt) >= time.Minute {
		x.sweptAt = now
		maps.DeleteFunc(x.unanswered, func(_ job, t earlierTry) bool { return t.hasLapsed(now) })
	}
	x.unanswered[l.job()] = earlierTry{roundsBefore: l.roundsBefore, endedAt: now}
}

// wantsCrawl reports whether the crawl should go on, rather than a round. During the crawl a
// round is of use only if the table has a chat of the number that cannot be trusted yet.
func (l *Lookup[C]) wantsCrawl(v view[C]) bool {
	return v.rounds.begun > 0 && !v.isComplete && (!v.isInTable || l.trustsTable(v))
}

// readIndex reads a page of the index, or waits while another call does.
func (l *Lookup[C]) readIndex(ctx context.Context, v view[C]) error {
	x := l.index
	l.Server.ReturnPermit()
	if v.isInTable && !l.wantsCrawl(v) {
		x.locked(func() { x.roundIsWanted = true }) // or the call that reads would crawl on to the end
	}
	if !x.beginReading(l) {
		return l.Server.Wait(ctx, clock.Forever)
	}
	defer x.endReading()
	if l.isAnswered(l.view()) { // by the page that ended a moment ago
		return nil
	}
	return x.readPage(ctx, l)
}

// Show takes a chat that the caller has fetched.
func (l *Lookup[C]) Show(chat C) { l.index.add([]C{chat}) }

// Forget says that a chat does not exist. Find then leaves it out.
func (l *Lookup[C]) Forget(chatID string) {
	x := l.index
	l.denied = append(l.denied, chatID)
	x.mu.Lock()
	defer x.mu.Unlock()
	if wasGone := x.table.markGone(chatID); !wasGone {
		// It may have been replaced a moment ago, so what was read before proves nothing.
		l.startOver()
		x.hasNews = true
	}
}

// MadeProgress reports whether the index has come further during this lookup. The next try goes on from there.
func (l *Lookup[C]) MadeProgress() bool {
	return !l.began.IsZero() && l.index.currentStatus().steps > l.before.steps
}
