package walk

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"strings"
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

// FuzzCheckpoint mends the checksum, so that it reaches the code behind it.
func FuzzCheckpoint(f *testing.F) {
	for _, sc := range []scenario{{n: 0}, {n: 400}, {n: 400, noTotal: true}, {n: 600, changes: 20, order: byActivity}} {
		b, _ := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(midWalk(sc), "qw1."))
		f.Add(b[:len(b)-crc32.Size])
	}
	f.Add([]byte("qw99999999999999999999."))
	f.Fuzz(func(t *testing.T, b []byte) {
		s := newSim(scenario{n: 250})
		w := New(s.config())
		_ = w.Resume("list", string(b))
		sealed := binary.BigEndian.AppendUint32(b[:len(b):len(b)], crc32.ChecksumIEEE(b))
		if w.Resume("list", "qw1."+base64.RawURLEncoding.EncodeToString(sealed)) != nil {
			return
		}
		for !w.Done() {
			p, _ := s.fetch(w.Want())
			if _, err := w.Got(p); err != nil {
				return
			}
			if s.requests > 5000 {
				t.Fatalf("the walk does not end")
			}
		}
	})
}
