package phonebook

import (
	"context"
	"time"

	"github.com/qwetty-go/qwetty/internal/list"
	"github.com/qwetty-go/qwetty/internal/wire"
)

// maxAge is how long a crawl counts. No round reports a deletion, so only a new crawl
// drops the chats that are gone.
const maxAge = 90 * 24 * time.Hour

// A reader is the index's place in the list of chats.
type reader[C any] struct {
	crawl *reading[C] // nil once it has ended
	round *reading[C] // the one that is half read, or else the next; nil before the first
	// crawlBegan is zero until the crawl has read a page, or a copy has been loaded.
	crawlBegan time.Time
	copy       *savedCopy // nil without a ledger
}

// A reading is the crawl, or one round of changes.
type reading[C any] struct {
	*list.Walk[C]
	// isResumed marks one that another process began. Its end says nothing about the present.
	isResumed           bool
	number              int // among the index's rounds
	began               time.Time
	pages, unsavedPages int
}

func newCrawl[C any]() *reading[C] {
	return &reading[C]{Walk: list.New(list.Source[C]{}, list.Config{Plan: list.LatestFirst})}
}

func (r *reading[C]) nextRound() *reading[C] { return &reading[C]{Walk: r.NextRound()} }

func (r *reading[C]) hasBegun() bool { return r != nil && (r.pages > 0 || r.isResumed) }

// readPage takes one step for l: it loads the copy, waits for another process, or reads a page and perhaps saves.
func (x *Index[C]) readPage(ctx context.Context, l *Lookup[C]) error {
	now := l.Clock.Now()
	if !x.crawlBegan.IsZero() && now.Sub(x.crawlBegan) >= maxAge {
		x.replace(newTable(), newCrawl[C](), nil, time.Time{})
	}
	v := l.view()
	r := x.nextReading(l.wantsCrawl(v) && !v.roundIsWanted)
	isCrawl := r == x.crawl
	if isCrawl {
		hasLoaded, isAnothers := x.prepareCrawl(ctx, l)
		// While the limit has room, crawling beside the lease's holder costs nobody a slot, and the holder may be slow.
		mustWait := isAnothers && l.Server.IsLimitBusy()
		switch {
		case hasLoaded:
			return nil // the copy may change what l needs next
		case mustWait:
			x.locked(func() { x.sharesCrawl = true })
			return l.Server.Wait(ctx, pollEvery)
		}
	}
	if !r.hasBegun() {
		x.beginRound(r, now)
	}
	r.Source = x.addingAll(l.Server.Pages())
	_, err := r.Step(ctx)
	if err == nil {
		x.notePage(r)
	}
	if x.isWorthSaving(r, isCrawl, err != nil) {
		x.syncCopy(ctx, l)
	}
	return err
}

// nextReading returns the crawl or a round. A round that has begun is finished first.
func (x *Index[C]) nextReading(wantsCrawl bool) *reading[C] {
	switch {
	case x.crawlBegan.IsZero(), wantsCrawl && !x.round.hasBegun():
		return x.crawl
	case x.round == nil:
		x.round = x.crawl.nextRound()
	}
	return x.round
}

func (x *Index[C]) beginRound(r *reading[C], now time.Time) {
	x.mu.Lock()
	defer x.mu.Unlock()
	r.number, r.began = x.rounds.begin(), now
	if r == x.crawl {
		x.table = newTable() // a first page may have failed long ago, and searches have added to it since
	}
}

// addingAll adds every chat of a page at once. The list's reader would hold some back for their order.
func (x *Index[C]) addingAll(source list.Source[C]) list.Source[C] {
	fetch := source.Fetch
	source.Fetch = func(ctx context.Context, want list.Request) (page wire.List[C], err error) {
		err = x.addPage(want == list.NewestPage, func() ([]C, error) {
			page, err = fetch(ctx, want)
			return page.Items, err
		})
		return page, err
	}
	return source
}

func (x *Index[C]) notePage(r *reading[C]) {
	x.mu.Lock()
	defer x.mu.Unlock()
	r.pages++
	r.unsavedPages++
	x.steps++
	x.owesPage = false
	x.hasNews = x.hasNews || r == x.crawl || r.pages > 1
	if r == x.crawl {
		done, total := r.Progress()
		x.crawlIsNearItsEnd = total > 0 && total-done <= total/5
	}
	if x.crawlBegan.IsZero() {
		x.crawlBegan, x.asOf = r.began, r.began
	}
	if !r.More() {
		x.endRound(r)
	}
	x.isInRound = x.round.hasBegun()
}

func (x *Index[C]) endRound(r *reading[C]) {
	if !r.isResumed {
		x.rounds.end(r.number)
	}
	if r == x.round && !r.isResumed {
		x.asOf, x.roundIsWanted = r.began, false
	}
	if r == x.round || x.round == nil {
		x.round = r.nextRound()
	}
	if r == x.crawl {
		x.crawl, x.isComplete, x.sharesCrawl = nil, true, false
	}
}

// replace gives the index other contents, which answer nothing until it has read on.
func (x *Index[C]) replace(t table, crawl, round *reading[C], crawlBegan time.Time) {
	x.crawl, x.round, x.crawlBegan = crawl, round, crawlBegan
	x.mu.Lock()
	defer x.mu.Unlock()
	x.table, x.changes, x.hasNews, x.crawlIsNearItsEnd = t, 0, false, false
	x.sharesCrawl = x.sharesCrawl && crawl != nil
	x.steps++
	x.asOf, x.isComplete, x.isInRound = time.Time{}, crawl == nil, round.hasBegun()
	x.rounds.begin() // from now on the table takes what the server shows
}
