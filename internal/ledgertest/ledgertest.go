// Package ledgertest is the conformance suite that every [qwetty.Ledger] must pass.
package ledgertest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/testkit"
)

// Run tests two ledgers that share one empty storage, as two processes would.
// If the storage's clock does not move by itself, advance moves it; else it is nil.
func Run(t *testing.T, a, b qwetty.Ledger, advance func(time.Duration)) {
	s := suite{a: a, b: b, advance: advance}
	t.Run("a swap needs the old value", s.testOldValue)
	t.Run("values are kept exactly", s.testValues)
	t.Run("a large value is compared to its last byte", s.testLargeValue)
	t.Run("a swap to the same value succeeds", s.testSameValue)
	t.Run("keys are kept apart", s.testKeys)
	t.Run("an expired value is absent", s.testExpiry)
	t.Run("concurrent swaps have one winner", s.testOneWinner)
	t.Run("an ended context", s.testEndedContext)
}

type suite struct {
	a, b    qwetty.Ledger
	advance func(time.Duration)
}

// WantSwap fails the test unless a swap for an hour gives want and no error.
func WantSwap(t *testing.T, l qwetty.Ledger, key string, old, next []byte, want bool) {
	t.Helper()
	got, err := l.Swap(t.Context(), key, old, next, time.Hour)
	if got != want || err != nil {
		t.Fatalf("Swap(%q, %s, %s) gave %t and the error %v, want %t", key, show(old), show(next), got, err, want)
	}
}

// WantValue fails the test unless the key has that value. Nil and empty differ.
func WantValue(t *testing.T, l qwetty.Ledger, key string, want []byte) {
	t.Helper()
	got, err := l.Get(t.Context(), key)
	if !same(got, want) || err != nil {
		t.Fatalf("Get(%q) gave %s and the error %v, want %s", key, show(got), err, show(want))
	}
}

// WantCancel cancels call once blocked has returned, and fails the test unless
// call then returns the context's error. The storage must stay blocked meanwhile.
func WantCancel(t *testing.T, blocked func(), call func(context.Context) error) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- call(ctx) }()
	blocked()
	cancel()
	select {
	case err := <-done:
		if !errors.Is(err, context.Canceled) {
			t.Errorf("a canceled call gave the error %v, want context.Canceled", err)
		}
	case <-time.After(10 * time.Second):
		t.Error("a canceled call still waits for the storage, want context.Canceled")
	}
}

func same(a, b []byte) bool { return (a == nil) == (b == nil) && bytes.Equal(a, b) }

func show(value []byte) string {
	if value == nil {
		return "nil"
	}
	return fmt.Sprintf("%.40q", value)
}

// testOldValue tries every combination of the stored, the old and the next value.
func (s suite) testOldValue(t *testing.T) {
	values := [][]byte{nil, {}, []byte("a"), []byte("b")}
	for _, stored := range values {
		for _, old := range values {
			for _, next := range values {
				key := fmt.Sprintf("stored %s, old %s, next %s", show(stored), show(old), show(next))
				WantSwap(t, s.a, key, nil, stored, true)
				WantSwap(t, s.b, key, old, next, same(stored, old))
				want := stored
				if same(stored, old) {
					want = next
				}
				WantValue(t, s.a, key, want)
			}
		}
	}
}

func (s suite) testValues(t *testing.T) {
	large := make([]byte, 100<<10)
	for i := range large {
		large[i] = byte(i)
	}
	var old []byte
	for _, next := range [][]byte{[]byte("1"), []byte("1.0"), []byte("1:a:b"), []byte(`\x00'"`), []byte("a\x00b"), []byte("a\x00c"), large} {
		buffer := bytes.Clone(next)
		WantSwap(t, s.a, "values", old, buffer, true)
		clear(buffer) // the ledger must not keep the caller's slice
		WantSwap(t, s.b, "values", old, []byte("stale"), false)
		WantValue(t, s.b, "values", next)
		old = next
	}
}

