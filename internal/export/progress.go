package export

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/qwetty-go/qwetty"
)

// Progress tells the user what is going on, without a line for each request.
type Progress struct {
	Out  io.Writer
	Rate int // requests a minute

	// The last step that was printed.
	list    string
	printed time.Time
}

func (p *Progress) printf(format string, args ...any) { fmt.Fprintf(p.Out, format+"\n", args...) }

func (p *Progress) timeFor(requests int) time.Duration {
	return (time.Duration(requests) * time.Minute / time.Duration(p.Rate)).Round(time.Second)
}

// count returns "1 chat" or "2 chats".
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// pages estimates the requests for a crawl of that many items. Its pages of 100 overlap, so
// each has about 85 new items.
func pages(items int) int { return max(items, 0)/85 + 1 }

// estimate says what the run will cost, as far as that is known before the chats are read.
func (p *Progress) estimate(s *state) {
	size := func(name string) int { return max(s.Lists[name].Total, s.Lists[name].Items) }
	// The feed of messages reads the list of chats once more.
	least, most := 1, pages(size(chats))
	for _, name := range topLists {
		switch list := s.Lists[name]; {
		case list.Done:
		case list.Copied:
			least++
			most += pages(size(name))
		default:
			least += pages(size(name) - list.Read)
			most += pages(size(name) - list.Read)
		}
	}
	lists := fmt.Sprintf("%s, %s and %s", count(size(contacts), "contact"), count(size(templates), "template"), count(size(chats), "chat"))
	switch {
	case s.Lists[messages].Copied || !s.Since.IsZero():
		p.printf("Refreshing %s. Finding what changed takes from %d to about %s of the monthly quota. "+
			"Then each new or changed chat takes one more; their number comes next.", lists, least, count(most, "request"))
	case size(chats) == 0:
		p.printf("The server has no chats, or gave no count. Each chat takes at least one request, at %d a minute.", p.Rate)
	default:
		n := most + size(chats)
		p.printf("Copying %s. What is left takes about %s of the monthly quota and %v, and more for chats with over 100 messages.", lists, count(n, "request"), p.timeFor(n))
	}
}

// estimateMessages says what reading the messages of the changed chats will cost, before it
// begins.
func (p *Progress) estimateMessages(changed int) {
	n := pages(changed) + changed
	p.printf("Reading the messages of %s takes about %s and %v, and more for chats with over 100 new messages.",
		count(changed, "chat"), count(n, "request"), p.timeFor(n))
}

// step prints a line for a list's first batch, and then one every 5 seconds.
func (p *Progress) step(name string, feedProgress func() (done, total int)) {
	if name == p.list && time.Since(p.printed) < 5*time.Second {
		return
	}
	p.list, p.printed = name, time.Now()
	done, total := feedProgress()
	switch {
	case name == messages && total > 0:
		p.printf("messages: %d of %s; about %v left", done, count(total, "chat"), p.timeFor(total-done))
	case name == messages:
		p.printf("messages: %s read", count(done, "chat"))
	case total > 0:
		p.printf("%s: %d of %d", name, done, total)
	default:
		p.printf("%s: %d read", name, done)
	}
}

func (p *Progress) summary(f *folder) {
	items := func(name, noun string) string { return count(f.Lists[name].Items, noun) }
	p.printf("%s has %s, %s, %s and %s.", f.dir, items(contacts, "contact"), items(templates, "template"), items(chats, "chat"), items(messages, "message"))
}

var waitReasons = map[qwetty.WaitReason]string{
	qwetty.WaitRateLimit:  "to stay within the rate limit",
	qwetty.WaitPause:      "because the server reported too many requests",
	qwetty.WaitRetryAfter: "as the server asked",
	qwetty.WaitBackoff:    "before trying again",
}

// Waiting is the client's OnWait hook.
func (p *Progress) Waiting(_ context.Context, w qwetty.Wait) {
	d := w.Duration.Round(100 * time.Millisecond)
	if w.Err != nil {
		p.printf("waiting %v %s: %v", d, waitReasons[w.Reason], w.Err)
	} else if d > 2*time.Second {
		p.printf("waiting %v %s", d, waitReasons[w.Reason])
	}
}
