package phonebook

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/qwetty-go/qwetty/internal/list"
	"github.com/qwetty-go/qwetty/internal/throttle"
)

const (
	// The index is saved after minChanges chats, or one in changesShare, have been read or
	// changed. So all the saves of a crawl write a fixed multiple of its size.
	minChanges, changesShare = 300, 25
	// A round of more than shortRound pages is worth sparing the next process.
	shortRound = 2
	// maxCopyTime bounds one load or save. All of a call's get half of its time.
	maxCopyTime = 10 * time.Second
	// After a failure the copy is left alone for a time that doubles.
	firstCopyPause, maxCopyPause = time.Minute, time.Hour
	// maxRaces loads or saves in a row may find that another process has just replaced the copy.
	maxRaces = 3

	listName = "chats" // in the checkpoint and the cursor
)

// isWorthSaving is asked after each step of r. A call that gives up saves what it has read,
// as its process may be about to end.
func (x *Index[C]) isWorthSaving(r *reading[C], isCrawl, gaveUp bool) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	enough := max(minChanges, x.table.len()/changesShare)
	switch {
	case gaveUp:
		return r.unsavedPages > 0
	case !r.More() && (isCrawl || r.isResumed || r.pages > shortRound):
		return true
	default:
		return max(x.changes, r.unsavedPages*list.MaxLimit) >= enough
	}
}

// prepareCrawl asks for the lease, and loads what other processes have crawled.
func (x *Index[C]) prepareCrawl(ctx context.Context, l *Lookup[C]) (hasLoaded, isAnothers bool) {
	now := l.Clock.Now()
	if x.copy == nil || x.copy.lease.isFresh(now) {
		return false, false
	}
	x.useCopy(ctx, l, func(ctx context.Context) (err error) {
		if _, hasLoaded, err = x.loadIfAhead(ctx, now, header.isFarAheadOf); hasLoaded || err != nil {
			return err
		}
		isOurs, err := x.copy.lease.take(ctx, now)
		if !isOurs {
			isAnothers = err == nil
			return err
		}
		_, hasLoaded, err = x.loadIfAhead(ctx, now, header.isAheadOf)
		return err
	})
	return hasLoaded, isAnothers
}

// stopCrawling gives back the lease. A process that has never saved does so first: it may be
// one of many that make a single call, and read too few pages for a regular save.
func (x *Index[C]) stopCrawling(ctx context.Context, l *Lookup[C]) {
	var hasNews bool
	x.locked(func() { hasNews = x.hasNews })
	if hasNews && !x.crawlBegan.IsZero() && !x.copy.hasSaved {
		x.syncCopy(ctx, l)
	}
	x.copy.lease.release(ctx)
}

// syncCopy replaces the copy or the index, whichever is behind.
func (x *Index[C]) syncCopy(ctx context.Context, l *Lookup[C]) {
	now := l.Clock.Now()
	x.useCopy(ctx, l, func(ctx context.Context) error {
		for range maxRaces {
			theirs, hasLoaded, err := x.loadIfAhead(ctx, now, header.isAheadOf)
			if hasLoaded || err != nil {
				return err
			}
			ours := x.header()
			if x.isNews(theirs, now) && theirs.isAheadOf(ours) {
				break
			}
			isSaved, err := x.save(ctx, theirs, ours, now)
			if err != nil {
				return err
			}
			if isSaved {
				break
			}
		}
		x.markSaved()
		return nil
	})
}

// useCopy bounds the time of work on the ledger, and keeps its failure from failing the call.
func (x *Index[C]) useCopy(ctx context.Context, l *Lookup[C], work func(context.Context) error) {
	c, began := x.copy, l.Clock.Now()
	timeout := min(maxCopyTime, l.copyTime, throttle.TimeLeft(ctx)/2)
	if c == nil || began.Before(c.pausedUntil) || timeout <= 0 {
		return
	}
	bounded, cancel := l.Clock.WithTimeout(ctx, timeout)
	defer cancel()
	err := work(bounded)
	l.copyTime -= l.Clock.Now().Sub(began)
	if err == nil || ctx.Err() != nil {
		return
	}
	c.failures++
	c.pausedUntil = l.Clock.Now().Add(throttle.Backoff(firstCopyPause, maxCopyPause, c.failures))
	l.Server.OnCopyFailed(ctx, err)
}

