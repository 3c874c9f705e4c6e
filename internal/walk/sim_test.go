package walk

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

type order int

const (
	newestFirst order = iota
	oldestFirst
	byName
	byActivity
	messageLog
	orders
)

func (o order) String() string {
	return [...]string{"newest first", "oldest first", "by name", "by activity", "messages"}[o]
}

// idSort is what the server does with sort=id.
type idSort int

const (
	sortsByID idSort = iota
	ignoresSort
	refusesSort
)

type idKind int

const (
	numericIDs idKind = iota
	randomIDs
	mixedCaseIDs
	idKinds
)

// A scenario is a server, and how its list changes between two fetches.
type scenario struct {
	seed  uint64
	n     int
	order order
	limit int // the caller's

	changes  int  // up to this many
	steady   bool // exactly that many
	perBatch int  // more, after each batch that the caller gets
	hidden   bool // each delete comes with an insert, so the total stays
	renames  bool // an update moves an item of a list by name
	bulk     int  // deleted at once, now and then

	idSort   idSort
	ids      idKind
	ties     int // items that share a sort key, and that the server shuffles
	noTotal  bool
	maxTotal int // the server caps its total
	cap      int
	fixed    bool // the server ignores the limit, and gives cap
	lag      int  // half the reads come from a replica that is so many requests behind
}

type record struct {
	serial           int
	id               string
	key              int64
	created, updated time.Time
}

// A snapshot is the list in its own order, and by falling id.
type snapshot struct{ rows, byID []*record }

// A sim is a list that changes.
type sim struct {
	scenario
	snapshot
	history  []snapshot
	rng      *rand.Rand
	now      time.Time
	serialOf map[string]int
	stable   map[int]bool // there from the start, so far
	requests int
	// bend edits a page before the walk gets it, and reports whether it is refused.
	bend func(Request, *Page) bool
}

func newSim(sc scenario) *sim {
	sc.limit, sc.cap, sc.ties = cmp.Or(sc.limit, MaxLimit), cmp.Or(sc.cap, MaxLimit), max(sc.ties, 1)
	s := &sim{scenario: sc, rng: rand.New(rand.NewPCG(sc.seed, 1)), now: time.Unix(1_800_000_000, 0), stable: map[int]bool{}, serialOf: map[string]int{}}
	for range sc.n {
		r := s.newRecord()
		s.rows, s.stable[r.serial] = append(s.rows, r), true
	}
	slices.SortStableFunc(s.rows, byKey)
	s.byID = slices.SortedFunc(slices.Values(s.rows), s.byFallingID)
	return s
}

func byKey(a, b *record) int { return cmp.Compare(a.key, b.key) }

func (s *sim) byFallingID(a, b *record) int {
	switch s.ids {
	case numericIDs:
		return cmp.Compare(b.serial, a.serial)
	case mixedCaseIDs:
		return strings.Compare(strings.ToLower(b.id), strings.ToLower(a.id))
	default:
		return strings.Compare(b.id, a.id)
	}
}

// config is what package qwetty makes of the parameters that give this order.
func (s *sim) config() Config {
	cfg := Config{Limit: s.limit, KeepOrder: math.MaxInt, AppendOnly: s.order == messageLog}
	switch s.order {
	case byName:
		cfg.Sort = "name"
	case oldestFirst:
		cfg.Sort = "createdAt"
	case newestFirst, byActivity:
		cfg.KeepOrder = 1000
	default:
	}
	return cfg
}

func (s *sim) tick() time.Time {
	s.now = s.now.Add(time.Millisecond)
	return s.now
}

func (s *sim) newRecord() *record {
	serial := len(s.serialOf) + 1
	r := &record{serial: serial, id: strconv.Itoa(serial), updated: s.tick()}
	r.created = r.updated.Truncate(time.Duration(s.ties) * time.Millisecond)
	r.updated, r.key = r.created, -r.created.UnixMilli()
	if s.ids != numericIDs {
		r.id = fmt.Sprintf("%016x", s.rng.Uint64())
	}
	if s.ids == mixedCaseIDs && s.rng.IntN(2) == 0 {
		r.id = strings.ToUpper(r.id)
	}
	s.serialOf[r.id] = serial
	switch s.order {
	case byName:
		r.key = s.randomName()
	case oldestFirst:
		r.key = -r.key
	default:
	}
	return r
}

func (s *sim) randomName() int64 {
	if s.ties == 1 {
		return s.rng.Int64()
	}
	return s.rng.Int64N(int64(max(2*s.n/s.ties, 1)))
}

func (s *sim) insert(r *record) {
	i, _ := slices.BinarySearchFunc(s.rows, r, byKey)
	s.rows = slices.Insert(s.rows, i, r)
	i, _ = slices.BinarySearchFunc(s.byID, r, s.byFallingID)
	s.byID = slices.Insert(s.byID, i, r)
}

func (s *sim) take(i int) record {
	r := s.rows[i]
	s.rows = slices.Delete(s.rows, i, i+1)
	i, _ = slices.BinarySearchFunc(s.byID, r, s.byFallingID)
	s.byID = slices.Delete(s.byID, i, i+1)
	return *r
}

func (s *sim) remove(i, n int) {
	for range n {
		delete(s.stable, s.take(i).serial)
	}
}

func (s *sim) update(i int) {
	r := s.take(i)
	r.updated = s.tick()
	switch {
	case s.order == byActivity:
		r.updated = r.updated.Truncate(time.Duration(s.ties) * time.Millisecond)
		r.key = -r.updated.UnixMilli()
	case s.order == byName && s.renames:
		r.key = s.randomName()
	}
	s.insert(&r)
}

