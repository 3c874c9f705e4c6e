package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
)

// A failure is how a broken server answers.
type failure struct {
	status int // 0 never answers
	body   string
}

var (
	internalError = failure{500, `{"success":false}`}
	failures      = []failure{internalError, {502, "<html>"}, {503, `{"success":false}`}, {503, "<html>"}, {404, "<html>"}, {}}
)

// breakServer fails the requests that isBroken picks, and returns the count of all requests.
func (f *fleet) breakServer(how failure, isBroken func(*http.Request) bool) *atomic.Int64 {
	var requests atomic.Int64
	f.transport = testkit.Transport(func(r *http.Request) (*http.Response, error) {
		requests.Add(1)
		switch {
		case !isBroken(r):
			return f.Transport().RoundTrip(r)
		case how.status == 0:
			<-r.Context().Done()
			return nil, r.Context().Err()
		default:
			header := http.Header{"Retry-After": {"1"}}
			if how.status != http.StatusServiceUnavailable || how.body == "<html>" {
				header = http.Header{}
			}
			return &http.Response{StatusCode: how.status, Header: header, Body: io.NopCloser(strings.NewReader(how.body))}, nil
		}
	})
	return &requests
}

func aboutMessages(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/messages") }

func (f *fleet) during(from, to time.Duration) func(*http.Request) bool {
	return func(*http.Request) bool { return time.Since(f.began) >= from && time.Since(f.began) < to }
}

// stuckJob returns the requests of one job in 6 hours.
func stuckJob(t *testing.T, replicas int, how failure, isBroken func(*http.Request) bool) int {
	f := newFleet(t, 100, true)
	requests := f.breakServer(how, isBroken)
	f.addNotices(1, 100, live)
	defer f.start(replicas, 20, 4*time.Minute)()
	time.Sleep(6 * time.Hour)
	return int(requests.Load())
}

// A readOnlyLedger refuses every write for a time.
type readOnlyLedger struct {
	qwetty.Ledger
	until time.Time
}

func (l readOnlyLedger) Swap(ctx context.Context, key string, old, next []byte, keep time.Duration) (bool, error) {
	if time.Now().Before(l.until) {
		return false, errors.New("the database is read-only")
	}
	return l.Ledger.Swap(ctx, key, old, next, keep)
}

func readOnlyHour(t *testing.T, jobs, replicas int) int {
	f := newFleet(t, 300, true)
	f.ledger = readOnlyLedger{f.ledger, time.Now().Add(time.Hour)}
	f.options = []qwetty.Option{qwetty.WithLogger(slog.New(slog.DiscardHandler))}
	f.addNotices(jobs, 300, live)
	defer f.start(replicas, 20, 4*time.Minute)()
	time.Sleep(time.Hour - time.Second)
	requests := len(f.Requests())
	f.waitFor(jobs, time.Hour)
	f.wantEachOnce(jobs)
	return requests
}

// afterOutage returns the seconds from the end of an outage of 40 minutes to that of the last of 30 jobs.
func afterOutage(t *testing.T, replicas int, how failure) int {
	f := newFleet(t, 100, true)
	f.breakServer(how, f.during(0, 40*time.Minute))
	f.addNotices(30, 100, live)
	defer f.start(replicas, 20, 4*time.Minute)()
	f.waitFor(30, 2*time.Hour)
	f.wantEachOnce(30)
	return int((time.Since(f.began) - 40*time.Minute).Seconds())
}

// budgetInOutage returns what an hour's outage takes from a campaign's budget.
func budgetInOutage(t *testing.T, replicas int, how failure, beginsAt time.Duration) int {
	f := newFleet(t, 600, true)
	f.breakServer(how, f.during(beginsAt, beginsAt+time.Hour))
	f.options = []qwetty.Option{qwetty.WithLowPriorityBudget(4000)}
	f.addNotices(600, 600, templateOnly, qwetty.WithLowPriority())
	defer f.start(replicas, 20, 4*time.Minute)()
	left := func() int {
		n, err := f.newReplica().LowPriorityBudgetLeft(t.Context())
		if err != nil {
			t.Error(err)
		}
		return n
	}
	time.Sleep(beginsAt)
	before := left()
	time.Sleep(time.Hour)
	spent := before - left()
	f.waitFor(600, time.Hour)
	f.wantEachOnce(600)
	return spent
}

func TestRetriesTable(t *testing.T) {
	kinds := failures
	if testing.Short() {
		kinds = failures[:1]
	}
	each := func(measure func(*testing.T, failure) int) (cases []func(*testing.T) int) {
		for _, how := range kinds {
			cases = append(cases, func(t *testing.T) int { return measure(t, how) })
		}
		return cases
	}
	stuck := func(replicas int, isBroken func(*http.Request) bool) []func(*testing.T) int {
		return each(func(t *testing.T, how failure) int { return stuckJob(t, replicas, how, isBroken) })
	}
	readOnly := func(jobs, replicas int) []func(*testing.T) int {
		return []func(*testing.T) int{func(t *testing.T) int { return readOnlyHour(t, jobs, replicas) }}
	}
	outage := func(replicas int) []func(*testing.T) int {
		return each(func(t *testing.T, how failure) int { return afterOutage(t, replicas, how) })
	}
	budget := func(replicas int) []func(*testing.T) int {
		return slices.Concat(
			each(func(t *testing.T, how failure) int { return budgetInOutage(t, replicas, how, 0) }),
			each(func(t *testing.T, how failure) int { return budgetInOutage(t, replicas, how, 3*time.Minute) }))
	}
	out := table(t, "Case\tLeast\tMost\tGoal")
	for _, c := range []struct {
		name    string
		cases   []func(*testing.T) int
		goal    int
		isQuick bool
	}{
		{"Requests in 6 hours of a job whose chat's messages fail", stuck(1, aboutMessages), 599, true},
		{"The same; its sends fail", stuck(1, func(r *http.Request) bool { return r.Method == http.MethodPost }), 599, false},
		{"The same; everything fails", stuck(1, func(*http.Request) bool { return true }), 599, false},
		{"The same; the messages fail, on 3 replicas", stuck(3, aboutMessages), 599, false},
		{"Requests of one job in an hour with a read-only ledger", readOnly(1, 1), 99, true},
		{"The same; 300 jobs", readOnly(300, 1), 99, false},
		{"The same; 300 jobs on 3 replicas", readOnly(300, 3), 99, false},
		{"Seconds from the end of a 40-minute outage to that of 30 jobs", outage(1), 360, true},
		{"The same, on 3 replicas", outage(3), 360, false},
		{"Requests of a campaign in an hour's outage", budget(1), 299, false},
		{"The same, on 3 replicas", budget(3), 499, false},
	} {
		if testing.Short() && !c.isQuick {
			continue
		}
		var results []int
		for _, measure := range c.cases {
			synctest.Test(t, func(t *testing.T) { results = append(results, measure(t)) })
		}
		fmt.Fprintf(out, "%s\t%d\t%d\t%d\n", c.name, slices.Min(results), slices.Max(results), c.goal)
		if slices.Max(results) > c.goal {
			t.Errorf("%s: %v, want at most %d", c.name, results, c.goal)
		}
	}
}

func TestBrokenChatsDoNotSlowAHealthyCampaign(t *testing.T) {
	took := map[int]time.Duration{}
	for _, broken := range []int{0, 5} {
		synctest.Test(t, func(t *testing.T) {
			f := newFleet(t, 105, true)
			f.breakServer(internalError, func(r *http.Request) bool {
				return aboutMessages(r) && r.URL.Path < fmt.Sprintf("/api/v1/chats/chat_%06d", broken+1)
			})
			f.addNotices(105, 105, live, qwetty.WithLowPriority())
			defer f.start(1, 20, 4*time.Minute)()
			f.waitFor(100, time.Hour)
			took[broken] = time.Since(f.began)
			if ended := len(f.endedJobs()); broken > 0 && ended != 100 {
				t.Errorf("%d jobs ended, want the 100 healthy ones", ended)
			}
		})
	}
	if took[5] > took[0]*17/10 {
		t.Errorf("100 jobs took %v beside 5 broken ones, and %v alone", took[5], took[0])
	}
	t.Log(took)
}
