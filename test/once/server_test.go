package once

import (
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"
)

// A fate is what becomes of a POST.
type fate struct {
	name     string
	stored   landing
	status   int // 0 if the connection breaks
	delay    time.Duration
	definite bool // the client can know what happened
}

type landing int

const (
	never landing = iota
	atOnce
	late // after the attempt has ended, and within the settle time
)

var (
	success     = fate{name: "201", stored: atOnce, status: 201, definite: true}
	inOutage    = fate{name: "503 in the outage", status: 503}
	lostRequest = fate{name: "lost request"}
	lostReply   = fate{name: "lost reply", stored: atOnce}

	failures = []fate{
		lostRequest,
		lostReply,
		{name: "no reply, stored", stored: atOnce, delay: time.Hour},
		{name: "no reply, lands late", stored: late, delay: time.Hour},
		{name: "bare 503", status: 503},
		{name: "bare 503, stored", stored: atOnce, status: 503},
		{name: "504", status: 504, delay: 20 * time.Second},
		{name: "504, lands late", stored: late, status: 504, delay: 20 * time.Second},
		{name: "502, lands late", stored: late, status: 502},
		{name: "200 with no body, stored", stored: atOnce, status: 200},
	}
	refusals = []fate{
		{name: "422", status: 422, definite: true},
		{name: "429", status: 429, definite: true},
		{name: "503 with Retry-After", status: 503, definite: true},
	}
)

// serverTime is the time in the Date header.
func (w *world) serverTime() time.Time {
	now := time.Now().Add(w.skew)
	if w.jumps {
		now = now.Add(time.Since(w.start).Truncate(time.Hour))
	}
	return now
}

func (w *world) rowTime() time.Time { return w.serverTime().Add(w.rowSkew) }

func (w *world) isDown() bool {
	since := time.Since(w.start) - time.Duration(len(w.jobs))*jobInterval/2
	return w.outage && since >= 0 && since < outageTime
}

func (w *world) latency() time.Duration { return w.between(20*time.Millisecond, 400*time.Millisecond) }

// RoundTrip is the network and the server.
func (w *world) RoundTrip(r *http.Request) (*http.Response, error) {
	c := callOf(r.Context())
	if err := w.step(c); err != nil {
		return nil, err
	}
	w.locked(func() { w.counts.requests++ })
	serve := w.serveRead
	if r.Method == http.MethodPost {
		serve = w.serveSend
	}
	reply := httptest.NewRecorder()
	if err := serve(reply, r, c); err != nil {
		return nil, err
	}
	if err := sleep(r.Context(), w.latency()); err != nil {
		return nil, err
	}
	if err := w.step(c); err != nil {
		return nil, err
	}
	return reply.Result(), nil
}

func (w *world) setDate(reply http.ResponseWriter) {
	if !w.noDate {
		reply.Header().Set("Date", w.serverTime().UTC().Format(http.TimeFormat))
	}
}

type cachedReply struct {
	body []byte
	at   time.Time
}

func (w *world) listThroughCache(reply http.ResponseWriter, r *http.Request, chat string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	cached := w.cached[r.URL.String()]
	if !w.cache || time.Since(cached.at) > 10*time.Minute {
		fresh := httptest.NewRecorder()
		w.inbox.list(fresh, r, chat)
		cached = cachedReply{body: fresh.Body.Bytes(), at: time.Now()}
	}
	if w.cache {
		w.cached[r.URL.String()] = cached
	}
	_, _ = reply.Write(cached.body)
}

// chatInPath returns the chat in a request's path, or "".
func chatInPath(r *http.Request) string {
	_, rest, _ := strings.Cut(r.URL.Path, "/chats/")
	return strings.TrimSuffix(rest, "/messages")
}

func (w *world) serveRead(reply http.ResponseWriter, r *http.Request, c *call) error {
	if err := sleep(r.Context(), w.latency()); err != nil {
		return err
	}
	w.setDate(reply)
	failed := w.chance(w.failedRead)
	if failed || w.isDown() {
		w.note(c, "GET: 503")
		reply.WriteHeader(http.StatusServiceUnavailable)
		return nil
	}
	if w.chance(w.proxyRefusal) {
		w.note(c, "GET: refused by a proxy")
		reply.WriteHeader(http.StatusForbidden + w.pick(2))
		return nil
	}
	if _, id, isTemplate := strings.Cut(r.URL.Path, "/templates/"); isTemplate {
		writeJSON(reply, http.StatusOK, map[string]any{"data": map[string]string{"id": id, "content": templates[id]}})
		return nil
	}
	chat := chatInPath(r)
	if chat == "" {
		w.listChats(reply, r)
		return nil
	}
	if w.isDeleted(c.job, chat) {
		writeRefusal(reply, http.StatusNotFound, "Chat not found")
		return nil
	}
	w.locked(func() {
		w.counts.reads++
		w.looks[c.job.chat]++
		w.counts.mostLooks = max(w.counts.mostLooks, w.looks[c.job.chat])
	})
	w.note(c, "GET ?%s", r.URL.RawQuery)
	w.listThroughCache(reply, r, chat)
	slow := w.chance(w.failedRead)
	if slow { // the page and its Date are old when they arrive
		return sleep(r.Context(), w.between(3*time.Second, 25*time.Second))
	}
	return nil
}

