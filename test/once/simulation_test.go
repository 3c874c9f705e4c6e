package once

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"text/tabwriter"
	"time"

	"github.com/qwetty-go/qwetty"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of the simulation")
	seeds     = flag.Uint64("seeds", 1, "how many seeds to simulate")
	messages  = flag.Int("messages", 4000, "the messages in the simulation with every fault")
)

var everyFault = faults{
	failedSend: 0.15, refusedSend: 0.03, failedRead: 0.05, outage: true, wrongClocks: true,
	ledgerError: 0.01, freeze: 0.001, crash: 0.004, shortDeadline: 0.15,
	repeatAtOnce: 0.05, repeatLater: 0.05, abandon: 0.03,
	alteredText: 0.02, agentWrites: 0.04, customerWrites: 0.3, customerQuotes: 0.01,
	failedStatus: 0.01, proxyRefusal: 0.01,
}

func TestEveryFault(t *testing.T) {
	forEachSeed(t, func(t *testing.T, seed uint64) {
		once := simulate(t, seed, *messages, everyFault, sendOnce)
		// The controls take no steps at the ledger, so they meet fewer crashes.
		plain := simulate(t, seed, *messages, everyFault, send)
		repeating := simulate(t, seed, *messages, everyFault, atLeastOnce)
		t.Log(table(once, plain, repeating))

		once.wantPromise(t)
		wantFewUnknown(t, once)
		// The controls show that the faults are hard enough, and that the checks see them.
		if len(plain.found[twice]) == 0 || len(plain.found[missing]) == 0 || len(repeating.found[twice]) == 0 {
			t.Error("a control did not fail: want duplicates and missing messages from Send, and duplicates from WithAtLeastOnce")
		}
	})
}

var oddServers = map[string]server{
	"rows 7 s behind Date":      {rowSkew: -7 * time.Second},
	"rows 3 minutes ahead":      {rowSkew: 3 * time.Minute, unrendered: true},
	"local time labelled Z":     {rowSkew: 7 * time.Hour},
	"rows 15 hours behind":      {rowSkew: -15 * time.Hour},
	"no Date":                   {noDate: true},
	"a clock that jumps":        {jumps: true},
	"a cache, and no rendering": {cache: true, unrendered: true},
}

// A wrong clock that Date does not show, together with an altered text, is two faults at
// once. The docs exclude that, so those servers alter no text.
func TestEveryFaultOnOddServers(t *testing.T) {
	if testing.Short() {
		t.Skip("a long run")
	}
	t.Parallel()
	forEachSeed(t, func(t *testing.T, seed uint64) {
		var results []result
		for name, s := range oddServers {
			f := everyFault
			f.server = s
			if !s.cache {
				f.alteredText = 0
			}
			r := simulate(t, seed, *messages/3, f, sendOnce)
			r.method.name = name
			r.wantPromise(t)
			results = append(results, r)
		}
		t.Log(table(results...))
		wantFewUnknown(t, results...)
	})
}

// Faults that meet each other are rare at the rates of everyFault.
func TestFrequentFaults(t *testing.T) {
	f := faults{
		failedSend: 0.4, refusedSend: 0.1, failedRead: 0.15, wrongClocks: true,
		ledgerError: 0.05, freeze: 0.01, crash: 0.005, shortDeadline: 0.3,
		repeatAtOnce: 0.5, repeatLater: 0.3, abandon: 0.2,
		alteredText: 0.1, agentWrites: 0.1, customerWrites: 0.5, customerQuotes: 0.1, datedAhead: 0.3,
	}
	forEachSeed(t, func(t *testing.T, seed uint64) {
		r := simulate(t, seed, 300, f, sendOnce)
		t.Log(table(r))
		r.wantPromise(t)
		if got := len(r.found[unknown]); got*5 >= len(r.jobs) {
			t.Errorf("%d of %d messages are unknown for good, want under 20%%", got, len(r.jobs))
		}
	})
}

// The two tests of cost have clocks that agree. A process whose clock is ahead may
// read the chat while the sender is still at work.
func TestHealthySendIsOneRequest(t *testing.T) {
	forEachSeed(t, func(t *testing.T, seed uint64) {
		r := simulate(t, seed, 300, faults{repeatAtOnce: 0.2, repeatLater: 0.2, agentWrites: 0.3, customerWrites: 0.3}, sendOnce)
		r.wantPromise(t)
		r.wantNone(t, missing, unknown)
		if r.counts.requests != len(r.jobs) {
			t.Errorf("%d messages took %d requests, want one each", len(r.jobs), r.counts.requests)
		}
	})
}

func TestDoubtfulAttemptCostsAtMostThreeReads(t *testing.T) {
	forEachSeed(t, func(t *testing.T, seed uint64) {
		r := simulate(t, seed, 300, faults{failedSend: 0.3, repeatLater: 0.2, customerWrites: 0.3}, sendOnce)
		t.Log(table(r))
		r.wantPromise(t)
		r.wantNone(t, missing, unknown)
		if r.doubtful == 0 || r.counts.reads > 3*r.doubtful || r.counts.mostLooks > 3 {
			t.Errorf("%d doubtful attempts took %d reads, and one took %d, want at most 3 each", r.doubtful, r.counts.reads, r.counts.mostLooks)
		}
	})
}

