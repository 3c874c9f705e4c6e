package webhook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime/debug"
	"sync"
	"time"

	"github.com/qwetty-go/qwetty"
)

// A Handler is the [http.Handler] for Qwetty's deliveries. It is safe for
// concurrent use, and callbacks may run concurrently. An event whose callback is
// not set is acknowledged and dropped.
//
// It answers 200 once a delivery has been handled, now or earlier; 400, 401, 405
// or 413 to one that it refuses; 500 if the callback failed; and 503 while the
// same delivery is being handled, or the [Store] is down.
type Handler struct {
	cfg *config

	mu sync.Mutex
	on callbacks
}

type callbacks struct {
	message func(context.Context, MessageEvent) error
	status  func(context.Context, StatusEvent) error
	contact func(context.Context, ContactEvent) error
	media   func(context.Context, MediaEvent) error
	other   func(context.Context, Event) error
}

// NewHandler returns a handler for deliveries signed with secret.
func NewHandler(secret string, opts ...Option) (*Handler, error) {
	cfg, err := newConfig(secret, opts)
	if err != nil {
		return nil, err
	}
	return &Handler{cfg: cfg}, nil
}

// OnMessage sets the callback for new messages, the organization's own included.
func (h *Handler) OnMessage(f func(context.Context, MessageEvent) error) { set(h, &h.on.message, f) }

// OnStatus sets the callback for changes of status.
func (h *Handler) OnStatus(f func(context.Context, StatusEvent) error) { set(h, &h.on.status, f) }

// OnContact sets the callback for new and changed contacts.
func (h *Handler) OnContact(f func(context.Context, ContactEvent) error) { set(h, &h.on.contact, f) }

// OnMedia sets the callback for media events.
func (h *Handler) OnMedia(f func(context.Context, MediaEvent) error) { set(h, &h.on.media, f) }

// OnOther sets the callback for events whose name or data fit none of the
// others. Without it, such an event is logged.
func (h *Handler) OnOther(f func(context.Context, Event) error) { set(h, &h.on.other, f) }

func set[F any](h *Handler, dst *F, f F) {
	h.mu.Lock()
	defer h.mu.Unlock()
	*dst = f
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
	// If Qwetty hangs up, a send that is under way must not be cut off.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), callbackTimeout)
	defer cancel()
	w.WriteHeader(h.handleOnce(ctx, e))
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
	default:
		return http.StatusBadRequest
	}
}

func (h *Handler) handleOnce(ctx context.Context, e Event) (status int) {
	log := h.cfg.logger.With("event", e.Type, "delivery", e.ID)
	// A timestamp ahead of our clock stays acceptable for that much longer.
	finish, err := h.cfg.store.Claim(ctx, e.ID, memory+min(max(time.Until(e.Timestamp), 0), memory))
	switch {
	case errors.Is(err, ErrHandled):
		return http.StatusOK
	case errors.Is(err, ErrClaimed):
		return http.StatusServiceUnavailable // the first run may yet fail
	case err != nil:
		log.ErrorContext(ctx, "webhook: the store failed", "error", err)
		return http.StatusServiceUnavailable
	}

	status = http.StatusInternalServerError
	defer func() {
		if p := recover(); p != nil {
			log.ErrorContext(ctx, "webhook: the callback panicked", "panic", p, "stack", string(debug.Stack()))
		}
		if err := finish(status == http.StatusOK); err != nil {
			log.ErrorContext(ctx, "webhook: the store failed", "error", err)
		}
	}()
	switch err := h.dispatch(ctx, e); {
	case errors.Is(err, qwetty.ErrOutcomeUnknown):
		log.ErrorContext(ctx, "webhook: the callback's outcome is unknown, so it will not run again", "error", err)
	case err != nil:
		log.ErrorContext(ctx, "webhook: the callback failed", "error", err)
		return status
	}
	return http.StatusOK
}

func (h *Handler) dispatch(ctx context.Context, e Event) error {
	h.mu.Lock()
	on := h.on
	h.mu.Unlock()
	if typed, ok := e.AsMessage(); ok {
		return call(ctx, on.message, typed)
	}
	if typed, ok := e.AsStatus(); ok {
		return call(ctx, on.status, typed)
	}
	if typed, ok := e.AsContact(); ok {
		return call(ctx, on.contact, typed)
	}
	if typed, ok := e.AsMedia(); ok {
		return call(ctx, on.media, typed)
	}
	if on.other == nil {
		h.cfg.logger.WarnContext(ctx, "webhook: dropped an event that fits no callback; see OnOther", "event", e.Type)
	}
	return call(ctx, on.other, e)
}

func call[E any](ctx context.Context, f func(context.Context, E) error, e E) error {
	if f == nil {
		return nil
	}
	return f(ctx, e)
}
