package throttle

import (
	"testing"
	"time"
)

type result struct {
	caller Caller
	health Health
}

func sendTo(chatID string) Caller { return Caller{Write: true, ChatID: chatID} }

func bulkTo(chatID string) Caller { return Caller{Write: true, ChatID: chatID, Priority: Low} }

// doubtful has a write for each letter of chats.
func doubtful(to func(string) Caller, chats string) (results []result) {
	for _, chat := range chats {
		results = append(results, result{to(string(chat)), Doubtful})
	}
	return results
}

func TestWhoIsHeld(t *testing.T) {
	otherRoute := func(string) Caller { return Caller{Write: true} }
	for name, c := range map[string]struct {
		results []result
		caller  Caller
		held    bool
	}{
		"two chats fail":             {doubtful(sendTo, "ab"), sendTo("z"), false},
		"three do":                   {doubtful(sendTo, "abc"), sendTo("z"), true},
		"one fails three times":      {doubtful(sendTo, "aaa"), sendTo("z"), false},
		"a read":                     {doubtful(sendTo, "abc"), Caller{}, false},
		"a success ends it":          {append(doubtful(sendTo, "abc"), result{sendTo("d"), Healthy}), sendTo("z"), false},
		"a 429 does not":             {append(doubtful(sendTo, "abc"), result{sendTo("d"), Unclear}), sendTo("z"), true},
		"a success in between":       {append(doubtful(sendTo, "ab"), result{sendTo("c"), Healthy}, result{sendTo("d"), Doubtful}), sendTo("z"), false},
		"live sends hold a campaign": {doubtful(sendTo, "abc"), bulkTo("z"), true},
		"a campaign holds itself":    {doubtful(bulkTo, "abc"), bulkTo("z"), true},
		"but no live send":           {doubtful(bulkTo, "abc"), sendTo("z"), false},
		"another route holds itself": {doubtful(otherRoute, "abc"), otherRoute(""), true},
		"but no send":                {doubtful(otherRoute, "abc"), sendTo("z"), false},
	} {
		var o outage
		for i, r := range c.results {
			o.end(r.caller, o.kindOf(r.caller, false), uint64(i+1), r.health, start)
		}
		if got := o.holds[o.kindOf(c.caller, false)].active(c.caller.Priority); got != c.held {
			t.Errorf("%s: got held %t, want %t", name, got, c.held)
		}
	}
}

func TestThePausesBetweenProbesDouble(t *testing.T) {
	var h holds
	for slot := range uint64(holdAfter) {
		h.end(Direct, slot+1, Doubtful, start)
	}
	now := start
	for i, seconds := range []time.Duration{1, 2, 4, 8, 16, 32, 60, 60} {
		wait, probing := h.wait(Direct, now)
		if wait != seconds*second || probing {
			t.Fatalf("pause %d: got %v and probing %t, want %v and false", i+1, wait, probing, seconds*second)
		}
		now = now.Add(wait)
		h.start(Direct, 9)
		if _, probing := h.wait(Direct, now); !probing {
			t.Fatalf("probe %d does not keep the others waiting", i+1)
		}
		h.end(Direct, 9, Doubtful, now)
	}
	if got := h.since(Direct); !got.Equal(start) {
		t.Errorf("got a hold since %v, want %v", got, start)
	}
}

func TestAProbeThatIsNotSentLeavesItsTurnToTheNext(t *testing.T) {
	h := holds{all: hold{doubtful: holdAfter, pause: minute, until: start}}
	h.start(Direct, 9)
	h.cancel(Direct, 9)
	if wait, probing := h.wait(Direct, start); wait != 0 || probing {
		t.Errorf("got %v and probing %t, want 0 and false", wait, probing)
	}
}

func TestBrokenChatsDoNotDelayTheProbeOfAHealthyOne(t *testing.T) {
	var o outage
	for i, r := range doubtful(sendTo, "abc") {
		o.end(r.caller, o.kindOf(r.caller, false), uint64(i+1), r.health, start)
	}
	broken, healthy := &o.holds[o.kindOf(sendTo("a"), false)], &o.holds[o.kindOf(sendTo("z"), false)]
	for range 10 {
		broken.start(Direct, 9)
		o.endSend(sendTo("a"), 9, Doubtful, start)
	}
	brokenWait, _ := broken.wait(Direct, start)
	healthyWait, _ := healthy.wait(Direct, start)
	if brokenWait != minute || healthyWait != second {
		t.Errorf("got waits of %v and %v, want a minute and a second", brokenWait, healthyWait)
	}
}
