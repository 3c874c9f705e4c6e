package once

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/qwetty-go/qwetty/internal/ledger"
)

// A book is one call's view of the records of a chat and a key.
type book struct {
	ledger               ledger.Ledger
	chatID, chatKey, key string
	// mayBeForeign says that the chat may be another organization's: a pin without an owner named it.
	mayBeForeign bool

	chat       Chat   // as last read or written
	stored     []byte // what chat was parsed from
	keyOutcome Outcome
}

func newBook(l ledger.Ledger, chatID, key string) *book {
	return &book{ledger: l, chatID: chatID, chatKey: "chat:" + Hash(chatID), key: Hash(chatID, key), keyOutcome: Outcome{State: NotSent}}
}

// load reads the chat's record and then the key's. In that order an outcome is
// always in one of them: it is copied to the key's before the chat's is overwritten.
func (b *book) load(ctx context.Context) error {
	stored, err := b.ledger.Get(ctx, b.chatKey)
	if err != nil {
		return ledger.Failed(err)
	}
	keyData, err := b.ledger.Get(ctx, "key:"+b.key)
	if err != nil {
		return ledger.Failed(err)
	}
	chat, chatErr := parseChat(b.chatKey, stored)
	outcome, keyErr := parseOutcome("key:"+b.key, keyData)
	if err := cmp.Or(chatErr, keyErr); err != nil {
		return err
	}
	b.chat, b.stored, b.keyOutcome = chat, stored, outcome
	return nil
}

// outcome returns what the key has done. It is NotSent if the key is free.
func (b *book) outcome() Outcome {
	if b.keyOutcome.State == NotSent && b.chat.Attempt.Key == b.key {
		return b.chat.Attempt.Outcome
	}
	return b.keyOutcome
}

// begin records an attempt under the key, or fails with errTaken. If the ledger
// fails, the attempt may have been recorded all the same.
func (b *book) begin(ctx context.Context, a Attempt) error {
	a.Key, a.State = b.key, Open
	return ledger.Retry(func() (bool, error) {
		if b.chat.Attempt.State == Open || b.outcome().State != NotSent {
			return false, errTaken
		}
		if err := b.fileUnderKey(ctx, b.chat.Attempt); err != nil {
			return false, err
		}
		next := b.chat
		next.Attempt = a
		return b.swapOrLoad(ctx, next)
	})
}

// fileUnderKey copies the outcome of the chat's last attempt to that attempt's key, before a new attempt replaces it.
func (b *book) fileUnderKey(ctx context.Context, a Attempt) error {
	if a.State == NotSent {
		return nil
	}
	data, err := json.Marshal(keyRecord{Format: ledger.Format, Outcome: a.Outcome})
	if err == nil {
		_, err = b.ledger.Swap(ctx, "key:"+a.Key, nil, data, Keep) // if the key has a record already, it is this same one
	}
	return ledger.Failed(err)
}

// update changes the record while this attempt is open in it, and reports whether it
// did. The change may run more than once, and returns false to leave the record alone.
func (b *book) update(ctx context.Context, attemptID string, change func(*Chat) bool) (changed bool, err error) {
	err = ledger.Retry(func() (bool, error) {
		next := b.chat
		isOpen := next.Attempt.ID == attemptID && next.Attempt.State == Open
		if !isOpen || !change(&next) {
			return true, nil
		}
		changed, err = b.swapOrLoad(ctx, next)
		return changed, err
	})
	return changed, err
}

// swapOrLoad stores next or, if the record has changed meanwhile, reads it again.
func (b *book) swapOrLoad(ctx context.Context, next Chat) (swapped bool, err error) {
	data, err := json.Marshal(next)
	if err == nil {
		swapped, err = b.ledger.Swap(ctx, b.chatKey, b.stored, data, Keep)
	}
	switch {
	case err != nil:
		return false, ledger.Failed(err)
	case !swapped:
		return false, b.load(ctx)
	}
	b.chat, b.stored = next, data
	return true, nil
}
