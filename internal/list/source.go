package list

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/qwetty-go/qwetty/internal/wire"
)

// ErrUnstable means that a walk cannot be sure that it has seen every item.
var ErrUnstable = errors.New("the list could not be read completely")

var errPageIgnored = fmt.Errorf("%w: the server seems to ignore the page parameter", ErrUnstable)

// maxEchoes later pages in a row that begin as page 1 did are no coincidence.
const maxEchoes = 3

// A Source fetches the pages of one list.
type Source[T any] struct {
	Fetch func(context.Context, Request) (wire.List[T], error)
	// Status returns the status with which the server answered the page in an error of Fetch, or 0.
	Status func(error) int
}

// IsRefusal is true for the statuses with which servers answer a page past the end, or a
// parameter that they do not know.
func IsRefusal(status int) bool {
	return status == http.StatusBadRequest || status == http.StatusNotFound || status == http.StatusUnprocessableEntity
}

// read fetches a page, and notes what it shows. A later page that is refused comes back empty.
func (w *Walk[T]) read(ctx context.Context, req Request) (Batch[T], error) {
	l, err := w.Source.Fetch(ctx, req)
	if IsRefusal(w.Source.Status(err)) && !req.isCallersOwn() {
		l, err = w.Source.Fetch(ctx, req) // a proxy may have refused it, once
	}
	if IsRefusal(w.Source.Status(err)) && req.Number > 1 {
		return Batch[T]{Page: Page{Request: req}}, nil
	}
	if err != nil {
		return Batch[T]{}, err
	}
	b := newPage(req, l)
	w.note(b)
	if w.echoes >= maxEchoes {
		w.echoes = 0
		return Batch[T]{}, errPageIgnored
	}
	return b, nil
}

func (w *Walk[T]) note(b Batch[T]) {
	w.Total = min(b.Total, maxOffset)
	if b.length > 0 && b.Total < b.offset()+b.length {
		w.Total = 0 // it is capped
	}
	if w.Began == 0 {
		w.Began, w.Allowance = b.time(), w.Allowance+w.Total
	}
	w.Round.note(&b.Page)
	if w.NewAfter == 0 { // rows may be dated hours ahead of Date, and one of them years
		w.NewAfter = min(max(b.time(), w.Round.Newest), b.time()+int64(24*time.Hour))
	}
	switch {
	case b.Number == 1:
		w.Size = max(w.Size, min(b.length, b.Limit))
		if b.Limit < w.cfg.MaxLimit {
			break
		}
		w.head = b
		if b.announcesMore(b.Limit) { // it may have lowered its cap
			w.Size = min(b.length, b.Limit)
		}
	case b.length == b.Limit && w.head.beginsLike(&b.Page):
		w.echoes++
	default:
		w.echoes = 0
	}
}

func (p *Page) beginsLike(other *Page) bool {
	return len(p.keys) > 0 && len(other.keys) > 0 && p.identities[0] == other.identities[0]
}

// refusesSort reports whether the server has refused the sort that this stage asks for.
func (w *Walk[T]) refusesSort(err error) bool {
	if sorts[w.Stage] == (Sort{}) || w.Scan.Split > 0 {
		return false // the caller must hear of it, or the sort has worked
	}
	status := w.Source.Status(err)
	// A 500 is about the sort if the list could be read in another order.
	isBroken := status == http.StatusInternalServerError && w.head.Reply != nil
	return IsRefusal(status) || status == http.StatusNotImplemented || isBroken
}
