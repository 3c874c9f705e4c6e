package once

import (
	"slices"
	"time"
)

const (
	// slack is how far the clocks of two processes, or of two parts of the server, may differ.
	slack = 5 * time.Second
	// The Date of a reply that takes longer than slowReply is too vague to show the server's clock.
	slowReply = 5 * time.Second
	// waitForQuickReply bounds how long slow replies keep an attempt open, as it holds up its chat.
	waitForQuickReply = time.Hour
	// skewWithoutDate is how far our clock may be from that of a server that sends no Date.
	skewWithoutDate = 15 * time.Minute

	// An attempt in doubt gets a first look soon, for a lost reply. One that another
	// process has in flight gets time to finish.
	firstLook         = 500 * time.Millisecond
	firstLookInFlight = 5 * time.Second
	// FinalLook is the number of the look after the settle time. Two come before it.
	FinalLook = 2
)

// SettledAt returns when a message of this attempt would surely show in the chat,
// on the clock of the given process.
func (a Attempt) SettledAt(process string) time.Time {
	if process == a.Process {
		return a.End.Add(a.Settle)
	}
	return a.End.Add(a.Settle + slack)
}

// NextLook returns the number of the next look at the chat, and when it is due.
// Of several that are overdue, it returns the last.
func (a Attempt) NextLook(process string, now time.Time) (number int, due time.Time) {
	first := a.End.Add(min(firstLook, a.Settle/8))
	if !a.Ended {
		first = a.Start.Add(min(firstLookInFlight, a.End.Sub(a.Start)))
	}
	times := [...]time.Time{first, first.Add(a.Settle / 4), a.SettledAt(process)}
	number = min(max(a.Looks, 0), FinalLook)
	for number < FinalLook && !now.Before(times[number+1]) {
		number++
	}
	return number, times[number]
}

// A Message is what a verdict needs of a message in the chat.
type Message struct {
	ID, Text            string
	IsTemplate, Inbound bool
	Time                time.Time // zero if it has none
}

// A Look is one reading of a chat.
type Look struct {
	ChatID string
	// Messages are newest first.
	Messages []Message
	// SentAt and ReceivedAt are those of its first request, on our clock. Date is that reply's.
	SentAt, ReceivedAt, Date time.Time
	// Total is the lowest count of the chat's messages that a reply gave, or 0.
	Total int
}

// A window is when the server may have stored an attempt's message, on its clock.
type window struct{ from, to time.Time }

func (w window) holds(t time.Time) bool { return !t.Before(w.from) && !t.After(w.to) }

// windows returns where a match is surely ours, and where ours can be at all. The
// two differ if the look says little about the server's clock.
func (l Look) windows(a Attempt) (sure, possible window) {
	within := func(leastSkew, mostSkew time.Duration) window {
		return window{from: a.Start.Add(leastSkew - slack), to: a.End.Add(a.Settle + mostSkew + slack)}
	}
	if l.Date.IsZero() {
		return within(0, 0), within(-skewWithoutDate, skewWithoutDate)
	}
	// Date has whole seconds, and was written at some moment of the exchange.
	least, most := l.Date.Sub(l.ReceivedAt), l.Date.Add(time.Second).Sub(l.SentAt)
	const span = slowReply + time.Second
	return within(max(least, most-span), min(most, least+span)), within(least, most)
}

// A candidate is a message that may be the attempt's.
type candidate struct {
	Message
	// mayBeEarlier means that it may just as well have been there before the attempt.
	mayBeEarlier bool
}

