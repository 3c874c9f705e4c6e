// Package wire reads and writes Qwetty's JSON: request bodies, the envelope of a
// reply, error bodies, retry hints and the models. It does no I/O.
package wire

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	// maxDepth is the nesting that encoding/json allows.
	maxDepth = 10_000
	// A JSON value of two bytes, such as {}, can take hundreds of bytes once decoded, so a limit
	// on the size of a reply is not enough. maxItems limits a list of results, and maxValues
	// everything in one reply.
	maxItems  = 10_000
	maxValues = 500_000
)

var (
	errNotObject     = errors.New("it is not a JSON object")
	errTooManyValues = fmt.Errorf("it has more than %d JSON items and fields in all", maxValues)
	errTooManyItems  = fmt.Errorf("its list has more than %d items", maxItems)
)

// Object returns text as a value, if it is a valid JSON object within the limits.
// Every gjson.Result that this package takes must come from here.
func Object(text string) (gjson.Result, error) {
	if hasTooManyValues(text) {
		return gjson.Result{}, errTooManyValues
	}
	v := gjson.Parse(text)
	if !v.IsObject() || !valid(text) {
		return gjson.Result{}, errNotObject
	}
	return v, nil
}

// hasTooManyValues counts the commas and opening brackets outside strings.
func hasTooManyValues(text string) bool {
	if len(text) <= maxValues {
		return false
	}
	values, inString := 0, false
	for i := 0; i < len(text) && values <= maxValues; i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case !inString && strings.IndexByte(",[{", c) >= 0:
			values++
		}
	}
	return values > maxValues
}

func valid(text string) bool {
	// gjson's check is faster, but it recurses without a bound. So it only gets
	// text with too few brackets to nest deeply.
	if strings.Count(text, "{")+strings.Count(text, "[") <= maxDepth {
		return gjson.Valid(text)
	}
	return json.Valid([]byte(text))
}

// Field returns a member of an object. As in encoding/json, the name's case does not matter,
// and of several members with that name the last one counts.
func Field(object gjson.Result, name string) (found gjson.Result) {
	object.ForEach(func(key, value gjson.Result) bool {
		if strings.EqualFold(key.Str, name) {
			found = value
		}
		return true
	})
	return found
}

// Items splits a list, and refuses one that is too long.
func Items(list gjson.Result) ([]gjson.Result, error) {
	if !list.IsArray() {
		return nil, errors.New("its data is not a list")
	}
	var items []gjson.Result
	list.ForEach(func(_, item gjson.Result) bool {
		items = append(items, item)
		return len(items) <= maxItems
	})
	if len(items) > maxItems {
		return nil, errTooManyItems
	}
	return items, nil
}
