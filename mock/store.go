package mock

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/qwetty-go/qwetty"
)

// A store is the organization's data. The server's lock guards it.
type store struct {
	channels  map[string]qwetty.Channel
	contacts  *table[qwetty.Contact]
	templates *table[qwetty.Template]
	chats     *table[qwetty.Chat]
	threads   map[string]*thread // by chat id
	chatOf    map[string]string  // the chat's id, by message id

	ids      map[string]bool // every id ever used, so that none is given out again
	counters map[string]int
	idSuffix string
}

// A thread is the messages of one chat.
type thread struct {
	messages    *table[qwetty.Message]
	lastInbound time.Time
}

func newStore(phoneSearch bool) *store {
	return &store{
		channels: map[string]qwetty.Channel{},
		contacts: newTable(func(c qwetty.Contact) keys {
			return keys{id: c.ID, name: c.Name, email: c.Email, phone: c.Phone, created: c.CreatedAt, updated: c.UpdatedAt}
		}),
		templates: newTable(func(t qwetty.Template) keys {
			return keys{id: t.ID, name: t.Name, created: t.CreatedAt, updated: t.UpdatedAt}
		}),
		chats: newTable(func(c qwetty.Chat) keys {
			k := keys{id: c.ID, name: c.Name, created: c.CreatedAt, updated: c.UpdatedAt}
			if phoneSearch {
				k.phone = c.PlatformID
			}
			return k
		}),
		threads:  map[string]*thread{},
		chatOf:   map[string]string{},
		ids:      map[string]bool{},
		counters: map[string]int{},
	}
}

func newThread() *thread {
	return &thread{messages: newTable(func(m qwetty.Message) keys {
		return keys{id: m.ID, created: m.CreatedAt, updated: m.UpdatedAt}
	})}
}

// fill gives a record the id and the times that it lacks.
func (st *store) fill(kind string, now time.Time, id *string, created, updated *time.Time) {
	for *id == "" {
		st.counters[kind]++
		next := fmt.Sprintf("%s_%06d%s", kind, st.counters[kind], st.idSuffix)
		if !st.ids[next] {
			*id = next
		}
	}
	st.ids[*id] = true
	switch {
	case created.IsZero() && updated.IsZero():
		*created, *updated = now, now
	case created.IsZero():
		*created = *updated
	case updated.IsZero():
		*updated = *created
	}
}

// embed returns a copy of the chat, with its contact and channel as they are now.
func (st *store) embed(c qwetty.Chat) qwetty.Chat {
	c = cloneChat(c)
	if contact, ok := st.contacts.get(c.ContactID); ok {
		contact = cloneContact(contact)
		c.Contact = &contact
	}
	if channel, ok := st.channels[c.ChannelID]; ok {
		channel = cloneChannel(channel)
		c.Channel = &channel
	}
	return c
}

// putMessage stores a message, and moves its chat up the list.
func (st *store) putMessage(m qwetty.Message) {
	t := st.threads[m.ChatID]
	t.messages.put(m)
	st.chatOf[m.ID] = m.ChatID
	// The 24 hours run from when the customer wrote, however late the message was stored.
	wrote := slices.MinFunc([]time.Time{m.CreatedAt, cmp.Or(m.SendAt, m.CreatedAt), m.ReceivedAt}, time.Time.Compare)
	if m.SenderID == "" && wrote.After(t.lastInbound) {
		t.lastInbound = wrote
	}
	if chat, _ := st.chats.get(m.ChatID); m.CreatedAt.After(chat.UpdatedAt) {
		chat.UpdatedAt = m.CreatedAt
		st.chats.put(chat)
	}
}
