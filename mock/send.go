package mock

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/qwetty-go/qwetty"
)

// firstMember is the sender of a message that names none.
const firstMember = "member_000001"

var messageTypes = []string{"TEXT", "IMAGE", "DOCUMENT", "AUDIO", "VIDEO", "TEMPLATE"}

type sendHandler struct{ *Server }

func (s sendHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	params, bad, err := readSend(r.Body)
	if err != nil {
		failure(http.StatusBadRequest, "The body must be a JSON object").ServeHTTP(w, r)
		return
	}
	landsAfter, _ := r.Context().Value(landsAfterKey{}).(time.Duration)
	a, stored := s.send(r.PathValue("id"), params, bad, landsAfter)
	if stored != nil {
		s.notify(r.Context(), "message", messageJSON(*stored), stored.UpdatedAt)
	}
	a.ServeHTTP(w, r)
}

func readSend(body io.Reader) (p qwetty.MessageSendParams, bad problems, err error) {
	var fields map[string]json.RawMessage
	raw, err := io.ReadAll(body)
	if err != nil {
		return p, nil, err
	}
	if err := json.Unmarshal(raw, &fields); err != nil {
		return p, nil, err
	}
	bad = problems{}
	known := map[string]any{
		"content": &p.Content, "type": &p.Type, "senderId": &p.SenderID, "templateId": &p.TemplateID,
		"templateVariables": &p.Variables, "variables": &p.Variables,
	}
	for name, value := range fields {
		if dst, ok := known[name]; ok {
			bad.check(json.Unmarshal(value, dst) == nil, name, "has the wrong type")
			continue
		}
		if p.Extra == nil {
			p.Extra = map[string]any{}
		}
		p.Extra[name] = plainValue(value)
	}
	bad.check(p.Type == "" || slices.Contains(messageTypes, string(p.Type)), "type", "must be one of "+strings.Join(messageTypes, ", "))
	switch typeOf(p) {
	case qwetty.MessageTemplate:
		bad.check(p.TemplateID != "", "templateId", "is required for a template message")
	case qwetty.MessageText:
		bad.check(strings.TrimSpace(p.Content) != "", "content", "is required")
	default:
		// How media is attached is not documented, so it may be in any field.
		bad.check(p.Content != "" || len(p.Extra) > 0, "content", "is required")
	}
	return p, bad, nil
}

// plainValue returns valid JSON as encoding/json reads it into an any.
func plainValue(raw json.RawMessage) (v any) {
	_ = json.Unmarshal(raw, &v) // a number out of range is the only error, and becomes nil
	return v
}

func typeOf(p qwetty.MessageSendParams) qwetty.MessageType {
	if p.TemplateID != "" {
		return qwetty.MessageTemplate
	}
	return cmp.Or(p.Type, qwetty.MessageText)
}

func (s *Server) send(chatID string, p qwetty.MessageSendParams, bad problems, landsAfter time.Duration) (answer, *qwetty.Message) {
	s.lock()
	defer s.mu.Unlock()
	need, isTemplate := SendMessages, typeOf(p) == qwetty.MessageTemplate
	if isTemplate {
		need = SendTemplates
	}
	chat, hasChat := s.store.chats.get(chatID)
	template, hasTemplate := s.store.templates.get(p.TemplateID)
	channel := s.store.channels[chat.ChannelID]

	switch {
	case !slices.Contains(s.permissions, need):
		return forbidden(need), nil
	case !hasChat:
		return notFound("Chat"), nil
	case len(bad) > 0:
		return bad.answer(), nil
	case isTemplate && !hasTemplate:
		return notFound("Template"), nil
	}
	silence := s.Now().Sub(s.store.threads[chatID].lastInbound)
	if reason := channelRefusal(channel, isTemplate, silence); reason != "" {
		return failure(http.StatusBadRequest, reason), nil
	}
	text := p.Content
	if isTemplate {
		text = render(channel, template.Content, p.Variables, bad)
	}
	checkLength(channel, text, isTemplate, bad)
	if len(bad) > 0 {
		return bad.answer(), nil
	}

	m := qwetty.Message{ChatID: chatID, SenderID: cmp.Or(p.SenderID, firstMember), Text: text, Type: typeOf(p)}
	sent := Sent{ChatID: chatID, MessageSendParams: p}
	if landsAfter > 0 {
		s.sendLater(landsAfter, sent, m)
		return gatewayTimeout(), nil
	}
	m = s.addMessage(m)
	s.sent = append(s.sent, sent)
	return success(http.StatusCreated, messageJSON(m), nil), &m
}
