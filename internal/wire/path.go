package wire

import (
	"errors"
	"net/url"
	"strings"
	"unicode"
)

// A Path is a request path that a caller wrote, split into its template, ids and query.
type Path struct {
	// Template has {id} for each part that may be an id, a phone number or an address.
	Template string
	IDs      []string
	Query    url.Values
}

// ParsePath refuses a path that would leave the base URL.
func ParsePath(text string) (Path, error) {
	text, rawQuery, _ := strings.Cut(text, "?")
	query, err := url.ParseQuery(rawQuery)
	if err != nil || strings.Contains(text+rawQuery, "#") {
		return Path{}, errors.New("the path has a # or a malformed query; use url.PathEscape and WithQuery")
	}
	p := Path{Query: query}
	for part := range strings.SplitSeq(strings.TrimPrefix(text, "/"), "/") {
		segment, err := url.PathUnescape(part)
		switch {
		case err != nil:
			return Path{}, errors.New("the path has a malformed % escape; use url.PathEscape")
		case !IsSegment(segment): // this also refuses a full URL, which would take the key elsewhere
			return Path{}, errors.New(`the path must lie below the base URL, as "/channels" does, with no empty, "." or ".." part`)
		case strings.ContainsFunc(segment, isNotPartOfAWord):
			p.Template += "/{id}"
			p.IDs = append(p.IDs, segment)
		default:
			p.Template += "/" + segment
		}
	}
	return p, nil
}

// IsSegment reports whether s can be one part of a path. An empty text, "." and ".." cannot:
// they would change the route even when escaped.
func IsSegment(s string) bool { return s != "" && s != "." && s != ".." }

func isNotPartOfAWord(r rune) bool {
	return r > unicode.MaxASCII || !unicode.IsLetter(r) && !strings.ContainsRune("-_", r)
}
