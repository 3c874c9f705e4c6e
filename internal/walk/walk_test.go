package walk

import (
	"errors"
	"flag"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

var seeds = flag.Int("seeds", 400, "how many random walks the property tests make")

func randomScenario(seed uint64) scenario {
	rng := rand.New(rand.NewPCG(seed, 2))
	sc := scenario{
		seed:    seed,
		n:       pick(rng, rng.IntN(12), rng.IntN(250), 100*rng.IntN(6), 250+rng.IntN(2500)),
		order:   order(rng.IntN(int(orders))),
		limit:   pick(rng, 100, 100, 100, 50, 10, 7),
		changes: pick(rng, 0, 1, 2, 5, 20),
		hidden:  rng.IntN(4) == 0,
		bulk:    pick(rng, 0, 0, 0, 30, 250),
		idSort:  pick(rng, sortsByID, sortsByID, sortsByID, ignoresSort, refusesSort),
		ids:     idKind(rng.IntN(int(idKinds))),
		ties:    pick(rng, 1, 1, 1, 3, 6),
		noTotal: rng.IntN(4) == 0,
		cap:     pick(rng, 100, 100, 100, 100, 50, 25),
	}
	if sc.cap < 100 {
		sc.changes, sc.ties = min(sc.changes, sc.cap/10), min(sc.ties, sc.cap/10)
	}
	if sc.idSort == sortsByID { // only the order of ids copes with these
		sc.ties = pick(rng, sc.ties, sc.ties, sc.ties, 40, 400)
		sc.renames = rng.IntN(2) == 0
		sc.lag = pick(rng, 0, 0, 0, 2)
		sc.maxTotal = pick(rng, 0, 0, 0, 0, 0, 1000)
		sc.perBatch = pick(rng, 0, 0, 0, sc.cap/2)
	}
	return sc
}

// A tally checks the walks of a property test, and bounds how many give up.
type tally struct{ withoutSort, gaveUp int }

func (c *tally) add(t *testing.T, s *sim, got []int, err error) {
	t.Helper()
	if s.idSort != sortsByID {
		c.withoutSort++
	}
	switch {
	case errors.Is(err, ErrUnstable) && s.idSort != sortsByID:
		c.gaveUp++
	case err != nil || s.lost(got) > 0:
		t.Errorf("%+v: %d lost and error %v, want neither", s.scenario, s.lost(got), err)
	}
}

func (c *tally) check(t *testing.T) {
	t.Helper()
	t.Logf("%d walks; %d of the %d whose server does not sort by id gave up", *seeds, c.gaveUp, c.withoutSort)
	if limit := 1 + c.withoutSort/40; c.gaveUp > limit {
		t.Errorf("%d of %d walks gave up, want at most %d", c.gaveUp, c.withoutSort, limit)
	}
}

func TestNothingIsLostOrRepeated(t *testing.T) {
	var c tally
	for seed := range uint64(*seeds) {
		s := newSim(randomScenario(seed))
		got, err := s.walkAll()
		c.add(t, s, got, err)
		if repeats(got) > 0 {
			t.Errorf("%+v: %d repeated, want none", s.scenario, repeats(got))
		}
		isTame := s.ties == 1 && s.maxTotal == 0 && s.lag == 0 && s.perBatch == 0
		if s.order == messageLog && isTame && err == nil && !isNewestFirst(got) {
			t.Errorf("%+v: messages are not newest first", s.scenario)
		}
	}
	c.check(t)
}

func TestNothingIsLostAcrossResumes(t *testing.T) {
	var c tally
	for seed := range uint64(*seeds) {
		s := newSim(randomScenario(seed))
		var all, got []int
		var err error
		for w, stops := New(s.config()), 0; !w.Done() && err == nil; stops++ {
			stop := -1
			if stops < 3 {
				stop = s.rng.IntN(s.n + 1)
			}
			got, err = s.walk(w, stop)
			all = append(all, got...)
			if !w.Done() && s.changes > 0 {
				s.change(pick(s.rng, 0, 3, 300))
			}
			s.history = nil // the replica catches up while the walk is stopped
			w = resumed(t, s, w)
		}
		c.add(t, s, all, err)
	}
	c.check(t)
}

func resumed(t *testing.T, s *sim, from *Walk) *Walk {
	t.Helper()
	checkpoint := from.Checkpoint("list")
	if len(checkpoint) > 4000 {
		t.Fatalf("%+v: the checkpoint has %d bytes, want at most 4000", s.scenario, len(checkpoint))
	}
	w := New(s.config())
	if err := w.Resume("list", checkpoint); err != nil {
		t.Fatalf("%+v: %v", s.scenario, err)
	}
	if again := w.Checkpoint("list"); w.list.resumed && again != checkpoint {
		t.Fatalf("%+v: a checkpoint changed by being resumed", s.scenario)
	}
	return w
}

func TestThePlainLoopFailsTheSameScenarios(t *testing.T) {
	lossy := 0
	for seed := range uint64(100) {
		s := newSim(randomScenario(seed))
		if s.lost(s.plainLoop()) > 0 {
			lossy++
		}
	}
	if lossy < 10 {
		t.Errorf("the plain loop lost items in only %d of 100 walks: the scenarios are too mild", lossy)
	}
}

// wantAll walks to the end, and fails unless every item came once.
func wantAll(t *testing.T, s *sim) []int {
	t.Helper()
	got, err := s.walkAll()
	if err != nil || s.lost(got) > 0 || repeats(got) > 0 {
		t.Errorf("%+v: %d lost, %d repeated and error %v, want none", s.scenario, s.lost(got), repeats(got), err)
	}
	return got
}

func isNewestFirst(serials []int) bool {
	return slices.IsSortedFunc(serials, func(a, b int) int { return b - a })
}

func TestMessagesStayNewestFirstInPagesOfTen(t *testing.T) {
	for seed := range uint64(50) {
		s := newSim(scenario{seed: seed, n: 800, order: messageLog, limit: 10, changes: 2, bulk: 30})
		if !isNewestFirst(wantAll(t, s)) {
			t.Errorf("%+v: messages are not newest first", s.scenario)
		}
	}
}

func TestAStillListCostsOneRequestAPage(t *testing.T) {
	for o := range orders {
		for _, n := range []int{0, 1, 99, 100, 101, 200, 250, 5000} {
			s := newSim(scenario{n: n, order: o})
			wantAll(t, s)
			if s.requests != stillCost(n) {
				t.Errorf("%v, %d items: %d requests, want %d", o, n, s.requests, stillCost(n))
			}
		}
	}
}

// The cases take a request as a second, and a batch of the slow consumer as 100 s.
func TestHardListsAreReadCompletely(t *testing.T) {
	for name, c := range map[string]struct {
		scenario
		maxCost float64
	}{
		"busy, no order named":      {scenario{order: byActivity, changes: 20}, 1.7},
		"busy, an order named":      {scenario{order: oldestFirst, changes: 20}, 2.4},
		"busy, without sort=id":     {scenario{order: byActivity, changes: 20, idSort: ignoresSort}, 3},
		"a total capped at 1,000":   {scenario{order: byActivity, maxTotal: 1000}, 2.3},
		"renames":                   {scenario{order: byName, renames: true, changes: 1, hidden: true}, 2.3},
		"a replica 2 s behind":      {scenario{order: byActivity, changes: 6, steady: true, lag: 2}, 1.7},
		"one shuffled run of ties":  {scenario{order: newestFirst, ties: 1_000_000}, 1.5},
		"messages in shuffled ties": {scenario{order: messageLog, ties: 1_000_000}, 2.4},
		"a slow consumer":           {scenario{order: byActivity, changes: 1, perBatch: 58}, 2.2},
	} {
		worst := 0.0
		for seed := range uint64(*seeds / 60) {
			sc := c.scenario
			sc.seed, sc.n, sc.ids = seed, 5000, idKind(seed)%idKinds
			s := newSim(sc)
			wantAll(t, s)
			worst = max(worst, float64(s.requests)/float64(stillCost(sc.n)))
		}
		t.Logf("%s: at worst %.2f times the requests", name, worst)
		if worst > c.maxCost {
			t.Errorf("%s: %.2f times the requests, want at most %.1f", name, worst, c.maxCost)
		}
	}
}

func TestACrawlInShortStretchesEnds(t *testing.T) {
	for _, o := range []order{newestFirst, byActivity, byName} {
		for _, whileReading := range []int{0, 1} {
			s := newSim(scenario{n: 5000, order: o, ids: randomIDs, changes: whileReading, renames: true})
			var all []int
			w := New(s.config())
			for !w.Done() {
				for i := 0; i < 10 && !w.Done(); i++ {
					batch, err := s.next(w)
					if err != nil {
						t.Fatalf("%+v: %v", s.scenario, err)
					}
					all = append(all, batch...)
				}
				s.change(660) // an hour at 11 a minute
				w = resumed(t, s, w)
			}
			t.Logf("%v: %d requests", o, s.requests)
			if s.lost(all) > 0 || s.requests > 4*stillCost(s.n) {
				t.Errorf("%+v: %d lost in %d requests, want none in at most %d", s.scenario, s.lost(all), s.requests, 4*stillCost(s.n))
			}
		}
	}
}

func TestAWalkThatIsResumedAfterEachBatchEnds(t *testing.T) {
	for seed := range uint64(*seeds / 2) {
		s := newSim(randomScenario(seed))
		if s.idSort != sortsByID && (s.changes+s.bulk > 0 || s.ties > 1) {
			continue // then a resumed walk may have to start over
		}
		var all []int
		for w := New(s.config()); !w.Done(); w = resumed(t, s, w) {
			batch, err := s.next(w)
			if limit := 100 + 12*s.n/min(s.limit, s.cap); s.requests > limit || err != nil {
				t.Errorf("%+v: error %v after %d requests, want the end within %d", s.scenario, err, s.requests, limit)
				break
			}
			all = append(all, batch...)
		}
		if s.lost(all) > 0 {
			t.Errorf("%+v: %d lost, want none", s.scenario, s.lost(all))
		}
	}
}

func TestTheCallersOrderComesFirst(t *testing.T) {
	for _, c := range []struct {
		order   order
		noTotal bool
		inOrder int
	}{{oldestFirst, false, 2900}, {byActivity, false, 950}, {byActivity, true, 2900}} {
		s := newSim(scenario{n: 3000, order: c.order, noTotal: c.noTotal, ids: randomIDs, changes: 1, steady: true})
		got := slices.DeleteFunc(wantAll(t, s), func(serial int) bool { return serial > s.n })[:c.inOrder]
		if !slices.IsSorted(got) && !isNewestFirst(got) {
			t.Errorf("%+v: the first %d items are not in the list's order", s.scenario, c.inOrder)
		}
	}
}

func TestResumeAfterChangesIsCheaperThanStartingOver(t *testing.T) {
	for _, o := range []order{newestFirst, byActivity, messageLog} {
		s := newSim(scenario{seed: 1, n: 20_000, order: o})
		w := New(s.config())
		first, _ := s.walk(w, 14_000)
		s.change(300)
		s.requests = 0
		rest, err := s.walk(resumed(t, s, w), -1)
		t.Logf("%v: %d requests", o, s.requests)
		if lost := s.lost(append(first, rest...)); err != nil || lost > 0 || s.requests > 100 {
			t.Errorf("%v: %d lost in %d requests and error %v, want none in at most 100", o, lost, s.requests, err)
		}
	}
}

func TestResumeOnAnUnchangedListRereadsAtMostTwoPages(t *testing.T) {
	for o := range orders {
		for _, noTotal := range []bool{false, true} {
			sc := scenario{n: 1050, order: o, noTotal: noTotal}
			whole := newSim(sc)
			wantAll(t, whole)
			s := newSim(sc)
			w := New(s.config())
			first, _ := s.walk(w, 500)
			rest, err := s.walk(resumed(t, s, w), -1)
			if all := slices.Concat(first, rest); err != nil || len(all) != sc.n || s.lost(all) > 0 || s.requests > whole.requests+2 {
				t.Errorf("%+v: %d items in %d requests against %d, error %v", sc, len(all), s.requests, whole.requests, err)
			}
		}
	}
}

// Each page is the same whenever it is asked for, as on PostgreSQL, and repeats
// items of pages that the resumed walk has forgotten.
func TestResumeInsideARunOfTiesSweeps(t *testing.T) {
	s := newSim(scenario{n: 500, ties: 1_000_000})
	s.ties = 1
	s.bend = func(req Request, p *Page) bool {
		if req.Order == ListOrder && req.Page == 5 {
			first, _ := s.fetch(Request{Page: 2, Limit: req.Limit})
			copy(p.Items, first.Items[1:])
		}
		return false
	}
	w := New(s.config())
	first, _ := s.walk(w, 400)
	rest, err := s.walk(resumed(t, s, w), -1)
	if lost := s.lost(append(first, rest...)); err != nil || lost > 0 {
		t.Errorf("%d lost and error %v, want neither", lost, err)
	}
}

func TestACapAtTheCallersLimitSurvivesAResume(t *testing.T) {
	for seed := range uint64(100) {
		s := newSim(scenario{seed: seed, n: 400, limit: 50, cap: 50, order: messageLog, idSort: idSort(seed % 3)})
		w := New(s.config())
		got, _ := s.walk(w, 350)
		s.remove(s.rng.IntN(50), 100+s.rng.IntN(200))
		rest, err := s.walk(resumed(t, s, w), -1)
		if lost := s.lost(append(got, rest...)); err != nil || lost > 0 {
			t.Errorf("seed %d: %d lost and error %v, want neither", seed, lost, err)
		}
	}
}

func TestOddPageSizes(t *testing.T) {
	for _, size := range []int{1, 2, 3, 9, 10, 11, 20, 30, 99, 150} {
		for _, n := range []int{0, 1, size, size + 1, 3 * size, 7*size + 1, 2700} {
			for variant := range 8 {
				wantAll(t, newSim(scenario{n: n, cap: size, noTotal: variant&1 > 0, fixed: variant&2 > 0, limit: []int{100, 5}[variant/4]}))
			}
		}
	}
}

func TestAServerThatIgnoresTheLimitLosesNothingToAChange(t *testing.T) {
	for seed := range uint64(50) {
		s := newSim(scenario{seed: seed, n: 200, cap: 20, fixed: true, order: order(seed) % orders, noTotal: seed%2 == 0})
		w := New(s.config())
		got, _ := s.walk(w, 60)
		s.change(5)
		rest, err := s.walk(w, -1)
		got = append(got, rest...)
		if err != nil || s.lost(got) > 0 || repeats(got) > 0 {
			t.Errorf("%+v: %d lost, %d repeated and error %v, want none", s.scenario, s.lost(got), repeats(got), err)
		}
	}
}

// A run of ties that is a little longer than the overlap can hold all of it,
// and hide one of its items on both pages.
func TestOneShuffledRunAcrossAPageBoundaryLosesNothing(t *testing.T) {
	for server, mayGiveUp := range map[idSort]int{sortsByID: 0, refusesSort: 75} {
		gaveUp := 0
		for seed := range uint64(300) {
			s := newSim(scenario{seed: seed, n: 150, noTotal: true, cap: 50, idSort: server, order: byName})
			s.ties = 2 // shuffle, though only this run is tied
			run := s.rows[80+s.rng.IntN(10):][:13]
			for _, r := range run {
				r.key = run[0].key
			}
			got, err := s.walkAll()
			if err != nil {
				gaveUp++
			} else if s.lost(got) > 0 {
				t.Errorf("%+v: %d lost, want none", s.scenario, s.lost(got))
			}
		}
		if gaveUp > mayGiveUp {
			t.Errorf("server %d: %d of 300 walks gave up, want at most %d", server, gaveUp, mayGiveUp)
		}
	}
}

func TestThePageAfterTheTotal(t *testing.T) {
	for name, bend := range map[string]func(s *sim, p *Page) bool{
		"is refused": func(*sim, *Page) bool { return true },
		"is the last again": func(s *sim, p *Page) bool {
			*p, _ = s.fetch(Request{Page: s.n / MaxLimit, Limit: MaxLimit})
			s.requests--
			return false
		},
		"is the first again": func(s *sim, p *Page) bool {
			*p, _ = s.fetch(Request{Page: 1, Limit: MaxLimit})
			s.requests--
			return false
		},
	} {
		for _, n := range []int{100, 300} {
			s := newSim(scenario{n: n})
			s.bend = func(_ Request, p *Page) bool { return len(p.Items) == 0 && bend(s, p) }
			wantAll(t, s)
			if s.requests != stillCost(n) {
				t.Errorf("%s, %d items: %d requests, want %d", name, n, s.requests, stillCost(n))
			}
		}
	}
}

func TestThePageAfterTheLastWithoutATotal(t *testing.T) {
	for _, n := range []int{5, 40, 100, 250} {
		for _, isRefused := range []bool{true, false} {
			s := newSim(scenario{n: n, noTotal: true})
			var last Page
			s.bend = func(req Request, p *Page) bool {
				p.Pages = (n + req.Limit - 1) / req.Limit
				if len(p.Items) > 0 {
					last = *p
					return false
				}
				p.Items = last.Items
				return isRefused
			}
			wantAll(t, s)
		}
	}
}

func TestResumingAfterEachBatchOnOddServersEnds(t *testing.T) {
	for name, c := range map[string]struct {
		scenario
		want error
	}{
		"a capped total, and the last page again": {scenario{maxTotal: 300, order: byName}, nil},
		"long ties without sort=id":               {scenario{ties: 1000, idSort: ignoresSort}, ErrUnstable},
	} {
		c.n = 700
		s := newSim(c.scenario)
		s.bend = func(req Request, p *Page) bool {
			if len(p.Items) == 0 {
				*p, _ = s.fetch(Request{Page: c.n / req.Limit, Limit: req.Limit, Order: req.Order})
			}
			return false
		}
		var err error
		for w := New(s.config()); !w.Done() && err == nil && s.requests < 200; w = resumed(t, s, w) {
			_, err = s.next(w)
		}
		if !errors.Is(err, c.want) || s.requests >= 200 {
			t.Errorf("%s: got %v after %d requests, want %v within 200", name, err, s.requests, c.want)
		}
	}
}

func TestTimestampsAheadOfTheServersDateKeepTheOrder(t *testing.T) {
	s := newSim(scenario{n: 500, order: oldestFirst, ids: randomIDs})
	s.bend = func(_ Request, p *Page) bool {
		p.Date = p.Date.Add(-7 * time.Hour)
		return false
	}
	if !slices.IsSorted(wantAll(t, s)) {
		t.Error("the items are not oldest first")
	}
}

func TestAWrongTotal(t *testing.T) {
	for _, n := range []int{0, 3, 40} {
		for _, server := range []idSort{sortsByID, ignoresSort} {
			s := newSim(scenario{n: n, order: messageLog, ids: randomIDs, idSort: server})
			s.bend = func(_ Request, p *Page) bool {
				p.Total++
				return false
			}
			wantAll(t, s)
		}
	}
	for _, total := range []int{0, 100, 200, 245, 255, 900} {
		for _, o := range []order{byActivity, messageLog} {
			s := newSim(scenario{n: 250, order: o})
			s.bend = func(_ Request, p *Page) bool {
				p.Total = total
				return false
			}
			wantAll(t, s)
		}
	}
}

func TestRowsThatAreHiddenAfterThePageIsCut(t *testing.T) {
	for name, isHidden := range map[string]func(serial int) bool{
		"the first pages":  func(serial int) bool { return serial > 750 },
		"every other row":  func(serial int) bool { return serial%2 == 0 },
		"a gap":            func(serial int) bool { return serial > 200 && serial < 700 },
		"a few on page 1":  func(serial int) bool { return serial > 996 },
		"nearly all":       func(serial int) bool { return serial%250 != 7 },
		"a few everywhere": func(serial int) bool { return serial%37 == 0 },
	} {
		s := newSim(scenario{n: 1000, noTotal: true})
		for serial := range s.stable {
			if isHidden(serial) {
				delete(s.stable, serial)
			}
		}
		s.bend = func(req Request, p *Page) bool {
			p.Pages = (s.n + req.Limit - 1) / req.Limit
			p.Items = slices.DeleteFunc(p.Items, func(it Item) bool { return isHidden(s.serialOf[it.ID]) })
			return false
		}
		t.Run(name, func(t *testing.T) { wantAll(t, s) })
	}
}

func TestListsThatCannotBeReadEndWithTheCause(t *testing.T) {
	cutOff := func(req Request, p *Page) bool {
		p.Pages = 2000 / req.Limit
		p.Items = p.Items[:min(max(1000-req.Offset(), 0), len(p.Items))]
		return false
	}
	for name, c := range map[string]struct {
		scenario
		bend  func(Request, *Page) bool
		cause string
	}{
		"long ties without sort=id":        {scenario{ties: 400, idSort: ignoresSort}, nil, "ties"},
		"no deep pages, with a total":      {scenario{}, cutOff, "fewer items than its total"},
		"no deep pages, with a page count": {scenario{noTotal: true}, cutOff, "more pages than it fills"},
	} {
		c.n = 2000
		s := newSim(c.scenario)
		s.bend = c.bend
		_, err := s.walkAll()
		if !errors.Is(err, ErrUnstable) || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%s: got %v, want ErrUnstable with %q", name, err, c.cause)
		}
	}
}

