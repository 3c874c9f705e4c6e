package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/qwetty-go/qwetty"
)

// progress tells the user what is going on, without a line for each request.
type progress struct {
	out     io.Writer
	rate    int // requests a minute
	printed time.Time
}

// requestsLeft is a floor: a chat with over 100 messages, or a list that
// changes, takes more.
func requestsLeft(s *state) (n int) {
	for _, name := range topLists {
		if list := s.Lists[name]; !list.Done {
			n += max((list.Total-list.Items+99)/100, 1)
		}
	}
	return n + chatCount(s) - s.ChatsDone
}

func chatCount(s *state) int {
	list := s.Lists[chats]
	if list.Done {
		return list.Items
	}
	return max(list.Items, list.Total)
}

func (p *progress) timeFor(requests int) time.Duration {
	return (time.Duration(requests) * time.Minute / time.Duration(p.rate)).Round(time.Second)
}

func (p *progress) estimate(s *state) {
	if list := s.Lists[chats]; list.Total == 0 && !list.Done {
		fmt.Fprintf(p.out, "The server gave no count of chats. Each takes at least one request, at %d a minute.\n", p.rate)
		return
	}
	n := requestsLeft(s)
	fmt.Fprintf(p.out, "%d contacts, %d templates and %d chats. What is left takes at least %d requests of the monthly quota, and about %v.\n",
		s.Lists[contacts].Total, s.Lists[templates].Total, chatCount(s), n, p.timeFor(n))
}

func (p *progress) step(s *state, name string) {
	list := s.Lists[name]
	if finished := list.Done && name != messages; !finished && time.Since(p.printed) < 5*time.Second {
		return
	}
	p.printed = time.Now()
	of := fmt.Sprintf("of %d", max(list.Total, list.Items))
	if name == messages {
		of = fmt.Sprintf("so far, at chat %d of %d", s.ChatsDone+1, chatCount(s))
	}
	fmt.Fprintf(p.out, "%s: %d %s; about %v left\n", name, list.Items, of, p.timeFor(requestsLeft(s)))
}

var reasons = map[qwetty.WaitReason]string{
	qwetty.WaitRateLimit:  "to stay within the rate limit",
	qwetty.WaitPause:      "because the server reported too many requests",
	qwetty.WaitRetryAfter: "as the server asked",
	qwetty.WaitBackoff:    "before trying again",
}

func (p *progress) waiting(_ context.Context, w qwetty.Wait) {
	switch d := w.Duration.Round(100 * time.Millisecond); {
	case w.Err != nil:
		fmt.Fprintf(p.out, "waiting %v %s: %v\n", d, reasons[w.Reason], w.Err)
	case d > 2*time.Second:
		fmt.Fprintf(p.out, "waiting %v %s\n", d, reasons[w.Reason])
	}
}

func (p *progress) summary(s *state, dir string) {
	fmt.Fprintf(p.out, "%s has %d contacts, %d templates, %d chats and %d messages.\n",
		dir, s.Lists[contacts].Items, s.Lists[templates].Items, s.Lists[chats].Items, s.Lists[messages].Items)
	if s.ChatsGone > 0 {
		fmt.Fprintf(p.out, "Chats that were deleted or skipped before all their messages were read: %d.\n", s.ChatsGone)
	}
}
