package throttle

import (
	"slices"
	"testing"
	"time"
)

const (
	second = time.Second
	minute = time.Minute
)

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func at(d time.Duration) time.Time { return start.Add(d) }

// wantBetween draws often, because the waits have jitter.
func wantBetween(t *testing.T, draw func() time.Duration, least, most time.Duration) {
	t.Helper()
	var waits []time.Duration
	for range 200 {
		waits = append(waits, draw())
	}
	shortest, longest := slices.Min(waits), slices.Max(waits)
	if shortest < least || longest > most || least < most && shortest == longest {
		t.Errorf("got waits from %v to %v, want them spread between %v and %v", shortest, longest, least, most)
	}
}

func TestBackoffDoublesUpToItsLimit(t *testing.T) {
	for attempt, want := range map[int]time.Duration{1: second / 2, 2: second, 4: 4 * second, 5: 8 * second, 6: 8 * second, 64: 8 * second, 1000: 8 * second} {
		wantBetween(t, func() time.Duration { return Backoff(second/2, 8*second, attempt) }, want, want+want/4)
	}
}

func TestARetryWakesBeforeThePauseEnds(t *testing.T) {
	for hint, latest := range map[time.Duration]time.Duration{0: 0, second: 1250 * time.Millisecond, minute: minute + second/2} {
		wantBetween(t, func() time.Duration { return AfterHint(hint) }, hint, latest)
	}
}

func TestTheOrderOfTheLanes(t *testing.T) {
	for name, c := range map[string]struct {
		waiting [priorityCount]bool
		want    string
	}{
		"nobody":                {want: ""},
		"only low":              {[priorityCount]bool{Low: true}, "llllllllllllll"},
		"direct and a walk":     {[priorityCount]bool{Direct: true, Crawl: true}, "dddddwdddddwdd"},
		"a walk and a campaign": {[priorityCount]bool{Crawl: true, Low: true}, "wwwwwlwwwwwlww"},
		"all three":             {[priorityCount]bool{true, true, true}, "dddddwlddddwld"},
	} {
		var passed passedOver
		got := ""
		for range 14 {
			if priority, ok := passed.next(c.waiting); ok {
				passed.grant(priority)
				got += string("dwl"[priority])
			}
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestTheReserveBeforeADeadline(t *testing.T) {
	for left, want := range map[time.Duration]time.Duration{second: second / 2, 4 * second: 2 * second, time.Hour: 2 * second} {
		if got := reserve(left); got != want {
			t.Errorf("with %v left: got %v, want %v", left, got, want)
		}
	}
}