func TestAListThatOutrunsTheWalkEndsItAndCanGoOnLater(t *testing.T) {
	for _, noTotal := range []bool{false, true} {
		s := newSim(scenario{n: 1000, order: byActivity, changes: 300, steady: true, noTotal: noTotal, idSort: refusesSort})
		w := New(s.config())
		got, err := s.walk(w, -1)
		if !errors.Is(err, ErrUnstable) || s.requests > 200 {
			t.Fatalf("got error %v after %d requests, want ErrUnstable within 200", err, s.requests)
		}
		s.changes = 0
		rest, err := s.walk(w, -1)
		got = append(got, rest...)
		if err != nil || s.lost(got) > 0 || repeats(got) > 0 {
			t.Errorf("once it is quiet: %d lost, %d repeated and error %v, want none", s.lost(got), repeats(got), err)
		}
	}
}

func TestStartTimeTrustsOurClockOnlyWithinTheServersSecond(t *testing.T) {
	date := time.Unix(1_800_000_000, 0)
	for _, c := range []struct{ sent, date, want time.Time }{
		{date.Add(300 * time.Millisecond), date, date.Add(300 * time.Millisecond)},
		{date.Add(time.Minute), date, date},
		{date.Add(-time.Minute), date, date},
		{date, time.Time{}, date},
	} {
		if got := startTime(Page{Sent: c.sent, Date: c.date}); got != c.want.UnixNano() {
			t.Errorf("sent %v, Date %v: got %v, want %v", c.sent, c.date, time.Unix(0, got), c.want)
		}
	}
}
