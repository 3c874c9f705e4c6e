package main

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/qwetty-go/qwetty"
)

const (
	fullPage      = 100
	chatsSampled  = 3
	messagesRoute = "/chats/{id}/messages"
)

var topRoutes = []string{"/chats", "/contacts", "/templates"}

// A survey is all that was read.
type survey struct {
	client *qwetty.Client
	all    []*probe // in the order of the requests

	lists, gets  []*probe
	sorted       map[string][]*probe // by sort field
	refusedLimit *probe              // a list that refused limit=100
	secondPage   *probe              // of a list, with a limit of 1
	badRequest   *probe
	search       *probe // for the platformId of its chat
	missingChat  *probe // the messages of a chat that does not exist
}

func takeSurvey(ctx context.Context, c *qwetty.Client) *survey {
	s := &survey{client: c, sorted: map[string][]*probe{}}
	for _, route := range topRoutes {
		list := s.readList(ctx, route)
		if list.status == 0 || list.status == http.StatusUnauthorized {
			break // the other routes would fail in the same way
		}
		if list.ok() && s.badRequest == nil {
			s.badRequest = s.getQuery(ctx, route, "limit=x")
		}
		items := list.items()
		if len(items) > 0 {
			s.gets = append(s.gets, s.get(ctx, route+"/{id}", itemPath(route, items[0])))
		}
		if route == "/chats" {
			s.readChats(ctx, items)
		}
		if len(items) < 2 {
			continue
		}
		if s.secondPage == nil {
			s.secondPage = s.getQuery(ctx, route, "page=2&limit=1")
			s.sorted["createdAt"] = []*probe{s.getQuery(ctx, route, "sort=createdAt&order=asc&"+s.firstPage())}
		}
		for _, field := range []string{"id", "updatedAt"} {
			s.sorted[field] = append(s.sorted[field], s.getQuery(ctx, route, "sort="+field+"&order=desc&"+s.firstPage()))
		}
	}
	if chats := s.items("/chats"); len(chats) > 0 && len(s.all) < maxRequests {
		s.missingChat = s.get(ctx, messagesRoute, "/chats/"+url.PathEscape(unusedID(chats[0].Get("id").String()))+"/messages")
	}
	return s
}

// unusedID keeps the shape of a real id, so that the server does not refuse it as malformed.
func unusedID(id string) string {
	zeros := min(len(id), 6)
	return id[:len(id)-zeros] + strings.Repeat("0", zeros)
}

// firstPage returns the query for a full page, or for a default one if the server refuses that.
func (s *survey) firstPage() string {
	if s.refusedLimit != nil {
		return "page=1"
	}
	return "page=1&limit=100"
}

func (s *survey) readList(ctx context.Context, route string) *probe {
	list := s.get(ctx, route, route+"?"+s.firstPage())
	if list.refused() && s.refusedLimit == nil {
		withLimit := list
		list = s.get(ctx, route, route+"?page=1")
		if list.ok() {
			withLimit.route += "?limit=100"
			s.refusedLimit = withLimit
		}
	}
	s.lists = append(s.lists, list)
	return list
}

// readChats reads the messages of a few chats, and searches for one by its phone number.
func (s *survey) readChats(ctx context.Context, chats []gjson.Result) {
	for _, chat := range chats[:min(len(chats), chatsSampled)] {
		messages := s.get(ctx, messagesRoute, itemPath("/chats", chat)+"/messages?page=1&limit=100")
		messages.chat = chat
		s.lists = append(s.lists, messages)
	}
	for _, chat := range chats {
		// A search could find a chat by its name, if that holds the number too.
		number := chat.Get("platformId").String()
		if phoneNumber.MatchString(number) && !strings.Contains(chat.Get("name").Str, number) {
			s.search = s.get(ctx, "/chats?search={platformId}", "/chats?search="+url.QueryEscape(number)+"&"+s.firstPage())
			s.search.chat = chat
			return
		}
	}
}

func itemPath(route string, item gjson.Result) string {
	return route + "/" + url.PathEscape(item.Get("id").String())
}

// getQuery is get for a query that holds no data, so the report may show it.
func (s *survey) getQuery(ctx context.Context, route, query string) *probe {
	return s.get(ctx, route+"?"+query, route+"?"+query)
}

// get makes one request. The report shows its route, and never its path.
func (s *survey) get(ctx context.Context, route, path string) *probe {
	var resp qwetty.Response
	err := s.client.Do(ctx, http.MethodGet, path, nil, nil, qwetty.WithResponse(&resp))
	p := &probe{route: route, status: resp.StatusCode, body: parseBody(resp.Body), err: err}
	p.date, err = http.ParseTime(resp.Header.Get("Date"))
	if err != nil {
		p.date = time.Now()
	}
	s.all = append(s.all, p)
	return p
}

// answered returns the lists and single items that got a 2xx.
func (s *survey) answered() []*probe {
	return slices.DeleteFunc(slices.Concat(s.lists, s.gets), func(p *probe) bool { return !p.ok() })
}

func (s *survey) metQuota() bool { return slices.ContainsFunc(s.all, (*probe).metQuota) }

// items returns the items of every list with this route.
func (s *survey) items(route string) (items []gjson.Result) {
	for _, l := range s.lists {
		if l.route == route {
			items = append(items, l.items()...)
		}
	}
	return items
}
