package export

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *folder {
	t.Helper()
	f, err := openFolder(dir, Demo, false)
	must(t, err)
	t.Cleanup(f.close)
	return f
}

func add(t *testing.T, f *folder, lines string) {
	t.Helper()
	var items []json.RawMessage
	for line := range strings.Lines(lines) {
		items = append(items, json.RawMessage(line))
	}
	must(t, addToJournal(f, chats, items))
	must(t, f.save())
}

func wantFile(t *testing.T, f *folder, want string) {
	t.Helper()
	got, err := os.ReadFile(f.listPath(chats))
	must(t, err)
	if string(got) != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}

const (
	a1 = `{"id":"a","updatedAt":"2026-01-01T00:00:01Z"}` + "\n"
	a2 = `{"id":"a","updatedAt":"2026-01-01T00:00:02Z"}` + "\n"
	// The same time as a2, and no time at all.
	a2Again = `{"id":"a","name":"again","updatedAt":"2026-01-01T01:00:02+01:00"}` + "\n"
	aNoTime = `{"id":"a"}` + "\n"
	b       = `{"contact":{"id":"a"},"id":"b"}` + "\n"
)

func TestMergeKeepsTheNewestVersionInItsPlace(t *testing.T) {
	for name, c := range map[string]struct{ file, journal, want string }{
		"update":              {a1 + b, a2, a2 + b},
		"new and repeated":    {"", a1 + b + a2 + b, a2 + b},
		"stale after a merge": {a2, b + a1, a2 + b},
		"stale in a journal":  {"", a2 + a1, a2},
		"same time":           {a2, a2Again, a2Again},
		"no time":             {a2, aNoTime, aNoTime},
		"no time, then times": {"", a2 + aNoTime + a2Again, a2Again},
	} {
		t.Run(name, func(t *testing.T) {
			f := open(t, t.TempDir())
			for _, lines := range []string{c.file, c.journal} {
				add(t, f, lines)
				must(t, f.merge())
			}
			wantFile(t, f, c.want)
		})
	}
}

// A random kill seldom lands between two steps of a merge, so these stop there.
func TestACrashBetweenTheStepsOfAMerge(t *testing.T) {
	for name, steps := range map[string]func(*testing.T, *folder){
		"lines not yet saved": func(t *testing.T, f *folder) {
			must(t, writeAt(f.path(journalFile), f.Journal.Size, []byte(`{"id":"torn`)))
		},
		"before the rename": func(t *testing.T, f *folder) { must(t, f.prepareMerge()) },
		"after the rename": func(t *testing.T, f *folder) {
			must(t, f.prepareMerge())
			must(t, os.Rename(f.path(mergeFile), f.listPath(chats)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := open(t, t.TempDir())
			add(t, f, a1)
			must(t, f.merge())
			add(t, f, b+a2)
			for range 2 { // the recovery may crash in the same place
				steps(t, f)
				f.close()
				f = open(t, f.dir)
			}
			must(t, f.merge())
			wantFile(t, f, a2+b)
		})
	}
}

func TestAFileEditedDuringARunIsKept(t *testing.T) {
	f := open(t, t.TempDir())
	add(t, f, a1)
	must(t, os.WriteFile(f.listPath(chats), []byte(b), 0o600))
	if err := f.merge(); err == nil {
		t.Error("got no error, want one about the changed file")
	}
	wantFile(t, f, b)
}
