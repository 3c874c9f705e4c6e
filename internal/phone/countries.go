package phone

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

var (
	countryCode = regexp.MustCompile(`^([17]|2[07]|3[0-469]|4[013-9]|5[1-8]|6[0-6]|8[1246]|9[0-58]|[2-9]\d\d)`)

	// keepZero are the countries whose numbers can begin with 0 after the code, as Italy's do.
	keepZero = []string{"39", "225", "226", "229", "241", "242", "378", "992"}
	// oddTrunkPrefixes are dialled within a country in place of a 0. Each pattern keeps the number.
	oddTrunkPrefixes = map[string]*regexp.Regexp{
		"7": regexp.MustCompile(`^8(\d{10})$`), "36": regexp.MustCompile(`^06(\d{8,9})$`),
		"375": regexp.MustCompile(`^80(\d{9})$`), "993": regexp.MustCompile(`^8(\d{8})$`),
		"241": regexp.MustCompile(`^0(\d{8})$`),
	}
	// nationalLength is the most digits of a national number that begins with its own
	// country's code, where that is more or less than usual.
	nationalLength = map[string]int{
		"7": 10, "39": 10, "55": 11, "91": 10, "92": 10, "233": 9, "963": 9, "992": 9, "994": 9, "996": 9, "998": 9,
		"247": 6, "290": 6, "500": 6, "682": 6, "683": 6, "690": 6,
	}

	// twoSpellings match every number of the countries where WhatsApp's id may differ from the dialled
	// number, by one digit that the groups leave out. Brazil's 9 is optional only before 6 to 9: a
	// landline begins with 2 to 5, so without its 9 such a number would be another person's.
	twoSpellings = map[string]*regexp.Regexp{
		"52": regexp.MustCompile(`^()1?([2-9]\d{9})$`),
		"54": regexp.MustCompile(`^()9?([1-8]\d{9})$`),
		"55": regexp.MustCompile(`^(\d\d)(?:9?([6-9]\d{7})|(9?[0-5]\d{7}))$`),
	}
	// argentineMobile is a mobile number as it is dialled within Argentina, with a 15 after its
	// area code. From abroad the 15 goes, and a 9 comes before the area code.
	argentineMobile = regexp.MustCompile(`^549?0?(?:(11)15(\d{8})|([23]\d\d)15(\d{7})|([23]\d{3})15(\d{6}))$`)
	// tenDigits are the other countries where a wrong prefix shows in a number's length.
	tenDigits = []string{"1", "7", "91"}
)

// beginsWithCode reports whether a number without a + has its country code already.
func beginsWithCode(digits, code string) bool {
	usual := min(9, 11-len(code))
	return strings.HasPrefix(digits, code) && len(digits) > cmp.Or(nationalLength[code], usual)
}

func withoutOddTrunkPrefix(national, code string) string {
	if prefix := oddTrunkPrefixes[code]; prefix != nil {
		return prefix.ReplaceAllString(national, "$1")
	}
	return national
}

// withoutTrunkZero drops the 0 that is dialled only within a country, as in +62 0812….
func withoutTrunkZero(code, national string) string {
	if strings.HasPrefix(national, "00") || slices.Contains(keepZero, code) {
		return national
	}
	return strings.TrimPrefix(national, "0")
}

func spell(code, national string, wasNational bool) (Number, error) {
	digits := code + national
	pattern := twoSpellings[code]
	switch {
	case wasNational && slices.Contains(tenDigits, code) && len(national) != 10:
		return Number{}, errNational
	case pattern == nil:
		return Number{Digits: digits, Key: digits, Search: digits}, nil
	case !pattern.MatchString(national):
		return Number{}, errNational
	default:
		return Number{Digits: digits, Key: code + pattern.ReplaceAllString(national, "$1$2$3"), Search: pattern.ReplaceAllString(national, "$2$3")}, nil
	}
}
