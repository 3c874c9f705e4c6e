package main

import (
	"slices"
	"strings"
)

type verdict string

const (
	confirmed    verdict = "confirmed"
	contradicted verdict = "contradicted"
	notCheckable verdict = "not checkable by reading"
)

type check func(*survey) (verdict, string)

// assumptions are the rows of docs/assumptions.md, in its order.
var assumptions = []struct {
	name  string
	check check
}{
	{"Success envelope", checkEnvelope},
	{"Names in meta", checkMeta},
	{"Other reads", checkRoutes},
	{"Other writes", needs("a write")},
	{"Text of the quota 403", checkQuota},
	{"Shape of errors", checkErrors},
	{"Key of the template variables", needs("a send")},
	{"Field types and enum values", checkTypes},
	{"Idempotency keys", needs("a write")},
	{"How the window is counted", needs("tripping the limit")},
	{"Default order of chats", checkOrder},
	{"Webhook signature", needs("a delivery")},
	{"Webhook JSON keys", needs("a delivery")},
	{"A send that a channel refuses", needs("a send")},
	{"A 503 on a write", needs("a write")},
	{"Inbound and outbound", checkDirection},
	{"Finding a chat by phone number", checkPhoneSearch},
	{"limit=100 on other lists", checkLimit},
	{"sort=id", checkSortByID},
	{"sort=updatedAt", checkSortByUpdatedAt},
	{"A new message moves its chat", checkChatMoves},
	{"When a sent message shows", needs("a send")},
	{"Events for your own sends", needs("a delivery")},
	{"A template's message", checkTemplateText},
	{"A failed send", checkFailedSend},
	{"sort=createdAt", checkSortByCreatedAt},
	{"A WhatsApp platformId", checkPlatformID},
	{"A deleted chat", checkMissingChat},
	{"A chat's id", needs("two organizations")},
	{"A chat's channel", checkChannel},
	{"A template's variables", checkPlaceholders},
	{"WhatsApp's rules for a template", needs("a send")},
	{"A media event", needs("a delivery")},
}

func needs(what string) check {
	return func(*survey) (verdict, string) { return notCheckable, "it needs " + what }
}

// judge returns contradicted if there are problems, and confirmed if enough was
// seen. Otherwise lacking says what the check would need.
func judge(problems []string, enough bool, evidence, lacking string) (verdict, string) {
	switch {
	case len(problems) > 0:
		slices.Sort(problems)
		return contradicted, strings.Join(slices.Compact(problems), "\n      ")
	case enough:
		return confirmed, evidence
	default:
		return notCheckable, lacking
	}
}
