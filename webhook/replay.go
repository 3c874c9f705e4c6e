package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/qwetty-go/qwetty"
)

// The Store remembers under these ids which callback has handled a message: OnMessage,
// OnMedia, and OnMedia through Replay. The first two are set by deliveries and by Replay
// alike.
func messageStoreID(id string) string  { return hashID([]byte("message:" + id)) }
func mediaStoreID(id string) string    { return hashID([]byte("media:" + id)) }
func replayedStoreID(id string) string { return hashID([]byte("replayed media:" + id)) }

var attachmentTypes = []qwetty.MessageType{qwetty.MessageImage, qwetty.MessageDocument, qwetty.MessageAudio, qwetty.MessageVideo}

// Replay runs a callback for a message that you read from the API, unless OnMessage or
// OnMedia has handled it in the last 72 hours. A later delivery to that callback then does
// not run. An inbound attachment goes to OnMedia if that is set, and all else to OnMessage.
// Use it with [qwetty.MessageService.Changes] to catch up after downtime.
//
// It returns nil where a delivery would get a 200. It fails if the callback or the
// [Store] does, if m has no ID, and with [ErrClaimed] while m is being handled. The
// callback gets ctx with no further timeout. Its event has no OrganizationID and
// no Raw, and its Timestamp is m.CreatedAt.
func (h *Handler) Replay(ctx context.Context, m qwetty.Message) error {
	on := h.callbacks()
	if on.message == nil && on.media == nil {
		return errors.New("webhook: Replay needs a callback: call OnMessage first")
	}
	if m.ID == "" {
		return errors.New("webhook: Replay needs a message with an ID")
	}
	data, err := json.Marshal(m)
	if err != nil {
		return fmt.Errorf("webhook: encoding the message: %w", err)
	}
	e := Event{ID: messageStoreID(m.ID), Type: string(kindMessage), Timestamp: m.CreatedAt, Data: data}
	j, otherID := bind(on.message, MessageEvent{Event: e, Message: m}), mediaStoreID(m.ID)
	isAttachment := slices.Contains(attachmentTypes, qwetty.MessageType(strings.ToUpper(string(m.Type))))
	isMedia := on.media != nil && isAttachment && m.Direction() == qwetty.DirectionInbound
	if isMedia {
		e.Type, e.ID, otherID = string(kindMedia), otherID, e.ID
		j = bind(on.media, MediaEvent{Event: e, Message: m})
	}
	isHandled, err := h.isHandled(ctx, e, otherID)
	if isHandled || err != nil || j == nil {
		return err
	}
	run := func() error { return h.runCallback(ctx, e, j) }
	return h.runOnce(ctx, e, e.ID, func() error {
		if isMedia {
			return h.runOnce(ctx, e, replayedStoreID(m.ID), run)
		}
		return run()
	})
}

// runMedia runs OnMedia for a delivered event, and records the message so that Replay will
// skip it. A message can have several attachments, each with an event of its own, so a later
// event still runs, unless Replay has handled the message.
func (h *Handler) runMedia(ctx context.Context, e Event, messageID string, run func() error) error {
	isFirst := false
	err := h.runOnce(ctx, e, mediaStoreID(messageID), func() error {
		isFirst = true
		return run()
	})
	if isFirst || isStoreDown(err) {
		return err
	}
	if isReplayed, err := h.isHandled(ctx, e, replayedStoreID(messageID)); isReplayed || err != nil {
		return err
	}
	return run()
}

// isHandled reports whether id has been handled. A Store has no read method, so this claims
// the id and releases it again.
func (h *Handler) isHandled(ctx context.Context, e Event, id string) (bool, error) {
	errFree := errors.New("free")
	err := h.runOnce(ctx, e, id, func() error { return errFree })
	if errors.Is(err, errFree) {
		return false, nil
	}
	return err == nil, err
}
