package main

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/mock"
)

// private matches the sample shop's data, and the key.
var private = regexp.MustCompile(`Customer|example\.com|\+62|62000|mug|_0000|mock-key|127\.0`)

// checkAgainst runs the command on the mock, whose replies are rewritten by
// pairs of a pattern and its replacement.
func checkAgainst(t *testing.T, srv *mock.Server, rewrites ...string) (int, string) {
	t.Helper()
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		rec := httptest.NewRecorder()
		srv.ServeHTTP(rec, r)
		body := rec.Body.String()
		for i := 0; i < len(rewrites); i += 2 {
			body = regexp.MustCompile(rewrites[i]).ReplaceAllString(body, rewrites[i+1])
		}
		maps.Copy(w.Header(), rec.Header())
		w.WriteHeader(rec.Code)
		fmt.Fprint(w, body)
	}))
	defer front.Close()
	t.Setenv("QWETTY_API_KEY", srv.APIKey())
	t.Setenv("QWETTY_BASE_URL", front.URL+"/api/v1")

	var out strings.Builder
	code := run(t.Context(), &out)
	if strings.Contains(out.String(), "all requests are used") {
		t.Errorf("got a spent budget, want the survey to fit in 20 requests:\n%s", &out)
	}
	for i, r := range srv.Requests() {
		if r.Method != http.MethodGet || i >= 20 {
			t.Errorf("request %d is %s %s, want at most 20 GETs", i+1, r.Method, r.Path)
		}
	}
	if leak := private.FindString(out.String()); leak != "" {
		t.Errorf("got %q in the report, want no data there:\n%s", leak, &out)
	}
	return code, out.String()
}

// withQuery makes the server answer a list of chats that has this parameter as the
// sample shop answers the edited query.
func withQuery(parameter string, edit func(url.Values)) func(*mock.Server) {
	return func(srv *mock.Server) {
		shop := mock.Start(mock.WithSampleData())
		srv.Handle("GET /chats", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			query := r.URL.Query()
			if query.Has(parameter) {
				edit(query)
			}
			r.URL = &url.URL{Path: "/api/v1/chats", RawQuery: query.Encode()}
			shop.ServeHTTP(w, r)
		}))
	}
}

// withMessage adds a template, and a message of ours to the newest chat.
func withMessage(m qwetty.Message) func(*mock.Server) {
	return func(srv *mock.Server) {
		srv.AddTemplate(qwetty.Template{Content: "Order {{id}} (of 9) is here"})
		m.ChatID, m.SenderID = "chat_000240", "member_000001"
		srv.AddMessage(m)
	}
}

func replaceLimit(limit string) func(url.Values) {
	return func(query url.Values) {
		if query.Get("limit") == "100" {
			query.Set("limit", limit)
		}
	}
}

