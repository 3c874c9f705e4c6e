package main

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/qwetty-go/qwetty/internal/list"
	"github.com/qwetty-go/qwetty/internal/phone"
	"github.com/qwetty-go/qwetty/internal/wire"
)

// minSortedItems is enough that a list is unlikely to be in order by chance.
const minSortedItems = 5

var (
	phoneNumber = regexp.MustCompile(`^\+?[0-9]{7,15}$`)
	placeholder = regexp.MustCompile(`\{\{[^{}]+\}\}`)
)

// having returns the items whose field has this value.
func having(items []gjson.Result, field, value string) []gjson.Result {
	return slices.DeleteFunc(items, func(item gjson.Result) bool { return !strings.EqualFold(item.Get(field).Str, value) })
}

func timeOf(item gjson.Result, field string) time.Time {
	t, _ := wire.Time(item.Get(field))
	return t
}

// times returns the field of each item that has it.
func times(items []gjson.Result, field string) (found []time.Time) {
	for _, item := range items {
		if t := timeOf(item, field); !t.IsZero() {
			found = append(found, t)
		}
	}
	return found
}

func descends[T any](values []T, compare func(a, b T) int) bool {
	return slices.IsSortedFunc(values, func(a, b T) int { return compare(b, a) })
}

func checkOrder(s *survey) (verdict, string) {
	updated := times(s.items("/chats"), "updatedAt")
	if !descends(updated, time.Time.Compare) {
		return contradicted, "the chats do not descend by updatedAt"
	}
	return judge(nil, len(updated) > 1, "the chats descend by updatedAt", "it needs two chats with an updatedAt")
}

func checkDirection(s *survey) (verdict, string) {
	var problems []string
	var withSender, withoutSender int
	for _, l := range s.lists {
		if l.route != messagesRoute {
			continue
		}
		for _, m := range l.items() {
			sender := m.Get("senderId").String()
			if sender == "" {
				withoutSender++
				if m.Get("receivedAt").String() == "" {
					problems = append(problems, "a message has neither senderId nor receivedAt, so its direction is unknown")
				}
				continue
			}
			withSender++
			for _, field := range []string{"contactId", "platformId"} {
				if sender == l.chat.Get(field).String() {
					problems = append(problems, "a message has its chat's "+field+" as senderId, so a customer would be taken for a member")
				}
			}
		}
	}
	if withSender > 0 && withoutSender == 0 {
		problems = append(problems, "every message read has a senderId; this is harmless only if no customer wrote in these chats")
	}
	return judge(problems, withSender > 0, "some messages have a senderId, and the others have receivedAt", "it needs a message from each side")
}

func checkPhoneSearch(s *survey) (verdict, string) {
	chats := s.items("/chats")
	p := s.search
	switch {
	case p == nil:
		return notCheckable, "it needs a chat whose platformId is a phone number that is not in its name"
	case p.refused():
		return contradicted, p.describe()
	case !p.ok():
		return notCheckable, p.describe()
	case !slices.ContainsFunc(p.items(), func(chat gjson.Result) bool { return chat.Get("id").Raw == p.chat.Get("id").Raw }):
		return confirmed, "search does not match platformId, so FindByPhone will crawl the chats"
	case len(p.items()) < len(chats):
		return confirmed, "search matches platformId"
	default:
		return notCheckable, "search did not shorten the list, so the server may ignore it"
	}
}

func checkLimit(s *survey) (verdict, string) {
	if s.refusedLimit != nil {
		return contradicted, s.refusedLimit.describe()
	}
	var problems []string
	sawFullPage := false
	for _, l := range s.lists {
		if l.route == messagesRoute {
			continue
		}
		n := len(l.items())
		total, _ := wire.Count(l.body.Get("meta.total"))
		sawFullPage = sawFullPage || n == fullPage
		if n > 0 && n < min(total, fullPage) {
			problems = append(problems, fmt.Sprintf("%s has more items, but its page held only %d", l.route, n))
		}
	}
	return judge(problems, sawFullPage, "a page held 100 items", "it needs a list of 100 items")
}

func checkSortByID(s *survey) (verdict, string) {
	return checkSort(s.sorted["id"], "it needs a list of 5 items", func(items []gjson.Result) (inOrder, isProof bool) {
		var ids []string
		for _, item := range items {
			ids = append(ids, item.Get("id").String())
		}
		return list.IDsFall(ids), len(ids) >= minSortedItems
	})
}

func checkSortByUpdatedAt(s *survey) (verdict, string) {
	const lacking = "it needs a list of 5 items that is in another order by createdAt"
	return checkSort(s.sorted["updatedAt"], lacking, func(items []gjson.Result) (inOrder, isProof bool) {
		updated, created := times(items, "updatedAt"), times(items, "createdAt")
		return descends(updated, time.Time.Compare), len(updated) >= minSortedItems && !descends(created, time.Time.Compare)
	})
}

