package once

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// An inbox is the storage of a plain server. It shares no code with the mock, so
// that the two cannot agree on a mistake.
type inbox struct {
	mu     sync.Mutex
	chats  map[string][]message // oldest first
	lastID int
}

type message struct {
	ID         string    `json:"id"`
	ChatID     string    `json:"chatId"`
	Text       string    `json:"text"`
	Type       string    `json:"type"`
	Status     string    `json:"status,omitempty"`
	SenderID   string    `json:"senderId,omitempty"`
	ReceivedAt time.Time `json:"receivedAt,omitzero"`
	CreatedAt  time.Time `json:"createdAt"`
}

func newInbox() *inbox { return &inbox{chats: map[string][]message{}} }

var templates = map[string]string{"shipped": "Hello {{name}}, order {{order}} is on its way.", "plain": "We have news about your order."}

// readSend returns the message that a POST asks for.
func readSend(r *http.Request, chat string, unrendered bool) (message, error) {
	var body struct {
		Content, TemplateID string
		Variables           map[string]string
	}
	err := json.NewDecoder(r.Body).Decode(&body)
	m := message{ChatID: chat, Text: body.Content, Type: "TEXT", SenderID: "shop"}
	if body.TemplateID != "" {
		m.Type, m.Text = "TEMPLATE", templates[body.TemplateID]
	}
	if !unrendered {
		m.Text = strings.NewReplacer("{{name}}", body.Variables["name"], "{{order}}", body.Variables["order"]).Replace(m.Text)
	}
	return m, err
}

// store gives m an id, and files it by its date.
func (in *inbox) store(m message) message {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.lastID++
	m.ID = "m" + strconv.Itoa(in.lastID)
	m.CreatedAt = m.CreatedAt.UTC().Truncate(time.Millisecond)
	chat := in.chats[m.ChatID]
	at := len(chat)
	for at > 0 && chat[at-1].CreatedAt.After(m.CreatedAt) {
		at--
	}
	in.chats[m.ChatID] = slices.Insert(chat, at, m)
	return m
}

func (in *inbox) newestFirst(chat string) []message {
	in.mu.Lock()
	defer in.mu.Unlock()
	messages := append([]message{}, in.chats[chat]...)
	slices.Reverse(messages)
	return messages
}

// newest returns the date of a chat's last message, or the zero time.
func (in *inbox) newest(chat string) (at time.Time) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if messages := in.chats[chat]; len(messages) > 0 {
		at = messages[len(messages)-1].CreatedAt
	}
	return at
}

// list answers GET /chats/{id}/messages.
func (in *inbox) list(w http.ResponseWriter, r *http.Request, chat string) {
	page, limit := queryInt(r, "page", 1), queryInt(r, "limit", 20)
	all := in.newestFirst(chat)
	writeJSON(w, http.StatusOK, map[string]any{
		"success": true,
		"data":    all[min((page-1)*limit, len(all)):min(page*limit, len(all))],
		"meta":    map[string]int{"page": page, "limit": limit, "total": len(all), "totalPages": (len(all) + limit - 1) / limit},
	})
}

func queryInt(r *http.Request, name string, fallback int) int {
	n, err := strconv.Atoi(r.URL.Query().Get(name))
	if err != nil {
		return fallback
	}
	return n
}

func writeCreated(w http.ResponseWriter, m message) {
	writeJSON(w, http.StatusCreated, map[string]any{"success": true, "data": m})
}

func writeRefusal(w http.ResponseWriter, status int, reason string) {
	writeJSON(w, status, map[string]any{"success": false, "message": reason})
}

func writeJSON(w http.ResponseWriter, status int, body map[string]any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // it fails only if the client has gone
}
