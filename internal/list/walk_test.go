package list_test

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty"
)

var walks = flag.Int("walks", 300, "how many random walks the property tests make")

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
	} else {
		sc.renames, sc.sortsByCreation, sc.ignoresOrder = rng.IntN(2) == 0, rng.IntN(3) == 0, rng.IntN(2) == 0
	}
	return sc
}

// A kind of server has a bound on the percentage of walks that give up.
type kind struct {
	name    string
	percent int
}

func (sc scenario) kind() kind {
	switch {
	case sc.idSort == sortsByID:
		return kind{"sorts by id", 0}
	case sc.sortsByCreation:
		return kind{"sorts by createdAt", 0}
	case sc.order != byName:
		return kind{"serves by time", 1}
	case sc.changes+sc.bulk == 0 && sc.ties == 1:
		return kind{"has no usable order, and stands still", 0}
	default:
		return kind{"has no usable order, and changes or has ties", 75}
	}
}

// A tally checks the walks of a property test, and bounds how many give up.
type tally map[kind][2]int

func (c tally) add(t *testing.T, s *sim, got []int, err error) {
	t.Helper()
	counts := c[s.kind()]
	counts[0]++
	switch {
	case errors.Is(err, qwetty.ErrListUnstable) && s.kind().percent > 0:
		counts[1]++
	case err != nil || s.lost(got) > 0:
		t.Errorf("%+v: %d lost and error %v, want neither", s.scenario, s.lost(got), err)
	}
	c[s.kind()] = counts
}

func (c tally) check(t *testing.T) {
	t.Helper()
	for k, counts := range c {
		t.Logf("the server %s: %d of %d walks gave up", k.name, counts[1], counts[0])
		if limit := (counts[0]*k.percent + 99) / 100; counts[1] > limit {
			t.Errorf("the server %s: %d walks gave up, want at most %d", k.name, counts[1], limit)
		}
	}
}

func checkRandomWalk(t *testing.T, c tally, seed uint64) {
	s := newSim(randomScenario(seed))
	got, err := s.walkAll(t)
	c.add(t, s, got, err)
	if repeats(got) > 0 {
		t.Errorf("%+v: %d repeated, want none", s.scenario, repeats(got))
	}
	isTame := s.ties == 1 && s.maxTotal == 0 && s.lag == 0 && s.perBatch == 0
	if s.order == messageLog && isTame && err == nil && !isNewestFirst(got) {
		t.Errorf("%+v: messages are not newest first", s.scenario)
	}
}

func TestNothingIsLostOrRepeated(t *testing.T) {
	t.Parallel()
	c := tally{}
	for seed := range uint64(*walks) {
		checkRandomWalk(t, c, seed)
	}
	c.check(t)
}

func TestShortListsWithoutATotalAndNewListsWithTies(t *testing.T) {
	c := tally{}
	for _, seed := range []uint64{673, 1187, 2799, 6024, 7265, 10269} {
		checkRandomWalk(t, c, seed)
		checkResumedWalk(t, c, seed)
	}
	c.check(t)
}

func TestAListWithoutATotalThatChangesWholeDuringItsOpening(t *testing.T) {
	c := tally{}
	for _, seed := range []uint64{3864, 7406, 14007, 17726} {
		checkRandomWalk(t, c, seed)
		checkResumedWalk(t, c, seed)
	}
	c.check(t)
}

func TestAnInsertThatIsDatedBackHidesNoDelete(t *testing.T) {
	for _, seed := range []uint64{11167, 16609} {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			c := tally{}
			checkRandomWalk(t, c, seed)
			checkResumedWalk(t, c, seed)
			c.check(t)
		})
	}
	t.Run("250 contacts by name", func(t *testing.T) {
		s := newSim(scenario{n: 250, order: byName})
		w := s.start(t)
		got, _ := s.walk(w, 100)
		s.remove(5, 1)
		late := s.newRecord()
		late.key, late.created, late.updated = math.MaxInt64, s.now.Add(-2*time.Second), s.now.Add(-2*time.Second)
		s.insert(late)
		rest, err := s.walk(w, -1)
		if lost := s.lost(append(got, rest...)); err != nil || lost > 0 {
			t.Errorf("%d lost and error %v, want neither", lost, err)
		}
	})
}

