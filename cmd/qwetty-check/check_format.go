package main

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/wire"
)

func checkEnvelope(s *survey) (verdict, string) {
	var problems []string
	for _, p := range s.answered() {
		want := "list"
		if strings.HasSuffix(p.route, "{id}") {
			want = "object"
		}
		data := p.body.Get("data")
		switch {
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
	for _, l := range s.lists {
		if !l.ok() {
			continue
		}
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
	if p := s.secondPage; p != nil && p.ok() {
		number := p.body.Get("meta.page")
		if len(p.items()) != 1 || number.Exists() && number.Int() != 2 {
			problems = append(problems, p.route+" was not answered with that page")
		}
	}
	return judge(problems, seen, "page, limit, total and totalPages", "no list could be read")
}

func checkRoutes(s *survey) (verdict, string) {
	var problems, untried []string
	all := slices.Concat(s.lists, s.gets)
	for _, route := range []string{"/chats/{id}", "/contacts", "/contacts/{id}", "/templates", "/templates/{id}", messagesRoute} {
		i := slices.IndexFunc(all, func(p *probe) bool { return p.route == route })
		switch {
		case i < 0:
			untried = append(untried, route+" (no item to ask for)")
		case slices.Contains([]int{http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusGone, http.StatusNotImplemented}, all[i].status), all[i].status/100 == 3:
			problems = append(problems, all[i].describe())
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
		return notCheckable, "the reply to a bad limit had no errors member"
	}
	_, unnamed := api.Fields[""]
	if unnamed || len(api.Fields) == 0 {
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
