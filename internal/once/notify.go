package once

import (
	"context"
	"errors"
	"slices"

	"github.com/qwetty-go/qwetty/internal/ledger"
)

// A Finder finds the chats of a phone number.
type Finder interface {
	// Find returns their ids, best first, or an error.
	Find(context.Context) ([]string, error)
	// IsGone reports whether err says that this chat does not exist. Find then leaves it out.
	IsGone(chatID string, err error) bool
}

// Notify is Send for whichever chat a number has. It also returns the chat of the outcome.
func (j *Job) Notify(ctx context.Context, number string, f Finder) (chatID string, outcome Outcome, err error) {
	err = ledger.Retry(func() (bool, error) {
		chatID, outcome, err = j.tryNotify(ctx, number, f)
		isGone := outcome.State != Open && f.IsGone(chatID, err)
		if isGone || errors.Is(err, errPinMoved) {
			return false, nil
		}
		return true, err
	})
	if err == nil && outcome.State == Sent && j.pinHasOtherDrafts(chatID) {
		// The pin may be that of an earlier attempt, if another call has sent since it was read.
		j.pin, err = j.readPin(ctx, j.pin.key)
	}
	return chatID, outcome, err
}

func (j *Job) tryNotify(ctx context.Context, number string, f Finder) (chatID string, outcome Outcome, err error) {
	if err := j.findPin(ctx, number); err != nil {
		return "", outcome, err
	}
	if chatID = j.pin.ChatID; chatID != "" {
		j.book = newBook(j.Sender.ledger, chatID, j.Key)
		j.book.mayBeForeign = j.pin.Owner == ""
		if outcome, err = j.settledOutcome(ctx); err != nil || outcome.IsFinal() {
			return chatID, outcome, err
		}
	}
	if err := j.Sender.ledger.checkWrites(ctx); err != nil {
		return "", outcome, err
	}
	chats, err := f.Find(ctx)
	if err != nil {
		return "", outcome, err
	}
	chatID, outcome, err = j.sendToBest(ctx, chats)
	if outcome.IsFinal() && j.ended.State != Sent && j.pin.ChatID != chatID {
		// The pin spares a repeat the lookup. If the ledger fails, the outcome is known all the same.
		if err := j.swapPin(ctx, chatID, ""); errors.Is(err, errPinMoved) {
			return chatID, Outcome{}, err
		}
	}
	return chatID, outcome, err
}

// sendToBest sends to the first chat, unless SendOnce has used the key in one of the others.
func (j *Job) sendToBest(ctx context.Context, chats []string) (chatID string, _ Outcome, _ error) {
	for _, other := range chats[1:] {
		j.book = newBook(j.Sender.ledger, other, j.Key)
		if outcome, err := j.settledOutcome(ctx); err != nil || outcome.IsFinal() {
			return other, outcome, err
		}
	}
	outcome, err := j.Send(ctx, chats[0])
	return chats[0], outcome, err
}

// settledOutcome returns what the key has done in the book's chat, once any attempt of it there is settled.
func (j *Job) settledOutcome(ctx context.Context) (Outcome, error) {
	for {
		err := j.book.load(ctx)
		if err == nil && j.book.outcome().State == Open {
			err = j.settle(ctx)
		}
		if outcome := j.book.outcome(); outcome.State != Open || err != nil {
			return outcome, err
		}
	}
}

// Notified returns what Notify has done under the key so far. It settles nothing.
func (j *Job) Notified(ctx context.Context, number string) (chatID string, _ Outcome, _ error) {
	if err := j.findPin(ctx, number); err != nil || j.pin.ChatID == "" {
		return "", Outcome{State: NotSent}, err
	}
	b := newBook(j.Sender.ledger, j.pin.ChatID, j.Key)
	err := b.load(ctx)
	return b.chatID, b.outcome(), err
}

// Wanted reports whether the key has sent what this job was asked to send.
func (j *Job) Wanted(chatID string, sent Outcome) bool {
	return slices.Contains(j.draftHashes(chatID), sent.Message) && !j.pinHasOtherDrafts(chatID)
}

// pinHasOtherDrafts is true if the job that sent had another text or template to choose from.
func (j *Job) pinHasOtherDrafts(chatID string) bool {
	hasDrafts := j.pin != nil && j.pin.ChatID == chatID && j.pin.Drafts != ""
	return hasDrafts && j.pin.Drafts != Hash(chatID, j.draftHashes(chatID)...)
}

func (j *Job) draftHashes(chatID string) (hashes []string) {
	for _, d := range j.Drafts {
		hashes = append(hashes, d.Hash(chatID))
	}
	return hashes
}
