package once

import (
	"maps"
	"slices"
	"strings"
)

// Content is enough to recognize a message in its chat, without its text.
type Content struct {
	Text      string     `json:"text,omitempty"`
	Variables []Variable `json:"variables,omitempty"`
}

// A Variable is the hash and the length of a value in a template.
type Variable struct {
	Hash   string `json:"hash"`
	Length int    `json:"length"`
}

// TextContent describes a message that is not a template.
func TextContent(chatID, text string) Content {
	text = withoutSpace(text)
	if text == "" {
		return Content{}
	}
	return Content{Text: Hash(chatID, text)}
}

// TemplateContent describes a template. Only the server knows its whole text.
func TemplateContent(chatID string, variables map[string]string) Content {
	var c Content
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if value := withoutSpace(variables[name]); value != "" {
			c.Variables = append(c.Variables, Variable{Hash: Hash(chatID, value), Length: len(value)})
		}
	}
	return c
}

// matches is never true for content without a text or variables.
func (c Content) matches(chatID string, m Message) bool {
	text := withoutSpace(m.Text)
	if len(c.Variables) == 0 {
		return c.Text == Hash(chatID, text)
	}
	return m.IsTemplate && !slices.ContainsFunc(c.Variables, func(v Variable) bool { return !v.isIn(chatID, text) })
}

func (v Variable) isIn(chatID, text string) bool {
	for start := 0; v.Length > 0 && start+v.Length <= len(text); start++ {
		if Hash(chatID, text[start:start+v.Length]) == v.Hash {
			return true
		}
	}
	return false
}

// withoutSpace is for comparing texts: servers trim them and change their line ends.
func withoutSpace(text string) string { return strings.Join(strings.Fields(text), "") }
