package list_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty"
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

	idSort idSort
	// sortsByCreation and ignoresOrder are for a server that does not sort by id.
	sortsByCreation, ignoresOrder bool
	ids                           idKind
	ties                          int // items that share a sort key, and that the server shuffles
	noTotal                       bool
	maxTotal                      int // the server caps its total
	cap                           int
	fixed                         bool // the server ignores the limit, and gives cap
	lag                           int  // half the reads come from a replica that is so many requests behind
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
	bend func(request, *page) bool
}

type request struct {
	page, limit int
	sort, order string
}

func (r request) offset() int { return (r.page - 1) * r.limit }

type page struct {
	items        []*record
	total, pages int // -1 if it is not given
	date         time.Time
}

func newSim(sc scenario) *sim {
	sc.limit, sc.cap, sc.ties = cmp.Or(sc.limit, 100), cmp.Or(sc.cap, 100), max(sc.ties, 1)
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

// params are the caller's for this order.
func (s *sim) params() qwetty.ListParams {
	p := qwetty.ListParams{Limit: s.limit}
	switch s.order {
	case byName:
		p.Sort = "name"
	case oldestFirst:
		p.Sort, p.Order = "createdAt", qwetty.OrderAsc
	default:
	}
	return p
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

func (s *sim) fetch(req request) (p page, refused bool) {
	if req.page < 1 || req.limit < 1 || req.limit > 100 {
		panic(fmt.Sprintf("the server would refuse %+v", req))
	}
	view, own := s.view(), s.params()
	limit := min(req.limit, s.cap)
	if s.fixed {
		limit = s.cap
	}
	rows := view.rows
	from, to := min((req.page-1)*limit, len(rows)), min(req.page*limit, len(rows))
	isOwn := req.sort == own.Sort && req.order == string(own.Order)
	isReversed := !isOwn && req.order == "asc" && !s.ignoresOrder
	switch {
	case req.sort == "id" && s.idSort == sortsByID:
		rows = view.byID
	case !isOwn && req.sort == "createdAt" && (s.idSort == sortsByID || s.sortsByCreation):
		rows = slices.Clone(rows)
		s.rng.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
		slices.SortFunc(rows, func(a, b *record) int { return b.created.Compare(a.created) })
	case !isOwn && s.idSort == refusesSort:
		return page{}, true
	case s.ties > 1 && isReversed:
		s.shuffleTies(rows, len(rows)-to, len(rows)-from)
	case s.ties > 1:
		s.shuffleTies(rows, from, to)
	}
	if isReversed {
		from, to = len(rows)-to, len(rows)-from
	}
	p = page{items: slices.Clone(rows[from:to]), total: -1, pages: -1, date: s.tick()}
	if isReversed {
		slices.Reverse(p.items)
	}
	if !s.noTotal {
		p.total = min(len(rows), cmp.Or(s.maxTotal, math.MaxInt))
	}
	refused = s.bend != nil && s.bend(req, &p)
	return p, refused
}

func (s *sim) RoundTrip(r *http.Request) (*http.Response, error) {
	if s.requests > 50_000 {
		panic(fmt.Sprintf("%+v: the walk does not end", s.scenario))
	}
	query := r.URL.Query()
	req := request{sort: query.Get("sort"), order: query.Get("order")}
	req.page, _ = strconv.Atoi(query.Get("page"))
	req.limit, _ = strconv.Atoi(query.Get("limit"))
	p, refused := s.fetch(req)
	if refused {
		return &http.Response{StatusCode: http.StatusBadRequest, Body: http.NoBody}, nil
	}
	body := fmt.Appendf(nil, `{"meta":{"total":%d,"totalPages":%d},"data":[`, p.total, p.pages)
	for _, item := range p.items {
		body = append(append(append(body, `{"id":"`...), item.id...), `","createdAt":`...)
		body = append(strconv.AppendInt(body, item.created.UnixMilli(), 10), `,"updatedAt":`...)
		body = append(strconv.AppendInt(body, item.updated.UnixMilli(), 10), `},`...)
	}
	body = append(bytes.TrimSuffix(body, []byte(",")), "]}"...)
	header := http.Header{"Date": {p.date.UTC().Format(http.TimeFormat)}}
	return &http.Response{StatusCode: http.StatusOK, Header: header, Body: io.NopCloser(bytes.NewReader(body))}, nil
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

// A walk is a Paginator of chats or of messages.
type walk struct {
	paginator
	ids func(context.Context) ([]string, error)
}

type paginator interface {
	More() bool
	Progress() (done, total int)
	Checkpoint() string
	Resume(string) error
}

func walkOf[T any](p *qwetty.Paginator[T], id func(T) string) walk {
	return walk{p, func(ctx context.Context) (ids []string, _ error) {
		batch, err := p.Next(ctx)
		for _, item := range batch {
			ids = append(ids, id(item))
		}
		return ids, err
	}}
}

func (s *sim) start(t testing.TB) walk {
	c := connect(t, s.RoundTrip)
	if s.order == messageLog {
		return walkOf(c.Messages.Paginate("c1", qwetty.MessageListParams{Limit: s.limit}), func(m qwetty.Message) string { return m.ID })
	}
	return walkOf(c.Chats.Paginate(s.params()), func(c qwetty.Chat) string { return c.ID })
}

// next returns the serials of the next batch.
func (s *sim) next(w walk) (batch []int, _ error) {
	ids, err := w.ids(context.Background())
	for _, id := range ids {
		batch = append(batch, s.serialOf[id])
	}
	if done, total := w.Progress(); total > 0 && done > total {
		return nil, fmt.Errorf("the progress is %d of %d", done, total)
	}
	s.change(s.perBatch)
	return batch, err
}

// walk goes on until the end, or until stop items have been delivered.
func (s *sim) walk(w walk, stop int) (got []int, err error) {
	for w.More() && err == nil && (stop < 0 || len(got) < stop) {
		var batch []int
		batch, err = s.next(w)
		got = append(got, batch...)
	}
	return got, err
}

func (s *sim) walkAll(t testing.TB) ([]int, error) { return s.walk(s.start(t), -1) }

// plainLoop is the usual page++ loop.
func (s *sim) plainLoop() (got []int) {
	own := s.params()
	for number := 1; ; number++ {
		p, _ := s.fetch(request{page: number, limit: s.limit, sort: own.Sort, order: string(own.Order)})
		if len(p.items) == 0 {
			return got
		}
		for _, item := range p.items {
			got = append(got, item.serial)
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

// plainCost is what plain pages of n items cost.
func plainCost(n int) int { return n/100 + 1 }
