package webhook

import (
	"errors"
	"strconv"
	"testing"
)

func TestTheMemoryIsBoundedAndForgetsTheOldest(t *testing.T) {
	s := newMemoryStore()
	for i := range maxRemembered + 500 {
		finish, err := s.Claim(t.Context(), strconv.Itoa(i), memory)
		if err != nil || finish(true) != nil {
			t.Fatal(err)
		}
	}
	_, oldest := s.Claim(t.Context(), "499", memory)
	_, next := s.Claim(t.Context(), "500", memory)
	if oldest != nil || !errors.Is(next, ErrHandled) || len(s.states) > maxRemembered+1 {
		t.Errorf("%d remembered: %v, %v", len(s.states), oldest, next)
	}
}
