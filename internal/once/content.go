package once

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// The types of message that are no attachment.
const (
	TypeText     = "TEXT"
	TypeTemplate = "TEMPLATE"
)

// A Draft is a message to send. It has no sender: that does not make it a different one.
type Draft struct {
	Type, Text, TemplateID string
	Variables              map[string]string
	Extra                  map[string]any
}

// Hash identifies the draft in a record, so what is hashed must not change.
func (d Draft) Hash(chatID string) string {
	// It cannot fail, as these have been encoded for the request.
	fields, _ := json.Marshal(struct {
		Variables map[string]string `json:"variables,omitempty"`
		Extra     map[string]any    `json:"extra,omitempty"`
	}{d.Variables, d.Extra})
	return Hash(chatID, d.Type, d.Text, d.TemplateID, string(fields))
}

// Content is enough to recognize a message in its chat, without its text.
type Content struct {
	// A record without Type has no Template either, and no names in its Variables.
	Type      string     `json:"type,omitempty"`
	Text      string     `json:"text,omitempty"`
	Template  string     `json:"template,omitempty"`
	Variables []Variable `json:"variables,omitempty"`
}

// A Variable has the hashes of its name and its value, and the value's length.
type Variable struct {
	Name   string `json:"name,omitempty"`
	Hash   string `json:"hash"`
	Length int    `json:"length"`
}

func (d Draft) content(chatID string) Content {
	c := Content{Type: d.Type, Template: d.TemplateID}
	if text := withoutSpace(d.Text); text != "" && d.Type != TypeTemplate {
		c.Text = Hash(chatID, text)
	}
	for _, name := range slices.Sorted(maps.Keys(d.Variables)) {
		if value := withoutSpace(d.Variables[name]); value != "" {
			c.Variables = append(c.Variables, Variable{Name: Hash(chatID, withoutSpace(name)), Hash: Hash(chatID, value), Length: len(value)})
		}
	}
	return c
}

func (c Content) mayHaveType(kind string) bool { return c.Type == kind || c.Type == "" }

// hasText reports whether text is ours. For a template that takes the template's own
// text, which a server may store with or without the values.
func (c Content) hasText(chatID, text, template string) bool {
	text, template = withoutSpace(text), withoutSpace(template)
	switch {
	case text == "":
		return false
	case c.Type == TypeTemplate:
		return text == template || c.fills(chatID, template, text)
	default:
		return c.Text == Hash(chatID, text)
	}
}

var placeholder = regexp.MustCompile(`\{\{([^{}]+)\}\}`)

// fills reports whether text is the template with our values in it.
func (c Content) fills(chatID, template, text string) bool {
	fixed := placeholder.Split(template, -1)
	for i, match := range placeholder.FindAllStringSubmatch(template, -1) {
		rest, hasPrefix := strings.CutPrefix(text, fixed[i])
		length, hasValue := c.valueAtStart(chatID, match[1], rest)
		if !hasPrefix || !hasValue {
			return false
		}
		text = rest[length:]
	}
	return template != "" && text == fixed[len(fixed)-1]
}

// valueAtStart reports whether text begins with the value of this variable.
func (c Content) valueAtStart(chatID, name, text string) (length int, ok bool) {
	name = Hash(chatID, name)
	i := slices.IndexFunc(c.Variables, func(v Variable) bool { return v.Name == name })
	if i < 0 {
		return 0, true // empty values are not stored
	}
	length = min(max(c.Variables[i].Length, 0), len(text))
	return length, Hash(chatID, text[:length]) == c.Variables[i].Hash
}

// withoutSpace is for comparing texts: servers trim them and change their line ends.
func withoutSpace(text string) string { return strings.Join(strings.Fields(text), "") }
