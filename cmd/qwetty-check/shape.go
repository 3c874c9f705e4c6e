package main

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// fieldName matches what a programmer would name a field. Any other key may be
// an id, a phone number or a person's name.
var fieldName = regexp.MustCompile(`^_{0,2}[a-z][a-zA-Z_]{0,30}[0-9]?$`)

// fields describes objects by the names and types of their fields. It goes no
// deeper, as nested keys can be data too.
func fields(objects ...gjson.Result) string {
	types := map[string][]string{}
	for _, object := range objects {
		object.ForEach(func(key, value gjson.Result) bool {
			name := key.Str
			if !fieldName.MatchString(name) {
				name = "(other)"
			}
			if t := typeOf(value); !slices.Contains(types[name], t) {
				types[name] = append(types[name], t)
			}
			return true
		})
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(types)) {
		parts = append(parts, name+": "+strings.Join(slices.Sorted(slices.Values(types[name])), "|"))
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

func shape(v gjson.Result) string {
	if v.IsObject() {
		return fields(v)
	}
	return typeOf(v)
}

func typeOf(v gjson.Result) string {
	switch {
	case !v.Exists():
		return "no JSON"
	case v.IsObject():
		return "object"
	case v.IsArray():
		return "list"
	case v.IsBool():
		return "boolean"
	}
	if _, err := time.Parse(time.RFC3339, v.Str); err == nil {
		return "time"
	}
	return strings.ToLower(v.Type.String())
}
