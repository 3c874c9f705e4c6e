package campaign

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/qwetty-go/qwetty"
)

// findTemplate returns the template with this id, or else the only one with this name.
func findTemplate(ctx context.Context, client *qwetty.Client, idOrName string) (qwetty.Template, error) {
	var found qwetty.Template
	var choices []string
	for t, err := range client.Templates.All(ctx, qwetty.ListParams{}) {
		switch {
		case err != nil:
			return qwetty.Template{}, fmt.Errorf("campaign: reading the templates: %w", err)
		case t.ID == idOrName:
			return t, nil
		case t.Name == idOrName:
			found = t
			choices = append(choices, fmt.Sprintf("%s (%s)", t.ID, cmp.Or(t.Language, "no language")))
		}
	}
	switch len(choices) {
	case 0:
		return qwetty.Template{}, fmt.Errorf("campaign: %w: no template has the id or name %q", qwetty.ErrNotFound, idOrName)
	case 1:
		return found, nil
	default:
		return qwetty.Template{}, invalidf("campaign: several templates are named %q; give one of their ids: %s", idOrName, strings.Join(choices, ", "))
	}
}

var placeholder = regexp.MustCompile(`{{([^{}]+)}}`)

// variableNames returns the names in a template's placeholders.
func variableNames(t qwetty.Template) (names []string) {
	for _, match := range placeholder.FindAllStringSubmatch(t.Content, -1) {
		names = append(names, strings.TrimSpace(match[1]))
	}
	return names
}

// formulaError is what Excel, LibreOffice and Google Sheets save for a formula that failed.
var formulaError = regexp.MustCompile(`^\s*(#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|SPILL!|CALC!|ERROR!)|Err:5\d\d)\s*$`)

// pickVariables returns the named variables of a recipient. WhatsApp refuses any others.
func pickVariables(names []string, r Recipient) (map[string]string, error) {
	picked := map[string]string{}
	for _, name := range names {
		value, ok := r.Variables[name]
		if !ok {
			value, ok = r.Variables[strings.ToLower(name)]
		}
		switch {
		case !ok:
			return nil, invalidf("the template's variable %q is missing", name)
		case !utf8.ValidString(value):
			return nil, invalidf("the variable %q is not UTF-8 text", name)
		case !strings.ContainsFunc(value, isVisible):
			return nil, invalidf("the variable %q is blank", name)
		case formulaError.MatchString(value):
			return nil, invalidf("the variable %q is %s, which is a spreadsheet's error", name, oneLine(value))
		}
		picked[name] = oneLine(value)
	}
	return picked, nil
}

func isVisible(r rune) bool { return unicode.IsGraphic(r) && !unicode.IsSpace(r) }

// oneLine leaves single spaces, as WhatsApp refuses a variable with a line break, a tab or many spaces.
func oneLine(value string) string { return strings.Join(strings.Fields(value), " ") }
