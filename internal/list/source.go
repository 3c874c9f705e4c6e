package list

import (
	"context"
	"errors"
	"net/http"

	"github.com/qwetty-go/qwetty/internal/wire"
)

var (
	// ErrUnstable means that a walk cannot be sure that it has seen every item.
	ErrUnstable = errors.New("the list could not be read completely")
	// ErrUnreadable comes with ErrUnstable if the fault is the server's paging, so that no retry can help.
	ErrUnreadable = errors.New("trying again will not help")
)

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

// mayRefuseSort reports whether a status may be about the sort. A 500 is, if the list could be read in another order.
func mayRefuseSort(status int, otherOrderWorks bool) bool {
	return IsRefusal(status) || status == http.StatusNotImplemented || status == http.StatusInternalServerError && otherOrderWorks
}

// read fetches a page. A later page that is refused comes back empty, and without a Reply.
func (s Source[T]) read(ctx context.Context, req Request) (*fetched[T], error) {
	l, err := s.Fetch(ctx, req)
	if IsRefusal(s.Status(err)) && !req.isCallersOwn() {
		l, err = s.Fetch(ctx, req) // a proxy may have refused it, once
	}
	switch {
	case IsRefusal(s.Status(err)) && req.Number > 1:
		return &fetched[T]{Page: Page{Request: req}}, nil
	case err != nil:
		return nil, err
	default:
		return newPage(req, l), nil
	}
}
