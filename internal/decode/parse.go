package decode

import (
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"
)

// maxDepth is the nesting that encoding/json allows.
const maxDepth = 10_000

// Object returns text as a value, if it is a valid JSON object. All else in this
// package takes values that came from here.
func Object(text string) (gjson.Result, bool) {
	if v := gjson.Parse(text); v.IsObject() && valid(text) {
		return v, true
	}
	return gjson.Result{}, false
}

func valid(text string) bool {
	// gjson's check is the faster, but it recurses without a bound. It only gets
	// text with too few brackets to nest deeply.
	if strings.Count(text, "{")+strings.Count(text, "[") <= maxDepth {
		return gjson.Valid(text)
	}
	return json.Valid([]byte(text))
}