// loadIfAhead takes a copy whose crawl has come further than the index's. It returns the copy's header.
func (x *Index[C]) loadIfAhead(ctx context.Context, now time.Time, isAhead func(theirs, ours header) bool) (theirs header, hasLoaded bool, err error) {
	for range maxRaces {
		theirs, err = x.copy.readHeader(ctx)
		if err != nil || !x.isNews(theirs, now) {
			break
		}
		if theirs.SearchIsBlind && !x.currentStatus().searchHasHit {
			x.locked(func() { x.searchMisses, x.lastSearch = missesForBlind, now })
		}
		if x.crawl == nil || !x.crawlBegan.IsZero() && !isAhead(theirs, x.header()) {
			break
		}
		if err := x.load(ctx, theirs); !errors.Is(err, errDamaged) {
			return theirs, err == nil, err
		}
		x.copy.known = theirs.stored // it is damaged, or another process has just replaced it: the header will tell
	}
	return theirs, false, err
}

// isNews reports whether h is of a copy that may be used, and that the index has not met.
func (x *Index[C]) isNews(h header, now time.Time) bool {
	return h.Generation != "" && now.Sub(h.CrawlBegan) < maxAge && !bytes.Equal(h.stored, x.copy.known)
}

func (h header) isComplete() bool { return h.Checkpoint == "" }

func (h header) isAheadOf(other header) bool {
	if other.isComplete() {
		return h.isComplete() && other.IsInRound
	}
	return h.isComplete() || h.Crawled > other.Crawled
}

// isFarAheadOf is for a process that waits for another's crawl. Each load costs it a round.
func (h header) isFarAheadOf(other header) bool {
	return h.isComplete() || h.Crawled >= 2*other.Crawled
}

// header describes the index as it is now.
func (x *Index[C]) header() header {
	h := header{CrawlBegan: x.crawlBegan, IsInRound: x.round.hasBegun(), SearchIsBlind: x.currentStatus().searchIsBlind()}
	if x.crawl != nil {
		h.Checkpoint = x.crawl.Checkpoint(listName)
		h.Crawled, _ = x.crawl.Progress()
	}
	round := x.round
	if round == nil { // a crawl that was resumed would not know where the rounds begin
		round = x.crawl.nextRound()
	}
	h.Cursor = round.Cursor(listName)
	return h
}

func (x *Index[C]) save(ctx context.Context, old, next header, now time.Time) (bool, error) {
	var data []byte
	x.locked(func() { data = x.table.encode() })
	return x.copy.write(ctx, old, next, data, next.CrawlBegan.Add(maxAge).Sub(now))
}

func (x *Index[C]) markSaved() {
	x.copy.failures, x.copy.hasSaved = 0, true
	x.locked(func() { x.changes, x.hasNews = 0, false })
	for _, r := range []*reading[C]{x.crawl, x.round} {
		if r != nil {
			r.unsavedPages = 0
		}
	}
}

func (x *Index[C]) load(ctx context.Context, h header) error {
	data, err := x.copy.readChunks(ctx, h)
	if err != nil {
		return err
	}
	t, err := decodeTable(data)
	if err != nil {
		return err
	}
	round, err := list.NewChanges(list.Source[C]{}, list.Start{Name: listName, Cursor: h.Cursor})
	if err != nil {
		return errDamaged
	}
	var crawl *reading[C]
	if !h.isComplete() {
		crawl = newCrawl[C]()
		crawl.isResumed = true
		if err := crawl.Resume(listName, h.Checkpoint); err != nil {
			return errDamaged
		}
	}
	x.replace(t, crawl, &reading[C]{Walk: round, isResumed: h.IsInRound}, h.CrawlBegan)
	x.copy.known = h.stored
	return nil
}
