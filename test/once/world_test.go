package once

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/qwetty-go/qwetty"
)

const (
	settleTime = 2 * time.Minute // the client's default
	// A job becomes due every jobInterval on average, and a chat gets jobsPerChat.
	jobInterval = 3 * time.Second
	jobsPerChat = 10
	outageTime  = 10 * time.Minute
)

// faults holds the chance of each fault.
type faults struct {
	// For each POST. A POST that fails leaves the client in doubt.
	failedSend, refusedSend float64
	// For each GET.
	failedRead float64
	// For each operation on the ledger.
	ledgerError, freeze float64
	// Before and after each request and each operation on the ledger.
	crash float64
	// For each call: its context ends after a few seconds.
	shortDeadline float64
	// For each job.
	repeatAtOnce, repeatLater, abandon, alteredText, agentWrites, customerWrites, customerQuotes float64
	// For each message that is stored at once: a server whose clock is up to 3 s ahead dates it.
	datedAhead float64

	// For each message that is stored: it has the status FAILED, and reaches nobody.
	failedStatus float64
	// For each GET: a proxy answers 403 or 404.
	proxyRefusal float64

	outage bool
	// wrongClocks lets the clocks of the processes differ by almost the 10 s that the docs allow.
	wrongClocks bool
	server
}

// A server has the faults that last for a whole run.
type server struct {
	// rowSkew is how far the dates of messages are ahead of the Date header.
	rowSkew time.Duration
	// Without Date, nothing shows that the server's clock is minutes off.
	noDate bool
	// jumps sets the server's clock an hour forward, every hour.
	jumps bool
	// unrendered stores a template without its values.
	unrendered bool
	// searchesNumbers is for Notify.
	searchesNumbers bool
	// cache keeps replies by their URL for ten minutes, as nginx does: it ignores no-cache, and sends no Age.
	cache bool
}

// A job is one message that a customer should get once.
type job struct {
	key, chat string
	params    qwetty.MessageSendParams
	due       time.Duration
	// altered means that the server stores another text than it was given.
	altered bool
	// abandoned means that the queue never retries it.
	abandoned bool

	// What happened, guarded by the world's mutex.
	posts  []post
	copies []string // the ids of the messages that it made
	calls  []*call
	stuck  bool
}

// A post is a POST that has left its process.
type post struct {
	call *call
	left time.Time
	// lands means that it is stored, now or later.
	lands, doubtful bool
}

// A call is one run of a job. Its context carries it to the server and the ledger.
type call struct {
	job          *job
	process      *process
	began, ended time.Time
	// reported is false if the process crashed first.
	reported bool
	message  *qwetty.Message
	err      error
}

type callKey struct{}

func callOf(ctx context.Context) *call { return ctx.Value(callKey{}).(*call) }

// A world is one run of the simulation. The seed fixes the jobs. The faults also
// depend on the order of goroutines and on the client's jitter, so a failure
// prints the history of its chat.
type world struct {
	faults
	method  method
	inbox   *inbox
	ledger  qwetty.Ledger
	jobs    []*job
	start   time.Time
	skew    time.Duration // of the server's clock
	running sync.WaitGroup

	mu        sync.Mutex
	rng       *rand.Rand
	processes [6]*process
	history   map[string][]event     // by chat
	looks     map[string]int         // by chat: the reads since its last POST
	cached    map[string]cachedReply // by URL
	customers map[string]*customer   // by the chat that their jobs name; nil unless the method goes by phone
	counts    counts
}

type counts struct{ requests, reads, mostLooks, crashes, ledgerErrors, lateTexts int }

func newWorld(seed uint64, jobs int, f faults, m method) *world {
	w := &world{
		faults: f, method: m, inbox: newInbox(), ledger: qwetty.NewMemoryLedger(), start: time.Now(),
		rng: rand.New(rand.NewPCG(seed, 0)), history: map[string][]event{}, looks: map[string]int{}, cached: map[string]cachedReply{},
	}
	w.skew = w.between(2*time.Minute, 9*time.Minute)
	if seed%2 == 0 {
		w.skew = -w.skew
	}
	for len(w.jobs) < jobs {
		w.addBurst(jobs)
	}
	w.jobs = w.jobs[:jobs]
	if m.name == notify.name {
		w.addCustomers()
	}
	return w
}

// addBurst adds jobs for one chat that are due within a few seconds. They often
// have the same text, or a variable that is part of another's.
func (w *world) addBurst(total int) {
	chat := fmt.Sprint("chat", w.pick(total/jobsPerChat))
	due := w.between(0, time.Duration(total)*jobInterval)
	size := []int{1, 1, 1, 1, 1, 2, 2, 4}[w.pick(8)]
	kind := w.pick(5)
	for i := range size {
		j := &job{
			key: fmt.Sprint("job", len(w.jobs)), chat: chat, due: due + w.between(0, 3*time.Second),
			altered: w.chance(w.alteredText), abandoned: w.chance(w.abandon),
		}
		switch kind {
		case 0:
			j.params.Content = "Thank you for your order."
		case 1:
			j.params.TemplateID = "shipped"
			j.params.Variables = map[string]string{"name": "Sari", "order": "1234"[:size-i]}
		case 2:
			j.params.TemplateID = "plain"
		default:
			j.params.Content = fmt.Sprintf(" Invoice  %d:\nhttps://shop.example/pay\n", len(w.jobs))
		}
		w.jobs = append(w.jobs, j)
	}
}

func (w *world) pick(n int) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.rng.IntN(n)
}

func (w *world) chance(p float64) bool { return float64(w.pick(1e6)) < p*1e6 }

func (w *world) between(low, high time.Duration) time.Duration {
	return low + time.Duration(w.pick(int((high-low)/time.Millisecond)))*time.Millisecond
}

func (w *world) locked(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

// after runs f later. The run does not end before that.
func (w *world) after(d time.Duration, f func()) {
	w.running.Add(1)
	time.AfterFunc(d, func() {
		defer w.running.Done()
		f()
	})
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// An event is a line of a chat's history. It is formatted only for a failure.
type event struct {
	at     time.Duration
	call   *call // nil for an agent or a customer
	format string
	args   []any
}

func (w *world) note(c *call, format string, args ...any) { w.noteIn(c.job.chat, c, format, args...) }

func (w *world) noteIn(chat string, c *call, format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.history[chat] = append(w.history[chat], event{time.Since(w.start), c, format, args})
}

// historyOf returns what happened in j's chat from shortly before j was due.
func (w *world) historyOf(j *job) string {
	var lines []string
	for _, e := range w.history[j.chat] {
		if e.at < j.due-5*time.Minute || len(lines) == 200 {
			continue
		}
		who := "someone"
		if e.call != nil {
			who = fmt.Sprintf("%s in process %d", e.call.job.key, e.call.process.id)
		}
		lines = append(lines, fmt.Sprintf("%9.3f %s: %s", e.at.Seconds(), who, fmt.Sprintf(e.format, e.args...)))
	}
	return strings.Join(lines, "\n")
}
