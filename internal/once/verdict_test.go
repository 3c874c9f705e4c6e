package once

import (
	"fmt"
	"testing"
	"time"
)

const chatID = "c1"

var (
	began    = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	text     = Draft{Type: TypeText, Text: "Order 7 has shipped."}
	template = Draft{Type: TypeTemplate, TemplateID: "t1", Variables: map[string]string{"order": "7"}}
)

// openAttempt is a chat whose attempt ended in doubt after a second.
func openAttempt(d Draft) Chat {
	return Chat{Attempt: Attempt{Content: d.content(chatID), Process: "ours", Start: began, End: began.Add(time.Second), Settle: 2 * time.Minute}}
}

// lastLook is a whole chat, read after the settle time by a clock that agrees with the server's.
func lastLook(messages ...Message) Look {
	at := began.Add(122 * time.Second)
	return Look{Exchange: Exchange{SentAt: at, ReceivedAt: at, Date: at}, Messages: messages, IsWhole: true}
}

func outbound(id, text string, after time.Duration) Message {
	return Message{ID: id, Type: TypeText, Text: text, Time: began.Add(after)}
}

func with[T any](value T, change func(*T)) T {
	change(&value)
	return value
}

func TestTheVerdictOnAText(t *testing.T) {
	ours, chat := outbound("ours", text.Text, time.Second), openAttempt(text)
	fromCustomer := func(m *Message) { m.Inbound = true }
	for name, c := range map[string]struct {
		chat   Chat
		look   Look
		want   State
		wantID string
	}{
		"an empty chat":                  {chat, lastLook(), NotSent, ""},
		"our message":                    {chat, lastLook(ours), Sent, "ours"},
		"with other white space":         {chat, lastLook(outbound("ours", " Order 7 has\r\nshipped.", time.Second)), Sent, "ours"},
		"late, within the settle time":   {chat, lastLook(outbound("ours", text.Text, 2*time.Minute)), Sent, "ours"},
		"beside an agent's":              {chat, lastLook(outbound("agent", "Hello", time.Minute), ours), Sent, "ours"},
		"twice":                          {chat, lastLook(outbound("second", text.Text, time.Minute), ours), Sent, "ours"},
		"stored as FAILED":               {chat, lastLook(with(ours, func(m *Message) { m.Failed = true })), NotSent, ""},
		"known from before":              {with(chat, func(c *Chat) { c.Known = []string{"ours"} }), lastLook(ours), NotSent, ""},
		"only the customer's":            {chat, lastLook(with(outbound("theirs", "Hi", time.Second), fromCustomer)), NotSent, ""},
		"only an earlier agent's":        {chat, lastLook(outbound("agent", "Hello", -time.Minute)), NotSent, ""},
		"our text, days ago":             {chat, lastLook(outbound("old", text.Text, -48*time.Hour)), NotSent, ""},
		"another text, which may be cut": {chat, lastLook(outbound("cut", "Order 7 has", time.Second)), Unknown, "cut"},
		"our text, a time zone away":     {chat, lastLook(outbound("shifted", text.Text, -7*time.Hour)), Unknown, "shifted"},
		"our text, as the customer's":    {chat, lastLook(with(ours, fromCustomer)), Unknown, "ours"},
		"our text, without a date":       {chat, lastLook(with(ours, func(m *Message) { m.Time = time.Time{} })), Unknown, "ours"},
		"older than a known message": {
			with(chat, func(c *Chat) { c.Known = []string{"known"} }), lastLook(outbound("known", "Hello", 2*time.Second), ours), Unknown, "ours",
		},
		"after an attempt that could not be read": {with(chat, func(c *Chat) { c.UnreadUntil = began }), lastLook(ours), Unknown, "ours"},
		"a look that ends too soon": {
			chat, with(lastLook(with(outbound("theirs", "Hi", time.Minute), fromCustomer)), func(l *Look) { l.IsWhole = false }), Unknown, "",
		},
		"a server whose clock is an hour ahead": {
			chat, with(lastLook(outbound("ours", text.Text, time.Hour)), func(l *Look) { l.Date = l.Date.Add(time.Hour) }), Sent, "ours",
		},
		"rows that are known to be dated ahead": {
			with(chat, func(c *Chat) { c.RowSkew = 7 * time.Hour }), lastLook(outbound("ours", text.Text, 7*time.Hour)), Sent, "ours",
		},
	} {
		if got, id := newCheck(chatID, c.chat, c.look).verdict(); got != c.want || id != c.wantID {
			t.Errorf("%s: got %s and %q, want %s and %q", name, got, id, c.want, c.wantID)
		}
	}
}

func TestTheVerdictOnATemplate(t *testing.T) {
	const content = "Order {{order}} has shipped."
	for name, c := range map[string]struct {
		stored, template string
		after            time.Duration
		want             State
	}{
		"with our values":              {"Order 7 has shipped.", content, time.Second, Sent},
		"without any values":           {content, content, time.Second, Sent},
		"with other values":            {"Order 8 has shipped.", content, time.Second, Unknown},
		"another template with ours":   {"Order 7 was cancelled.", content, time.Second, Unknown},
		"a template that is not shown": {"Order 7 has shipped.", "", time.Second, Unknown},
		"any template of the same day": {"Welcome!", content, -3 * time.Hour, Unknown},
		"a template of days ago":       {"Order 7 has shipped.", content, -48 * time.Hour, NotSent},
	} {
		check := newCheck(chatID, openAttempt(template), lastLook(Message{ID: "m", Type: TypeTemplate, Text: c.stored, Time: began.Add(c.after)}))
		check.template = c.template
		if got, _ := check.verdict(); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestWhenTheLooksAreDue(t *testing.T) {
	for _, c := range []struct {
		process    string
		looksMade  int
		now        time.Duration // after the attempt's end, as is the result
		wantNumber int
		wantDue    time.Duration
	}{
		{"ours", 0, 0, 0, 500 * time.Millisecond},
		{"ours", 1, time.Second, 1, 30500 * time.Millisecond},
		{"ours", 2, time.Minute, finalLook, 2 * time.Minute},
		{"ours", 0, time.Minute, 1, 30500 * time.Millisecond},
		{"ours", 0, time.Hour, finalLook, 2 * time.Minute},
		{"another, whose clock may differ", 2, time.Minute, finalLook, 2*time.Minute + slack},
	} {
		a := openAttempt(text).Attempt
		a.Looks = c.looksMade
		if number, due := a.nextLook(c.process, a.End.Add(c.now)); number != c.wantNumber || due.Sub(a.End) != c.wantDue {
			t.Error(fmt.Sprintf("%+v:", c), "got look", number, "after", due.Sub(a.End))
		}
	}
}
