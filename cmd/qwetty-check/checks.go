package main

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/wire"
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
	{"A send outside the 24 hours", needs("a send")},
	{"A 503 on a write", needs("a write")},
	{"Inbound and outbound", checkDirection},
	{"Finding a chat by phone number", needs("the name of a filter to try")},
}

func needs(what string) check {
	return func(*survey) (verdict, string) { return notCheckable, "it needs " + what }
}

// judge contradicts if there are problems, and confirms if enough was seen.
func judge(problems []string, enough bool, held, lacking string) (verdict, string) {
	switch {
	case len(problems) > 0:
		slices.Sort(problems)
		return contradicted, strings.Join(slices.Compact(problems), "\n      ")
	case enough:
		return confirmed, held
	default:
		return notCheckable, lacking
	}
}

func checkEnvelope(s *survey) (verdict, string) {
	var problems []string
	for _, p := range s.answered() {
		want := "list"
		if strings.HasSuffix(p.route, "{id}") {
			want = "object"
		}
		switch data := p.body.Get("data"); {
		case p.body.Get("success").Type != gjson.True || !data.Exists():
			problems = append(problems, fmt.Sprintf("%s gave %s, without success:true and data", p.route, shape(p.body)))
		case typeOf(data) != want, want == "object" && !data.Get("id").Exists():
			problems = append(problems, fmt.Sprintf("the data of %s is %s", p.route, shape(data)))
		}
	}
	return judge(problems, true, "every reply had success:true and data", "")
}

func checkMeta(s *survey) (verdict, string) {
	var problems []string
	seen := false
	for _, l := range slices.DeleteFunc(slices.Clone(s.lists), func(p probe) bool { return !p.ok() }) {
		seen = true
		meta, counts := l.body.Get("meta"), map[string]int{}
		for _, name := range []string{"page", "limit", "total", "totalPages"} {
			if n, ok := wire.Count(meta.Get(name)); ok {
				counts[name] = n
			}
		}
		switch {
		case !meta.Exists():
			problems = append(problems, fmt.Sprintf("%s has no meta: %s", l.route, shape(l.body)))
		case len(counts) < 4:
			problems = append(problems, fmt.Sprintf("the meta of %s is %s", l.route, shape(meta)))
		case counts["total"] < len(l.items()):
			problems = append(problems, l.route+" gave more items than its total")
		}
	}
	if p := s.secondPage; p != nil && p.ok() && (len(p.items()) != 1 || p.body.Get("meta.page").Exists() && p.body.Get("meta.page").Int() != 2) {
		problems = append(problems, p.route+" was not answered with that page")
	}
	return judge(problems, seen, "page, limit, total and totalPages", "no list could be read")
}

func checkRoutes(s *survey) (verdict, string) {
	var problems, untried []string
	all := s.all()
	for _, route := range []string{"/chats/{id}", "/contacts", "/contacts/{id}", "/templates", "/templates/{id}", messagesRoute} {
		switch i := slices.IndexFunc(all, func(p probe) bool { return p.route == route }); {
		case i < 0:
			untried = append(untried, route+" (no item to ask for)")
		case slices.Contains([]int{http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusGone, http.StatusNotImplemented}, all[i].status), all[i].status/100 == 3:
			problems = append(problems, route+" gave "+all[i].outcome())
		case !all[i].ok():
			untried = append(untried, route+" ("+all[i].outcome()+")")
		}
	}
	return judge(problems, len(untried) == 0, "every route answered", "with this key: "+strings.Join(untried, ", "))
}

func checkQuota(s *survey) (verdict, string) {
	return judge(nil, s.metQuota(), "the quota ran out, and its 403 was recognised", "it needs a spent quota")
}

func checkErrors(s *survey) (verdict, string) {
	var api *qwetty.APIError
	p := s.badRequest
	if p == nil || !errors.As(p.err, &api) || !p.body.Get("errors").Exists() {
		return notCheckable, "a bad limit drew no reply with errors"
	}
	if _, unnamed := api.Fields[""]; unnamed || len(api.Fields) == 0 {
		found := p.body.Get("errors")
		if found.IsArray() {
			return contradicted, "errors is a list of " + shape(found.Get("0"))
		}
		return contradicted, "errors is " + shape(found)
	}
	return confirmed, "errors has one of the shapes that the SDK reads"
}

func checkTypes(s *survey) (verdict, string) {
	var problems []string
	seen := false
	for _, l := range s.lists {
		for _, item := range l.items() {
			seen = true
			for _, name := range []string{"id", "createdAt", "updatedAt"} {
				if !item.Get(name).Exists() {
					problems = append(problems, fmt.Sprintf("%s: %s is missing", l.route, name))
				}
			}
			for name, value := range item.Map() {
				if problem := typeProblem(name, value); problem != "" {
					problems = append(problems, fmt.Sprintf("%s: %s %s", l.route, name, problem))
				}
			}
		}
	}
	return judge(problems, seen, "string ids, RFC 3339 times and upper-case enums", "the lists are empty")
}

// typeProblem knows the documented fields only.
func typeProblem(name string, value gjson.Result) string {
	got, allowed := typeOf(value), []string{"null", "string", "time"}
	switch name {
	case "createdAt", "updatedAt", "sendAt", "receivedAt", "readAt":
		allowed = []string{"null", "time"}
	case "type", "status":
		if value.Str != strings.ToUpper(value.Str) {
			return "is not in upper case"
		}
	case "id", "platformId", "channelId", "contactId", "chatId", "senderId", "replyToId",
		"name", "email", "phone", "avatar", "notes", "text", "description", "content", "language":
	default:
		return ""
	}
	if slices.Contains(allowed, got) {
		return ""
	}
	return fmt.Sprintf("is of type %s, not %s", got, allowed[1])
}

func checkOrder(s *survey) (verdict, string) {
	var times []time.Time
	for _, chat := range s.items("/chats") {
		if t, _ := wire.Time(chat.Get("updatedAt")); !t.IsZero() {
			times = append(times, t)
		}
	}
	var problems []string
	if !slices.IsSortedFunc(times, func(a, b time.Time) int { return b.Compare(a) }) {
		problems = []string{"the chats do not descend by updatedAt"}
	}
	return judge(problems, len(times) > 1, "the chats descend by updatedAt", "it needs two chats with an updatedAt")
}

func checkDirection(s *survey) (verdict, string) {
	var problems []string
	messages := s.items(messagesRoute)
	for _, m := range messages {
		switch sent, received := m.Get("sendAt").String() != "", m.Get("receivedAt").String() != ""; {
		case sent && received:
			problems = append(problems, "a message has both sendAt and receivedAt")
		case !sent && !received:
			problems = append(problems, "a message has neither sendAt nor receivedAt")
		}
	}
	return judge(problems, len(messages) > 0, "each message has either sendAt or receivedAt", "no message could be read")
}
