package main

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/mock"
)

const (
	maxFaultTimes = 10_000
	// maxAhead keeps the clock's offset far from the limit of a time.Duration.
	maxAhead = 100 * 365 * 24 * time.Hour
)

// none is a body without fields.
type none struct{}

func addChat(srv *mock.Server, _ *http.Request, chat qwetty.Chat) (qwetty.Chat, error) {
	// The mock would treat a misspelled channel as a connected web chat, which refuses nothing.
	if channel := chat.Channel; channel != nil {
		var badType, badState error
		if channel.Type != "" {
			channel.Type, badType = oneOf("channel.type", channel.Type, qwetty.ChannelWhatsApp, qwetty.ChannelInstagram, qwetty.ChannelWebChat)
		}
		if channel.State != "" {
			channel.State, badState = oneOf("channel.state", channel.State, qwetty.ChannelConnected, qwetty.ChannelDisconnected)
		}
		if err := errors.Join(badType, badState); err != nil {
			return chat, err
		}
	}
	return srv.AddChat(chat), nil
}

func addTemplate(srv *mock.Server, _ *http.Request, t qwetty.Template) (qwetty.Template, error) {
	if strings.TrimSpace(t.Content) == "" {
		return t, errors.New(`content is required, as in {"content":"Hello {{name}}"}`)
	}
	return srv.AddTemplate(t), nil
}

func (c *control) receive(srv *mock.Server, r *http.Request, body struct{ Text string }) (delivered, error) {
	chat, found := srv.Chat(r.PathValue("id"))
	if !found {
		return delivered{}, refusal{http.StatusNotFound, fmt.Sprintf("there is no chat %q; add it with POST /mock/chats", r.PathValue("id"))}
	}
	if strings.TrimSpace(body.Text) == "" {
		return delivered{}, errors.New(`text is required, as in {"text":"Hello"}`)
	}
	return c.webhook.withStatus(srv.Receive(chat.ID, body.Text)), nil
}

func (c *control) setStatus(srv *mock.Server, r *http.Request, body struct{ Status qwetty.MessageStatus }) (delivered, error) {
	m, found := srv.Message(r.PathValue("id"))
	if !found {
		return delivered{}, refusal{http.StatusNotFound, fmt.Sprintf("there is no message %q", r.PathValue("id"))}
	}
	status, err := oneOf("status", body.Status, qwetty.StatusPending, qwetty.StatusSent, qwetty.StatusDelivered, qwetty.StatusRead, qwetty.StatusFailed)
	if err != nil {
		return delivered{}, err
	}
	return c.webhook.withStatus(srv.SetStatus(m.ID, status)), nil
}

func (c *control) redeliver(srv *mock.Server, _ *http.Request, _ none) (map[string]int, error) {
	if c.webhook == nil {
		return nil, errors.New("there is nothing to deliver to: start qwetty-mock with -webhook")
	}
	before, counts := len(srv.Deliveries()), map[string]int{"delivered": 0, "failed": 0}
	srv.Redeliver()
	for _, d := range srv.Deliveries()[before:] {
		switch {
		case d.Repeat && d.Status == http.StatusOK:
			counts["delivered"]++
		case d.Repeat:
			counts["failed"]++
		}
	}
	return counts, nil
}

type faultBody struct {
	Op              mock.Op
	Fault, Duration string
	Status          int
	Times           *int
}

// timedFaults are the faults that take a duration.
var timedFaults = map[string]func(time.Duration) mock.Fault{
	"RateLimited": mock.RateLimited, "Unavailable": mock.Unavailable, "Slow": mock.Slow, "LandsLate": mock.LandsLate,
}

