package once

import (
	"slices"
	"time"
)

// A Message is what a verdict needs of a message in the chat.
type Message struct {
	ID, Type, Text  string
	Inbound, Failed bool
	Time            time.Time // zero if it has none
}

// A Look is one reading of a chat. Its Exchange is that of its first request.
type Look struct {
	Exchange
	// Messages are newest first.
	Messages []Message
	// IsWhole says that the chat has no other messages.
	IsWhole bool
}

// reaches reports whether the look has every message from t on.
func (l Look) reaches(t time.Time) bool {
	if l.IsWhole || len(l.Messages) == 0 {
		return l.IsWhole
	}
	first, last := l.Messages[0].Time, l.Messages[len(l.Messages)-1].Time
	isNewestFirst := !last.IsZero() && !first.Before(last)
	return isNewestFirst && last.Before(t)
}

// A check decides, from one reading of the chat, whether an unanswered send arrived.
type check struct {
	Look
	windows
	chatID   string
	chat     Chat
	template string // the text of the attempt's template, if that has been read
	// These are the dates of the newest and the oldest known message in the look.
	newestKnown, oldestKnown time.Time
}

func newCheck(chatID string, chat Chat, l Look) check {
	c := check{Look: l, windows: l.windows(chat.Attempt, chat.RowSkew), chatID: chatID, chat: chat}
	for _, m := range l.Messages {
		if slices.Contains(chat.Known, m.ID) {
			c.oldestKnown = m.Time
			c.newestKnown = slices.MaxFunc([]time.Time{c.newestKnown, m.Time}, time.Time.Compare)
		}
	}
	return c
}

// verdict returns what the look shows if it was made after the settle time. The id is
// that of the message that is ours, or that may be.
func (c check) verdict() (_ State, messageID string) {
	suspects := slices.DeleteFunc(slices.Clone(c.Messages), func(m Message) bool { return !c.mayBeOurs(m) })
	slices.Reverse(suspects)
	for _, m := range suspects {
		if c.fits(m) && c.hasOurText(m) {
			return Sent, m.ID
		}
	}
	switch {
	case len(suspects) > 0:
		likeliest := max(slices.IndexFunc(suspects, c.hasOurText), 0)
		return Unknown, suspects[likeliest].ID
	case !c.reaches(c.possible.from):
		return Unknown, "" // the chat's list is incomplete
	default:
		return NotSent, ""
	}
}

// mayBeOurs reports whether m keeps us from sending again. It allows for one fault: the server
// may have altered our message's text, or given it a wrong date or direction.
func (c check) mayBeOurs(m Message) bool {
	isDated := !m.Time.IsZero()
	isInWindow := !isDated || c.possible.holds(m.Time)
	// A template or an attachment may not show our text.
	isOurType := m.Type != TypeText && c.chat.Attempt.Content.mayHaveType(m.Type)
	switch {
	case m.Failed, slices.Contains(c.chat.Known, m.ID), isDated && !c.far.holds(m.Time):
		return false
	case c.hasOurText(m):
		return true
	case m.Inbound && m.Type != TypeTemplate: // customers send no templates
		return isOurType && isInWindow
	default:
		return isOurType || isInWindow
	}
}

func (c check) hasOurText(m Message) bool {
	return c.chat.Attempt.Content.hasText(c.chatID, m.Text, c.template)
}

// fits reports whether a message has the direction, the type and the date that ours must have.
func (c check) fits(m Message) bool {
	isOurKind := !m.Inbound && c.chat.Attempt.Content.mayHaveType(m.Type)
	return isOurKind && c.sure.holds(m.Time) && !c.mayBeEarlier(m)
}

// mayBeEarlier reports whether m may have been in the chat before the attempt.
func (c check) mayBeEarlier(m Message) bool {
	followsUnreadAttempt := c.chat.Attempt.Start.Before(c.chat.UnreadUntil.Add(2 * slack))
	switch {
	case followsUnreadAttempt, m.Time.Before(c.newestKnown):
		return true
	case len(c.chat.Known) < minKnownWhenFull:
		return false
	default: // the record may have dropped m's id, if m is as old as the oldest that it still has
		return m.Time.Equal(c.oldestKnown) || !c.reaches(m.Time)
	}
}

// needsTemplate reports whether the text of the attempt's template can change the verdict.
func (c check) needsTemplate() bool {
	isCandidate := func(m Message) bool { return c.mayBeOurs(m) && c.fits(m) }
	return c.chat.Attempt.Content.Template != "" && slices.ContainsFunc(c.Messages, isCandidate)
}

// isEnough reports whether the look can do without older messages. They matter only
// as long as the verdict could be to send again.
func (c check) isEnough() bool {
	return c.reaches(c.far.from) || slices.ContainsFunc(c.Messages, c.mayBeOurs)
}