func TestReports(t *testing.T) {
	for name, c := range map[string]struct {
		opts     []mock.Option
		prepare  func(*mock.Server)
		rewrites []string
		code     int
		want     []string
	}{
		"the mock": {want: []string{"16 confirmed, 0 contradicted, 17 not checkable", "phone: string", "does not match platformId"}},
		"another envelope": {
			rewrites: []string{`"data":`, `"result":`}, code: 1,
			want: []string{"envelope: contradicted", "result: list"},
		},
		"a bare list": {
			rewrites: []string{`^.*"data":(\[.*\]),"meta".*`, `$1`}, code: 1,
			want: []string{"/chats gave list"},
		},
		"data keyed by customers": {
			rewrites: []string{`"data":\[.*\]`, `"data":{"+62 1":{},"Customer":{},"chat_000001":{}}`}, code: 1,
			want: []string{"the data of /chats is {(other): object}"},
		},
		"a login page": {rewrites: []string{`^.*`, `<html>Customer`}, code: 1, want: []string{"gave no JSON"}},
		"other meta names": {
			rewrites: []string{`"totalPages"`, `"lastPage"`}, code: 1,
			want: []string{"meta: contradicted", "lastPage: number", "1 contradicted"},
		},
		"other types": {
			rewrites: []string{`"createdAt":"[^"]*"`, `"createdAt":1800000000`, `"TEXT"`, `"text"`}, code: 1,
			want: []string{"createdAt is of type number, not time", "type is not in upper case"},
		},
		"other errors": {
			rewrites: []string{`"errors":.*`, `"errors":[{"path":"limit","msg":"no"}]}`}, code: 1,
			want: []string{"errors is a list of {msg: string, path: string}"},
		},
		"a sender on every message": {
			rewrites: []string{`"senderId":null`, `"senderId":"x"`}, code: 1,
			want: []string{"outbound: contradicted", "every message read has a senderId"},
		},
		"the contact as a sender": {
			rewrites: []string{`member_000001`, `contact_000240`}, code: 1,
			want: []string{"its chat's contactId as senderId"},
		},
		"the phone number as a sender": {
			rewrites: []string{`member_000001`, `6200000000240`}, code: 1,
			want: []string{"its chat's platformId as senderId"},
		},
		"no sender and no receivedAt": {
			rewrites: []string{`"receivedAt":"[^"]*"`, `"receivedAt":null`}, code: 1,
			want: []string{"its direction is unknown"},
		},
		"a search that finds the number": {
			prepare: withQuery("search", func(q url.Values) { q.Set("search", "Customer 240") }),
			want:    []string{"search matches platformId"},
		},
		"an ignored search": {
			prepare: withQuery("search", func(q url.Values) { q.Del("search") }),
			want:    []string{"phone number: not checkable"},
		},
		"a platformId with a suffix": {rewrites: []string{`"(62\d+)"`, `"$1@c.us"`}, want: []string{"platformId: confirmed"}},
		"a business-scoped platformId": {
			rewrites: []string{`"6200000000240"`, `"ID.13491208655302741918"`}, code: 1,
			want: []string{"platformId: contradicted", "1 contradicted"},
		},
		"a sent template": {prepare: withMessage(qwetty.Message{Type: qwetty.MessageTemplate, Text: "Order 7 (of 9)\r\nis here"}), want: []string{"template's message: confirmed"}},
		"a sent template without its values": {
			prepare: withMessage(qwetty.Message{Type: qwetty.MessageTemplate, Text: "Order {{id}} (of 9) is here"}),
			want:    []string{"template's message: confirmed"},
		},
		"a sent template with another text": {
			prepare: withMessage(qwetty.Message{Type: qwetty.MessageTemplate, Text: "[template arrived]"}), code: 1,
			want: []string{"template's message: contradicted"},
		},
		"a failed send": {prepare: withMessage(qwetty.Message{Text: "Hi", Status: qwetty.StatusFailed}), want: []string{"failed send: confirmed"}},
		"an ignored sort by createdAt": {
			prepare: withQuery("sort", func(q url.Values) { q.Set("order", "desc") }), code: 1,
			want: []string{"sort=createdAt: contradicted", "1 contradicted"},
		},
		"a 404 without the envelope": {rewrites: []string{`^.*Chat not found.*`, `Not Found`}, code: 1, want: []string{"deleted chat: contradicted", "1 contradicted"}},
		"a channel without a state":  {rewrites: []string{`"state":"\w+"`, `"state":null`}, code: 1, want: []string{"chat's channel: contradicted"}},
		"other placeholders":         {rewrites: []string{`\{\{(\w+)\}\}`, `%$1%`}, want: []string{"template's variables: not checkable"}},
		"a lower cap": {
			prepare: withQuery("limit", replaceLimit("50")), code: 1,
			want: []string{"/chats has more items, but its page held only 50", "1 contradicted"},
		},
		"a refused limit": {
			prepare: withQuery("limit", replaceLimit("101")), code: 1,
			want: []string{"/chats?limit=100 gave 422", "14 confirmed, 1 contradicted"},
		},
		"a refused sort": {
			prepare: withQuery("sort", func(q url.Values) { q.Set("sort", "mood") }), code: 1,
			want: []string{"sort=id: contradicted", "sort=updatedAt: contradicted"},
		},
		"an ignored sort": {
			prepare: withQuery("sort", func(q url.Values) { q.Set("order", "asc") }), code: 1,
			want: []string{"sort=id: contradicted", "sort=updatedAt: contradicted"},
		},
		"an old chat with a new message": {
			prepare: func(s *mock.Server) { s.Receive("chat_000001", "Hi") },
			want:    []string{"sort=updatedAt: confirmed", "moves its chat: confirmed"},
		},
		"a message that does not move its chat": {
			rewrites: []string{`("id":"chat_\d+","createdAt":("[^"]*"),"updatedAt":)"[^"]*"`, `$1$2`}, code: 1,
			want: []string{"moves its chat: contradicted", "1 contradicted"},
		},
		"another order": {
			rewrites: []string{`("id":"chat_000240","createdAt":"[^"]*","updatedAt":")\d+`, `${1}1999`}, code: 1,
			want: []string{"order of chats: contradicted"},
		},
		"a missing route": {
			prepare: func(s *mock.Server) { s.Handle("GET /templates", http.NotFoundHandler()) }, code: 1,
			want: []string{"reads: contradicted", "/templates gave 404"},
		},
		"no route for messages": {
			prepare: func(s *mock.Server) { s.Handle("GET /chats/{id}/messages", http.NotFoundHandler()) }, code: 1,
			want: []string{"/chats/{id}/messages gave 404"},
		},
		"no quota left": {prepare: func(s *mock.Server) { s.SetQuota(0) }, code: 2, want: []string{"quota is spent"}},
		"a key without a permission": {
			opts: []mock.Option{mock.WithPermissions(mock.ReadChats, mock.AccessTemplates)},
			want: []string{"reads: not checkable", "/contacts (403 Forbidden)"},
		},
		"the quota runs out": {prepare: func(s *mock.Server) { s.SetQuota(3) }, want: []string{"quota 403: confirmed", "0 contradicted"}},
		"a 429":              {prepare: func(s *mock.Server) { s.Fail(mock.GetChat, mock.RateLimited(time.Minute)) }, want: []string{"not sent: the rate limit", "0 contradicted"}},
		"a wrong key":        {prepare: func(s *mock.Server) { s.Fail(mock.AnyOp, mock.Status(401)) }, code: 2, want: []string{"401", "nothing was checked"}},
		"no reply":           {prepare: func(s *mock.Server) { s.Fail(mock.AnyOp, mock.LostReply()) }, code: 2, want: []string{"the connection failed"}},
	} {
		t.Run(name, func(t *testing.T) {
			srv := mock.New(t, append(c.opts, mock.WithSampleData())...)
			if c.prepare != nil {
				c.prepare(srv)
			}
			code, report := checkAgainst(t, srv, c.rewrites...)
			for _, want := range c.want {
				if code != c.code || !strings.Contains(report, want) {
					t.Fatalf("got exit %d, want %d and %q in:\n%s", code, c.code, want, report)
				}
			}
		})
	}
}

func TestAnEmptyOrganizationConfirmsOnlyWhatItShows(t *testing.T) {
	code, report := checkAgainst(t, mock.New(t))
	if code != 0 || !strings.Contains(report, "3 confirmed, 0 contradicted") {
		t.Errorf("got exit %d, want 0 and 3 confirmed in:\n%s", code, report)
	}
}

func TestTheRowsAreThoseOfTheDocs(t *testing.T) {
	doc, err := os.ReadFile("../../docs/assumptions.md")
	if err != nil {
		t.Fatal(err)
	}
	rows := regexp.MustCompile(`(?m)^\| (\d+) \| (.*?) \|`).FindAllStringSubmatch(strings.ReplaceAll(string(doc), "`", ""), -1)
	if len(rows) != len(assumptions) {
		t.Fatalf("rows in the docs: got %d, want the command's %d", len(rows), len(assumptions))
	}
	for i, a := range assumptions {
		if rows[i][1] != fmt.Sprint(i+1) || rows[i][2] != a.name {
			t.Errorf("row %d: got %q, want %q as in the docs", i+1, a.name, rows[i][0])
		}
	}
}
