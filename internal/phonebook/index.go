package phonebook

import (
	"sync"
	"time"

	"github.com/qwetty-go/qwetty/internal/ledger"
	"github.com/qwetty-go/qwetty/internal/phone"
)

// A Summary is what the phonebook needs to know of a chat.
type Summary struct {
	ID string
	// Number is zero if the chat has none, or is not on WhatsApp.
	Number      phone.Number
	UpdatedAt   time.Time
	IsConnected bool
}

// An Index finds chats of the type C by their number. It is safe for concurrent use.
type Index[C any] struct {
	summarize func(C) Summary
	salt      string

	mu sync.Mutex
	status
	table table
	// changes counts the entries that have changed since the last save.
	changes int
	// hasNews says that the next process would have to repeat a request, if the index is not saved.
	hasNews bool
	// lookups are those in progress, by the key of their number.
	lookups map[string][]*Lookup[C]
	// unanswered has the lookups that failed, for their next try to go on from.
	unanswered map[job]earlierTry
	sweptAt    time.Time // when those were last cleared of lapsed ones
	finding    int       // counts the calls of Find in progress
	isReading  bool

	reader[C] // belongs to the call that has set isReading
}

// A status is what lookups decide by.
type status struct {
	// asOf is when the last round that has ended began, or else the crawl. While it is
	// zero the table answers nothing: it is empty, or has just been loaded.
	asOf time.Time
	// isComplete says that the crawl has ended, and isInRound that a round is half read.
	isComplete, isInRound bool
	roundIsWanted         bool // by a lookup that may be waiting
	readerIsLow           bool // a low-priority call is reading a page
	// sharesCrawl says that this process has had to wait for another's lease, and the crawl has not ended.
	sharesCrawl bool
	// rounds counts the crawl too. heads counts the reads of the newest page, by any call.
	rounds, heads sequence
	steps         int // counts the pages that the index has read, and the copies that it has loaded

	shortcuts
}

// A sequence numbers readings in the order in which they begin.
type sequence struct{ begun, lastEnded int }

func (s *sequence) begin() int {
	s.begun++
	return s.begun
}

func (s *sequence) end(number int) { s.lastEnded = max(s.lastEnded, number) }

// NewIndex returns an empty index. The secret stands for the API key, the address and the
// query. With a ledger, all indexes of one secret share a saved copy.
func NewIndex[C any](summarize func(C) Summary, secret string, l ledger.Ledger) *Index[C] {
	x := &Index[C]{summarize: summarize, salt: secret, table: newTable(), lookups: map[string][]*Lookup[C]{}, unanswered: map[job]earlierTry{}}
	x.crawl = newCrawl[C]()
	if l != nil {
		x.copy = newSavedCopy(l, secret)
	}
	return x
}

func (x *Index[C]) locked(f func()) {
	x.mu.Lock()
	defer x.mu.Unlock()
	f()
}

func (x *Index[C]) currentStatus() (s status) {
	x.locked(func() { s = x.status })
	return s
}

// add takes chats that the server has just shown to any call.
func (x *Index[C]) add(chats []C) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, chat := range chats {
		s := x.summarize(chat)
		if s.Number.Key == "" {
			x.table.remove(s.ID)
			continue
		}
		e := x.entryOf(s)
		for _, l := range x.lookups[s.Number.Key] {
			l.shown[s.ID] = candidate[C]{entry: e, chat: &chat}
		}
		// Before the crawl, nothing would keep the entry up to date.
		if x.rounds.begun > 0 && x.table.put(hash(x.salt, s.Number.Key), e) {
			x.changes++
		}
	}
}

func (x *Index[C]) entryOf(s Summary) entry {
	e := entry{id: s.ID, spelling: x.spellingOf(s.Number), state: disconnected}
	if s.IsConnected {
		e.state = connected
	}
	if !s.UpdatedAt.IsZero() {
		e.updated = s.UpdatedAt.UnixMilli()
	}
	return e
}

func (x *Index[C]) spellingOf(number phone.Number) uint32 { return uint32(hash(x.salt, number.Digits)) }

// addPage reads a page and adds its chats. If it is the newest page, it counts for all lookups that have begun by now.
func (x *Index[C]) addPage(isNewest bool, read func() ([]C, error)) error {
	number := 0
	if isNewest {
		x.locked(func() { number = x.heads.begin() })
	}
	chats, err := read()
	if err != nil {
		return err
	}
	x.add(chats)
	x.locked(func() { x.heads.end(number) })
	return nil
}

// beginReading reports whether l may read the next page. If not, l is woken after the
// page that is being read. It parks on its clock: a plain lock would keep the mock's from skipping.
func (x *Index[C]) beginReading(l *Lookup[C]) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	l.isWaiting = x.isReading
	if !x.isReading {
		x.isReading, x.readerIsLow = true, l.LowPriority
	}
	return !l.isWaiting
}

func (x *Index[C]) endReading() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.isReading, x.readerIsLow = false, false
	for _, lookups := range x.lookups {
		for _, l := range lookups {
			if l.isWaiting {
				l.isWaiting = false
				l.Clock.Wake()
			}
		}
	}
}
