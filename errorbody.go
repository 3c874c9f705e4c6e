package qwetty

import (
	"cmp"
	"html"
	"regexp"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/qwetty-go/qwetty/internal/wire"
)

const (
	maxMessageRunes = 300
	// maxScanned bounds the work spent on finding a message in a page.
	maxScanned = 16 << 10
)

// readAPIError reads what a reply says of its failure. Every text passes
// through redact.
func readAPIError(rep *reply, redact func(string) string) *APIError {
	e := &APIError{StatusCode: rep.status, Body: []byte(redact(rep.body))}
	var message string
	if body, ok := wire.Object(rep.body); ok {
		message = cmp.Or(
			strings.Join(texts(body.Get("message")), "; "),
			strings.Join(texts(body.Get("error")), "; "),
		)
		e.Fields = readFields(body.Get("errors"), redact)
	} else {
		message = pageText(string(e.Body[:min(len(e.Body), maxScanned)]))
	}
	if location := rep.header.Get("Location"); rep.status/100 == 3 && location != "" {
		location, _, _ = strings.Cut(location, "?")
		message = "redirect to " + location + " not followed"
	}
	e.Message = oneLine(redact(message))
	return e
}

// readFields takes field → texts, field → text, or a list of {field, message}.
func readFields(v gjson.Result, redact func(string) string) map[string][]string {
	var fields map[string][]string
	v.ForEach(func(key, value gjson.Result) bool {
		name := key.Str
		if v.IsArray() {
			name = strings.Join(texts(value.Get("field")), ".")
		}
		for _, text := range texts(value) {
			if fields == nil {
				fields = map[string][]string{}
			}
			fields[name] = append(fields[name], redact(text))
		}
		return true
	})
	return fields
}

// texts reads a text, an object with a message, or a list of those.
func texts(v gjson.Result) []string {
	var found []string
	add := func(_, item gjson.Result) bool {
		if item.IsObject() {
			item = item.Get("message")
		}
		if text, _ := wire.Text(item); text != "" {
			found = append(found, text)
		}
		return true
	}
	if v.IsArray() {
		v.ForEach(add)
	} else {
		add(v, v)
	}
	return found
}

var (
	htmlTitle  = regexp.MustCompile(`(?is)<title[^>]*>([^<]+)`)
	htmlMarkup = regexp.MustCompile(`(?is)<(script|style).*?(</(script|style)>|$)|<[^>]*(>|$)`)
)

// pageText returns the title of a proxy's page, or else its words.
func pageText(page string) string {
	if title := htmlTitle.FindStringSubmatch(page); title != nil {
		page = title[1]
	}
	return html.UnescapeString(htmlMarkup.ReplaceAllString(page, " "))
}

// oneLine makes a server's text short, and safe to print or log.
func oneLine(text string) string {
	words := strings.FieldsFunc(text[:min(len(text), maxScanned)], func(r rune) bool {
		return r == ' ' || !unicode.IsPrint(r)
	})
	runes := []rune(strings.Join(words, " "))
	if len(runes) > maxMessageRunes {
		return string(runes[:maxMessageRunes]) + "…"
	}
	return string(runes)
}
