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
	// maxCopyTime bounds what the copy may cost a call.
	maxCopyTime = 10 * time.Second
	// After a failure the copy is left alone for a time that doubles.
	firstCopyPause, maxCopyPause = time.Minute, time.Hour
	// maxLoads in a row may find that another process has just replaced the copy.
	maxLoads = 3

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

// syncCopy compares the index with the copy, and replaces the one that is behind. It never fails the call.
func (x *Index[C]) syncCopy(ctx context.Context, l *Lookup[C]) {
	c, now := x.copy, l.Clock.Now()
	if c == nil || now.Before(c.pausedUntil) || ctx.Err() != nil {
		return
	}
	timeout := min(maxCopyTime, throttle.TimeLeft(ctx)/2)
	// The last fifth of the time is for deleting chunks, which a save that timed out has left too.
	workCtx, cancelWork := l.Clock.WithTimeout(ctx, timeout-timeout/5)
	defer cancelWork()
	cleanCtx, cancelClean := l.Clock.WithTimeout(ctx, timeout)
	defer cancelClean()

	err := x.loadOrSave(workCtx, now)
	c.deleteGarbage(cleanCtx)
	if err == nil {
		c.failures = 0
		return
	}
	c.failures++
	c.pausedUntil = l.Clock.Now().Add(throttle.Backoff(firstCopyPause, maxCopyPause, c.failures))
	l.Server.OnCopyFailed(ctx, err)
}

func (x *Index[C]) loadOrSave(ctx context.Context, now time.Time) error {
	for range maxLoads {
		theirs, err := x.copy.readHeader(ctx)
		if err != nil {
			return err
		}
		ours := x.header()
		isNews := theirs.isUsable(now) && !bytes.Equal(theirs.stored, x.copy.known)
		switch {
		case isNews && theirs.isWellAheadOf(ours):
			if err := x.load(ctx, theirs, now); !errors.Is(err, errDamaged) {
				return err
			}
			x.copy.known = theirs.stored // so that it is replaced, unless that has just happened
		case x.crawlBegan.IsZero():
			return nil
		case isNews && theirs.isAheadOf(ours):
			x.markSaved()
			return nil
		default:
			return x.save(ctx, theirs, ours, now)
		}
	}
	return nil
}

func (h header) isUsable(now time.Time) bool {
	return h.Generation != "" && now.Sub(h.CrawlBegan) < maxAge
}

func (h header) isComplete() bool { return h.Checkpoint == "" }

// isWellAheadOf reports whether loading h spares more requests than the round that must follow it.
func (h header) isWellAheadOf(other header) bool {
	return other.CrawlBegan.IsZero() || !other.isComplete() && (h.isComplete() || h.Crawled >= other.Crawled+minChanges)
}

func (h header) isAheadOf(other header) bool {
	if other.isComplete() {
		return h.isComplete() && other.IsInRound
	}
	return h.isComplete() || h.Crawled > other.Crawled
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

func (x *Index[C]) save(ctx context.Context, old, next header, now time.Time) error {
	var data []byte
	x.locked(func() { data = x.table.encode() })
	if err := x.copy.write(ctx, old, next, data, next.CrawlBegan.Add(maxAge).Sub(now)); err != nil {
		return err
	}
	x.markSaved()
	return nil
}

func (x *Index[C]) markSaved() {
	x.locked(func() { x.changes = 0 })
	for _, r := range []*reading[C]{x.crawl, x.round} {
		if r != nil {
			r.unsavedPages = 0
		}
	}
}

func (x *Index[C]) load(ctx context.Context, h header, now time.Time) error {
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
	if h.SearchIsBlind {
		x.locked(func() { x.searchMisses, x.lastSearch = missesForBlind, now })
	}
	return nil
}
