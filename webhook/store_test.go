package webhook

import (
	"errors"
	"strconv"
	"testing"
)

func TestTheMemoryIsBoundedAndForgetsTheOldest(t *testing.T) {
	s := newMemoryStore()
	for i := range maxRemembered + 500 {
		finish, err := s.Claim(t.Context(), strconv.Itoa(i), retention)
		if err != nil {
			t.Fatal(err)
		}
		if err := finish(true); err != nil {
			t.Fatal(err)
		}
	}
	_, oldest := s.Claim(t.Context(), "499", retention)
	_, next := s.Claim(t.Context(), "500", retention)
	if oldest != nil || !errors.Is(next, ErrHandled) || len(s.states) > maxRemembered+1 {
		t.Errorf("%d ids are kept, and the claims gave %v and %v; want at most %d, nil and ErrHandled", len(s.states), oldest, next, maxRemembered+1)
	}
}
