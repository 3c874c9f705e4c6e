package walk

import (
	"errors"
	"testing"
)

func midWalk(sc scenario) string {
	s := newSim(sc)
	w := New(s.config())
	_, _ = s.walk(w, sc.n/2)
	return w.Checkpoint("list")
}

func TestAnyDamageToACheckpointIsNoticed(t *testing.T) {
	good := midWalk(scenario{n: 400})
	for i := range len(good) {
		for _, bad := range []string{good[:i], good[:i] + string(good[i]^1) + good[i+1:], good[:i] + good[i+1:]} {
			if err := New(Config{Limit: MaxLimit}).Resume("list", bad); err == nil {
				t.Fatalf("damage at byte %d went unnoticed", i)
			}
		}
	}
}

// FuzzCheckpoint works on the data, so that it reaches the code behind the checksum.
func FuzzCheckpoint(f *testing.F) {
	for _, sc := range []scenario{
		{n: 0}, {n: 400}, {n: 400, noTotal: true},
		{n: 600, changes: 20, order: byName}, {n: 3000, changes: 20, order: byActivity},
	} {
		_, data, _ := checkpoints.Open(midWalk(sc))
		f.Add(data)
	}
	f.Add([]byte("qw99999999999999999999."))
	f.Fuzz(func(t *testing.T, data []byte) {
		s := newSim(scenario{n: 250})
		w := New(s.config())
		_ = w.Resume("list", string(data))
		if w.Load("list", checkpoints.Format, data) != nil {
			return
		}
		if _, err := s.walk(w, -1); err != nil && !errors.Is(err, ErrUnstable) {
			t.Fatal(err)
		}
	})
}
