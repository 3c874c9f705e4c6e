package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/wire"
)

const (
	pageSize      = 50
	chatsSampled  = 3
	messagesRoute = "/chats/{id}/messages"
)

var topRoutes = []string{"/chats", "/contacts", "/templates"}

// A probe is one request and its reply.
type probe struct {
	route  string
	status int          // 0 if no reply came
	body   gjson.Result // does not exist unless it is JSON
	err    error
}

// A survey is all that was read.
type survey struct {
	lists, gets []probe
	secondPage  *probe // of a list, with a limit of 1
	badRequest  *probe
}

func takeSurvey(ctx context.Context, c *qwetty.Client) *survey {
	get := func(route, path string) *probe {
		var resp qwetty.Response
		p := &probe{route: route, err: c.Do(ctx, http.MethodGet, path, nil, nil, qwetty.WithResponse(&resp))}
		// The wrapping lets a bare list pass as an object.
		if wrapped, ok := wire.Object(`{"body":` + string(resp.Body) + `}`); ok {
			p.body = wrapped.Get("body")
		}
		p.status = resp.StatusCode
		return p
	}
	query := fmt.Sprintf("?page=1&limit=%d", pageSize)

	s := &survey{}
	for _, route := range topRoutes {
		list := get(route, route+query)
		s.lists = append(s.lists, *list)
		if list.status == 0 || list.status == http.StatusUnauthorized {
			break // the others would fare no better
		}
		items := list.items()
		for i, item := range items[:min(len(items), chatsSampled)] {
			path := route + "/" + url.PathEscape(item.Get("id").String())
			if i == 0 {
				s.gets = append(s.gets, *get(route+"/{id}", path))
			}
			if route == "/chats" {
				s.lists = append(s.lists, *get(messagesRoute, path+"/messages"+query))
			}
		}
		if len(items) > 1 && s.secondPage == nil {
			s.secondPage = get(route+"?page=2&limit=1", route+"?page=2&limit=1")
		}
		if list.ok() && s.badRequest == nil {
			s.badRequest = get(route+"?limit=x", route+"?limit=x")
		}
	}
	return s
}

func (s *survey) all() []probe {
	all := slices.Concat(s.lists, s.gets)
	for _, p := range []*probe{s.secondPage, s.badRequest} {
		if p != nil {
			all = append(all, *p)
		}
	}
	return all
}

// answered returns the probes that got a 2xx.
func (s *survey) answered() []probe {
	return slices.DeleteFunc(slices.Concat(s.lists, s.gets), func(p probe) bool { return !p.ok() })
}

func (s *survey) metQuota() bool {
	var quota *qwetty.QuotaExceededError
	return slices.ContainsFunc(s.all(), func(p probe) bool { return errors.As(p.err, &quota) })
}

// items returns those of every list with this route.
func (s *survey) items(route string) (items []gjson.Result) {
	for _, l := range s.lists {
		if l.route == route {
			items = append(items, l.items()...)
		}
	}
	return items
}

func (p probe) ok() bool { return p.status/100 == 2 }

func (p probe) items() []gjson.Result {
	if data := p.body.Get("data"); p.ok() && data.IsArray() {
		return slices.DeleteFunc(data.Array(), func(item gjson.Result) bool { return !item.IsObject() })
	}
	return nil
}

// outcome leaves out the error's text, which may quote a customer's data or an
// internal address.
func (p probe) outcome() string {
	var (
		quota       *qwetty.QuotaExceededError
		limited     *qwetty.RateLimitError
		dns         *net.DNSError
		certificate *tls.CertificateVerificationError
	)
	switch {
	case errors.As(p.err, &quota):
		return "403, the monthly quota"
	case p.status != 0:
		return fmt.Sprint(p.status, " ", http.StatusText(p.status))
	case errors.As(p.err, &limited):
		return "not sent: the rate limit"
	case errors.Is(p.err, qwetty.ErrValidation):
		return "not sent: the item has no id"
	case errors.As(p.err, &dns):
		return "no reply: the host was not found"
	case errors.As(p.err, &certificate):
		return "no reply: a bad certificate"
	case errors.Is(p.err, context.DeadlineExceeded):
		return "no reply in time"
	default:
		return "no reply: the connection failed"
	}
}
