package throttle

import "time"

// A kind of request has a line and a hold of its own, so that one kind cannot lock out another.
type kind int

const (
	reads        kind = iota // which are never held
	lowReads                 // of low-priority calls, which would spend their budget on an outage
	suspectReads             // the same, of a path whose last read failed
	sends                    // to a chat that has not failed
	hurriedSends             // the same, with a deadline too close to wait in line for a probe
	suspectSends             // to a chat whose last send ended in doubt
	otherWrites
	kindCount
)

// An outage tells a server that is down from a few chats or paths that are broken. Those
// that have failed probe apart from those that have not.
type outage struct {
	holds                    [kindCount]holds
	failedChats, failedPaths failedSet
}

// A failedSet names the chats or paths whose last request failed.
type failedSet map[string]bool

// maxFailed bounds the memory for names that fail and are never tried again.
const maxFailed = 10_000

func (s *failedSet) note(name string, health Health) {
	switch health {
	case Healthy:
		delete(*s, name)
	case Doubtful:
		if *s == nil || len(*s) >= maxFailed {
			*s = failedSet{}
		}
		(*s)[name] = true
	case Unclear:
	}
}

func (o *outage) kindOf(c Caller, isHurried bool) kind {
	switch {
	case c.Write && c.ChatID == "":
		return otherWrites
	case c.Write && o.failedChats[c.ChatID]:
		return suspectSends
	case c.Write && isHurried:
		return hurriedSends
	case c.Write:
		return sends
	case !c.LowPriority:
		return reads
	case o.failedPaths[c.Path]:
		return suspectReads
	default:
		return lowReads
	}
}

// holdPriority says which holds a request obeys. A page that a low-priority call reads for
// others too waits for its slot at a higher priority, but is held as a low one.
func (c Caller) holdPriority() Priority {
	if c.LowPriority {
		return Low
	}
	return c.Priority
}

func (o *outage) holdsReads() bool {
	return o.holds[lowReads].active(Low) || o.holds[suspectReads].active(Low)
}

// end takes the result of a request that started as this kind, and reports whether a hold began.
func (o *outage) end(c Caller, k kind, slot uint64, health Health, now time.Time) (began bool) {
	if health == Healthy { // any answer shows that the server is up
		o.holds[lowReads], o.holds[suspectReads] = holds{}, holds{}
	}
	switch k {
	case reads:
		return false
	case lowReads, suspectReads:
		o.failedPaths.note(c.Path, health)
		return o.holds[k].end(Low, slot, health, now)
	case otherWrites:
		return o.holds[k].end(c.Priority, slot, health, now)
	default:
		return o.endSend(c, slot, health, now)
	}
}

func (o *outage) endSend(c Caller, slot uint64, health Health, now time.Time) (began bool) {
	if health == Doubtful && o.failedChats[c.ChatID] {
		health = Unclear // each chat counts once
	}
	o.failedChats.note(c.ChatID, health)
	for _, k := range []kind{sends, hurriedSends, suspectSends} { // they begin and end together
		began = o.holds[k].end(c.Priority, slot, health, now)
	}
	return began
}
