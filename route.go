package qwetty

import (
	"net/http"
	"net/url"
	"strings"
	"unicode"
)

// A route is one endpoint, with its ids filled in.
type route struct {
	method   string
	template string     // the name in logs and errors, which holds nobody's data
	path     string     // escaped, below the base URL
	query    url.Values // that the caller wrote into a free path
	err      error      // why the route cannot be called

	cacheable bool
	log       bool // a list that is newest first, and whose items never move
}

// newRoute puts the ids in place of the template's {id} parts.
func newRoute(method, template string, ids ...string) route {
	rt := route{method: method, template: template, path: template}
	for _, id := range ids {
		if !isSegment(id) {
			rt.err = invalidf("%s: the id is %q", rt.name(), id)
		}
		rt.path = strings.Replace(rt.path, "{id}", url.PathEscape(id), 1)
	}
	return rt
}

// freeRoute checks a path that the caller wrote.
func freeRoute(method, path string) route {
	if method == "" || strings.ContainsFunc(method, func(r rune) bool { return r < 'A' || r > 'Z' }) {
		return route{err: invalidf("%q is not an HTTP method", method)}
	}
	path, rawQuery, _ := strings.Cut(path, "?")
	query, err := url.ParseQuery(rawQuery)
	if err != nil || strings.Contains(path+rawQuery, "#") {
		return route{err: invalidf("the path has a # or a malformed query; use url.PathEscape and WithQuery")}
	}
	rt := route{method: method, query: query}
	for part := range strings.SplitSeq(strings.TrimPrefix(path, "/"), "/") {
		segment, err := url.PathUnescape(part)
		if err != nil {
			return route{err: invalidf("the path has a malformed %% escape; use url.PathEscape")}
		}
		// This also refuses a full URL, which would take the key elsewhere.
		if !isSegment(segment) {
			return route{err: invalidf(`the path must lie below the base URL, as "/channels" does, with no empty, "." or ".." part`)}
		}
		rt.path += "/" + url.PathEscape(segment)
		rt.template += "/" + maskID(segment)
	}
	return rt
}

// isSegment refuses what would change the route even when escaped.
func isSegment(s string) bool { return s != "" && s != "." && s != ".." }

// maskID hides a part of a free path that may be an id, a phone number or an address.
func maskID(segment string) string {
	if strings.ContainsFunc(segment, func(r rune) bool { return !unicode.IsLetter(r) && r != '-' && r != '_' }) {
		return "{id}"
	}
	return segment
}

func (rt route) name() string { return rt.method + " " + rt.template }

func (rt route) isWrite() bool {
	return rt.method != http.MethodGet && rt.method != http.MethodHead && rt.method != http.MethodOptions
}

func (rt route) cached() route {
	rt.cacheable = true
	return rt
}

func (rt route) asLog() route {
	rt.log = true
	return rt
}