func addFault(srv *mock.Server, _ *http.Request, body faultBody) (none, error) {
	op, badOp := oneOf("op", body.Op, mock.SendMessage, mock.ListMessages, mock.ListChats, mock.GetChat,
		mock.ListContacts, mock.GetContact, mock.ListTemplates, mock.GetTemplate, mock.OtherOp, mock.AnyOp)
	fault, badFault := body.fault()
	if err := errors.Join(badOp, badFault); err != nil {
		return none{}, err
	}
	times := 1
	if body.Times != nil {
		times = *body.Times
	}
	if times < 1 || times > maxFaultTimes {
		return none{}, fmt.Errorf("times must be from 1 to %d", maxFaultTimes)
	}
	srv.Fail(op, slices.Repeat([]mock.Fault{fault}, times)...)
	return none{}, nil
}

func (b faultBody) fault() (mock.Fault, error) {
	name, err := oneOf("fault", b.Fault, "RateLimited", "Unavailable", "Slow", "LandsLate", "Status", "LostReply", "Pass")
	timed := timedFaults[name]
	switch {
	case err != nil:
		return mock.Fault{}, err
	case name != "Status" && b.Status != 0:
		return mock.Fault{}, fmt.Errorf("the fault %s takes no status", name)
	case timed != nil:
		d, err := parseDuration(b.Duration)
		return timed(d), err
	case b.Duration != "":
		return mock.Fault{}, fmt.Errorf("the fault %s takes no duration", name)
	case name == "LostReply":
		return mock.LostReply(), nil
	case name == "Pass":
		return mock.Pass(), nil
	case b.Status < 200 || b.Status > 599:
		return mock.Fault{}, errors.New("the fault Status needs a status from 200 to 599")
	default:
		return mock.Status(b.Status), nil
	}
}

func setQuota(srv *mock.Server, _ *http.Request, body struct{ Remaining *int }) (none, error) {
	if body.Remaining == nil {
		return none{}, errors.New(`remaining is required, as in {"remaining":0}; -1 removes the quota`)
	}
	srv.SetQuota(*body.Remaining)
	return none{}, nil
}

func advance(srv *mock.Server, _ *http.Request, body struct{ Duration string }) (map[string]time.Time, error) {
	d, err := parseDuration(body.Duration)
	if err != nil {
		return nil, err
	}
	if d > maxAhead-time.Until(srv.Now()) {
		return nil, errors.New("this duration would put the clock more than 100 years ahead")
	}
	srv.Advance(d)
	return map[string]time.Time{"now": srv.Now().UTC()}, nil
}

type sentMessage struct {
	ChatID     string             `json:"chatId"`
	Content    string             `json:"content,omitempty"`
	Type       qwetty.MessageType `json:"type,omitempty"`
	SenderID   string             `json:"senderId,omitempty"`
	TemplateID string             `json:"templateId,omitempty"`
	Variables  map[string]string  `json:"variables,omitempty"`
	Extra      map[string]any     `json:"extra,omitempty"`
}

func listSent(srv *mock.Server, _ *http.Request, _ none) ([]sentMessage, error) {
	list := []sentMessage{}
	for _, s := range srv.Sent() {
		list = append(list, sentMessage{s.ChatID, s.Content, s.Type, s.SenderID, s.TemplateID, s.Variables, s.Extra})
	}
	return list, nil
}

func (c *control) reset(*mock.Server, *http.Request, none) (none, error) {
	c.current.Swap(c.start()).Close()
	return none{}, nil
}

// oneOf returns the choice that value names, ignoring case and surrounding spaces.
func oneOf[T ~string](field string, value T, choices ...T) (T, error) {
	for _, choice := range choices {
		if strings.EqualFold(string(choice), strings.TrimSpace(string(value))) {
			return choice, nil
		}
	}
	return "", fmt.Errorf("%s must be one of %v, not %.40q", field, choices, value)
}

func parseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.TrimSpace(text))
	if err != nil || d < 0 {
		return 0, fmt.Errorf(`duration must be a text such as "500ms", "42s" or "25h", not %.40q`, text)
	}
	return d, nil
}
