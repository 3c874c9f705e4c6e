package throttle

import "time"

// A kind of request has a line and a hold of its own, so that one kind cannot lock out another.
type kind int

const (
	reads        kind = iota // which are never held
	sends                    // to a chat that has not failed
	hurriedSends             // the same, with a deadline too close to wait in line for a probe
	suspectSends             // to a chat whose last send ended in doubt
	otherWrites
	kindCount
)

// maxFailedChats bounds the memory for chats that fail and are never tried again.
const maxFailedChats = 10_000

// An outage tells a server that is down from a few chats that are broken. Each chat
// counts once, and those that have failed probe apart from those that have not.
type outage struct {
	holds       [kindCount]holds
	failedChats map[string]bool
}

func (o *outage) kindOf(c Caller, isHurried bool) kind {
	switch {
	case !c.Write:
		return reads
	case c.ChatID == "":
		return otherWrites
	case o.failedChats[c.ChatID]:
		return suspectSends
	case isHurried:
		return hurriedSends
	default:
		return sends
	}
}

// end takes the result of a write, and reports whether a hold began.
func (o *outage) end(c Caller, slot uint64, health Health, now time.Time) (began bool) {
	if c.ChatID == "" {
		return o.holds[otherWrites].end(c.Lane, slot, health, now)
	}
	switch {
	case health == Healthy:
		delete(o.failedChats, c.ChatID)
	case o.failedChats[c.ChatID]:
		health = Unclear
	case health == Doubtful:
		if o.failedChats == nil || len(o.failedChats) >= maxFailedChats {
			o.failedChats = map[string]bool{}
		}
		o.failedChats[c.ChatID] = true
	}
	for _, k := range []kind{sends, hurriedSends, suspectSends} { // they begin and end together
		began = o.holds[k].end(c.Lane, slot, health, now)
	}
	return began
}
