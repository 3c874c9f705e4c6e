package mock

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"

	"github.com/qwetty-go/qwetty"
)

// routes lists the endpoints.
func (s *Server) routes() *http.ServeMux {
	st, mux := s.store, http.NewServeMux()
	read := func(op Op, pattern string, need Permission, serve func(*http.Request) answer) {
		mux.Handle(pattern, s.gate(op, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			s.mu.Lock()
			defer s.mu.Unlock()
			if refusal, ok := s.permits(need); !ok {
				refusal.ServeHTTP(w, r)
				return
			}
			serve(r).ServeHTTP(w, r)
		})))
	}
	fullChatJSON := func(c qwetty.Chat) json.RawMessage { return chatJSON(st.embed(c)) }

	read(ListChats, "GET /chats", ReadChats, list(st.chats, "updatedAt", fullChatJSON))
	read(GetChat, "GET /chats/{id}", ReadChats, get(st.chats, "Chat", fullChatJSON))
	read(ListMessages, "GET /chats/{id}/messages", ReadChats, s.listMessages)
	read(ListContacts, "GET /contacts", ManageContacts, list(st.contacts, "createdAt", contactJSON))
	read(GetContact, "GET /contacts/{id}", ManageContacts, get(st.contacts, "Contact", contactJSON))
	read(ListTemplates, "GET /templates", AccessTemplates, list(st.templates, "createdAt", templateJSON))
	read(GetTemplate, "GET /templates/{id}", AccessTemplates, get(st.templates, "Template", templateJSON))
	mux.Handle("POST /chats/{id}/messages", s.gate(SendMessage, http.HandlerFunc(s.serveSend)))
	mux.Handle("/", s.gate(OtherOp, notFound("Route")))
	return mux
}

func (s *Server) permits(need Permission) (refusal answer, ok bool) {
	return failure(http.StatusForbidden, "API key lacks the permission to "+string(need)), slices.Contains(s.permissions, need)
}

func notFound(what string) answer { return failure(http.StatusNotFound, what+" not found") }

func get[T any](t *table[T], what string, encode func(T) json.RawMessage) func(*http.Request) answer {
	return func(r *http.Request) answer {
		value, ok := t.get(r.PathValue("id"))
		if !ok {
			return notFound(what)
		}
		return success(http.StatusOK, encode(value), nil)
	}
}

func list[T any](t *table[T], defaultSort string, encode func(T) json.RawMessage) func(*http.Request) answer {
	return func(r *http.Request) answer {
		params, bad := r.URL.Query(), problems{}
		order := cmp.Or(params.Get("order"), "desc")
		q := query{search: params.Get("search"), sort: cmp.Or(params.Get("sort"), defaultSort), ascending: order == "asc"}
		bad.check(order == "asc" || order == "desc", "order", "must be asc or desc")
		bad.check(sortFields[q.sort] != nil, "sort", "must be id, name, email, phone, createdAt or updatedAt")
		return page(r, t, q, bad, encode)
	}
}

func (s *Server) listMessages(r *http.Request) answer {
	t := s.store.threads[r.PathValue("id")]
	if t == nil {
		return notFound("Chat")
	}
	return page(r, t.messages, query{sort: "createdAt"}, problems{}, messageJSON)
}

func page[T any](r *http.Request, t *table[T], q query, bad problems, encode func(T) json.RawMessage) answer {
	params := r.URL.Query()
	number, err := strconv.Atoi(cmp.Or(params.Get("page"), "1"))
	bad.check(err == nil && number >= 1, "page", "must be a whole number from 1")
	limit, err := strconv.Atoi(cmp.Or(params.Get("limit"), "20"))
	bad.check(err == nil && limit >= 1 && limit <= 100, "limit", "must be a whole number from 1 to 100")
	if len(bad) > 0 {
		return bad.answer()
	}
	rows := t.find(q)
	meta := &wireMeta{Page: number, Limit: limit, Total: len(rows), TotalPages: (len(rows) + limit - 1) / limit}
	items := []json.RawMessage{}
	if number <= meta.TotalPages {
		for _, row := range rows[(number-1)*limit : min(number*limit, len(rows))] {
			items = append(items, encode(row.value))
		}
	}
	return success(http.StatusOK, marshal(items), meta)
}
