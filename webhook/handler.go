package webhook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
)

// A Handler is the [http.Handler] for Qwetty's deliveries. It is safe for
// concurrent use, and callbacks may run concurrently. An event whose callback is
// not set is acknowledged and dropped.
//
// It answers 200 once a delivery has been handled, now or earlier; 400, 401, 405,
// 413 or 415 to one that it refuses; 500 if a callback failed or could not be given
// its event; and 503 while the same event is being handled, or the [Store] is down.
//
// If an event's data is a list, each item is handled and remembered on its own,
// and the answer is 200 only when all are.
type Handler struct {
	cfg *config

	mu sync.Mutex
	on callbacks
}

// NewHandler returns a handler for deliveries signed with secret.
func NewHandler(secret string, opts ...Option) (*Handler, error) {
	cfg, err := newConfig(secret, opts)
	if err != nil {
		return nil, err
	}
	return &Handler{cfg: cfg}, nil
}

// OnMessage sets the callback for new messages, which may include the organization's own.
//
// Unless OnMedia is set, it also gets each media event that names its chat and shows who
// wrote it. Message.ID is then the event's messageId, or else its id, and the callback runs
// once for that message. Any other media event goes to OnOther.
func (h *Handler) OnMessage(f func(context.Context, MessageEvent) error) { set(h, &h.on.message, f) }

// OnStatus sets the callback for changes of status.
func (h *Handler) OnStatus(f func(context.Context, StatusEvent) error) { set(h, &h.on.status, f) }

// OnContact sets the callback for new and changed contacts.
func (h *Handler) OnContact(f func(context.Context, ContactEvent) error) { set(h, &h.on.contact, f) }

// OnMedia sets the callback for media events, which then do not go to OnMessage.
func (h *Handler) OnMedia(f func(context.Context, MediaEvent) error) { set(h, &h.on.media, f) }

// OnOther sets the callback for events whose name or data fit none of the
// others. Without it, such an event is logged. It is then acknowledged, unless its
// name is that of a callback that is set: that gets a 500, so that it is not lost.
func (h *Handler) OnOther(f func(context.Context, Event) error) { set(h, &h.on.other, f) }

func set[F any](h *Handler, dst *F, f F) {
	h.mu.Lock()
	defer h.mu.Unlock()
	*dst = f
}

func (h *Handler) callbacks() callbacks {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.on
}

// ServeHTTP implements [http.Handler].
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "webhook: deliveries are POSTed", http.StatusMethodNotAllowed)
		return
	}
	e, err := h.read(r)
	if err != nil {
		h.cfg.logger.WarnContext(r.Context(), "webhook: refused a delivery", "error", err)
		http.Error(w, err.Error(), refusalStatus(err))
		return
	}
	// If Qwetty closes the connection, a send in the callback must not be canceled.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), callbackTimeout)
	defer cancel()
	err = h.deliver(ctx, e)
	switch {
	case errors.Is(err, errNotStarted):
		w.WriteHeader(http.StatusServiceUnavailable)
	case err != nil:
		w.WriteHeader(http.StatusInternalServerError)
	default:
		w.WriteHeader(http.StatusOK)
	}
}

func (h *Handler) read(r *http.Request) (Event, error) {
	if r.ContentLength > maxBodySize {
		return Event{}, ErrTooLarge
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, maxBodySize+1))
	if err != nil {
		return Event{}, fmt.Errorf("webhook: reading the body: %w", err)
	}
	return h.cfg.parse(r.Header, body)
}

func refusalStatus(err error) int {
	switch {
	case errors.Is(err, ErrSignature):
		return http.StatusUnauthorized
	case errors.Is(err, ErrTooLarge):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, errEncoding):
		return http.StatusUnsupportedMediaType
	default:
		return http.StatusBadRequest
	}
}