func forEachSeed(t *testing.T, test func(*testing.T, uint64)) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			test(t, seed)
		})
	}
}

// A finding is something that can be wrong with a job.
type finding string

const (
	twice            finding = "sent twice"
	falseSent        finding = `false "sent"`
	falseNotSent     finding = `false "not sent"`
	neverEnds        finding = "never ends"
	givenUp          finding = "given up without a refusal"
	sentAfterUnknown finding = "sent after unknown for good"
	unknown          finding = "unknown for good"
	missing          finding = "never arrived"
)

type result struct {
	*world
	found    map[finding][]*job
	doubtful int // attempts
}

func simulate(t *testing.T, seed uint64, jobs int, f faults, m method) result {
	r := result{found: map[finding][]*job{}}
	synctest.Test(t, func(*testing.T) {
		r.world = newWorld(seed, jobs, f, m)
		r.run()
	})
	for _, j := range r.jobs {
		for name := range judge(j, m) {
			r.found[name] = append(r.found[name], j)
		}
		for _, p := range j.posts {
			if p.doubtful {
				r.doubtful++
			}
		}
	}
	return r
}

// judge compares what the calls of j reported with what the server did.
func judge(j *job, m method) map[finding]bool {
	found := map[finding]bool{}
	mark := func(name finding, is bool) {
		if is {
			found[name] = true
		}
	}
	refused := false
	for _, c := range j.calls {
		switch {
		case !c.reported:
		case c.err == nil:
			mark(falseSent, !slices.Contains(j.copies, c.message.ID) || strings.TrimSuffix(c.message.ChatID, secondChat) != j.chat)
		case m.retry(c.err):
			// It may know nothing of other calls, but must admit its own doubtful attempt.
			ownLands := slices.ContainsFunc(j.posts, func(p post) bool { return p.lands && p.call == c })
			mark(falseNotSent, ownLands && !errors.Is(c.err, qwetty.ErrOutcomeUnknown))
		case errors.Is(c.err, qwetty.ErrOutcomeUnknown):
			mark(unknown, true)
			mark(sentAfterUnknown, slices.ContainsFunc(j.posts, func(p post) bool { return p.left.After(c.ended) }))
		default:
			refused = true
			mark(givenUp, !errors.Is(c.err, qwetty.ErrValidation) && !errors.Is(c.err, qwetty.ErrSendFailed))
			mark(falseNotSent, landedBefore(c))
		}
	}
	mark(twice, len(j.copies) > 1)
	mark(neverEnds, j.stuck)
	mark(missing, len(j.copies) == 0 && !refused && !j.abandoned)
	return found
}

// landedBefore reports whether the job had a POST that lands by the time of c's
// last step. A later one is no fault, because a refusal frees the key.
func landedBefore(c *call) bool {
	last := c.began
	for _, p := range c.job.posts {
		if p.call == c {
			last = p.left
		}
	}
	return slices.ContainsFunc(c.job.posts, func(p post) bool { return p.lands && !p.left.After(last) })
}

// wantPromise allows a message to be missing only if it was reported as unknown.
// Any other end of its job is one of these findings.
func (r result) wantPromise(t *testing.T) {
	t.Helper()
	r.wantNone(t, twice, falseSent, falseNotSent, neverEnds, givenUp, sentAfterUnknown)
}

func wantFewUnknown(t *testing.T, results ...result) {
	t.Helper()
	got, of := 0, 0
	for _, r := range results {
		got, of = got+len(r.found[unknown]), of+len(r.jobs)
	}
	if got*100 >= of {
		t.Errorf("%d of %d messages are unknown for good, want under 1%%", got, of)
	}
}

func (r result) wantNone(t *testing.T, names ...finding) {
	t.Helper()
	for _, name := range names {
		if jobs := r.found[name]; len(jobs) > 0 {
			t.Errorf("%s: %d jobs, want none. The first is %s, in this chat:\n%s", name, len(jobs), jobs[0].key, r.historyOf(jobs[0]))
		}
	}
}

func table(results ...result) string {
	var text strings.Builder
	out := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprint(out, "\n\tmessages\tsent twice\tnever arrived\tunknown for good\trequests\treads\tdoubtful attempts\tcrashes\tledger errors\n")
	for _, r := range results {
		fmt.Fprintf(out, "%s\t%d\t%d\t%d\t%d\t%d\t%d\t%d\t%d\t%d\n", r.method.name, len(r.jobs),
			len(r.found[twice]), len(r.found[missing]), len(r.found[unknown]),
			r.counts.requests, r.counts.reads, r.doubtful, r.counts.crashes, r.counts.ledgerErrors)
	}
	out.Flush()
	return text.String()
}
