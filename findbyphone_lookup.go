package qwetty

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/qwetty-go/qwetty/internal/list"
	"github.com/qwetty-go/qwetty/internal/phone"
	"github.com/qwetty-go/qwetty/internal/phonebook"
)

// A lookup makes the requests of one call's [phonebook.Lookup].
type lookup struct {
	call
	book    *phonebook.Lookup[Chat]
	prepare func(context.Context) error
}

// newLookup returns the lookup of a job's key, which may be empty. Its close must follow.
func (c call) newLookup(owner owner, number phone.Number, key string, prepare func(context.Context) error) *lookup {
	c.notFoundMeansNoChat = true
	index, ok := c.phoneIndexes.Load(owner) // each query has its own, as a query can filter the list
	if !ok {
		index, _ = c.phoneIndexes.LoadOrStore(owner, phonebook.NewIndex(Chat.summary, owner.secret, c.ledger))
	}
	l := &lookup{call: c, prepare: prepare}
	l.book = index.(*phonebook.Index[Chat]).NewLookup(phonebook.Query[Chat]{
		Server: l, Clock: c.clock, Number: number, Key: key, LowPriority: c.lowPriority,
	})
	return l
}

func (l *lookup) close() {
	l.history.isExcused = l.history.isExcused || l.book.MadeProgress()
	l.book.Close()
}

// findChecked returns the number's chats, best first. It asks the server about the best if that is
// doubtful, or if there are checkFrom or more: the index does not learn that a chat was deleted, or its channel disconnected.
func (l *lookup) findChecked(ctx context.Context, checkFrom int) ([]phonebook.Match[Chat], error) {
	for {
		matches, err := l.book.Find(ctx)
		if errors.Is(err, phonebook.ErrNoChat) {
			return nil, fmt.Errorf("%w: %w", ErrNotFound, err)
		}
		if err != nil || len(matches) < checkFrom && !matches[0].IsDoubtful || matches[0].Chat != nil {
			return matches, err
		}
		best := matches[0]
		var chat Chat
		err = l.fetchInto(ctx, getChat.with(best.ID).fresh(), nil, &chat)
		err = l.explainNotFound(ctx, best.ID, err)
		switch {
		case isChatGone(err):
			l.book.Forget(best.ID)
		case err == nil && chat.ID == best.ID && chat.PlatformID != "":
			if chat.Channel == nil && best.IsDisconnected { // only the list embeds it
				chat.Channel = &Channel{ID: chat.ChannelID, State: ChannelDisconnected}
			}
			l.book.Show(chat)
		case err == nil, errors.Is(err, ErrForbidden), Advise(err).Action == ActionFail:
			return matches, nil // this route is inferred, and may not work
		default:
			return nil, err
		}
	}
}

// Prepare implements phonebook.Server.
func (l *lookup) Prepare(ctx context.Context) error { return l.prepare(ctx) }

// Search implements phonebook.Server.
func (l *lookup) Search(ctx context.Context, text string) ([]Chat, error) {
	return l.readPage(ctx, ListParams{Page: 1, Limit: list.MaxLimit, Search: text})
}

// Newest implements phonebook.Server.
func (l *lookup) Newest(ctx context.Context) ([]Chat, error) {
	return l.readPage(ctx, ListParams{}.forPage(list.NewestPage))
}

func (l *lookup) readPage(ctx context.Context, p ListParams) ([]Chat, error) {
	page, err := readList[Chat](ctx, l.call, listChats, p)
	if list.IsRefusal(statusOf(err)) {
		return nil, nil // the index can do without
	}
	return page.Items, err
}

// Pages implements phonebook.Server.
func (l *lookup) Pages() list.Source[Chat] {
	rt := listChats
	rt.isCrawl, rt.isShared = true, true
	return pagesWithin[Chat](l.call, rt)
}

// ReturnPermit implements phonebook.Server.
func (l *lookup) ReturnPermit() { l.permit.Return() }

// IsLimitBusy implements phonebook.Server.
func (l *lookup) IsLimitBusy() bool { return l.throttle.IsBusy(l.clock.Now()) }

// Wait implements phonebook.Server.
func (l *lookup) Wait(ctx context.Context, d time.Duration) error {
	l.clock.Park(ctx, d)
	return l.throttle.Interrupted(ctx)
}

// OnCopyFailed implements phonebook.Server.
func (l *lookup) OnCopyFailed(ctx context.Context, err error) {
	l.observer.log(ctx, slog.LevelWarn, "qwetty: the ledger failed to load or save the index of phone numbers; lookups read the chats from Qwetty",
		slog.String("error", err.Error()))
}

func (c Chat) summary() phonebook.Summary {
	s := phonebook.Summary{ID: c.ID, UpdatedAt: c.UpdatedAt, IsConnected: c.isConnected()}
	hasType := c.Channel != nil && c.Channel.Type != ""
	if !hasType || strings.Contains(strings.ToUpper(string(c.Channel.Type)), string(ChannelWhatsApp)) {
		s.Number = phone.OfPlatformID(c.PlatformID)
	}
	return s
}
