// Package phone reads phone numbers as people write them.
package phone

import (
	"errors"
	"regexp"
	"strings"
	"unicode"
)

// E.164 allows up to 15 digits. The shortest numbers in use have 7.
const minDigits, maxDigits = 7, 15

// savedAsDecimal is what a spreadsheet makes of a number.
var savedAsDecimal = regexp.MustCompile(`^\s*(\d{7,})\.00?\s*$`)

// Parse returns the digits of a number that has its country code. Its errors
// never quote the number.
func Parse(text string) (string, error) {
	text = savedAsDecimal.ReplaceAllString(text, "$1")
	text = strings.Replace(text, "(0)", "", 1) // as in +44 (0)20…, where the 0 is for callers in that country
	var digits []byte
	hasPlus := false
	for _, r := range text {
		switch {
		case unicode.IsDigit(r):
			digits = append(digits, '0'+valueOf(r))
		case (r == '+' || r == '＋') && len(digits) == 0 && !hasPlus:
			hasPlus = true
		case !unicode.IsSpace(r) && !unicode.In(r, unicode.Pd, unicode.Cf) && !strings.ContainsRune("().", r):
			return "", errors.New("the phone number may have only digits, a leading +, spaces, dashes, dots and brackets")
		}
	}
	switch {
	case len(digits) > 0 && digits[0] == '0':
		return "", errors.New("the phone number begins with 0; give it with its country code, as in +62 812…")
	case len(digits) < minDigits || len(digits) > maxDigits:
		return "", errors.New("a phone number has 7 to 15 digits, with its country code")
	}
	return string(digits), nil
}

// valueOf relies on Unicode keeping each script's digits in a row, from 0 to 9.
func valueOf(digit rune) byte {
	first := digit
	for unicode.IsDigit(first - 1) {
		first--
	}
	return byte((digit - first) % 10)
}

// OfPlatformID returns the number in a chat's platformId, or "". WhatsApp's own
// ids for a person are the number and a suffix.
func OfPlatformID(id string) string {
	id = strings.TrimSuffix(strings.TrimSuffix(id, "@c.us"), "@s.whatsapp.net")
	number, _ := Parse(id)
	return number
}