// testLargeValue stores 64 KiB, which is one byte more than a BLOB column of MySQL holds.
func (s suite) testLargeValue(t *testing.T) {
	value := make([]byte, 64<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(value) // it never fails
	other := bytes.Clone(value)
	other[len(other)-1]++
	WantSwap(t, s.a, "large", nil, value, true)
	WantValue(t, s.b, "large", value)
	WantSwap(t, s.b, "large", other, nil, false)
	WantSwap(t, s.b, "large", other, other, false)
	WantSwap(t, s.b, "large", value, other, true)
	WantValue(t, s.a, "large", other)
}

// testSameValue swaps many times, so that some swaps fall in one millisecond and store the
// same expiry too. A database that counts only changed rows would report those as lost.
func (s suite) testSameValue(t *testing.T) {
	value := []byte("same")
	WantSwap(t, s.a, "same", nil, value, true)
	for range 20 {
		WantSwap(t, s.a, "same", value, value, true)
	}
	WantValue(t, s.b, "same", value)
}

func (s suite) testKeys(t *testing.T) {
	keys := []string{"key", "KEY", "key ", "k%", "k_y", "k*", "{key}", `'; --"`, "$1", "7", "07", string(bytes.Repeat([]byte("k"), 99))}
	for _, key := range keys {
		WantSwap(t, s.a, key, nil, []byte(key), true)
	}
	for _, key := range keys {
		WantValue(t, s.b, key, []byte(key))
	}
}

func (s suite) testExpiry(t *testing.T) {
	first, second := []byte("first"), []byte("second")
	WantSwap(t, s.a, "lasts", nil, first, true)
	WantSwap(t, s.a, "replaced", nil, second, true)
	for key, old := range map[string][]byte{"created": nil, "replaced": second} {
		s.storeExpired(t, key, old, first)
		WantSwap(t, s.b, key, first, second, false)
		WantSwap(t, s.b, key, first, nil, false)
		WantSwap(t, s.b, key, nil, nil, true)
		WantSwap(t, s.b, key, nil, second, true)
		WantValue(t, s.a, key, second)
	}
	WantValue(t, s.b, "lasts", first)
}

// storeExpired returns once the value that it stored has expired.
func (s suite) storeExpired(t *testing.T, key string, old, next []byte) {
	t.Helper()
	swapped, err := s.a.Swap(t.Context(), key, old, next, time.Microsecond)
	if !swapped || err != nil {
		t.Fatalf("Swap(%q) gave %t and the error %v, want true", key, swapped, err)
	}
	if s.advance != nil {
		s.advance(time.Second)
	}
	testkit.Eventually(func() bool {
		value, err := s.b.Get(t.Context(), key)
		return value == nil || err != nil
	})
	WantValue(t, s.b, key, nil)
}

func (s suite) testOneWinner(t *testing.T) {
	for round := range 5 {
		key := fmt.Sprint("race ", round)
		value := func(step string) func(int) []byte {
			return func(caller int) []byte { return fmt.Append(nil, step, caller) }
		}
		created := s.race(t, key, nil, value("created by "))
		replaced := s.race(t, key, created, value("replaced by "))
		s.race(t, key, replaced, func(int) []byte { return nil })
		s.storeExpired(t, key, nil, created)
		s.race(t, key, nil, func(int) []byte { return []byte("the same from all") })
	}
}

// race makes 8 callers swap at once, and returns the value of the one winner.
func (s suite) race(t *testing.T, key string, old []byte, next func(caller int) []byte) []byte {
	t.Helper()
	var winners, winner atomic.Int64
	var wg sync.WaitGroup
	for caller := range 8 {
		wg.Go(func() {
			l := []qwetty.Ledger{s.a, s.b}[caller%2]
			swapped, err := l.Swap(t.Context(), key, old, next(caller), time.Hour)
			if err != nil {
				t.Errorf("Swap(%q, %s) gave the error %v, want none", key, show(old), err)
			}
			if swapped {
				winners.Add(1)
				winner.Store(int64(caller))
			}
		})
	}
	wg.Wait()
	if winners.Load() != 1 {
		t.Fatalf("Swap(%q, %s) had %d winners, want 1", key, show(old), winners.Load())
	}
	value := next(int(winner.Load()))
	WantValue(t, s.a, key, value)
	return value
}

// A ledger that never waits may ignore the context. But an ended context must not
// look like an absent key or a lost race.
func (s suite) testEndedContext(t *testing.T) {
	first, second := []byte("first"), []byte("second")
	WantSwap(t, s.a, "context", nil, first, true)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	value, err := s.a.Get(ctx, "context")
	if !errors.Is(err, context.Canceled) && !same(value, first) {
		t.Errorf("Get gave %s and the error %v, want the value or context.Canceled", show(value), err)
	}
	swapped, err := s.a.Swap(ctx, "context", first, second, time.Hour)
	switch {
	case swapped && err == nil:
		WantValue(t, s.b, "context", second)
	case !swapped && errors.Is(err, context.Canceled):
		WantValue(t, s.b, "context", first)
	default:
		t.Errorf("Swap gave %t and the error %v, want true or context.Canceled", swapped, err)
	}
}
