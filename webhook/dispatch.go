package webhook

import (
	"cmp"
	"context"
	"errors"

	"github.com/qwetty-go/qwetty"
)

type callbacks struct {
	message func(context.Context, MessageEvent) error
	status  func(context.Context, StatusEvent) error
	contact func(context.Context, ContactEvent) error
	media   func(context.Context, MediaEvent) error
	other   func(context.Context, Event) error
}

func (on callbacks) isSet(k kind) bool {
	return map[kind]bool{kindMessage: on.message != nil, kindStatus: on.status != nil, kindContact: on.contact != nil, kindMedia: on.media != nil}[k]
}

// takesMediaAsMessage reports whether k is the media kind, and OnMessage gets such events
// because OnMedia is not set.
func (on callbacks) takesMediaAsMessage(k kind) bool {
	return k == kindMedia && on.media == nil && on.message != nil
}

// A job is a callback with its event. It is nil if the callback is not set.
type job func(context.Context) error

func bind[E any](callback func(context.Context, E) error, e E) job {
	if callback == nil {
		return nil
	}
	return func(ctx context.Context) error { return callback(ctx, e) }
}

// deliver handles a delivery unless the same body was handled before. If an item
// of a list fails, the others still run. It returns the first failure.
func (h *Handler) deliver(ctx context.Context, delivery Event) error {
	on, events := h.callbacks(), []Event{delivery}
	if k := delivery.kind(); on.isSet(k) || on.takesMediaAsMessage(k) {
		events = delivery.Split()
	}
	return h.runOnce(ctx, delivery, delivery.ID, func() error {
		var failure error
		for i, e := range events {
			if ctx.Err() != nil {
				h.logger(e).ErrorContext(ctx, "webhook: no time is left for the rest of a list", "items", len(events)-i)
				return ctx.Err()
			}
			err := h.handle(ctx, on, e, delivery.ID)
			if isStoreDown(err) {
				return err
			}
			failure = cmp.Or(failure, err)
		}
		return failure
	})
}

// handle runs one event's callback. The caller holds the claim on deliveryID.
func (h *Handler) handle(ctx context.Context, on callbacks, e Event, deliveryID string) error {
	j, id := h.route(on, e)
	if j == nil {
		return nil
	}
	run := func() error { return h.runCallback(ctx, e, j) }
	if media, ok := e.AsMedia(); ok && on.media != nil {
		callback := run
		run = func() error { return h.runMedia(ctx, e, messageID(media.Message), callback) }
	}
	if id == deliveryID {
		return run()
	}
	return h.runOnce(ctx, e, id, run)
}

// route returns the job for an event, and the id under which it is remembered.
func (h *Handler) route(on callbacks, e Event) (j job, id string) {
	if typed, ok := e.AsMessage(); ok {
		return bind(on.message, typed), messageStoreID(typed.Message.ID)
	}
	if typed, ok := e.AsStatus(); ok {
		return bind(on.status, typed), e.ID
	}
	if typed, ok := e.AsContact(); ok {
		return bind(on.contact, typed), e.ID
	}
	if typed, ok := e.AsMedia(); ok && on.media != nil {
		return bind(on.media, typed), e.ID
	}
	if typed, ok := e.mediaAsMessage(); ok {
		return bind(on.message, typed), messageStoreID(typed.Message.ID)
	}
	// The event fits no typed callback. Remember it under its own id: under the message's id, a
	// later and fuller event about that message would be dropped, and so would a Replay of it.
	if on.other != nil {
		return bind(on.other, e), e.ID
	}
	return func(ctx context.Context) error {
		if on.isSet(e.kind()) {
			return errors.New("its data has no id or has an unknown shape; set OnOther to receive it")
		}
		h.logger(e).WarnContext(ctx, "webhook: dropped an event that fits no callback; see OnOther")
		return nil
	}, e.ID
}

// runCallback returns nil if the event counts as handled.
func (h *Handler) runCallback(ctx context.Context, e Event, j job) error {
	err := catchPanic(func() error { return j(ctx) })
	switch {
	case errors.Is(err, qwetty.ErrKeyUsed):
		h.logger(e).ErrorContext(ctx, "webhook: the callback used one key for two different messages, so it will not run again", "error", err)
		return nil
	case qwetty.Advise(err).Action == qwetty.ActionReview:
		h.logger(e).ErrorContext(ctx, "webhook: the callback's outcome is unknown, so it will not run again", "error", err)
		return nil
	case err != nil:
		h.logger(e).ErrorContext(ctx, "webhook: the callback failed", "error", err)
	}
	return err
}