func (s *sim) change(n int) {
	// An insert that is dated before the last page can hide a delete: see docs/pagination.md.
	s.now = s.now.Add(time.Duration(min(s.ties, 1000)) * time.Millisecond)
	for range n {
		switch kind := s.rng.IntN(3); {
		case kind == 0 || len(s.rows) == 0:
			if s.hidden && len(s.rows) > 0 {
				s.remove(s.rng.IntN(len(s.rows)), 1)
			}
			s.insert(s.newRecord())
		case kind == 1 && !s.hidden:
			s.remove(s.rng.IntN(len(s.rows)), 1)
		default:
			s.update(s.rng.IntN(len(s.rows)))
		}
	}
}

// view lets time pass, and returns the list that a request sees.
func (s *sim) view() snapshot {
	s.requests++
	if s.requests > 1 {
		changes := s.changes
		if !s.steady {
			changes = s.rng.IntN(changes + 1)
		}
		s.change(changes)
		if s.bulk > 0 && len(s.rows) > s.bulk && s.rng.IntN(20) == 0 {
			s.remove(s.rng.IntN(len(s.rows)-s.bulk), s.bulk)
		}
	}
	if s.lag == 0 {
		return s.snapshot
	}
	s.history = append(s.history[max(len(s.history)-s.lag, 0):], snapshot{slices.Clone(s.rows), slices.Clone(s.byID)})
	return pick(s.rng, s.history[0], s.snapshot)
}

func (s *sim) fetch(req Request) (p Page, refused bool) {
	if req.Page < 1 || req.Limit < 1 || req.Limit > MaxLimit {
		panic(fmt.Sprintf("the server would refuse %+v", req))
	}
	view := s.view()
	if req.Order != ListOrder && s.idSort == refusesSort {
		return Page{}, true
	}
	limit := min(req.Limit, s.cap)
	if s.fixed {
		limit = s.cap
	}
	rows := view.rows
	from, to := min((req.Page-1)*limit, len(rows)), min(req.Page*limit, len(rows))
	if req.Order != ListOrder && s.idSort == sortsByID {
		rows = view.byID
	} else if s.ties > 1 {
		s.shuffleTies(rows, from, to)
	}
	if req.Order == IDAscending {
		rows = slices.Clone(rows)
		slices.Reverse(rows)
	}
	p = Page{Sent: s.tick(), Date: s.now.Truncate(time.Second)}
	if !s.noTotal {
		p.Total, p.HasTotal = min(len(rows), cmp.Or(s.maxTotal, math.MaxInt)), true
	}
	for _, r := range rows[from:to] {
		keys := ItemKeys{ID: r.id, Version: strconv.FormatInt(r.updated.UnixMilli(), 10), Created: r.created, Updated: r.updated}
		if s.order == byName || s.order == oldestFirst {
			keys.SortValue = strconv.FormatInt(r.key, 10)
		}
		p.Items = append(p.Items, NewItem(keys))
	}
	refused = s.bend != nil && s.bend(req, &p)
	return p, refused
}

func (s *sim) shuffleTies(rows []*record, from, to int) {
	for from > 0 && from < to && rows[from-1].key == rows[from].key {
		from--
	}
	for from < to {
		end := from
		for end < len(rows) && rows[end].key == rows[from].key {
			end++
		}
		run := rows[from:end]
		s.rng.Shuffle(len(run), func(i, j int) { run[i], run[j] = run[j], run[i] })
		from = end
	}
}

var errRefused = errors.New("the server refused the page")

// next does what Paginator.Next does, and returns the serials of the items.
func (s *sim) next(w *Walk) (batch []int, err error) {
	for !w.Done() && len(batch) == 0 {
		if s.requests > 50_000 {
			return nil, errors.New("the walk does not end")
		}
		p, refused := s.fetch(w.Want())
		if refused && w.Failed(http.StatusBadRequest) {
			continue
		}
		if refused {
			return nil, errRefused
		}
		fresh, err := w.Got(p)
		if err != nil {
			return nil, err
		}
		for _, i := range fresh {
			batch = append(batch, s.serialOf[p.Items[i].ID])
		}
		if done, total := w.Progress(); total > 0 && done > total {
			return nil, fmt.Errorf("the progress is %d of %d", done, total)
		}
	}
	s.change(s.perBatch)
	return batch, nil
}

// walk goes on until the end, or until stop items have been delivered.
func (s *sim) walk(w *Walk, stop int) (got []int, err error) {
	for !w.Done() && err == nil && (stop < 0 || len(got) < stop) {
		var batch []int
		batch, err = s.next(w)
		got = append(got, batch...)
	}
	return got, err
}

func (s *sim) walkAll() ([]int, error) { return s.walk(New(s.config()), -1) }

// plainLoop is the usual page++ loop.
func (s *sim) plainLoop() (got []int) {
	for page := 1; ; page++ {
		p, _ := s.fetch(Request{Page: page, Limit: s.limit})
		if len(p.Items) == 0 {
			return got
		}
		for _, it := range p.Items {
			got = append(got, s.serialOf[it.ID])
		}
	}
}

func (s *sim) lost(got []int) int {
	missing := len(s.stable)
	for _, serial := range slices.Compact(slices.Sorted(slices.Values(got))) {
		if s.stable[serial] {
			missing--
		}
	}
	return missing
}

func repeats(got []int) int {
	return len(got) - len(slices.Compact(slices.Sorted(slices.Values(got))))
}

// stillCost is what a list of n items costs when nothing changes.
func stillCost(n int) int { return n/MaxLimit + 1 }

func pick[T any](rng *rand.Rand, from ...T) T { return from[rng.IntN(len(from))] }
