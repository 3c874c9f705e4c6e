package qwetty

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/qwetty-go/qwetty/internal/list"
	"github.com/qwetty-go/qwetty/internal/phone"
)

const (
	// A chat from the index counts as its number's best for trustHits.
	trustHits = time.Hour
	// A low-priority lookup takes "no chat" from an index of up to this age.
	trustMisses = 5 * time.Minute
)

var errNoChat = fmt.Errorf("%w: no WhatsApp chat has this phone number", ErrNotFound)

// FindByPhone returns the WhatsApp chat of a phone number, or an error that matches
// [ErrNotFound]. Of several that it has seen, it prefers a connected one, then one with
// this very spelling, and then the most recently active. The number needs its country
// code, as "+62 812-3456-7890" has, unless the client has [WithCountryCode].
//
// It tries a search, which Qwetty may not apply to numbers, and the newest page of chats.
// Then it reads the chats, latest first, into an index that all calls of the client share.
// A call that ends in the middle of that keeps its progress. Later calls cost one to three
// requests. With [WithLowPriority], it may not know of a chat from the last 5 minutes.
func (s *ChatService) FindByPhone(ctx context.Context, phoneNumber string, opts ...RequestOption) (chat *Chat, err error) {
	err = s.client.run(ctx, listChats.name, opts, func(ctx context.Context, c call) error {
		l, err := newLookup(c, phoneNumber)
		if err != nil {
			return err
		}
		if chat, err = l.findExisting(ctx); err != nil {
			return resumable(listChats.name, err)
		}
		return nil
	})
	return chat, err
}

// A lookup is one call's search for the chats of a number.
type lookup struct {
	call
	number phone.Number
	index  *phoneIndex

	began        time.Time
	roundsBefore int
	wasIndexed   bool
	shortcuts    []func(context.Context) error // that have yet to be tried
	// fresh has the ids of the chats that the server has just shown, and gone of those that it has denied.
	fresh, gone map[string]bool
}

func newLookup(c call, text string) (*lookup, error) {
	number, err := phone.Parse(text, c.countryCode)
	if err != nil {
		return nil, invalidf("%w", err)
	}
	c.notFoundMeansNoChat = true
	stored, _ := c.phoneIndexes.LoadOrStore(c.extraQuery.Encode(), newPhoneIndex()) // a query can filter the list
	l := &lookup{call: c, number: number, index: stored.(*phoneIndex), began: c.clock.Now(), fresh: map[string]bool{}, gone: map[string]bool{}}
	state := l.index.state()
	l.roundsBefore, l.wasIndexed = state.roundsBegun, len(l.known()) > 0
	switch {
	case c.lowPriority:
		l.shortcuts = append(l.shortcuts, l.searchBesideFirstWalk)
	case state.searchIsBlind && (state.isComplete || l.wasIndexed):
		l.shortcuts = append(l.shortcuts, l.readNewest)
	default:
		l.shortcuts = append(l.shortcuts, l.search, l.readNewest)
	}
	return l, nil
}

// find returns the number's chats, best first, or errNoChat. They may have been deleted.
func (l *lookup) find(ctx context.Context) ([]Chat, error) {
	for len(l.shortcuts) > 0 {
		if err := l.shortcuts[0](ctx); err != nil {
			return nil, err
		}
		l.shortcuts = l.shortcuts[1:]
		if l.isAnswered() {
			break
		}
	}
	for !l.isAnswered() {
		if err := l.readIndex(ctx); err != nil {
			return nil, err
		}
	}
	if chats := l.known(); len(chats) > 0 {
		return chats, nil
	}
	return nil, errNoChat
}

// known returns the number's chats as far as the index has them, best first.
func (l *lookup) known() []Chat {
	rank := func(c Chat) (n int) {
		if c.isConnected() {
			n += 2
		}
		if phone.OfPlatformID(c.PlatformID).Digits == l.number.Digits {
			n++
		}
		return n
	}
	chats := slices.DeleteFunc(l.index.get(l.number), func(c Chat) bool { return l.gone[c.ID] })
	slices.SortStableFunc(chats, func(a, b Chat) int { return cmp.Or(rank(b)-rank(a), b.UpdatedAt.Compare(a.UpdatedAt)) })
	return chats
}

