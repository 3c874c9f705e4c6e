package qwetty

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
)

// A model that is not in models would be decoded by encoding/json, which is strict.
func TestEveryModelHasAPlan(t *testing.T) {
	var planned, declared []string
	for model := range models {
		planned = append(planned, model.Name())
	}
	model := regexp.MustCompile(`(?m)^type (\w+) struct \{\n(?:\t.*\n)*?\tExtra map\[string\]json.RawMessage`)
	files, _ := filepath.Glob("*.go")
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range model.FindAllSubmatch(source, -1) {
			declared = append(declared, string(match[1]))
		}
	}
	slices.Sort(planned)
	slices.Sort(declared)
	if !slices.Equal(planned, declared) {
		t.Errorf("got the models %v, want those that the package declares: %v", planned, declared)
	}
}
