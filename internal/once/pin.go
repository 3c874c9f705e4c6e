package once

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"

	"github.com/qwetty-go/qwetty/internal/ledger"
)

var errPinMoved = errors.New("another call has chosen a chat")

// A pin ties a key and a phone number to one chat at a time. An attempt is opened in its
// chat's record, then swaps the pin, and only then leaves. So whoever has read the pin, and
// then found the key free in that chat, may choose any chat: its swap loses to any other attempt.
type pin struct {
	Format int    `json:"format"`
	ChatID string `json:"chatId"`
	// Nonce is new in each swap, also if the chat stays the same.
	Nonce string `json:"nonce"`
	// Drafts is the hash of all that the attempt could choose from. It is empty if SendOnce used the key.
	Drafts string `json:"drafts,omitempty"`

	key    string
	stored []byte
}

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
	return chatID, outcome, err
}

func (j *Job) tryNotify(ctx context.Context, number string, f Finder) (chatID string, outcome Outcome, err error) {
	if err := j.loadPin(ctx, number); err != nil {
		return "", outcome, err
	}
	chatID = j.pin.ChatID
	if chatID != "" {
		if outcome, err = j.check(ctx, chatID); err != nil || outcome.IsFinal() {
			return chatID, outcome, err
		}
	}
	chats, err := f.Find(ctx)
	if err != nil {
		return "", outcome, err
	}
	for _, chatID = range chats[1:] { // SendOnce may have used the key there
		if outcome, err = j.check(ctx, chatID); err != nil || outcome.IsFinal() {
			break
		}
	}
	if err == nil && !outcome.IsFinal() {
		chatID = chats[0]
		outcome, err = j.Send(ctx, chatID)
	}
	if outcome.IsFinal() && j.ended.State != Sent && j.pin.ChatID != chatID {
		// The pin spares a repeat the lookup. If the ledger fails, the outcome is known all the same.
		if err := j.swapPin(ctx, chatID, ""); errors.Is(err, errPinMoved) {
			return chatID, Outcome{}, err
		}
	}
	return chatID, outcome, err
}

// check returns what the key has done in a chat, once any attempt of it there is settled.
func (j *Job) check(ctx context.Context, chatID string) (Outcome, error) {
	j.book = newBook(j.Sender.ledger, chatID, j.Key)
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

func (j *Job) loadPin(ctx context.Context, number string) error {
	key := "pin:" + Hash(number, j.Key)
	stored, err := j.Sender.ledger.Get(ctx, key)
	if err != nil {
		return ledger.Failed(err)
	}
	p, err := ledger.Decode[pin](key, stored)
	if err != nil || stored != nil && p.ChatID == "" {
		return ledger.Damaged(key)
	}
	p.key, p.stored = key, stored
	j.pin = &p
	return nil
}

func (j *Job) swapPin(ctx context.Context, chatID, drafts string) error {
	next := &pin{Format: ledger.Format, ChatID: chatID, Nonce: rand.Text(), Drafts: drafts, key: j.pin.key}
	next.stored, _ = json.Marshal(next) // it has no type that can fail
	swapped, err := j.Sender.ledger.Swap(ctx, next.key, j.pin.stored, next.stored, Keep)
	switch {
	case err != nil:
		return ledger.Failed(err)
	case !swapped:
		return errPinMoved
	}
	j.pin = next
	return nil
}

func (j *Job) draftHashes(chatID string) (hashes []string) {
	for _, d := range j.Drafts {
		hashes = append(hashes, d.Hash(chatID))
	}
	return hashes
}

// Wanted reports whether the key has sent what this job was asked to send.
func (j *Job) Wanted(chatID string, sent Outcome) bool {
	hashes := j.draftHashes(chatID)
	hasOtherDrafts := j.pin != nil && j.pin.Drafts != "" && j.pin.Drafts != Hash(chatID, hashes...)
	return slices.Contains(hashes, sent.Message) && !hasOtherDrafts
}
