package once

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/qwetty-go/qwetty/internal/ledger"
)

const (
	// A row is read up to its first gap, so a pin that was passed must outlive the pins after it.
	keepPassed = Keep + 24*time.Hour
	// keepOwners is for the record that two owners are one organization. It must outlive every
	// pin of the old API key, which may stay in use for a while after the new one has begun.
	keepOwners = 2 * Keep
)

var errPinMoved = errors.New("another call has chosen a chat")

// A pin ties a key and a phone number to one chat at a time. An attempt is opened in its
// chat's record, then swaps the pin, and only then leaves. So whoever has read the pin, and
// then found the key free in that chat, may choose any chat: its swap loses to any other attempt.
//
// Organizations that share a ledger may use the same key for the same number. So the pins
// of a key and a number form a row, with one pin for each organization.
type pin struct {
	Format int    `json:"format"`
	ChatID string `json:"chatId"`
	// Nonce is new in each swap, also if the chat stays the same.
	Nonce string `json:"nonce"`
	// Drafts is the hash of all that the attempt could choose from. It is empty if SendOnce used the key.
	Drafts string `json:"drafts,omitempty"`
	// Owner stands for the credentials that wrote it. A pin without one counts for every organization.
	Owner string `json:"owner,omitempty"`

	key    string
	stored []byte // nil if this place in the row is free
	// mayComeFree marks a passed pin whose attempt was open, so that another worker of our job may take its place.
	mayComeFree bool
}

func pinKey(number, key string, place int) string {
	if place == 0 {
		return "pin:" + Hash(number, key)
	}
	return "pin:" + Hash(number, key, strconv.Itoa(place))
}

// findPin sets the job's pin to its organization's, or else to a place in the row that is free.
func (j *Job) findPin(ctx context.Context, number string) error {
	var row []*pin
	for {
		p, err := j.readPin(ctx, pinKey(number, j.Key, len(row)))
		if err != nil {
			return err
		}
		j.pin, j.passed = p, row
		if p.stored == nil {
			break
		}
		if p.Owner == j.Owner {
			return nil
		}
		row = append(row, p)
	}
	for place, p := range row {
		isOurs, err := j.isOfOurOrganization(ctx, p)
		if err != nil {
			return err
		}
		if isOurs {
			j.pin, j.passed = p, row[:place]
			return nil
		}
	}
	return j.takeUnusedPin(ctx, row)
}

// takeUnusedPin prefers, to the free place, another owner's pin under which nothing was sent. That
// owner may be our own old API key, with a chat that is gone. With two pins, both could send.
func (j *Job) takeUnusedPin(ctx context.Context, row []*pin) error {
	for place, p := range row {
		b := newBook(j.Sender.ledger, p.ChatID, j.Key)
		if err := b.load(ctx); err != nil {
			return err
		}
		if b.outcome().State == NotSent {
			j.pin, j.passed = &pin{key: p.key, stored: p.stored}, row[:place]
			break
		}
		p.mayComeFree = b.outcome().State == Open
	}
	return nil
}

func (j *Job) readPin(ctx context.Context, key string) (*pin, error) {
	stored, err := j.Sender.ledger.Get(ctx, key)
	if err != nil {
		return nil, ledger.Failed(err)
	}
	p, err := ledger.Decode[pin](key, stored)
	if err != nil || stored != nil && p.ChatID == "" {
		return nil, ledger.Damaged(key)
	}
	p.key, p.stored = key, stored
	return &p, nil
}

// isOfOurOrganization tells a pin of our own rotated API key from another organization's.
// Qwetty shows a chat only to its own organization.
func (j *Job) isOfOurOrganization(ctx context.Context, p *pin) (bool, error) {
	if p.Owner == "" {
		return true, nil
	}
	ownersKey := "owners:" + Hash(min(p.Owner, j.Owner), max(p.Owner, j.Owner))
	if isKnown, err := j.exists(ctx, ownersKey); isKnown || err != nil {
		return isKnown, err
	}
	if err := j.Caller.TakePermit(ctx); err != nil {
		return false, err
	}
	if isKnown, err := j.exists(ctx, ownersKey); isKnown || err != nil { // a call before us may have asked
		return isKnown, err
	}
	isOurs, err := j.Caller.SeesChat(ctx, p.ChatID)
	if err != nil {
		return false, Temporary(fmt.Errorf("another API key has used this key, and its chat could not be checked: %w", err))
	}
	if isOurs {
		// If this write fails, the next call asks again.
		_, _ = j.Sender.ledger.Swap(ctx, ownersKey, nil, fmt.Appendf(nil, `{"format":%d}`, ledger.Format), keepOwners)
	}
	return isOurs, nil
}

func (j *Job) exists(ctx context.Context, key string) (bool, error) {
	stored, err := j.Sender.ledger.Get(ctx, key)
	return stored != nil, ledger.Failed(err)
}

// swapPin points the job's pin at a chat, and renews the pins before it in the row.
func (j *Job) swapPin(ctx context.Context, chatID, drafts string) error {
	for _, p := range j.passed {
		if err := j.replacePin(ctx, p, p.renewed(), keepPassed); err != nil {
			return err
		}
	}
	next := &pin{Format: ledger.Format, ChatID: chatID, Nonce: rand.Text(), Drafts: drafts, Owner: j.Owner, key: j.pin.key}
	next.stored, _ = json.Marshal(next) // it has no type that can fail
	if err := j.replacePin(ctx, j.pin, next.stored, Keep); err != nil {
		return err
	}
	j.pin = next
	return nil
}

// renewed changes the nonce of a pin that may come free. Then only one of two workers wins,
// if one has taken that pin and the other a later place.
func (p *pin) renewed() []byte {
	if !p.mayComeFree {
		return p.stored
	}
	return bytes.Replace(p.stored, []byte(p.Nonce), []byte(rand.Text()), 1)
}

func (j *Job) replacePin(ctx context.Context, old *pin, next []byte, keep time.Duration) error {
	swapped, err := j.Sender.ledger.Swap(ctx, old.key, old.stored, next, keep)
	if err == nil && !swapped {
		return errPinMoved
	}
	return ledger.Failed(err)
}
