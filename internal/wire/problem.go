package wire

import (
	"cmp"
	"html"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"
)

const (
	maxMessageRunes = 300
	// maxScanned bounds the work spent on the text of one error.
	maxScanned = 16 << 10
	// maxComplaints bounds the fields that are read from a 422, and the texts of each.
	maxComplaints = 100
)

// A Problem is what a reply says about its failure.
type Problem struct {
	// Message, Fields and Body are the server's words, without the request's secrets.
	Message string
	Fields  map[string][]string
	Body    []byte
	// Summary is the message and the fields on one line, for an error's text. It also hides the
	// request's private values: see [Redactor].
	Summary string
	// Quota says that the message is about the monthly quota.
	Quota bool
}

// Problem reads a reply that is not 2xx, or a 2xx that holds no result.
func (r *Reply) Problem(hide Redactor) Problem {
	p := Problem{Body: []byte(hide.secrets(r.Body))}
	page := string(p.Body[:min(len(p.Body), maxScanned)])
	body, _ := Object(r.Body)
	location, _, _ := strings.Cut(r.Header.Get("Location"), "?")

	var message, private string
	switch {
	case r.Status/100 == 3 && location != "":
		message = "redirect to " + location + " not followed"
	case body.Exists() && r.OK():
		message = joinTexts(Field(body, "message"))
	case body.Exists():
		message = cmp.Or(joinTexts(Field(body, "message")), joinTexts(Field(body, "error")))
		p.Fields = readFields(Field(body, "errors"), hide)
		p.Quota = quotaWords.MatchString(message) && !permissionWords.MatchString(message)
	case r.OK():
		message = pageTitle(page) // the rest of a 2xx may be customers' data
	default:
		message = cmp.Or(pageTitle(page), pageWords(page))
		// Hide the private values before the markup is removed. Afterwards, a value that had markup in
		// it would no longer be recognised.
		private = cmp.Or(pageTitle(page), pageWords(hide.All(page)))
	}
	p.Message = oneLine(hide.secrets(message))
	p.Summary = Summarize(cmp.Or(private, message), p.Fields, hide)
	return p
}

// Summarize puts a message and its complaints on one short line.
func Summarize(message string, fields map[string][]string, hide Redactor) string {
	var complaints []string
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		complaints = append(complaints, name+": "+strings.Join(fields[name], ", "))
	}
	// Values are hidden first: once the text is cut, a value may not be recognised.
	summary := oneLine(hide.All(message))
	if len(complaints) > 0 {
		summary += " [" + oneLine(hide.All(strings.Join(complaints, "; "))) + "]"
	}
	return strings.TrimSpace(summary)
}

// The text of the quota's 403 is not documented, so these read it in English
// and Indonesian.
var (
	quotaWords      = regexp.MustCompile(`(?i)\b(quotas?|kuota)\b|(quota|kuota)_|_(quota|kuota)|(month|bulan).*(limit|batas|allowance)|(limit|batas|allowance).*(month|bulan)`)
	permissionWords = regexp.MustCompile(`(?i)permission|permitted|scope|izin|hak akses`)
)

// readFields takes field → texts, field → text, or a list of {field, message}.
func readFields(v gjson.Result, hide Redactor) map[string][]string {
	var fields map[string][]string
	read := 0
	v.ForEach(func(key, value gjson.Result) bool {
		name := key.Str
		if v.IsArray() {
			name = strings.Join(texts(Field(value, "field")), ".")
		}
		name = hide.secrets(name)
		for _, text := range texts(value) {
			if fields == nil {
				fields = map[string][]string{}
			}
			fields[name] = append(fields[name], hide.secrets(text))
		}
		read++
		return read < maxComplaints
	})
	return fields
}

func joinTexts(v gjson.Result) string {
	joined := strings.Join(texts(v), "; ")
	return joined[:min(len(joined), maxScanned)]
}

// texts reads a text, an object with a message, or a list of those.
func texts(v gjson.Result) []string {
	var found []string
	add := func(_, item gjson.Result) bool {
		if item.IsObject() {
			item = Field(item, "message")
		}
		if text, _ := Text(item); text != "" {
			found = append(found, text)
		}
		return len(found) < maxComplaints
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

// pageTitle returns the title of an HTML page, but not one inside broken JSON.
func pageTitle(page string) string {
	title := htmlTitle.FindStringSubmatch(page)
	if title == nil || !strings.HasPrefix(strings.TrimLeft(page, " \t\r\n\ufeff"), "<") {
		return ""
	}
	return html.UnescapeString(title[1])
}

func pageWords(page string) string {
	return html.UnescapeString(htmlMarkup.ReplaceAllString(page, " "))
}

// oneLine makes a server's text short, and safe to print.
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
