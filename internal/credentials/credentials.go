// Package credentials cleans an API key, and the address that it is sent to, as
// people paste them. No error quotes either: a URL may hold a password, or be the
// key in the wrong variable.
package credentials

import (
	"errors"
	"net/netip"
	"net/url"
	"strings"

	"github.com/qwetty-go/qwetty/internal/wire"
)

// trimPasted drops the blanks and quotes that surround a value that was pasted, or read from a
// file.
func trimPasted(s string) string {
	return strings.TrimFunc(s, func(r rune) bool { return wire.IsBlank(r) || r == '"' || r == '\'' })
}

// Key returns the key without quotes, blanks and "Bearer".
func Key(text, problemIfEmpty string) (string, error) {
	key := trimPasted(text)
	if words := strings.Fields(key); len(words) > 0 && strings.EqualFold(words[0], "Bearer") {
		key = trimPasted(key[len(words[0]):])
	}
	switch {
	case key == "":
		return "", errors.New(problemIfEmpty)
	case strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }):
		return "", errors.New("the API key has a space, a control character or a character outside ASCII inside it")
	}
	return key, nil
}

// BaseURL parses an address, and refuses one that would expose a secret key.
func BaseURL(text string, keyIsPublic bool) (*url.URL, error) {
	u, err := url.Parse(trimPasted(text))
	switch {
	case err != nil, u.Hostname() == "", u.Scheme != "https" && u.Scheme != "http":
		return nil, errors.New("the base URL must look like https://api.qwetty.com/api/v1")
	case u.User != nil, u.RawQuery != "", u.ForceQuery, u.Fragment != "":
		return nil, errors.New("the base URL must have no user, query or fragment")
	case u.Scheme == "http" && !isLoopback(u.Hostname()) && !keyIsPublic:
		return nil, errors.New("the base URL must use https: plain http would expose the key, so it is only for loopback and for the mock's key")
	}
	return u, nil
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return err == nil && addr.IsLoopback() || strings.EqualFold(host, "localhost")
}
