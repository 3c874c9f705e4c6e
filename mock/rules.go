package mock

import (
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/qwetty-go/qwetty"
)

const (
	// replyWindow is how long after a customer's message free text is allowed.
	replyWindow = 24 * time.Hour
	// WhatsApp's limits on a text and on a filled template, in characters.
	maxTextLength, maxTemplateLength = 4096, 1024
)

var (
	placeholder = regexp.MustCompile(`\{\{[^{}]+\}\}`)
	// badWhatsAppSpace is what WhatsApp refuses in a template's variable.
	badWhatsAppSpace = regexp.MustCompile(`[\n\r\t]| {5}`)
)

func isOn(c qwetty.Channel, platform qwetty.ChannelType) bool {
	return strings.EqualFold(string(c.Type), string(platform))
}

// channelRefusal returns why the channel does not take a send now, or "" if it
// does. silence is the time since the customer last wrote.
func channelRefusal(c qwetty.Channel, isTemplate bool, silence time.Duration) string {
	switch {
	case strings.EqualFold(string(c.State), string(qwetty.ChannelDisconnected)):
		return "The channel is disconnected, so its chats are read-only"
	case isOn(c, qwetty.ChannelInstagram) && isTemplate:
		return "Instagram has no templates"
	case isOn(c, qwetty.ChannelInstagram) && silence > replyWindow:
		return "The customer has not written in the last 24 hours; only a human agent can answer"
	case isOn(c, qwetty.ChannelWhatsApp) && silence > replyWindow && !isTemplate:
		return "The customer has not written in the last 24 hours; only a template can be sent"
	default:
		return ""
	}
}

// render fills a template, and notes in bad what the channel would refuse.
func render(c qwetty.Channel, content string, variables map[string]string, bad problems) string {
	isUsed := map[string]bool{}
	text := placeholder.ReplaceAllStringFunc(content, func(match string) string {
		name := strings.Trim(match, "{} ")
		value, given := variables[name]
		bad.check(given, "variables."+name, "is required by the template")
		isUsed[name] = true
		return value
	})
	if !isOn(c, qwetty.ChannelWhatsApp) {
		return text
	}
	for name, value := range variables {
		field := "variables." + name
		bad.check(isUsed[name], field, "is not in the template, which WhatsApp refuses")
		bad.check(strings.TrimSpace(value) != "", field, "must not be empty on WhatsApp")
		bad.check(!badWhatsAppSpace.MatchString(value), field, "must have no line break, no tab and at most 4 spaces in a row on WhatsApp")
	}
	return text
}

func checkLength(c qwetty.Channel, text string, isTemplate bool, bad problems) {
	limit := maxTextLength
	if isTemplate {
		limit = maxTemplateLength
	}
	tooLong := isOn(c, qwetty.ChannelWhatsApp) && utf8.RuneCountInString(text) > limit
	bad.check(!tooLong, "content", fmt.Sprintf("must have at most %d characters on WhatsApp", limit))
}
