// Package phone reads phone numbers as people write them. Its facts about countries were
// checked against the data of libphonenumber, which is too large to import.
package phone

import (
	"errors"
	"regexp"
	"strings"
	"unicode"
)

// E.164 allows up to 15 digits. The shortest numbers in use have 7.
const minDigits, maxDigits = 7, 15

// A Number is a phone number with its country code.
type Number struct {
	// Digits are as they were written. Key is the same for every spelling: pins store its
	// hash, so a number's Key must never change.
	Digits, Key string
	// Search is the end of the number that all its spellings have.
	Search string
}

var (
	// savedAsDecimal is what a spreadsheet makes of a number.
	savedAsDecimal = regexp.MustCompile(`^\s*(\d{7,})\.00?\s*$`)
	// savedWithExponent has lost its last digits, as 6.28123E+12 has.
	savedWithExponent = regexp.MustCompile(`^\s*\d([.,]\d+)?[eE]\+?\d+\s*$`)
	// whatsAppSuffix follows the number in WhatsApp's ids for a person. It may name a device.
	whatsAppSuffix = regexp.MustCompile(`(:\d+)?@(c\.us|s\.whatsapp\.net)$`)

	errCharacter = errors.New("the phone number may have only digits, a leading +, spaces, dashes, dots and brackets")
	errExponent  = errors.New("the phone number may have only digits, but a spreadsheet has cut it short with an exponent; format that column as text")
	errNoCode    = errors.New("the phone number begins with 0; give it with its country code, as in +62 812…, or use WithCountryCode")
	errLength    = errors.New("a phone number has 7 to 15 digits, with its country code")
	errNational  = errors.New("the phone number has too many or too few digits for its country; give it with its area code, and without a carrier's prefix")
)

// ParseCode returns the digits of a country code such as "62" or "+62".
func ParseCode(text string) (string, error) {
	digits, _, err := readDigits(text)
	if err != nil || digits == "" || countryCode.FindString(digits) != digits {
		return "", errors.New(`WithCountryCode: a country code looks like "62" or "+62"`)
	}
	return digits, nil
}

// Parse reads a number. With a home country's code, it also takes one without that code.
// Its errors never quote the number.
func Parse(text, home string) (Number, error) {
	digits, hasPlus, err := readDigits(savedAsDecimal.ReplaceAllString(text, "$1"))
	if err != nil && savedWithExponent.MatchString(text) {
		return Number{}, errExponent
	}
	if err != nil {
		return Number{}, err
	}
	isNational := false
	switch {
	case hasPlus:
	case strings.HasPrefix(digits, "00"):
		digits = digits[2:]
	case home != "" && !beginsWithCode(digits, home):
		digits, isNational = home+withoutOddTrunkPrefix(digits, home), true
	}
	digits = argentineMobile.ReplaceAllString(digits, "549$1$2$3$4$5$6")
	code := countryCode.FindString(digits)
	switch {
	case strings.HasPrefix(digits, "0"):
		return Number{}, errNoCode
	case len(digits) < minDigits || len(digits) > maxDigits:
		return Number{}, errLength
	}
	return spell(code, withoutTrunkZero(code, digits[len(code):]), isNational)
}

func readDigits(text string) (_ string, hasPlus bool, _ error) {
	var digits []byte
	for _, r := range text {
		isSeparator := strings.ContainsRune("().−", r) || unicode.In(r, unicode.White_Space, unicode.Pd, unicode.Cf, unicode.Variation_Selector)
		switch {
		case unicode.IsDigit(r):
			digits = append(digits, '0'+valueOf(r))
		case strings.ContainsRune("+＋", r) && len(digits) == 0 && !hasPlus:
			hasPlus = true
		case !isSeparator:
			return "", false, errCharacter
		}
	}
	return string(digits), hasPlus, nil
}

// valueOf relies on Unicode keeping each script's digits in a row, from 0 to 9.
func valueOf(digit rune) byte {
	first := digit
	for unicode.IsDigit(first - 1) {
		first--
	}
	return byte((digit - first) % 10)
}

// OfPlatformID returns the number in a chat's platformId, or the zero Number.
func OfPlatformID(id string) Number {
	number, _ := Parse("+"+strings.TrimPrefix(whatsAppSuffix.ReplaceAllString(id, ""), "+"), "")
	return number
}
