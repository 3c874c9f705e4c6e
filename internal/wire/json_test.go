package wire

import (
	"encoding/json"
	"strings"
	"testing"
)

func FuzzValidAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		`{"a":[1,-0.5e+3,true,null,"\u00e9\n"]} `, `{"a":01}`, `{"a":"\x"}`, "{\"a\":\"\t\"}", `{"a":1,}`, `{}{}`, `[-]`,
		strings.Repeat("[", maxDepth) + strings.Repeat("]", maxDepth),
		strings.Repeat("[", maxDepth+1) + strings.Repeat("]", maxDepth+1),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if got := valid(text); got != json.Valid([]byte(text)) {
			t.Errorf("valid(%.80q) is %t", text, got)
		}
	})
}