func (w *world) drawFate() fate {
	fails, refused := w.chance(w.failedSend), w.chance(w.refusedSend)
	switch {
	case w.isDown():
		return inOutage
	case fails:
		return failures[w.pick(len(failures))]
	case refused:
		return refusals[w.pick(len(refusals))]
	default:
		return success
	}
}

func (w *world) serveSend(reply http.ResponseWriter, r *http.Request, c *call) error {
	m, err := readSend(r, chatInPath(r), w.unrendered)
	if err != nil || w.channelRefuses(reply, c, m) {
		return err
	}
	f := w.drawFate()
	if w.chance(w.failedStatus) {
		m.Status = "FAILED"
	}
	w.note(c, "POST: %s %s", f.name, m.Status)
	w.locked(func() {
		w.looks[c.job.chat] = 0
		c.job.posts = append(c.job.posts, post{call: c, left: time.Now(), lands: f.stored != never && m.Status == "", doubtful: !f.definite})
	})

	// A request that has left arrives, even if its sender gives up or crashes.
	time.Sleep(w.latency())
	switch f.stored {
	case atOnce:
		ahead := w.chance(w.datedAhead)
		if ahead {
			m.CreatedAt = w.rowTime().Add(w.between(0, 3*time.Second))
		}
		m = w.land(c, m)
	case late:
		defer w.landLate(c, m, w.rowTime())
	}
	if err := sleep(r.Context(), f.delay); err != nil {
		return err
	}

	w.setDate(reply)
	switch {
	case f.status == 0:
		return io.ErrUnexpectedEOF
	case f == success:
		writeCreated(reply, m)
	case f.definite:
		if f.status != http.StatusUnprocessableEntity {
			reply.Header().Set("Retry-After", "2")
		}
		writeRefusal(reply, f.status, http.StatusText(f.status))
	default:
		reply.WriteHeader(f.status)
	}
	return nil
}

// landLate stores m at any time up to the end of the settle time. Its date is
// either that time or, as after a slow commit, the time when it arrived.
func (w *world) landLate(c *call, m message, arrived time.Time) {
	slowCommit := w.chance(0.5)
	if slowCommit {
		m.CreatedAt = arrived
	}
	// The client's attempt may have ended up to one latency earlier.
	latest := settleTime - 500*time.Millisecond
	w.after(min(w.between(0, latest*5/4), latest), func() { w.land(c, m) })
}

func (w *world) land(c *call, m message) message {
	m.Text = strings.TrimSpace(m.Text)
	if c.job.altered {
		m.Text = strings.NewReplacer("order", "purchase", "https://", "", "Sari", "S.").Replace(m.Text)
	}
	if m.CreatedAt.IsZero() {
		m.CreatedAt = w.rowTime()
	}
	m = w.inbox.store(m)
	if m.Status != "FAILED" {
		w.locked(func() { c.job.copies = append(c.job.copies, m.ID) })
	}
	w.note(c, "stored %s %q", m.ID, m.Text)
	return m
}

// scheduleOthers lets an agent and the customer write close to the time of j.
// A quote of j's text must not be taken for our message.
func (w *world) scheduleOthers(j *job) {
	write := func(chance float64, m message) {
		writes := w.chance(chance)
		if !writes {
			return
		}
		w.after(j.due+w.between(-3*time.Minute, 5*time.Minute), func() {
			m.ChatID, m.Type, m.CreatedAt = w.anyChatOf(j), cmp.Or(m.Type, "TEXT"), w.rowTime()
			if m.SenderID == "" {
				m.ReceivedAt = m.CreatedAt
			}
			stored := w.inbox.store(m)
			w.noteIn(j.chat, nil, "wrote %s %q, sender %q", stored.ID, m.Text, m.SenderID)
		})
	}
	write(w.agentWrites*0.9, message{SenderID: "agent", Text: "Can I help with anything else?"})
	write(w.agentWrites*0.1, message{SenderID: "agent", Type: "TEMPLATE", Text: "Sari, your voucher 1234 expires today."})
	write(w.customerWrites, message{Text: "Where is my order?"})
	write(w.customerQuotes, message{Text: j.params.Content})
}
