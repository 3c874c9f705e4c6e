package mock

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/qwetty-go/qwetty"
)

const (
	defaultLimit        = "10"
	defaultMessageLimit = "20"
)

// routes lists the endpoints.
func (s *Server) routes() *http.ServeMux {
	st, mux := s.store, http.NewServeMux()
	read := func(op Op, pattern string, need Permission, serve func(*http.Request) answer) {
		mux.Handle(pattern, s.gate(op, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			s.lock()
			defer s.mu.Unlock()
			if !slices.Contains(s.permissions, need) {
				forbidden(need).ServeHTTP(w, r)
				return
			}
			serve(r).ServeHTTP(w, r)
		})))
	}
	fullChatJSON := func(c qwetty.Chat) json.RawMessage { return chatJSON(st.embed(c)) }

	read(ListChats, "GET /chats", ReadChats, list(s, st.chats, "updatedAt", fullChatJSON))
	read(GetChat, "GET /chats/{id}", ReadChats, get(st.chats, "Chat", fullChatJSON))
	read(ListMessages, "GET /chats/{id}/messages", ReadChats, s.listMessages)
	read(ListContacts, "GET /contacts", ManageContacts, list(s, st.contacts, "createdAt", contactJSON))
	read(GetContact, "GET /contacts/{id}", ManageContacts, get(st.contacts, "Contact", contactJSON))
	read(ListTemplates, "GET /templates", AccessTemplates, list(s, st.templates, "createdAt", templateJSON))
	read(GetTemplate, "GET /templates/{id}", AccessTemplates, get(st.templates, "Template", templateJSON))
	mux.Handle("POST /chats/{id}/messages", s.gate(SendMessage, sendHandler{s}))
	mux.Handle("/", s.gate(OtherOp, notFound("Route")))
	return mux
}

func get[T any](t *table[T], what string, encode func(T) json.RawMessage) func(*http.Request) answer {
	return func(r *http.Request) answer {
		value, ok := t.get(r.PathValue("id"))
		if !ok {
			return notFound(what)
		}
		return success(http.StatusOK, encode(value), nil)
	}
}

func list[T any](s *Server, t *table[T], defaultSort string, encode func(T) json.RawMessage) func(*http.Request) answer {
	return func(r *http.Request) answer {
		params, bad := r.URL.Query(), problems{}
		p := readPaging(params, defaultLimit, bad)
		order := cmp.Or(params.Get("order"), "desc")
		p.ascending = order == "asc"
		q := query{search: strings.ToLower(params.Get("search")), sort: cmp.Or(params.Get("sort"), defaultSort)}
		bad.check(order == "asc" || order == "desc", "order", "must be asc or desc")
		bad.check(sortFields[q.sort] != nil, "sort", "must be id, name, email, phone, createdAt or updatedAt")
		if len(bad) > 0 {
			return bad.answer()
		}
		return page(s, t.find(q), p, encode)
	}
}

// listMessages ignores search, sort and order, which Qwetty does not document for it.
func (s *Server) listMessages(r *http.Request) answer {
	t := s.store.threads[r.PathValue("id")]
	if t == nil {
		return notFound("Chat")
	}
	bad := problems{}
	p := readPaging(r.URL.Query(), defaultMessageLimit, bad)
	if len(bad) > 0 {
		return bad.answer()
	}
	return page(s, t.messages.find(query{sort: "createdAt"}), p, messageJSON)
}

type paging struct {
	page, limit int
	ascending   bool
}

func readPaging(params url.Values, defaultLimit string, bad problems) paging {
	number, err := strconv.Atoi(cmp.Or(params.Get("page"), "1"))
	bad.check(err == nil && number >= 1, "page", "must be a whole number from 1")
	limit, err := strconv.Atoi(cmp.Or(params.Get("limit"), defaultLimit))
	bad.check(err == nil && limit >= 1 && limit <= 100, "limit", "must be a whole number from 1 to 100")
	return paging{page: number, limit: limit}
}

func page[T any](s *Server, ix *index[T], p paging, encode func(T) json.RawMessage) answer {
	total := len(ix.rows)
	meta := &wireMeta{Page: p.page, Limit: p.limit, Total: total, TotalPages: (total + p.limit - 1) / p.limit}
	items := []json.RawMessage{}
	if p.page <= meta.TotalPages {
		for _, value := range ix.page((p.page-1)*p.limit, p.limit, p.ascending, s.ties) {
			items = append(items, encode(value))
		}
	}
	return success(http.StatusOK, marshal(items), meta)
}