func checkSortByCreatedAt(s *survey) (verdict, string) {
	return checkSort(s.sorted["createdAt"], "it needs a list of 5 items", func(items []gjson.Result) (inOrder, isProof bool) {
		// It is asked for oldest first, which no list is by default.
		created := times(items, "createdAt")
		return slices.IsSortedFunc(created, time.Time.Compare), len(created) >= minSortedItems && !descends(created, time.Time.Compare)
	})
}

func checkSort(probes []*probe, lacking string, inspect func([]gjson.Result) (inOrder, isProof bool)) (verdict, string) {
	var problems []string
	proven := false
	for _, p := range probes {
		inOrder, isProof := inspect(p.items())
		proven = proven || isProof
		switch {
		case p.refused():
			problems = append(problems, p.describe())
		case !inOrder:
			problems = append(problems, p.route+" came in another order")
		}
	}
	return judge(problems, proven, "each list came in that order", lacking)
}

func checkChatMoves(s *survey) (verdict, string) {
	proven := false
	for _, l := range s.lists {
		created, updated := timeOf(l.chat, "createdAt"), timeOf(l.chat, "updatedAt")
		if created.IsZero() || updated.IsZero() {
			continue
		}
		for _, written := range times(l.items(), "createdAt") {
			// A recent message may have come after the chat was read.
			if written.Sub(updated) > time.Minute && l.date.Sub(written) > 5*time.Minute {
				return contradicted, "a message is later than its chat's updatedAt"
			}
			// A chat's first message proves nothing: it comes together with the chat.
			proven = proven || written.Sub(created) > time.Minute && written.Sub(updated).Abs() <= 5*time.Second
		}
	}
	return judge(nil, proven, "a chat's updatedAt is the time of its latest message", "it needs a chat with a message that came over a minute after the chat began")
}

func checkTemplateText(s *survey) (verdict, string) {
	sent, templates := having(s.items(messagesRoute), "type", "TEMPLATE"), s.items("/templates")
	for _, template := range templates {
		for _, m := range sent {
			if fills(m.Get("text").Str, template.Get("content").Str) {
				return confirmed, "a message has the content of a template"
			}
		}
	}
	if len(sent) == 0 || len(templates) == 0 {
		return notCheckable, "it needs a template, and one that was sent to a recent chat"
	}
	return contradicted, "no sent template has the content of one that was read; this is harmless only if they have changed since"
}

// fills reports whether text is the template, with anything in place of each variable.
func fills(text, template string) bool {
	fixed := placeholder.Split(strings.Join(strings.Fields(template), ""), -1)
	for i := range fixed {
		fixed[i] = regexp.QuoteMeta(fixed[i])
	}
	matches, _ := regexp.MatchString("^"+strings.Join(fixed, ".*")+"$", strings.Join(strings.Fields(text), ""))
	return matches && text != ""
}

func checkFailedSend(s *survey) (verdict, string) {
	failed := having(s.items(messagesRoute), "status", "FAILED")
	return judge(nil, len(failed) > 0, "a chat has a message with the status FAILED", "it needs a failed send in a recent chat")
}

func checkPlatformID(s *survey) (verdict, string) {
	chats := having(s.items("/chats"), "channel.type", "WHATSAPP")
	for _, chat := range chats {
		if phone.OfPlatformID(chat.Get("platformId").String()).Key == "" {
			return contradicted, "the platformId of a WhatsApp chat holds no phone number, so FindByPhone cannot find that chat"
		}
	}
	return judge(nil, len(chats) > 0, "each WhatsApp chat has a phone number", "it needs a WhatsApp chat that embeds its channel")
}

func checkMissingChat(s *survey) (verdict, string) {
	p := s.missingChat
	switch {
	case p == nil:
		return notCheckable, "it needs a chat, and a request to spare"
	case p.status == http.StatusNotFound && p.body.Get("success").Type == gjson.False:
		return confirmed, "a chat that does not exist gave a 404 in Qwetty's envelope"
	case p.status == http.StatusNotFound, p.ok() && len(p.items()) == 0:
		return contradicted, "for a chat that does not exist, " + p.describe() + " without success: false"
	default:
		return notCheckable, p.describe()
	}
}

func checkChannel(s *survey) (verdict, string) {
	i := slices.IndexFunc(s.gets, func(p *probe) bool { return p.route == "/chats/{id}" && p.ok() })
	switch {
	case i < 0:
		return notCheckable, "it needs a chat that /chats/{id} gives"
	case s.gets[i].body.Get("data.channel.state").String() == "":
		return contradicted, "/chats/{id} does not show the state of the chat's channel"
	default:
		return confirmed, "/chats/{id} shows the state of the chat's channel"
	}
}

func checkPlaceholders(s *survey) (verdict, string) {
	hasOne := slices.ContainsFunc(s.items("/templates"), func(template gjson.Result) bool {
		return placeholder.MatchString(template.Get("content").Str)
	})
	return judge(nil, hasOne, "a template's content has a {{name}}", "it needs a template with a variable; if you have one, it is written in another way")
}
