package once

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// A Ledger is qwetty.Ledger.
type Ledger interface {
	Get(ctx context.Context, key string) ([]byte, error)
	Swap(ctx context.Context, key string, old, next []byte, keep time.Duration) (bool, error)
}

// After maxConflicts lost swaps in a row, the ledger is taken to be broken.
const maxConflicts = 100

var (
	// ErrLedger marks every error of the ledger.
	ErrLedger = errors.New("the ledger failed")
	// ErrTaken means that the chat has an open attempt, or that the key has been used.
	ErrTaken = errors.New("another call came first")

	errConflicts = fmt.Errorf("%w: it refuses every Swap", ErrLedger)
)

// A Book is one call's view of the ledger.
type Book struct {
	// Chat is the chat's record as last read or written.
	Chat Chat

	ledger       Ledger
	chatKey, key string
	stored       []byte // what Chat was parsed from
	keyOutcome   Outcome
}

// NewBook returns a book that has read nothing.
func NewBook(l Ledger, chatID, key string) *Book {
	return &Book{ledger: l, chatKey: "chat:" + Hash(chatID), key: Hash(chatID, key), keyOutcome: Outcome{State: NotSent}}
}

// Load reads the chat's record and then the key's. In that order an outcome is
// always in one of them: it is copied to the key's before the chat's is overwritten.
func (b *Book) Load(ctx context.Context) error {
	stored, err := b.ledger.Get(ctx, b.chatKey)
	if err != nil {
		return failed(err)
	}
	keyData, err := b.ledger.Get(ctx, "key:"+b.key)
	if err != nil {
		return failed(err)
	}
	chat, chatErr := parseChat(stored)
	outcome, keyErr := parseOutcome(keyData)
	if chatErr != nil || keyErr != nil {
		return failed(errUnreadable)
	}
	b.Chat, b.stored, b.keyOutcome = chat, stored, outcome
	return nil
}

// Outcome returns what the key has done. It is NotSent if the key is free.
func (b *Book) Outcome() Outcome {
	if b.keyOutcome.State == NotSent && b.Chat.Attempt.Key == b.key {
		return b.Chat.Attempt.Outcome
	}
	return b.keyOutcome
}

// Begin records an attempt under the key, or fails with ErrTaken. If it fails
// with ErrLedger, the attempt may have been recorded all the same.
func (b *Book) Begin(ctx context.Context, a Attempt) error {
	a.Key, a.State = b.key, Open
	for range maxConflicts {
		if b.Chat.Attempt.State == Open || b.Outcome().State != NotSent {
			return ErrTaken
		}
		if err := b.saveUnderKey(ctx, b.Chat.Attempt); err != nil {
			return err
		}
		next := b.Chat
		next.Attempt = a
		if swapped, err := b.swap(ctx, next); err != nil || swapped {
			return err
		}
		if err := b.Load(ctx); err != nil {
			return err
		}
	}
	return errConflicts
}

func (b *Book) saveUnderKey(ctx context.Context, a Attempt) error {
	if a.State == NotSent {
		return nil
	}
	data, err := json.Marshal(keyRecord{Format: format, Outcome: a.Outcome})
	if err == nil {
		_, err = b.ledger.Swap(ctx, "key:"+a.Key, nil, data, Keep) // it loses only to the same record
	}
	return failed(err)
}

// Update changes the record while this attempt is open in it. It reports whether
// it did. The change may run more than once, and returns false to leave the record alone.
func (b *Book) Update(ctx context.Context, attemptID string, change func(*Chat) bool) (bool, error) {
	for range maxConflicts {
		next := b.Chat
		if next.Attempt.ID != attemptID || next.Attempt.State != Open || !change(&next) {
			return false, nil
		}
		if swapped, err := b.swap(ctx, next); err != nil || swapped {
			return swapped, err
		}
		if err := b.Load(ctx); err != nil {
			return false, err
		}
	}
	return false, errConflicts
}

func (b *Book) swap(ctx context.Context, next Chat) (bool, error) {
	data, err := json.Marshal(next)
	if err != nil {
		return false, failed(err)
	}
	swapped, err := b.ledger.Swap(ctx, b.chatKey, b.stored, data, Keep)
	if err != nil || !swapped {
		return false, failed(err)
	}
	b.Chat, b.stored = next, data
	return true, nil
}

func failed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrLedger, err)
}