func checkResumedWalk(t *testing.T, c tally, seed uint64) {
	s := newSim(randomScenario(seed))
	var all, got []int
	var err error
	for w, stops := s.start(t), 0; w.More() && err == nil; stops++ {
		stop := -1
		if stops < 3 {
			stop = s.rng.IntN(s.n + 1)
		}
		got, err = s.walk(w, stop)
		all = append(all, got...)
		if w.More() && s.changes > 0 {
			s.change(pick(s.rng, 0, 3, 300))
		}
		s.history = nil // the replica catches up while the walk is stopped
		w = resumed(t, s, w)
	}
	c.add(t, s, all, err)
}

func TestNothingIsLostAcrossResumes(t *testing.T) {
	if testing.Short() {
		t.Skip("a long run")
	}
	t.Parallel()
	c := tally{}
	for seed := range uint64(*walks) {
		checkResumedWalk(t, c, seed)
	}
	c.check(t)
}

func resumed(t *testing.T, s *sim, from walk) walk {
	t.Helper()
	checkpoint := from.Checkpoint()
	if len(checkpoint) > 4000 {
		t.Fatalf("%+v: the checkpoint has %d bytes, want at most 4000", s.scenario, len(checkpoint))
	}
	w := s.start(t)
	if err := w.Resume(checkpoint); err != nil {
		t.Fatalf("%+v: %v", s.scenario, err)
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
	got, err := s.walkAll(t)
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

func TestWhatAStillListCosts(t *testing.T) {
	if testing.Short() {
		t.Skip("a long run")
	}
	for o := range orders {
		for _, n := range []int{0, 1, 50, 99, 100, 101, 200, 240, 5000, 20_000} {
			s := newSim(scenario{n: n, order: o})
			wantAll(t, s)
			want := n*12/1000 + 3
			switch {
			case n < 100:
				want = 1
			case o == byName:
				want += plainCost(n)
			}
			if o == byActivity || o == byName {
				t.Logf("%v, %d items: %d requests", o, n, s.requests)
			}
			if s.requests > want {
				t.Errorf("%v, %d items: %d requests, want at most %d", o, n, s.requests, want)
			}
		}
	}
}

func TestWhatABusyListCosts(t *testing.T) {
	if testing.Short() {
		t.Skip("a long run")
	}
	for name, c := range map[string]struct {
		scenario
		want int
	}{
		"no order named":                   {scenario{order: byActivity}, 65},
		"every sort is ignored":            {scenario{order: byActivity, idSort: ignoresSort, ignoresOrder: true}, 95},
		"the sort is ignored, but not asc": {scenario{order: byActivity, idSort: ignoresSort}, 95},
		"by name":                          {scenario{order: byName, renames: true}, 120},
	} {
		var costs []int
		for seed := range uint64(*walks / 50) {
			sc := c.scenario
			sc.seed, sc.n, sc.changes, sc.steady, sc.ids = seed, 5000, 20, true, idKind(seed)%idKinds
			s := newSim(sc)
			s.now = s.now.Add(time.Hour)
			wantAll(t, s)
			costs = append(costs, s.requests)
		}
		slices.Sort(costs)
		t.Logf("%s: %d to %d requests, with a median of %d", name, costs[0], costs[len(costs)-1], costs[len(costs)/2])
		if slices.Max(costs) > c.want {
			t.Errorf("%s: %v requests, want at most %d", name, costs, c.want)
		}
	}
}

// The cases take a request as a second, and a batch of the slow consumer as 100 s.
func TestHardListsAreReadCompletely(t *testing.T) {
	if testing.Short() {
		t.Skip("a long run")
	}
	for name, c := range map[string]struct {
		scenario
		maxCost float64
	}{
		"busy, no order named":         {scenario{order: byActivity, changes: 20}, 1.7},
		"busy, an order named":         {scenario{order: oldestFirst, changes: 20}, 2.4},
		"busy, without sort=id":        {scenario{order: byActivity, changes: 20, idSort: ignoresSort}, 3},
		"new, with every sort ignored": {scenario{order: byActivity, changes: 20, idSort: ignoresSort, ignoresOrder: true}, 3},
		"a total capped at 1,000":      {scenario{order: byActivity, maxTotal: 1000}, 2.3},
		"renames":                      {scenario{order: byName, renames: true, changes: 1, hidden: true}, 2.3},
		"a replica 2 s behind":         {scenario{order: byActivity, changes: 6, steady: true, lag: 2}, 1.7},
		"one shuffled run of ties":     {scenario{order: newestFirst, ties: 1_000_000}, 1.5},
		"messages in shuffled ties":    {scenario{order: messageLog, ties: 1_000_000}, 2.4},
		"a slow consumer":              {scenario{order: byActivity, changes: 1, perBatch: 58}, 2.2},
	} {
		worst := 0.0
		for seed := range uint64(*walks / 60) {
			sc := c.scenario
			sc.seed, sc.n, sc.ids = seed, 5000, idKind(seed)%idKinds
			s := newSim(sc)
			wantAll(t, s)
			worst = max(worst, float64(s.requests)/float64(plainCost(sc.n)))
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
			w := s.start(t)
			for w.More() {
				for i := 0; i < 10 && w.More(); i++ {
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
			if s.lost(all) > 0 || s.requests > 4*plainCost(s.n) {
				t.Errorf("%+v: %d lost in %d requests, want none in at most %d", s.scenario, s.lost(all), s.requests, 4*plainCost(s.n))
			}
		}
	}
}

func TestAWalkThatIsResumedAfterEachBatchEnds(t *testing.T) {
	if testing.Short() {
		t.Skip("a long run")
	}
	t.Parallel()
	seeds := []uint64{1580, 1681, 2102, 9635} // short lists without a total, which change whole between two batches
	for seed := range uint64(*walks / 2) {
		seeds = append(seeds, seed)
	}
	for _, seed := range seeds {
		s := newSim(randomScenario(seed))
		if s.idSort != sortsByID && (s.changes+s.bulk > 0 || s.ties > 1) {
			continue // then a resumed walk may have to start over
		}
		var all []int
		for w := s.start(t); w.More(); w = resumed(t, s, w) {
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
	}{{oldestFirst, false, 2900}, {oldestFirst, true, 2900}, {byActivity, false, 90}} {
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
		w := s.start(t)
		first, _ := s.walk(w, 14_000)
		s.change(300)
		s.requests = 0
		rest, err := s.walk(resumed(t, s, w), -1)
		all := slices.Concat(first, rest)
		t.Logf("%v: %d requests and %d repeats", o, s.requests, repeats(all))
		if err != nil || s.lost(all) > 0 || s.requests > 78 || repeats(all) > 200 {
			t.Errorf("%v: %d lost, and error %v; want neither, in at most 78 requests and with at most 200 repeats", o, s.lost(all), err)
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
			w := s.start(t)
			first, _ := s.walk(w, 500)
			rest, err := s.walk(resumed(t, s, w), -1)
			mayRepeat := map[order]int{newestFirst: 100, byActivity: 100, byName: len(first)}[o] // the opening
			if all := slices.Concat(first, rest); err != nil || repeats(all) > mayRepeat+1 || s.lost(all) > 0 || s.requests > whole.requests+2 {
				t.Errorf("%+v: %d items in %d requests against %d, error %v", sc, len(all), s.requests, whole.requests, err)
			}
		}
	}
}

// Each page is the same whenever it is asked for, as on PostgreSQL, and repeats
// items of pages that the resumed walk has forgotten.
func TestResumeInsideARunOfTies(t *testing.T) {
	s := newSim(scenario{n: 500, order: byName, ties: 1_000_000})
	s.ties = 1
	s.bend = func(req request, p *page) bool {
		if req.sort == "name" && req.page == 5 {
			first, _ := s.fetch(request{page: 2, limit: req.limit, sort: "name"})
			copy(p.items, first.items[1:])
		}
		return false
	}
	w := s.start(t)
	first, _ := s.walk(w, 400)
	rest, err := s.walk(resumed(t, s, w), -1)
	if lost := s.lost(append(first, rest...)); err != nil || lost > 0 {
		t.Errorf("%d lost and error %v, want neither", lost, err)
	}
}

func TestACapAtTheCallersLimitSurvivesAResume(t *testing.T) {
	for seed := range uint64(100) {
		s := newSim(scenario{seed: seed, n: 400, limit: 50, cap: 50, order: messageLog, idSort: idSort(seed % 3)})
		w := s.start(t)
		got, _ := s.walk(w, 350)
		s.remove(s.rng.IntN(50), 100+s.rng.IntN(200))
		rest, err := s.walk(resumed(t, s, w), -1)
		if lost := s.lost(append(got, rest...)); err != nil || lost > 0 {
			t.Errorf("seed %d: %d lost and error %v, want neither", seed, lost, err)
		}
	}
}

func TestOddPageSizes(t *testing.T) {
	if testing.Short() {
		t.Skip("a long run")
	}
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
		w := s.start(t)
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
	if testing.Short() {
		t.Skip("a long run")
	}
	for server, mayGiveUp := range map[idSort]int{sortsByID: 0, refusesSort: 75} {
		gaveUp := 0
		for seed := range uint64(300) {
			s := newSim(scenario{seed: seed, n: 150, noTotal: true, cap: 50, idSort: server, order: byName})
			s.ties = 2 // shuffle, though only this run is tied
			run := s.rows[80+s.rng.IntN(10):][:13]
			for _, r := range run {
				r.key = run[0].key
			}
			got, err := s.walkAll(t)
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
	for name, bend := range map[string]func(s *sim, p *page) bool{
		"is refused": func(*sim, *page) bool { return true },
		"is the last again": func(s *sim, p *page) bool {
			*p, _ = s.fetch(request{page: s.n / 100, limit: 100})
			s.requests--
			return false
		},
		"is the first again": func(s *sim, p *page) bool {
			*p, _ = s.fetch(request{page: 1, limit: 100})
			s.requests--
			return false
		},
	} {
		for _, n := range []int{100, 300} {
			s := newSim(scenario{n: n})
			s.bend = func(_ request, p *page) bool { return len(p.items) == 0 && bend(s, p) }
			wantAll(t, s)
			if want := n*12/1000 + 3; s.requests > want {
				t.Errorf("%s, %d items: %d requests, want at most %d", name, n, s.requests, want)
			}
		}
	}
}

func TestThePageAfterTheLastWithoutATotal(t *testing.T) {
	for _, n := range []int{5, 40, 100, 250} {
		for _, isRefused := range []bool{true, false} {
			s := newSim(scenario{n: n, noTotal: true})
			var last page
			s.bend = func(req request, p *page) bool {
				p.pages = (n + req.limit - 1) / req.limit
				if len(p.items) > 0 {
					last = *p
					return false
				}
				p.items = last.items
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
		"long ties without sort=id":               {scenario{ties: 1000, idSort: ignoresSort}, qwetty.ErrListUnstable},
	} {
		c.n = 700
		s := newSim(c.scenario)
		s.bend = func(req request, p *page) bool {
			if len(p.items) == 0 {
				*p, _ = s.fetch(request{page: c.n / req.limit, limit: req.limit, sort: req.sort, order: req.order})
			}
			return false
		}
		var err error
		for w := s.start(t); w.More() && err == nil && s.requests < 200; w = resumed(t, s, w) {
			_, err = s.next(w)
		}
		if !errors.Is(err, c.want) || s.requests >= 200 {
			t.Errorf("%s: got %v after %d requests, want %v within 200", name, err, s.requests, c.want)
		}
	}
}

func TestTimestampsAheadOfTheServersDateKeepTheOrder(t *testing.T) {
	s := newSim(scenario{n: 500, order: oldestFirst, ids: randomIDs})
	s.bend = func(_ request, p *page) bool {
		p.date = p.date.Add(-7 * time.Hour)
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
			s.bend = func(_ request, p *page) bool {
				p.total++
				return false
			}
			wantAll(t, s)
		}
	}
	for _, total := range []int{0, 100, 200, 245, 255, 900} {
		for _, o := range []order{byActivity, messageLog} {
			s := newSim(scenario{n: 250, order: o})
			s.bend = func(_ request, p *page) bool {
				p.total = total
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
		s.bend = func(req request, p *page) bool {
			p.pages = (s.n + req.limit - 1) / req.limit
			p.items = slices.DeleteFunc(p.items, func(r *record) bool { return isHidden(r.serial) })
			return false
		}
		t.Run(name, func(t *testing.T) { wantAll(t, s) })
	}
}

func TestListsThatCannotBeReadEndWithTheCause(t *testing.T) {
	cutOff := func(req request, p *page) bool {
		p.pages = 2000 / req.limit
		p.items = p.items[:min(max(1000-req.offset(), 0), len(p.items))]
		return false
	}
	for name, c := range map[string]struct {
		scenario
		bend  func(request, *page) bool
		cause string
	}{
		"long ties without sort=id":        {scenario{ties: 400, idSort: ignoresSort}, nil, "ties"},
		"no deep pages, with a total":      {scenario{}, cutOff, "past some depth"},
		"no deep pages, with a page count": {scenario{noTotal: true}, cutOff, "past some depth"},
	} {
		c.n = 2000
		s := newSim(c.scenario)
		s.bend = c.bend
		_, err := s.walkAll(t)
		if !errors.Is(err, qwetty.ErrListUnstable) || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%s: got %v, want qwetty.ErrListUnstable with %q", name, err, c.cause)
		}
	}
}

func TestAListThatOutrunsTheWalkEndsItAndCanGoOnLater(t *testing.T) {
	for _, noTotal := range []bool{false, true} {
		s := newSim(scenario{n: 1000, order: byActivity, changes: 300, steady: true, noTotal: noTotal, idSort: refusesSort})
		w := s.start(t)
		got, err := s.walk(w, -1)
		if !errors.Is(err, qwetty.ErrListUnstable) || s.requests > 200 {
			t.Fatalf("got error %v after %d requests, want qwetty.ErrListUnstable within 200", err, s.requests)
		}
		s.changes = 0
		rest, err := s.walk(w, -1)
		got = append(got, rest...)
		if err != nil || s.lost(got) > 0 || repeats(got) > 0 {
			t.Errorf("once it is quiet: %d lost, %d repeated and error %v, want none", s.lost(got), repeats(got), err)
		}
	}
}

func TestOneRefusalUnderACappedTotalIsNotTheEnd(t *testing.T) {
	for _, sc := range []scenario{{}, {order: byName}, {order: byName, idSort: ignoresSort}, {order: messageLog, idSort: refusesSort}} {
		for refused := 2; refused < 15; refused++ {
			sc.n, sc.maxTotal = 500, 200
			s := newSim(sc)
			s.bend = func(request, *page) bool { return s.requests == refused }
			w := s.start(t)
			got, err := s.walk(w, -1)
			if errors.Is(err, qwetty.ErrValidation) { // page 1 in the caller's own order
				var rest []int
				rest, err = s.walk(w, -1)
				got = append(got, rest...)
			}
			if err != nil || s.lost(got) > 0 {
				t.Errorf("%+v, request %d refused: %d lost and error %v, want neither", sc, refused, s.lost(got), err)
			}
		}
	}
}

func TestPagesThatAreAlwaysRefusedUnderACappedTotalAreAnError(t *testing.T) {
	s := newSim(scenario{n: 500, maxTotal: 200})
	s.bend = func(req request, _ *page) bool { return req.page*req.limit > 200 }
	if _, err := s.walkAll(t); !errors.Is(err, qwetty.ErrListUnstable) || !strings.Contains(err.Error(), "past some depth") {
		t.Errorf("got %v, want ErrListUnstable with the cause", err)
	}
}

func TestAServerThatRepeatsItsLastPageAndIgnoresTheSort(t *testing.T) {
	for o := range orders {
		for _, n := range []int{100, 250, 300} {
			for _, noTotal := range []bool{false, true} {
				s := newSim(scenario{n: n, order: o, idSort: ignoresSort, ignoresOrder: true, noTotal: noTotal, ids: randomIDs})
				s.bend = func(req request, p *page) bool {
					p.pages = (n + req.limit - 1) / req.limit
					if req.page > p.pages {
						req.page = p.pages
						*p, _ = s.fetch(req)
						s.requests--
					}
					return false
				}
				wantAll(t, s)
				if s.requests > 15 {
					t.Errorf("%+v: %d requests, want at most 15", s.scenario, s.requests)
				}
			}
		}
	}
}

func TestATestsHandlerCostsTwiceItsPages(t *testing.T) {
	for _, size := range []int{1, 2, 5, 10, 20, 100, 150} {
		for _, n := range []int{1, size, size + 1, size + size/2, 2 * size, 3*size + 1, 5 * size} {
			for variant := range 2 * int(orders) {
				s := newSim(scenario{
					n: n, cap: size, fixed: true, idSort: ignoresSort, ignoresOrder: true, ids: idKind(n) % idKinds,
					noTotal: variant%2 == 0, order: order(variant / 2),
				})
				wantAll(t, s)
				if want := 2*((n+size-1)/size) + 6; s.requests > want {
					t.Errorf("%+v: %d requests, want at most %d", s.scenario, s.requests, want)
				}
			}
		}
	}
}

func TestAnEndpointThatIsNotPaged(t *testing.T) {
	for _, n := range []int{0, 1, 3, 40, 99, 101, 400} {
		for variant := range 4 {
			s := newSim(scenario{n: n, order: []order{newestFirst, byName}[variant/2], noTotal: variant%2 == 0, ids: randomIDs})
			s.order = newestFirst // the caller names no order
			s.bend = func(_ request, p *page) bool {
				p.items = s.rows
				return false
			}
			wantAll(t, s)
			if s.requests > 4 {
				t.Errorf("%+v: %d requests, want at most 4", s.scenario, s.requests)
			}
		}
	}
}

func TestUpdatingEachItemOnAServerThatIgnoresEverySort(t *testing.T) {
	s := newSim(scenario{n: 2000, order: byActivity, changes: 10, idSort: ignoresSort, ignoresOrder: true})
	var all []int
	for w := s.start(t); w.More(); {
		batch, err := s.next(w)
		if err != nil {
			t.Fatal(err)
		}
		for _, serial := range batch {
			if i := slices.IndexFunc(s.rows, func(r *record) bool { return r.serial == serial }); i >= 0 {
				s.update(i)
			}
		}
		all = append(all, batch...)
	}
	if s.lost(all) > 0 || repeats(all) > 0 || s.requests > 4*plainCost(s.n) {
		t.Errorf("%d lost and %d repeated in %d requests, want none in at most %d", s.lost(all), repeats(all), s.requests, 4*plainCost(s.n))
	}
}

func TestACapThatIsLoweredDuringAStop(t *testing.T) {
	s := newSim(scenario{n: 1000})
	w := s.start(t)
	got, _ := s.walk(w, 400)
	s.cap = 25
	rest, err := s.walk(resumed(t, s, w), -1)
	if lost := s.lost(append(got, rest...)); err != nil || lost > 0 || s.requests > 4*s.n/s.cap {
		t.Errorf("%d lost in %d requests, and error %v; want neither, in at most 160", lost, s.requests, err)
	}
}

func TestTheOrderOfCreationHoldsThroughLongTies(t *testing.T) {
	for _, o := range []order{oldestFirst, messageLog} {
		for _, changes := range []int{0, 2} {
			for seed := range uint64(6) {
				s := newSim(scenario{seed: seed, n: 1000, order: o, ids: randomIDs, changes: changes})
				s.ties = 2 // shuffle, though only this run is tied
				run := s.rows[seed*150:][:120]
				createdOf := map[int]int64{}
				for _, r := range run {
					r.key, r.created, r.updated = run[0].key, run[0].created, run[0].created
				}
				for _, r := range s.rows {
					createdOf[r.serial] = r.key
				}
				got := slices.DeleteFunc(wantAll(t, s), func(serial int) bool { return o == oldestFirst && serial > s.n })
				isNew := func(serial int) bool { return serial > s.n }
				if slices.ContainsFunc(got, isNew) && seed > 0 || !slices.IsSortedFunc(slices.DeleteFunc(got, isNew), func(a, b int) int { return int(createdOf[a] - createdOf[b]) }) {
					t.Errorf("%+v: the items are out of order", s.scenario)
				}
			}
		}
	}
}

func TestACheckpointStaysWhereTheHoldingBegan(t *testing.T) {
	for failsAt := 2; failsAt < 22; failsAt++ {
		s := newSim(scenario{n: 1000, order: messageLog, ids: randomIDs, ties: 150})
		w := s.start(t)
		s.bend = func(request, *page) bool {
			if s.requests == failsAt {
				panic("the process is killed")
			}
			return false
		}
		var got []int
		func() {
			defer func() { _ = recover() }()
			for w.More() {
				batch, _ := s.next(w)
				got = append(got, batch...)
			}
		}()
		rest, err := s.walk(resumed(t, s, w), -1)
		if lost := s.lost(append(got, rest...)); err != nil || lost > 0 {
			t.Errorf("killed at request %d: %d lost and error %v, want neither", failsAt, lost, err)
		}
	}
}

func TestAServerThatCannotBeReadIsNotWorthARetry(t *testing.T) {
	for o := range orders {
		for _, noTotal := range []bool{false, true} {
			s := newSim(scenario{n: 1000, order: o, noTotal: noTotal})
			s.bend = func(req request, p *page) bool {
				if req.page > 1 {
					req.page = 1
					*p, _ = s.fetch(req)
					s.requests--
				}
				return false
			}
			_, err := s.walkAll(t)
			if !errors.Is(err, qwetty.ErrListUnstable) || qwetty.Advise(err).Action != qwetty.ActionFail || !strings.Contains(err.Error(), "page parameter") || s.requests > 10 {
				t.Errorf("%+v: got %s for %v after %d requests, want fail within 10", s.scenario, qwetty.Advise(err).Action, err, s.requests)
			}
		}
	}
	s := newSim(scenario{n: 2000})
	s.bend = func(req request, _ *page) bool { return req.offset() >= 1000 }
	if _, err := s.walkAll(t); !errors.Is(err, qwetty.ErrListUnstable) || qwetty.Advise(err).Action != qwetty.ActionFail {
		t.Errorf("no deep pages: got %v, want ErrListUnstable and fail", err)
	}
}

func TestABusyListIsNotTakenForABrokenServer(t *testing.T) {
	for name, change := range map[string]func(*sim){
		"a page is inserted for each request": func(s *sim) {
			for range 100 {
				s.insert(s.newRecord())
			}
		},
		"bulk deletes": func(s *sim) { s.remove(0, min(len(s.rows), 150*(s.requests%2))) },
	} {
		for _, o := range []order{newestFirst, byName} {
			s := newSim(scenario{n: 500, order: o, idSort: ignoresSort, ignoresOrder: true, ids: randomIDs})
			s.bend = func(request, *page) bool {
				s.now = s.now.Add(time.Second)
				change(s)
				return s.requests > 600 // the crawl must end by itself before that
			}
			got, err := s.walkAll(t)
			advice := qwetty.Advise(err)
			if s.requests > 600 || err == nil && s.lost(got) > 0 || err != nil && (advice.Action != qwetty.ActionRetry || advice.After < time.Minute) {
				t.Errorf("%s, %v: %d lost in %d requests, and %+v for %v; want all, or a retry in a minute", name, o, s.lost(got), s.requests, advice, err)
			}
		}
	}
}

func TestRisingIDsUnderManyInserts(t *testing.T) {
	for _, noTotal := range []bool{false, true} {
		for inserts, maxRequests := range map[int]int{50: 55, 120: 400} {
			if inserts > 100 && testing.Short() {
				continue // a long run
			}
			s := newSim(scenario{n: 2000, noTotal: noTotal})
			s.bend = func(request, *page) bool {
				s.now = s.now.Add(time.Second)
				for range inserts {
					s.insert(s.newRecord())
				}
				return s.requests > 2*maxRequests
			}
			got, err := s.walkAll(t)
			mayGiveUp := inserts > 100 && qwetty.Advise(err).Action == qwetty.ActionRetry
			if !mayGiveUp && (err != nil || s.lost(got) > 0) || s.requests > maxRequests {
				t.Errorf("%d inserts: %d lost and error %v after %d requests, want at most %d", inserts, s.lost(got), err, s.requests, maxRequests)
			}
		}
	}
}

// A process that gets only one request must leave the next one further on.
func TestACrawlEndsAlthoughItIsResumedAfterEachRequest(t *testing.T) {
	s := newSim(scenario{n: 1234, order: byActivity, ids: randomIDs})
	checkpoint, all := "", []int(nil)
	for more := true; more && s.requests < 100; {
		p := connect(t, s.RoundTrip, qwetty.WithRequestBudget(1)).Chats.Paginate(qwetty.ListParams{})
		if checkpoint != "" && p.Resume(checkpoint) != nil {
			t.Fatal("the checkpoint did not open")
		}
		batch, _ := s.next(walkOf(p, func(c qwetty.Chat) string { return c.ID }))
		all, checkpoint, more = append(all, batch...), p.Checkpoint(), p.More()
		if s.requests == 5 {
			s.remove(0, 600) // so that the split must be searched for
		}
	}
	if s.lost(all) > 0 || s.requests > 25 {
		t.Errorf("%d lost in %d requests, want none in at most 25", s.lost(all), s.requests)
	}
}

func TestAListThatHasGrownManyTimesOverDuringAStop(t *testing.T) {
	for _, noTotal := range []bool{false, true} {
		s := newSim(scenario{n: 300, order: byActivity, noTotal: noTotal, changes: 3, steady: true})
		w := s.start(t)
		got, _ := s.walk(w, 200)
		s.now = s.now.Add(time.Hour)
		for range 3000 {
			s.insert(s.newRecord())
		}
		s.now = s.now.Add(time.Hour)
		rest, err := s.walk(resumed(t, s, w), -1)
		if lost := s.lost(append(got, rest...)); err != nil || lost > 0 || s.requests > 60 {
			t.Errorf("%d lost in %d requests, and error %v; want neither, in at most 60", lost, s.requests, err)
		}
	}
}
