package throttle

import (
	"testing"
	"time"
)

var qwettysRate = Rate{60, minute}

// used returns a state that has granted n slots at the start. Each ends as o says, unless that is nil.
func used(n int, o *Outcome) *State {
	s := &State{}
	for id := range uint64(n) {
		s.Take(qwettysRate, Request{ID: id + 1, Now: start, Timeout: 30 * second})
		if o != nil {
			end := *o
			end.ID = id + 1
			s.Done(qwettysRate, end)
		}
	}
	return s
}

func TestWhenASlotIsFree(t *testing.T) {
	answered := &Outcome{Now: start, Answered: true}
	for name, c := range map[string]struct {
		state *State
		ask   Request
		want  time.Duration
	}{
		"the last slot":                     {used(59, answered), Request{Now: start}, 0},
		"one more":                          {used(60, answered), Request{Now: at(10 * second)}, 50 * second},
		"a window later":                    {used(60, answered), Request{Now: at(minute)}, 0},
		"the window runs from the reply":    {used(60, &Outcome{Now: at(5 * second), Answered: true}), Request{Now: at(minute)}, 5 * second},
		"a request without a reply":         {used(60, &Outcome{Now: start}), Request{Now: at(minute)}, second},
		"slots that were not used":          {used(60, &Outcome{Now: start, Unused: true}), Request{Now: start}, 0},
		"all are in flight":                 {used(60, nil), Request{Now: at(10 * second)}, minute},
		"their holder died":                 {used(60, nil), Request{Now: at(80 * second)}, 10 * second},
		"a repeated request has its slot":   {used(60, nil), Request{ID: 7, Now: start}, 0},
		"a walk bursts":                     {used(49, answered), Request{Now: start, Walk: true}, 0},
		"a walk leaves the last ten":        {used(50, answered), Request{Now: start, Walk: true}, 50 * second},
		"it takes them as more come free":   {used(50, answered), Request{Now: at(50 * second), Walk: true}, 0},
		"low priority never bursts":         {used(1, answered), Request{Now: at(second / 4), Walk: true, LowPriority: true}, 3 * second / 4},
		"but an unused slot does not count": {used(1, &Outcome{Unused: true}), Request{Now: start, Walk: true, LowPriority: true}, 0},
	} {
		if got := c.state.Take(qwettysRate, c.ask); got != (Grant{Wait: c.want}) {
			t.Errorf("%s: got %+v, want a wait of %v", name, got, c.want)
		}
	}
}

func TestTheForecastForACallerInLine(t *testing.T) {
	for ahead, want := range map[int]time.Duration{0: 0, 19: 0, 20: 50 * second, 60: minute, 80: 110 * second} {
		if got := used(40, &Outcome{Now: start, Answered: true}).waitBehind(qwettysRate, at(10*second), ahead); got != want {
			t.Errorf("behind %d: got %v, want %v", ahead, got, want)
		}
	}
}

// refusal is a 429 that comes so long after the start.
func refusal(after, hint time.Duration, limit int) Outcome {
	return Outcome{Now: at(after), Answered: true, Refused: true, RetryAfter: hint, Limit: limit}
}

func after(rate Rate, refusals []Outcome) *State {
	s := &State{}
	for _, o := range refusals {
		s.Done(rate, o)
	}
	return s
}

func TestThePauseAfterA429(t *testing.T) {
	const day = 24 * time.Hour
	for name, c := range map[string]struct {
		refusals     []Outcome
		now, maxWait time.Duration
		want         Grant
	}{
		"no hint":                    {[]Outcome{refusal(0, 0, 0)}, 0, minute, Grant{}},
		"a hint":                     {[]Outcome{refusal(0, 42*second, 0)}, 2 * second, minute, Grant{40*second + second/2, 40 * second}},
		"its margin":                 {[]Outcome{refusal(0, 42*second, 0)}, 42 * second, minute, Grant{Wait: second / 2}},
		"after it":                   {[]Outcome{refusal(0, 42*second, 0)}, 43 * second, minute, Grant{}},
		"a shorter hint ends none":   {[]Outcome{refusal(0, 42*second, 0), refusal(second, second, 0)}, 12 * second, minute, Grant{30*second + second/2, 30 * second}},
		"a longer one extends it":    {[]Outcome{refusal(0, 5*second, 0), refusal(second, 20*second, 0)}, 11 * second, minute, Grant{10*second + second/2, 10 * second}},
		"a day, for who will wait":   {[]Outcome{refusal(0, day, 0)}, time.Hour, day, Grant{23*time.Hour + second/2, 23 * time.Hour}},
		"the others ask again later": {[]Outcome{refusal(0, day, 0)}, minute, minute, Grant{}},
	} {
		for _, rate := range []Rate{qwettysRate, {Per: minute}} { // also without a limit
			if got := after(rate, c.refusals).Take(rate, Request{Now: at(c.now), MaxWait: c.maxWait}); got != c.want {
				t.Errorf("%s, with a limit of %d: got %+v, want %+v", name, rate.N, got, c.want)
			}
		}
	}
}

