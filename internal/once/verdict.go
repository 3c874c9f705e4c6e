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

// A trial is the case of a chat's open attempt, with one look as its evidence.
type trial struct {
	Look
	windows
	chatID   string
	chat     Chat
	template string // the text of the attempt's template, if that has been read
	// These are the dates of the newest and the oldest known message in the look.
	newestKnown, oldestKnown time.Time
}

func newTrial(chatID string, c Chat, l Look) trial {
	t := trial{Look: l, windows: l.windows(c.Attempt, c.RowSkew), chatID: chatID, chat: c}
	for _, m := range l.Messages {
		if slices.Contains(c.Known, m.ID) {
			t.oldestKnown = m.Time
			t.newestKnown = slices.MaxFunc([]time.Time{t.newestKnown, m.Time}, time.Time.Compare)
		}
	}
	return t
}

// verdict returns what the look shows if it was made after the settle time. The id is
// that of the message that is ours, or that may be.
func (t trial) verdict() (_ State, messageID string) {
	suspects := slices.DeleteFunc(slices.Clone(t.Messages), func(m Message) bool { return !t.mayBeOurs(m) })
	slices.Reverse(suspects)
	for _, m := range suspects {
		if t.fits(m) && t.hasOurText(m) {
			return Sent, m.ID
		}
	}
	switch {
	case len(suspects) > 0:
		likeliest := max(slices.IndexFunc(suspects, t.hasOurText), 0)
		return Unknown, suspects[likeliest].ID
	case !t.reaches(t.possible.from):
		return Unknown, "" // the chat's list is incomplete
	default:
		return NotSent, ""
	}
}

// mayBeOurs allows for one fault: the server may have altered our message's text, or
// given it a wrong date or direction.
func (t trial) mayBeOurs(m Message) bool {
	isDated := !m.Time.IsZero()
	isInWindow := !isDated || t.possible.holds(m.Time)
	// A template or an attachment may not show our text.
	isOurType := m.Type != TypeText && t.chat.Attempt.Content.mayHaveType(m.Type)
	switch {
	case m.Failed, slices.Contains(t.chat.Known, m.ID), isDated && !t.far.holds(m.Time):
		return false
	case t.hasOurText(m):
		return true
	case m.Inbound && m.Type != TypeTemplate: // customers send no templates
		return isOurType && isInWindow
	default:
		return isOurType || isInWindow
	}
}

func (t trial) hasOurText(m Message) bool {
	return t.chat.Attempt.Content.hasText(t.chatID, m.Text, t.template)
}

// fits reports whether all but its text shows a suspect to be ours.
func (t trial) fits(m Message) bool {
	isOurKind := !m.Inbound && t.chat.Attempt.Content.mayHaveType(m.Type)
	return isOurKind && t.sure.holds(m.Time) && !t.mayBeEarlier(m)
}

// mayBeEarlier reports whether m may have been in the chat before the attempt.
func (t trial) mayBeEarlier(m Message) bool {
	followsUnreadAttempt := t.chat.Attempt.Start.Before(t.chat.UnreadUntil.Add(2 * slack))
	switch {
	case followsUnreadAttempt, m.Time.Before(t.newestKnown):
		return true
	case len(t.chat.Known) < minKnownWhenFull:
		return false
	default: // ids may have been dropped, and one of them can tie with all that are left
		return m.Time.Equal(t.oldestKnown) || !t.reaches(m.Time)
	}
}

// needsTemplate reports whether the text of the attempt's template can change the verdict.
func (t trial) needsTemplate() bool {
	isCandidate := func(m Message) bool { return t.mayBeOurs(m) && t.fits(m) }
	return t.chat.Attempt.Content.Template != "" && slices.ContainsFunc(t.Messages, isCandidate)
}

// isEnough reports whether the look can do without older messages. They matter only
// as long as the verdict could be to send again.
func (t trial) isEnough() bool {
	return t.reaches(t.far.from) || slices.ContainsFunc(t.Messages, t.mayBeOurs)
}
