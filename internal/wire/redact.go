package wire

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	// minKeyLength is the length below which a key is a test's placeholder, such
	// as "k". Hiding it would only garble the server's words.
	minKeyLength = 8
	// minPrivateLength is the length below which a request's other values are not hidden: a short
	// one would also match the server's own words.
	minPrivateLength = 6
	// prefixLength bytes of a value are enough to recognise it, as a server may
	// quote only the start of a long text.
	prefixLength = 16
	// maxPrivateValues bounds the work for a body with very many texts.
	maxPrivateValues = 1000
)

// A Redactor hides the parts of a request that a server quotes in its reply.
type Redactor struct {
	// Key and RawQuery are secrets, which are hidden everywhere.
	Key, RawQuery string
	// IDs, and the values in RawQuery and Body, are private: they are hidden in
	// an error's text.
	IDs  []string
	Body []byte
}

func (r Redactor) secrets(text string) string {
	if len(r.Key) >= minKeyLength {
		text = strings.ReplaceAll(text, r.Key, "…")
	}
	if r.RawQuery != "" {
		text = strings.ReplaceAll(text, r.RawQuery, "…")
	}
	return text
}

// All hides the secrets and the private values, and cuts a very long text.
func (r Redactor) All(text string) string {
	text = r.secrets(text)
	text = text[:min(len(text), maxScanned)]
	hidden := make([]bool, len(text))
	for _, value := range r.privateValues() {
		quoted := strconv.Quote(value)
		for _, spelling := range []string{value, url.PathEscape(value), url.QueryEscape(value), quoted[1 : len(quoted)-1]} {
			markQuotes(hidden, text, spelling)
		}
	}
	var out strings.Builder
	for i := range len(text) {
		switch {
		case !hidden[i]:
			out.WriteByte(text[i])
		case i == 0 || !hidden[i-1]:
			out.WriteString("…")
		}
	}
	return out.String()
}

func (r Redactor) privateValues() []string {
	values := slices.Clone(r.IDs)
	query, _ := url.ParseQuery(r.RawQuery) // the client encoded it
	for _, list := range query {
		values = append(values, list...)
	}
	var collect func(_, v gjson.Result) bool
	collect = func(_, v gjson.Result) bool {
		if v.Type == gjson.JSON {
			v.ForEach(collect)
		} else {
			// A server may quote a value decoded, or as it was sent with its JSON escapes.
			values = append(values, v.String(), strings.Trim(v.Raw, `"`))
		}
		return len(values) < maxPrivateValues
	}
	gjson.ParseBytes(r.Body).ForEach(collect)
	return slices.DeleteFunc(values, func(v string) bool { return len(v) < minPrivateLength })
}

// markQuotes marks each place where text has the value, or its start.
func markQuotes(hidden []bool, text, value string) {
	prefix := value[:min(len(value), prefixLength)]
	for at := 0; ; {
		found := strings.Index(text[at:], prefix)
		if found < 0 {
			return
		}
		at += found
		for i := 0; i < len(value) && at < len(text) && text[at] == value[i]; i++ {
			hidden[at] = true
			at++
		}
	}
}