func TestWhatA429TeachesAboutTheLimit(t *testing.T) {
	var many []Outcome
	for i := range 20 {
		many = append(many, refusal(time.Duration(i)*2*second, second, 60))
	}
	ours, lower := refusal(0, 10*second, 60), refusal(0, 10*second, 30)
	for name, c := range map[string]struct {
		rate     Rate
		refusals []Outcome
		now      time.Duration
		want     int
	}{
		"no limit is reported":           {qwettysRate, []Outcome{refusal(0, 10*second, 0)}, 0, 60},
		"a higher one":                   {qwettysRate, []Outcome{refusal(0, 10*second, 1000)}, 0, 60},
		"our own":                        {qwettysRate, []Outcome{ours}, 0, 45},
		"twice in one pause":             {qwettysRate, []Outcome{ours, refusal(second, 9*second, 60)}, second, 45},
		"again after it":                 {qwettysRate, []Outcome{ours, refusal(20*second, second, 60)}, 20 * second, 33},
		"never below a quarter":          {qwettysRate, many, 40 * second, 15},
		"a slot for each clean minute":   {qwettysRate, []Outcome{ours}, 3*minute + 10*second, 48},
		"never above the limit":          {qwettysRate, []Outcome{ours}, time.Hour, 60},
		"a lower one":                    {qwettysRate, []Outcome{lower}, 4 * minute, 30},
		"it is tried again":              {qwettysRate, []Outcome{lower}, 5 * minute, 31},
		"and left quickly":               {qwettysRate, []Outcome{lower}, 8 * minute, 38},
		"a year later":                   {qwettysRate, []Outcome{lower}, 365 * 24 * time.Hour, 60},
		"a short hint may be per second": {qwettysRate, []Outcome{refusal(0, second, 5)}, 0, 60},
		"our window is an hour":          {Rate{1000, time.Hour}, []Outcome{refusal(0, 10*second, 60)}, 0, 1000},
	} {
		s := after(c.rate, c.refusals)
		if got := min(s.share(c.rate, at(c.now)), s.ceiling(c.rate, at(c.now))); got != c.want {
			t.Errorf("%s: got a limit of %d, want %d", name, got, c.want)
		}
	}
}

func TestACutAfterTheLimitHasChanged(t *testing.T) {
	raised := Rate{600, minute}
	cut := func() *State { return after(qwettysRate, []Outcome{refusal(0, 10*second, 60)}) }
	cutAgain := cut()
	cutAgain.Done(raised, refusal(20*second, 10*second, 600))
	for name, c := range map[string]struct {
		state *State
		rate  Rate
		want  int
	}{
		"the same limit":              {cut(), qwettysRate, 45},
		"a higher one":                {cut(), raised, 600},
		"a lower one":                 {cut(), Rate{50, minute}, 45},
		"one below the cut":           {cut(), Rate{30, minute}, 30},
		"a 429 that made no cut":      {after(qwettysRate, []Outcome{refusal(0, 10*second, 0)}), raised, 600},
		"a cut of the higher one":     {cutAgain, raised, 450},
		"a replica that is not aware": {cutAgain, qwettysRate, 60},
		"a state without CutFrom":     {&State{Share: 45, CleanFrom: at(10 * second)}, raised, 45},
	} {
		if got := c.state.share(c.rate, at(30*second)); got != c.want {
			t.Errorf("%s: got a limit of %d, want %d", name, got, c.want)
		}
	}
}

func TestWhoGetsTheOneFreeSlot(t *testing.T) {
	rate := Rate{1, minute}
	waits := at(minute)
	for name, c := range map[string]struct {
		tickets []Ticket
		ask     Request
		granted bool
	}{
		"nobody waits":                {nil, Request{Client: 1}, true},
		"another was refused earlier": {[]Ticket{{Client: 2, Lapses: waits}}, Request{Client: 1}, false},
		"the older ticket":            {[]Ticket{{Client: 1, Lapses: waits}, {Client: 2, Lapses: waits}}, Request{Client: 1}, true},
		"the younger ticket":          {[]Ticket{{Client: 2, Lapses: waits}, {Client: 1, Lapses: waits}}, Request{Client: 1}, false},
		"the other has gone":          {[]Ticket{{Client: 2, Lapses: start}}, Request{Client: 1}, true},
		"the other is a campaign":     {[]Ticket{{Client: 2, Priority: Low, Lapses: waits, Passed: 4}}, Request{Client: 1}, true},
		"that is owed a slot":         {[]Ticket{{Client: 2, Priority: Low, Lapses: waits, Passed: 5}}, Request{Client: 1}, false},
		"a walk behind a later call":  {[]Ticket{{Client: 1, Priority: Crawl, Lapses: waits}, {Client: 2, Lapses: waits}}, Request{Client: 1, Walk: true}, false},
	} {
		s := State{Tickets: c.tickets}
		c.ask.Now = start
		granted := s.Take(rate, c.ask).Wait == 0
		if hasTicket := s.placeOf(c.ask).index >= 0; granted != c.granted || hasTicket == granted {
			t.Errorf("%s: got a slot %t and a ticket %t, want %t and %t", name, granted, hasTicket, c.granted, !c.granted)
		}
	}
}
