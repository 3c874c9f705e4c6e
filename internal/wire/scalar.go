package wire

import (
	"cmp"
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// timeLayouts all have a zone: without one the instant would be a guess.
var timeLayouts = []string{
	time.RFC3339,
	"2006-01-02T15:04:05Z0700",
	"2006-01-02T15:04:05Z07",
	"2006-01-02 15:04:05Z07:00",
	"2006-01-02 15:04:05Z0700",
	"2006-01-02 15:04:05Z07",
}

// Text reads a string, or a number with all its digits. The result is a copy,
// so that keeping one id does not keep the whole reply in memory.
func Text(v gjson.Result) (string, bool) {
	switch v.Type {
	case gjson.Number:
		return strings.Clone(v.Raw), true
	case gjson.String:
		if len(v.Str)+2 == len(v.Raw) && utf8.ValidString(v.Str) {
			return strings.Clone(v.Str), true
		}
		// The string has escapes or invalid UTF-8. Use encoding/json, which replaces half of a
		// surrogate pair, as in a cut emoji, without harming the text after it.
		var s string
		err := json.Unmarshal([]byte(v.Raw), &s)
		return s, err == nil
	default:
		return "", false
	}
}

// Count reads a whole number that is not negative, from either JSON type.
func Count(v gjson.Result) (int, bool) {
	text, _ := Text(v)
	n, err := strconv.Atoi(text)
	if err != nil && v.Type == gjson.Number && float64(int32(v.Num)) == v.Num { // such as 2.0 or 1e3
		n, err = int(v.Num), nil
	}
	if err != nil || n < 0 {
		return 0, false
	}
	return n, true
}

// Time reads a time with a zone, or a Unix number. Null, "" and 0 are the zero time.
func Time(v gjson.Result) (time.Time, bool) {
	switch {
	case v.Type == gjson.Null, v.Raw == `""`, v.Raw == "0":
		return time.Time{}, true
	case v.Type == gjson.Number && strings.ContainsAny(v.Raw, "eE"):
		return Unix(strconv.FormatFloat(v.Num, 'f', -1, 64))
	case v.Type == gjson.Number:
		return Unix(v.Raw)
	case v.Type != gjson.String:
		return time.Time{}, false
	}
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, v.Str); err == nil {
			return t, true
		}
	}
	return Unix(v.Str)
}

// Unix reads seconds, milli-, micro- or nanoseconds since 1970, and tells them
// apart by size. It refuses a time outside 1985 to 2286: that is more likely a
// date in digits, such as 20260131 or 20260131120000.
func Unix(text string) (time.Time, bool) {
	whole, fraction, _ := strings.Cut(text, ".")
	n, err := strconv.ParseInt(whole, 10, 64)
	part, partErr := strconv.ParseFloat("0."+fraction, 64)
	perSecond := int64(1)
	for n/perSecond >= 1e10 {
		perSecond *= 1000
	}
	if cmp.Or(err, partErr) != nil || part >= 1 || n/perSecond < 5e8 {
		return time.Time{}, false
	}
	unit := 1e9 / perSecond
	return time.Unix(n/perSecond, n%perSecond*unit+int64(math.Round(part*float64(unit)))).UTC(), true
}