// candidates leaves out the known messages, and those that surely came before them.
// A message in the window that is dated before a known one stays in, because the
// known one may have been dated by a clock that is ahead.
func (l Look) candidates(known []string, possible window) []candidate {
	isKnown := func(m Message) bool { return slices.Contains(known, m.ID) }
	newest, oldest := slices.IndexFunc(l.Messages, isKnown), -1
	if len(known) == maxKnown { // earlier ids may have been dropped
		oldest = slices.IndexFunc(l.Messages, func(m Message) bool { return m.ID == known[0] })
		if oldest < 0 && len(l.Messages) != l.Total { // it may be on the next page, with the same time as the last one here
			oldest = len(l.Messages) - 1
		}
	}
	isOlder := func(i, than int) bool {
		m := l.Messages[i]
		return than >= 0 && i > than && (m.Time.IsZero() || m.Time.Before(l.Messages[than].Time))
	}
	var candidates []candidate
	for i, m := range l.Messages {
		if isKnown(m) || isOlder(i, oldest) || isOlder(i, newest) && !possible.holds(m.Time) {
			continue
		}
		isTied := oldest >= 0 && m.Time.Equal(l.Messages[oldest].Time)
		candidates = append(candidates, candidate{Message: m, mayBeEarlier: isTied || isOlder(i, newest)})
	}
	return candidates
}

// search returns the message that is surely the attempt's, or else whether any may be.
func (l Look) search(c Chat) (messageID string, mayBeOurs bool) {
	a := c.Attempt
	sure, possible := l.windows(a)
	// If the chat could not be read for an earlier attempt, a match may be that attempt's message.
	// The margin is the most that a window opens early: twice the slack, a slow reply, and Date's second.
	followsUnreadAttempt := a.Start.Before(c.UnreadUntil.Add(2*slack + slowReply + time.Second))
	for _, m := range slices.Backward(l.candidates(c.Known, possible)) {
		matches := a.Content.matches(l.ChatID, m.Message)
		if matches && !m.Inbound && !m.mayBeEarlier && !followsUnreadAttempt && sure.holds(m.Time) {
			return m.ID, true
		}
		// The server may have altered our text, or given it a wrong time or direction.
		mayBeOurs = mayBeOurs || matches || !m.Inbound && (m.Time.IsZero() || possible.holds(m.Time))
	}
	return "", mayBeOurs
}

// isEarly reports whether the attempt's message can still land after the look.
func (l Look) isEarly(a Attempt, process string) bool { return l.SentAt.Before(a.SettledAt(process)) }

func (l Look) endsUndated() bool {
	return len(l.Messages) > 0 && l.Messages[len(l.Messages)-1].Time.IsZero()
}

// reachesBack reports whether the look has come to messages from before the attempt.
func (l Look) reachesBack(c Chat) bool {
	if l.endsUndated() && slices.ContainsFunc(l.Messages, func(m Message) bool { return slices.Contains(c.Known, m.ID) }) {
		return true
	}
	dated := slices.DeleteFunc(slices.Clone(l.Messages), func(m Message) bool { return m.Time.IsZero() })
	if len(dated) == 0 {
		return false
	}
	_, possible := l.windows(c.Attempt)
	first, last := dated[0], dated[len(dated)-1]
	isNewestFirst := first.Time.After(last.Time) || first.Time.Equal(last.Time) && len(dated) == len(l.Messages)
	return isNewestFirst && last.Time.Before(possible.from)
}

// IsEnough reports whether the look can do without older messages. Before the settle
// time is over one page is enough, as nothing is sent again until a later look.
func (l Look) IsEnough(c Chat, process string) bool {
	if l.isEarly(c.Attempt, process) || l.reachesBack(c) {
		return true
	}
	messageID, mayBeOurs := l.search(c)
	// After a message without a time, older pages most likely have none either, and cannot change the verdict.
	return messageID != "" || mayBeOurs && l.endsUndated()
}

// Judge returns what a look shows of the chat's open attempt. The state is Open if
// it shows nothing yet. If it is Sent, the id is the message's.
func Judge(c Chat, l Look, process string) (_ State, messageID string) {
	messageID, mayBeOurs := l.search(c)
	isIncomplete := len(l.Messages) < l.Total && !l.reachesBack(c) // ours may be among those not listed
	isSlow := l.ReceivedAt.Sub(l.SentAt) > slowReply
	switch {
	case messageID != "":
		return Sent, messageID
	case l.isEarly(c.Attempt, process):
		return Open, ""
	case !mayBeOurs && !isIncomplete:
		return NotSent, ""
	case isSlow && l.SentAt.Before(c.Attempt.SettledAt(process).Add(waitForQuickReply)):
		return Open, "" // a quicker reply may show that it is ours, or that it is too old
	default:
		return Unknown, ""
	}
}
