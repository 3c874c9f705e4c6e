package qwetty

import (
	"cmp"
	"context"
	"fmt"
	"maps"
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
func (s *ChatService) FindByPhone(ctx context.Context, phoneNumber string, opts ...RequestOption) (*Chat, error) {
	return run(ctx, s.client, listChats.name, opts, func(ctx context.Context, c call) (*Chat, error) {
		l, err := newLookup(c, phoneNumber)
		if err != nil {
			return nil, err
		}
		chats, err := l.findChecked(ctx, 1)
		if err != nil {
			return nil, resumable(listChats.name, err)
		}
		return chats[0].clone(), nil
	})
}

// A lookup is one call's search for the chats of a number.
type lookup struct {
	call
	number phone.Number
	index  *phoneIndex

	began        time.Time
	roundsBefore int
	wasIndexed   bool
	shortcuts    []shortcut // that have yet to be tried
	// fresh has the number's chats that the server has just shown, and gone those that it has denied.
	fresh map[string]Chat
	gone  map[string]bool
}

// A shortcut is a request that may answer a lookup without the index.
type shortcut func(context.Context) error

func newLookup(c call, text string) (*lookup, error) {
	number, err := phone.Parse(text, c.countryCode)
	if err != nil {
		return nil, invalid(err)
	}
	c.notFoundMeansNoChat = true
	stored, _ := c.phoneIndexes.LoadOrStore(c.extraQuery.Encode(), newPhoneIndex()) // a query can filter the list
	l := &lookup{call: c, number: number, index: stored.(*phoneIndex), fresh: map[string]Chat{}, gone: map[string]bool{}}
	l.begin()
	l.roundsBefore = l.index.resume(number, l.began)
	return l, nil
}

func (l *lookup) begin() {
	state := l.index.state()
	l.began = l.clock.Now()
	l.roundsBefore, l.wasIndexed = state.roundsBegun, len(l.known()) > 0
	switch {
	case l.lowPriority:
		l.shortcuts = []shortcut{l.searchBesideFirstWalk}
	case state.searchIsBlind && (state.isComplete || l.wasIndexed):
		l.shortcuts = []shortcut{l.readNewest}
	default:
		l.shortcuts = []shortcut{l.search, l.readNewest}
	}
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
			l.index.suspend(l.number, suspended{roundsBefore: l.roundsBefore, at: l.clock.Now()})
			return nil, err
		}
	}
	l.index.finish(l.number)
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
	chats := slices.AppendSeq(slices.DeleteFunc(l.index.get(l.number), l.isFresh), maps.Values(l.fresh))
	chats = slices.DeleteFunc(chats, func(c Chat) bool { return l.gone[c.ID] })
	slices.SortStableFunc(chats, func(a, b Chat) int {
		return cmp.Or(rank(b)-rank(a), b.UpdatedAt.Compare(a.UpdatedAt), strings.Compare(a.ID, b.ID))
	})
	return chats
}

func (l *lookup) isFresh(c Chat) bool {
	_, ok := l.fresh[c.ID]
	return ok
}

func (l *lookup) isAnswered() bool {
	state, chats := l.index.state(), l.known()
	age := l.began.Sub(state.asOf)
	isUsable := len(chats) > 0 && chats[0].isConnected() // or else it is worth reading on for another
	if isUsable && (age <= trustHits || l.isFresh(chats[0])) {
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
	if err == nil && l.wasIndexed && len(l.fresh) == 0 {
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
		if c.phoneKey() == l.number.Key {
			l.fresh[c.ID] = c
		}
	}
}

func (l *lookup) forget(chatID string) {
	l.gone[chatID] = true
	l.index.remove(chatID)
	l.begin() // what was read before may be too old to show that there is no other
}

// findChecked is find, but asks the server about the best chat if the number has at least
// so many. The index does not learn that a chat was deleted, or its channel disconnected.
func (l *lookup) findChecked(ctx context.Context, atLeast int) ([]Chat, error) {
	for {
		chats, err := l.find(ctx)
		if err != nil || len(chats) < atLeast || l.isFresh(chats[0]) || !l.wasIndexed {
			return chats, err
		}
		best := chats[0]
		var now Chat
		err = l.fetchInto(ctx, getChat.with(best.ID).fresh(), nil, &now)
		err = l.explainNotFound(ctx, best.ID, err)
		switch {
		case isChatGone(err):
			l.forget(best.ID)
		case err == nil && now.ID == best.ID && now.PlatformID != "":
			now.Channel = cmp.Or(now.Channel, best.Channel)
			l.addFresh(now)
		case err == nil, Advise(err).Action == ActionFail: // this route is inferred, and may not work
			return chats, nil
		default:
			return nil, err
		}
	}
}

// phoneKey returns the key of the chat's number, or "" if it has none or is known not to be on WhatsApp.
func (c Chat) phoneKey() string {
	if c.Channel != nil && c.Channel.Type != "" && !strings.Contains(strings.ToUpper(string(c.Channel.Type)), string(ChannelWhatsApp)) {
		return ""
	}
	return phone.OfPlatformID(c.PlatformID).Key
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