func (l *lookup) isAnswered() bool {
	state, chats := l.index.state(), l.known()
	age := l.began.Sub(state.asOf)
	// A disconnected chat takes no message, so it is worth reading on for another.
	if len(chats) > 0 && chats[0].isConnected() && (age <= trustHits || l.fresh[chats[0].ID]) {
		return true
	}
	isCurrent := state.roundsEnded > l.roundsBefore || l.lowPriority && age <= trustMisses
	return state.isComplete && isCurrent
}

func (l *lookup) readIndex(ctx context.Context) error {
	return l.index.read(ctx, l.call, l.began.Add(-trustHits), l.isAnswered)
}

// searchBesideFirstWalk spends as much on the index as on searches, which it makes needless in the end.
func (l *lookup) searchBesideFirstWalk(ctx context.Context) error {
	isNeeded := func() bool { return !l.isAnswered() && !l.index.state().isComplete }
	if !isNeeded() {
		return nil
	}
	if err := l.readIndex(ctx); err != nil || !isNeeded() {
		return err
	}
	return l.search(ctx)
}

func (l *lookup) search(ctx context.Context) error {
	err := l.readPage(ctx, ListParams{Search: l.number.Search})
	if err == nil && l.wasIndexed && !slices.ContainsFunc(l.known(), func(c Chat) bool { return l.fresh[c.ID] }) {
		l.index.noteBlindSearch()
	}
	return err
}

// readNewest finds a customer who has just written, without waiting for the index.
func (l *lookup) readNewest(ctx context.Context) error {
	if l.isAnswered() {
		return nil
	}
	return l.readPage(ctx, ListParams{Sort: "updatedAt", Order: OrderDesc})
}

func (l *lookup) readPage(ctx context.Context, p ListParams) error {
	p.Page, p.Limit = 1, list.MaxLimit
	page, err := readList[Chat](ctx, l.call, listChats, p)
	if list.IsRefusal(statusOf(err)) {
		return nil // the index can do without
	}
	l.addFresh(page.Items...)
	return err
}

func (l *lookup) addFresh(chats ...Chat) {
	l.index.add(chats)
	for _, c := range chats {
		l.fresh[c.ID] = true
	}
}

func (l *lookup) forget(chatID string) {
	l.gone[chatID] = true
	l.index.remove(chatID)
}

// findExisting asks the server about a chat from the index, which learns of no deletions.
func (l *lookup) findExisting(ctx context.Context) (*Chat, error) {
	for {
		chats, err := l.find(ctx)
		if err != nil {
			return nil, err
		}
		best := chats[0]
		if l.fresh[best.ID] || !l.wasIndexed {
			return best.clone(), nil
		}
		var now Chat
		err = l.fetchInto(ctx, getChat.with(best.ID).fresh(), nil, &now)
		switch {
		case isChatGone(err):
			l.forget(best.ID)
		case err == nil && now.ID == best.ID && now.PlatformID != "":
			now.Channel = cmp.Or(now.Channel, best.Channel)
			l.addFresh(now)
		case err == nil, statusOf(err) == http.StatusNotFound: // this route is inferred, and may not exist
			return best.clone(), nil
		default:
			return nil, err
		}
	}
}

// mayBeOnWhatsApp and isConnected are true where the server does not say.
func (c Chat) mayBeOnWhatsApp() bool {
	return c.Channel == nil || c.Channel.Type == "" || strings.Contains(strings.ToUpper(string(c.Channel.Type)), string(ChannelWhatsApp))
}

func (c Chat) isConnected() bool {
	return c.Channel == nil || !strings.EqualFold(string(c.Channel.State), string(ChannelDisconnected))
}

// clone keeps callers from changing the index, and each other's results.
func (c Chat) clone() *Chat {
	c.Extra = maps.Clone(c.Extra)
	if c.Contact != nil {
		contact := *c.Contact
		contact.Extra = maps.Clone(contact.Extra)
		c.Contact = &contact
	}
	if c.Channel != nil {
		channel := *c.Channel
		channel.Extra = maps.Clone(channel.Extra)
		c.Channel = &channel
	}
	return &c
}
