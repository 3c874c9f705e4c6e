package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/internal/wire"
)

// A probe is one request and its reply.
type probe struct {
	route  string
	chat   gjson.Result // the chat that the request is about, if any
	status int          // 0 if no reply came
	body   gjson.Result // does not exist unless it is JSON
	date   time.Time    // the server's, if it sent one
	err    error
}

func parseBody(body []byte) gjson.Result {
	// wire.Object takes only objects, and the body may be a bare list.
	wrapped, _ := wire.Object(`{"body":` + string(body) + `}`)
	return wrapped.Get("body")
}

func (p *probe) ok() bool { return p.status/100 == 2 }

// refused reports whether the server rejected the request's parameters.
func (p *probe) refused() bool {
	return p.status == http.StatusBadRequest || p.status == http.StatusUnprocessableEntity
}

func (p *probe) metQuota() bool {
	var quota *qwetty.QuotaExceededError
	return errors.As(p.err, &quota)
}

func (p *probe) items() []gjson.Result {
	data := p.body.Get("data")
	if !p.ok() || !data.IsArray() {
		return nil
	}
	return slices.DeleteFunc(data.Array(), func(item gjson.Result) bool { return !item.IsObject() })
}

// outcome leaves out the error's text, which may quote a customer's data or an
// internal address.
func (p *probe) outcome() string {
	var (
		limited     *qwetty.RateLimitError
		dns         *net.DNSError
		certificate *tls.CertificateVerificationError
	)
	switch {
	case p.metQuota():
		return "403, the monthly quota"
	case p.status != 0:
		return fmt.Sprint(p.status, " ", http.StatusText(p.status))
	case errors.As(p.err, &limited):
		return "not sent: the rate limit"
	case errors.Is(p.err, qwetty.ErrBudgetSpent):
		return "not sent: all requests are used"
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

func (p *probe) describe() string { return p.route + " gave " + p.outcome() }
