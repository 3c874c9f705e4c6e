package walk

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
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

// A scenario is a server, and how its list changes between two fetches.
type scenario struct {
	seed    uint64
	n       int
	order   order
	limit   int  // the caller's
	changes int  // up to this many
	steady  bool // exactly that many
	hidden  bool // each delete comes with an insert, so the total stays
	bulk    int  // deleted at once, now and then
	ties    int  // items that share a sort key, and that the server shuffles
	noTotal bool
	cap     int
	fixed   bool // the server ignores the limit, and gives cap
}

type record struct {
	id               int
	key              int64
	created, updated time.Time
}

// A sim is a list that changes.
type sim struct {
	scenario
	rng      *rand.Rand
	now      time.Time
	rows     []record
	nextID   int
	stable   map[int]bool // there from the start, so far
	requests int
}

func newSim(sc scenario) *sim {
	sc.limit, sc.cap, sc.ties = cmp.Or(sc.limit, MaxLimit), cmp.Or(sc.cap, MaxLimit), max(sc.ties, 1)
	s := &sim{scenario: sc, rng: rand.New(rand.NewPCG(sc.seed, 1)), now: time.Unix(1_800_000_000, 0), stable: map[int]bool{}}
	for range sc.n {
		r := s.newRecord()
		s.rows, s.stable[r.id] = append(s.rows, r), true
	}
	slices.SortStableFunc(s.rows, byKey)
	return s
}

func byKey(a, b record) int { return cmp.Compare(a.key, b.key) }

func (s *sim) config() Config {
	return Config{Limit: s.limit, ByTime: s.order != byName, Log: s.order == messageLog}
}

func (s *sim) tick() time.Time {
	s.now = s.now.Add(time.Millisecond)
	return s.now
}

func (s *sim) newRecord() record {
	s.nextID++
	r := record{id: s.nextID, created: s.tick(), updated: s.now, key: s.now.UnixMilli() / int64(s.ties)}
	switch s.order {
	case byName:
		r.key = s.rng.Int64N(int64(max(s.n, 1))*1000) / 1000
		if s.ties == 1 {
			r.key = s.rng.Int64()
		}
	case oldestFirst:
	default:
		r.key = -r.key
	}
	return r
}

func (s *sim) insert(r record) {
	i, _ := slices.BinarySearchFunc(s.rows, r, byKey)
	s.rows = slices.Insert(s.rows, i, r)
}

func (s *sim) remove(i, n int) {
	for _, r := range s.rows[i : i+n] {
		delete(s.stable, r.id)
	}
	s.rows = slices.Delete(s.rows, i, i+n)
}

func (s *sim) change(n int) {
	for range n {
		kind := s.rng.IntN(3)
		if kind == 0 || len(s.rows) == 0 {
			if s.hidden && len(s.rows) > 0 {
				s.remove(s.rng.IntN(len(s.rows)), 1)
			}
			s.insert(s.newRecord())
			continue
		}
		i := s.rng.IntN(len(s.rows))
		if kind == 1 && !s.hidden {
			s.remove(i, 1)
			continue
		}
		s.rows[i].updated = s.tick()
		if r := s.rows[i]; s.order == byActivity {
			s.rows = slices.Delete(s.rows, i, i+1)
			r.key = -s.now.UnixMilli() / int64(s.ties)
			s.insert(r)
		}
	}
}

func (s *sim) fetch(req Request) (Page, []int) {
	if req.Page < 1 || req.Limit < 1 || req.Limit > MaxLimit {
		panic(fmt.Sprintf("the server would refuse %+v", req))
	}
	if s.requests++; s.requests > 1 {
		if s.steady {
			s.change(s.changes)
		} else {
			s.change(s.rng.IntN(s.changes + 1))
		}
		if s.bulk > 0 && len(s.rows) > s.bulk && s.rng.IntN(20) == 0 {
			s.remove(s.rng.IntN(len(s.rows)-s.bulk), s.bulk)
		}
	}
	limit := min(req.Limit, s.cap)
	if s.fixed {
		limit = s.cap
	}
	from, to := min((req.Page-1)*limit, len(s.rows)), min(req.Page*limit, len(s.rows))
	if s.ties > 1 {
		s.shuffleTies(from, to)
	}
	p := Page{Sent: s.tick(), Date: s.now.Truncate(time.Second)}
	if !s.noTotal {
		p.Total, p.HasTotal = len(s.rows), true
	}
	var ids []int
	for _, r := range s.rows[from:to] {
		version := strconv.FormatInt(r.updated.UnixMilli(), 10)
		p.Items, ids = append(p.Items, NewItem(strconv.Itoa(r.id), version, r.created, r.updated)), append(ids, r.id)
	}
	return p, ids
}

func (s *sim) shuffleTies(from, to int) {
	for from > 0 && from < to && s.rows[from-1].key == s.rows[from].key {
		from--
	}
	for from < to {
		end := from
		for end < len(s.rows) && s.rows[end].key == s.rows[from].key {
			end++
		}
		run := s.rows[from:end]
		s.rng.Shuffle(len(run), func(i, j int) { run[i], run[j] = run[j], run[i] })
		from = end
	}
}

// walk goes on until the end, or until stop items have been delivered.
func (s *sim) walk(w *Walk, stop int) (got []int, err error) {
	for !w.Done() && (stop < 0 || len(got) < stop) {
		p, ids := s.fetch(w.Want())
		fresh, err := w.Got(p)
		if err != nil {
			return got, err
		}
		for _, i := range fresh {
			got = append(got, ids[i])
		}
	}
	return got, nil
}

// plainLoop is the usual page++ loop.
func (s *sim) plainLoop() (got []int) {
	for page := 1; ; page++ {
		_, ids := s.fetch(Request{Page: page, Limit: s.limit})
		if len(ids) == 0 {
			return got
		}
		got = append(got, ids...)
	}
}

func (s *sim) lost(got []int) int {
	missing := len(s.stable)
	for _, id := range slices.Compact(slices.Sorted(slices.Values(got))) {
		if s.stable[id] {
			missing--
		}
	}
	return missing
}

func repeats(got []int) int {
	return len(got) - len(slices.Compact(slices.Sorted(slices.Values(got))))
}

func pages(n int) int { return max((n+MaxLimit-1)/MaxLimit, 1) }
