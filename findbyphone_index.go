package qwetty

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/qwetty-go/qwetty/internal/clock"
	"github.com/qwetty-go/qwetty/internal/list"
	"github.com/qwetty-go/qwetty/internal/phone"
)

// A phoneIndex finds chats by their number. A first walk fills it, and rounds of changes
// keep it up to date. Calls take turns at reading a page, each with its own options.
type phoneIndex struct {
	mu sync.Mutex
	indexState
	byNumber   map[string][]Chat
	numberByID map[string]string
	suspended  map[string]suspended // by number
	isReading  bool
	// waiting calls park on their clock: a plain lock would keep the mock's from skipping.
	waiting map[clock.Call]bool

	// The rest belongs to the call that is reading.
	first, changes *list.Walk[Chat] // changes is the latest round
	roundBegan     time.Time
}

type indexState struct {
	// asOf is when the last round that has ended began. At first it is when the first walk began.
	asOf time.Time
	// The first walk is round 1.
	roundsBegun, roundsEnded int
	isComplete               bool // the first walk has ended
	searchIsBlind            bool // the server's search has missed a number that is here
}

// A suspended lookup ended while it read the index. The next one for its number goes on from
// it: if each wanted a round of its own, none would finish where a round outlasts a call.
type suspended struct {
	roundsBefore int
	at           time.Time
}

func (s suspended) isRecent(now time.Time) bool { return now.Sub(s.at) <= trustMisses }

func newPhoneIndex() *phoneIndex {
	return &phoneIndex{
		byNumber: map[string][]Chat{}, numberByID: map[string]string{},
		suspended: map[string]suspended{}, waiting: map[clock.Call]bool{},
	}
}

func (x *phoneIndex) suspend(number phone.Number, s suspended) {
	x.locked(func() { x.suspended[number.Key] = s })
}

// resume returns how many rounds had begun when the lookup of this number did.
func (x *phoneIndex) resume(number phone.Number, now time.Time) int {
	x.mu.Lock()
	defer x.mu.Unlock()
	if s := x.suspended[number.Key]; s.isRecent(now) {
		return s.roundsBefore
	}
	return x.roundsBegun
}

func (x *phoneIndex) finish(number phone.Number) {
	x.locked(func() { delete(x.suspended, number.Key) })
}

func (x *phoneIndex) locked(f func()) {
	x.mu.Lock()
	defer x.mu.Unlock()
	f()
}

func (x *phoneIndex) state() (s indexState) {
	x.locked(func() { s = x.indexState })
	return s
}

func (x *phoneIndex) noteBlindSearch() { x.locked(func() { x.searchIsBlind = true }) }

func (x *phoneIndex) get(number phone.Number) (chats []Chat) {
	x.locked(func() { chats = slices.Clone(x.byNumber[number.Key]) })
	return chats
}

func (x *phoneIndex) add(chats []Chat) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.roundsBegun == 0 {
		return // no round would tell of a newer chat of these numbers
	}
	for _, c := range chats {
		x.removeLocked(c.ID)
		if key := c.phoneKey(); key != "" {
			x.byNumber[key], x.numberByID[c.ID] = append(x.byNumber[key], c), key
		}
	}
}

func (x *phoneIndex) remove(id string) { x.locked(func() { x.removeLocked(id) }) }

func (x *phoneIndex) removeLocked(id string) {
	if key, ok := x.numberByID[id]; ok {
		delete(x.numberByID, id)
		x.byNumber[key] = slices.DeleteFunc(x.byNumber[key], func(c Chat) bool { return c.ID == id })
	}
}

// read reads a page, unless other calls make that needless first.
func (x *phoneIndex) read(ctx context.Context, c call, wantAsOf time.Time, isAnswered func() bool) error {
	defer x.locked(func() { delete(x.waiting, c.clock) })
	for !x.beginReading(c.clock) {
		c.clock.Park(ctx, clock.Forever)
		if err := c.throttle.Interrupted(ctx); err != nil || isAnswered() {
			return err
		}
	}
	defer x.endReading()
	if isAnswered() {
		return nil
	}
	walk := x.nextWalk(c.clock.Now(), wantAsOf)
	rt := listChats
	rt.walk, rt.isShared = true, true
	walk.Source = pagesWithin[Chat](c, rt)
	b, err := walk.Step(ctx)
	x.add(b.Items)
	x.mu.Lock()
	defer x.mu.Unlock()
	switch {
	case walk.More():
	case walk == x.first:
		x.isComplete, x.roundsEnded = true, max(x.roundsEnded, 1)
	default:
		x.asOf, x.roundsEnded = x.roundBegan, x.roundsBegun
	}
	return err
}

// nextWalk returns the first walk while the index is fresh enough, and otherwise a round of changes.
func (x *phoneIndex) nextWalk(now, wantAsOf time.Time) *list.Walk[Chat] {
	x.mu.Lock()
	defer x.mu.Unlock()
	switch {
	case x.first == nil:
		x.first = list.New(list.Source[Chat]{}, list.Config{Plan: list.LatestFirst})
		x.asOf, x.roundsBegun = now, 1
		return x.first
	case x.changes != nil && x.changes.More():
		return x.changes
	case x.first.More() && !x.asOf.Before(wantAsOf):
		return x.first
	}
	x.changes = cmp.Or(x.changes, x.first).NextRound()
	x.roundBegan = now
	maps.DeleteFunc(x.suspended, func(_ string, s suspended) bool { return !s.isRecent(now) })
	x.roundsBegun++
	return x.changes
}

// beginReading reports whether it is this call's turn. If not, the call is woken after the page that is being read.
func (x *phoneIndex) beginReading(c clock.Call) (isTurn bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.isReading {
		x.waiting[c] = true
		return false
	}
	x.isReading = true
	return true
}

func (x *phoneIndex) endReading() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.isReading = false
	for c := range x.waiting {
		c.Wake()
	}
}
