package list_test

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/list"
)

func readFile(t testing.TB, name string) string {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// The fixtures were written by the releases in their names. Never regenerate them.
func frozenTokens(t testing.TB) (tokens []frozenToken) {
	for _, name := range []string{"tokens-0.2.jsonl", "tokens-0.3.jsonl"} {
		for line := range strings.Lines(readFile(t, name)) {
			var f frozenToken
			if err := json.Unmarshal([]byte(line), &f); err != nil {
				t.Fatal(err)
			}
			f.Name = name + ", " + f.Name
			tokens = append(tokens, f)
		}
	}
	return tokens
}

type reader[T any] interface {
	More() bool
	Next(context.Context) ([]T, error)
}

func readIDs[T any](r reader[T], id func(T) string) (ids []string, err error) {
	for r.More() && err == nil {
		var batch []T
		batch, err = r.Next(context.Background())
		for _, item := range batch {
			ids = append(ids, id(item))
		}
	}
	return ids, err
}

// readOn reads from a token to the end.
func (f *frozenToken) readOn(t testing.TB, token string) ([]string, error) {
	c := connect(t, func(r *http.Request) (*http.Response, error) {
		if f.Shop.requests > 2000 {
			t.Fatalf("%s: it does not end", f.Name)
		}
		return f.Shop.RoundTrip(r)
	}, qwetty.WithLogger(slog.New(slog.DiscardHandler)))
	chatID, from := func(c qwetty.Chat) string { return c.ID }, qwetty.ChangesParams{Cursor: token, Since: f.Since}
	switch f.Kind {
	case "chats":
		return readIDs(c.Chats.Changes(from), chatID)
	case "messages":
		return readIDs(c.Messages.Changes(from), func(m qwetty.Message) string { return m.ID })
	}
	p := c.Chats.Paginate(qwetty.ListParams{Sort: f.Sort})
	if token != "" {
		if err := p.Resume(token); err != nil {
			return nil, err
		}
	}
	return readIDs(p, chatID)
}

func TestStoredTokensOpenWithNothingLost(t *testing.T) {
	if testing.Short() {
		t.Skip("a long run")
	}
	t.Parallel()
	goesOn := regexp.MustCompile(`sweep|verify|climbing|stage`)
	for _, f := range frozenTokens(t) {
		rest, err := f.readOn(t, f.Token)
		if f.Delivered == "all" {
			if err != nil || len(rest) > 0 {
				t.Errorf("%s: got %d items and the error %v, want neither", f.Name, len(rest), err)
			}
			continue
		}
		all, _ := f.readOn(t, "")
		had := strings.Fields(f.Delivered)
		lost := slices.DeleteFunc(slices.Clone(all), func(id string) bool { return slices.Contains(had, id) || slices.Contains(rest, id) })
		if err != nil || len(lost) > 0 || len(all) < 400 {
			t.Errorf("%s: %d of %d lost, and the error %v; want neither", f.Name, len(lost), len(all), err)
		}
		if f.Kind != "walk" && goesOn.MatchString(f.Name) && len(had)+len(rest) > len(all)+100 {
			t.Errorf("%s: %d and then %d of %d items, want at most 100 repeats", f.Name, len(had), len(rest), len(all))
		}
	}
}

// These were written after 40 of the 150 chats, or after all.
func TestTheFirstStoredCursorsOpen(t *testing.T) {
	for name, want := range map[string]int{"climbing": 110, "walking": 110, "finished": 0} {
		w := newWorld(quirks{chats: 150})
		if got, _ := round(t, w, w.client(t).Messages.Changes, readFile(t, "cursor-format1-"+name+".txt"), 0); len(got) != want {
			t.Errorf("%s: got %d messages, want %d", name, len(got), want)
		}
	}
}

// These were written in the middle of the ids 1000 to 1. Only the last has an id to go on from.
func TestTheFirstStoredCheckpointsOpen(t *testing.T) {
	for name, want := range map[string]int{"format1-quick": 1000, "format1-careful": 1000, "format2-sweep": 706} {
		s := newSim(scenario{n: 1000, noTotal: name == "format1-careful"})
		s.now = s.now.Add(time.Hour)
		for _, r := range s.rows {
			r.created = time.Unix(1_700_000_000+int64(r.serial), 0)
			r.updated = r.created
		}
		w := s.start(t)
		if err := w.Resume(readFile(t, "checkpoint-"+name+".txt")); err != nil {
			t.Fatal(err)
		}
		got, err := s.walk(w, -1)
		if got = slices.DeleteFunc(got, func(serial int) bool { return serial > want+300 }); err != nil || len(got) != want {
			t.Errorf("%s: got %d items and the error %v, want %d", name, len(got), err, want)
		}
	}
}

func TestAnyDamageToATokenIsNoticed(t *testing.T) {
	for _, f := range frozenTokens(t) {
		if !strings.Contains(f.Name, "by name") && !strings.Contains(f.Name, "later round") {
			continue
		}
		for i := 0; i < len(f.Token); i += 7 {
			for _, bad := range []string{f.Token[:max(i, 1)], f.Token[:i] + string(f.Token[i]^1) + f.Token[i+1:], f.Token[:i] + f.Token[i+1:]} {
				if _, err := f.readOn(t, bad); err == nil || f.Shop.requests > 0 {
					t.Fatalf("%s: damage at byte %d went unnoticed", f.Name, i)
				}
			}
		}
	}
}

// FuzzToken seals the data, so that it reaches the code behind the checksum.
func FuzzToken(f *testing.F) {
	tokens := frozenTokens(f)
	for i, token := range tokens {
		_, body, _ := strings.Cut(token.Token, ".")
		if data, _ := base64.RawURLEncoding.DecodeString(body); i%4 == 0 {
			f.Add(uint8(i), data[:len(data)-crc32.Size])
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		token := tokens[int(which)%len(tokens)]
		prefix, _, _ := strings.Cut(token.Token, ".")
		sealed := prefix + "." + base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(slices.Clone(data), crc32.ChecksumIEEE(data)))
		_, err := token.readOn(t, sealed)
		if err != nil && token.Shop.requests > 0 && !errors.Is(err, qwetty.ErrListUnstable) && !errors.Is(err, list.ErrChatsDoNotMove) {
			t.Errorf("got %v after %d requests, want a refusal before any", err, token.Shop.requests)
		}
	})
}
