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

var seeds = flag.Int("seeds", 600, "how many random walks the property tests make")

func pick[T any](rng *rand.Rand, from ...T) T { return from[rng.IntN(len(from))] }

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
		ties:    pick(rng, 1, 1, 1, 3, 6),
		noTotal: rng.IntN(4) == 0,
		cap:     pick(rng, 100, 100, 100, 100, 50, 25),
	}
	if sc.cap < 100 {
		sc.changes, sc.ties = min(sc.changes, sc.cap/10), min(sc.ties, sc.cap/10)
	}
	return sc
}

func TestNothingIsLostOrRepeated(t *testing.T) {
	unstable := 0
	for seed := range uint64(*seeds) {
		s := newSim(randomScenario(seed))
		got, err := s.walk(New(s.config()), -1)
		switch {
		case repeats(got) > 0:
			t.Errorf("%+v: %d repeated", s.scenario, repeats(got))
		case errors.Is(err, ErrUnstable):
			unstable++
			t.Logf("%+v: %v", s.scenario, err)
		case err != nil || s.lost(got) > 0:
			t.Errorf("%+v: %d lost, error %v", s.scenario, s.lost(got), err)
		case s.order == messageLog && s.ties == 1 && !isNewestFirst(got):
			t.Errorf("%+v: messages are not newest first", s.scenario)
		}
	}
	t.Logf("%d of %d walks gave up", unstable, *seeds)
	if unstable > *seeds/100 {
		t.Errorf("%d of %d walks gave up", unstable, *seeds)
	}
}

func TestMessagesStayNewestFirstInPagesOfTen(t *testing.T) {
	for seed := range uint64(100) {
		s := newSim(scenario{seed: seed, n: 800, order: messageLog, limit: 10, changes: 2, bulk: 30})
		if got, err := s.walk(New(s.config()), -1); err != nil || s.lost(got) > 0 || !isNewestFirst(got) {
			t.Errorf("%+v: %d lost, in order: %t, error %v", s.scenario, s.lost(got), isNewestFirst(got), err)
		}
	}
}

func isNewestFirst(ids []int) bool {
	return slices.IsSortedFunc(ids, func(a, b int) int { return b - a })
}

func TestThePlainLoopFailsTheSameScenarios(t *testing.T) {
	lossy := 0
	for seed := range uint64(200) {
		if s := newSim(randomScenario(seed)); s.lost(s.plainLoop()) > 0 {
			lossy++
		}
	}
	if lossy < 20 {
		t.Errorf("the plain loop lost items in only %d of 200 walks: the scenarios are too mild", lossy)
	}
}

func TestNothingIsLostAcrossResumes(t *testing.T) {
	for seed := range uint64(*seeds) {
		s := newSim(randomScenario(seed))
		var all []int
		w := New(s.config())
		var err error
		for stops := 0; !w.Done() && err == nil; stops++ {
			stop := -1
			if stops < 3 {
				stop = s.rng.IntN(s.n + 1)
			}
			var got []int
			got, err = s.walk(w, stop)
			all = append(all, got...)
			if !w.Done() && s.changes > 0 {
				s.change(pick(s.rng, 0, 3, 300))
			}
			w = resumed(t, s, w)
		}
		if !errors.Is(err, ErrUnstable) && (err != nil || s.lost(all) > 0) {
			t.Errorf("%+v: %d lost, error %v", s.scenario, s.lost(all), err)
		}
	}
}

func resumed(t *testing.T, s *sim, from *Walk) *Walk {
	t.Helper()
	checkpoint := from.Checkpoint("list")
	if len(checkpoint) > 4000 {
		t.Fatalf("the checkpoint has %d bytes", len(checkpoint))
	}
	w := New(s.config())
	if err := w.Resume("list", checkpoint); err != nil {
		t.Fatalf("%+v: %v", s.scenario, err)
	}
	if again := w.Checkpoint("list"); w.resumed && again != checkpoint {
		t.Fatalf("%+v: a checkpoint changed by being resumed", s.scenario)
	}
	return w
}

func TestAStillListCostsOneRequestAPage(t *testing.T) {
	for o := range orders {
		for _, n := range []int{0, 1, 99, 100, 101, 200, 250, 5000} {
			s := newSim(scenario{n: n, order: o})
			got, err := s.walk(New(s.config()), -1)
			if err != nil || len(got) != n || s.requests != pages(n) {
				t.Errorf("%v, %d items: got %d in %d requests, error %v", o, n, len(got), s.requests, err)
			}
		}
	}
}

func TestABusyListCostsAtMostThreeTimes(t *testing.T) {
	worst := 0.0
	for seed := range uint64(*seeds / 10) {
		s := newSim(scenario{seed: seed, n: 5000, order: order(seed) % orders, changes: 1 + int(seed*7%20), steady: seed%2 == 1, hidden: seed%3 == 0})
		got, err := s.walk(New(s.config()), -1)
		cost := float64(s.requests) / float64(pages(s.n))
		worst = max(worst, cost)
		if err != nil || s.lost(got) > 0 || repeats(got) > 0 || cost > 3 {
			t.Errorf("%+v: %d lost, %d repeated, %.1f times the requests, error %v", s.scenario, s.lost(got), repeats(got), cost, err)
		}
	}
	t.Logf("at worst %.2f times the requests", worst)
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
		if lost := s.lost(append(first, rest...)); err != nil || lost > 0 || s.requests > pages(s.n)/2 {
			t.Errorf("%v: %d lost in %d requests, error %v", o, lost, s.requests, err)
		}
	}
}

func TestResumeOnAnUnchangedListRereadsAtMostTwoPages(t *testing.T) {
	for o := range orders {
		for _, noTotal := range []bool{false, true} {
			sc := scenario{n: 1050, order: o, noTotal: noTotal}
			whole := newSim(sc)
			if _, err := whole.walk(New(whole.config()), -1); err != nil {
				t.Fatal(err)
			}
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

func TestACapAtTheCallersLimitSurvivesAResume(t *testing.T) {
	for seed := range uint64(200) {
		s := newSim(scenario{seed: seed, n: 400, limit: 50, cap: 50, order: messageLog})
		w := New(s.config())
		got, _ := s.walk(w, 350)
		s.remove(s.rng.IntN(50), 100+s.rng.IntN(200))
		rest, err := s.walk(resumed(t, s, w), -1)
		if lost := s.lost(append(got, rest...)); err != nil || lost > 0 {
			t.Errorf("seed %d: %d lost, error %v", seed, lost, err)
		}
	}
}

func TestOddPageSizes(t *testing.T) {
	for _, size := range []int{1, 2, 3, 9, 10, 11, 20, 30, 99, 150} {
		for _, n := range []int{0, 1, size, size + 1, 3 * size, 7*size + 1, 2700} {
			for variant := range 8 {
				s := newSim(scenario{n: n, cap: size, noTotal: variant&1 > 0, fixed: variant&2 > 0, limit: []int{100, 5}[variant/4]})
				if got, err := s.walk(New(s.config()), -1); err != nil || len(got) != n || s.lost(got) > 0 {
					t.Errorf("%+v: got %d, error %v", s.scenario, len(got), err)
				}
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
		if got = append(got, rest...); err != nil || s.lost(got) > 0 || repeats(got) > 0 {
			t.Errorf("%+v: %d lost, %d repeated, error %v", s.scenario, s.lost(got), repeats(got), err)
		}
	}
}

// A run of ties that is a little longer than the overlap can hold all of it,
// and hide one of its items on both pages.
func TestOneShuffledRunAcrossAPageBoundaryLosesNothing(t *testing.T) {
	for seed := range uint64(600) {
		s := newSim(scenario{seed: seed, n: 150, noTotal: true, cap: 50})
		s.ties = 2 // shuffle, though only this run is tied
		run := s.rows[80+s.rng.IntN(10):][:13]
		for i := range run {
			run[i].key = run[0].key
		}
		if got, err := s.walk(New(s.config()), -1); err == nil && s.lost(got) > 0 {
			t.Errorf("%+v: %d lost", s.scenario, s.lost(got))
		}
	}
}

func TestLongShuffledTiesEndWithAdvice(t *testing.T) {
	s := newSim(scenario{n: 2000, ties: 400})
	_, err := s.walk(New(s.config()), -1)
	if !errors.Is(err, ErrUnstable) || !strings.Contains(err.Error(), `Sort: "id"`) {
		t.Errorf("error %v", err)
	}
}

func TestAListThatOutrunsTheWalkEndsItAndCanGoOnLater(t *testing.T) {
	for _, noTotal := range []bool{false, true} {
		s := newSim(scenario{n: 1000, order: byActivity, changes: 300, steady: true, noTotal: noTotal})
		w := New(s.config())
		got, err := s.walk(w, -1)
		if !errors.Is(err, ErrUnstable) || s.requests > 200 {
			t.Fatalf("%d requests, error %v", s.requests, err)
		}
		s.changes = 0
		rest, err := s.walk(w, -1)
		if got = append(got, rest...); err != nil || s.lost(got) > 0 || repeats(got) > 0 {
			t.Errorf("once it is quiet: %d lost, %d repeated, error %v", s.lost(got), repeats(got), err)
		}
	}
}

func TestATotalThatIsNeverReachedIsAnError(t *testing.T) {
	s := newSim(scenario{n: 250})
	w := New(s.config())
	for !w.Done() {
		p, _ := s.fetch(w.Want())
		p.Total += 5
		if _, err := w.Got(p); errors.Is(err, ErrUnstable) {
			return
		}
	}
	t.Error("the walk ended quietly, 5 short of the total")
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
			t.Errorf("sent %v, Date %v: got %v", c.sent, c.date, time.Unix(0, got))
		}
	}
}
