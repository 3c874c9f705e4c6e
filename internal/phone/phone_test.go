package phone

import (
	"strings"
	"testing"
)

func TestSpellingsOfOneNumber(t *testing.T) {
	// Pins store the hash of a key, so the keys here must never change.
	for key, c := range map[string]struct {
		home     string
		written  []string
		platform []string
	}{
		"6281234567890": {"62", []string{"+62 0812-3456-7890", "0062 812 3456 7890", "0812 3456 7890", "812 3456 7890", "62 812 3456 7890", "81234567890.0"},
			[]string{"6281234567890:12@s.whatsapp.net", "6281234567890@c.us", "+6281234567890"}},
		"6591234567":    {"62", []string{"+65 9123 4567", "0065 9123 4567"}, nil},
		"554780000123":  {"55", []string{"+55 47 98000-0123", "47 8000-0123", "047 98000 0123", "5547980000123"}, []string{"554780000123", "5547980000123"}},
		"555580000123":  {"55", []string{"55 98000-0123", "55 8000-0123", "55 55 8000-0123"}, nil},
		"5511940000123": {"55", []string{"+55 11 94000-0123"}, nil},
		"551140000123":  {"55", []string{"+55 11 4000-0123"}, nil}, // a landline, and another person
		"525500000123":  {"52", []string{"+52 55 0000 0123", "+52 1 55 0000 0123", "55 0000 0123"}, []string{"5215500000123"}},
		"541100000123":  {"54", []string{"+54 11 0000 0123", "+54 9 11 0000 0123", "011 0000 0123", "011 15 0000 0123"}, []string{"5491100000123"}},
		"541123456789":  {"54", []string{"011 15-2345-6789", "11 15 2345 6789", "+54 11 15 2345 6789", "+54 011 15 2345 6789", "+54 9 11 15 2345 6789"}, nil},
		"543511234567":  {"54", []string{"0351 15 123-4567", "+54 9 351 15 123 4567", "351 123 4567"}, []string{"5493511234567"}},
		"542966123456":  {"54", []string{"02966 15 12-3456", "+54 2966 15 123456"}, []string{"5492966123456"}},
		"541115234567":  {"54", []string{"011 1523-4567"}, nil}, // this 15 is part of the number
		"919123456789":  {"91", []string{"91234 56789", "091234 56789", "91 91234 56789"}, nil},
		"390612345678":  {"39", []string{"+39 06 1234 5678", "+39 (0)6 1234 5678", "06 1234 5678"}, []string{"390612345678"}},
		"393931234567":  {"39", []string{"393 123 4567", "39 393 123 4567"}, nil},
		"2250701234567": {"225", []string{"+225 07 01 23 45 67", "07 01 23 45 67"}, nil},
		"250788123456":  {"250", []string{"0788 123 456", "+250 0788 123 456", "250 788 123 456"}, nil},
		"24177123456":   {"241", []string{"077 12 34 56", "+241 77 12 34 56"}, nil},
		"50051234":      {"500", []string{"51234", "500 51234"}, nil},
		"442079460123":  {"44", []string{"+44 (0)20 7946 0123", "020 7946 0123"}, nil},
		"79123456789":   {"7", []string{"8 912 345 67 89", "912 345 67 89", "7 912 345 67 89"}, nil},
		"77012345678":   {"7", []string{"701 234 5678", "8 701 234 5678"}, nil},
		"66661234567":   {"66", []string{"66 123 4567", "066 123 4567"}, nil},
		"12015550123":   {"1", []string{"(201) 555-0123", "1 201 555 0123"}, nil},
	} {
		for _, text := range c.written {
			if got, err := Parse(text, c.home); err != nil || got.Key != key || !strings.HasSuffix(key, got.Search) {
				t.Errorf("%s at home in %s: got %+v and the error %v, want %s", text, c.home, got, err, key)
			}
		}
		for _, id := range c.platform {
			if got := OfPlatformID(id); got.Key != key || !strings.Contains(id, got.Search) {
				t.Errorf("the id %s: got %+v, want %s", id, got, key)
			}
		}
	}
}

func TestANumberThatCannotBeRead(t *testing.T) {
	for _, c := range []struct{ text, home, want string }{
		{"0812 3456 7890", "", "WithCountryCode"}, {"+0812 3456 7890", "62", "begins with 0"}, {"", "62", "7 to 15"},
		{"6.28123E+12", "62", "only digits"}, {"6,28123E+12", "62", "column as text"}, {"98000-0123", "55", "area code"}, {"011 16 0000 0123", "54", "too many"}, {"15 0000 01234", "54", "too many"},
		{"0 15 47 8000-0123", "55", "carrier"}, {"011 62 812 3456", "1", "too many"},
	} {
		if _, err := Parse(c.text, c.home); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want an error with %q", c.text, err, c.want)
		}
	}
	for _, id := range []string{"", "ID.1349120865530274191", "6281234567890@g.us", "6281234567890@lid", "17841400000000000", "081234567890"} {
		if got := OfPlatformID(id); got != (Number{}) {
			t.Errorf("the id %q: got %+v, want no number", id, got)
		}
	}
	for _, code := range []string{"", "0", "062", "6", "628", "ID", "1 201"} {
		if got, err := ParseCode(code); err == nil {
			t.Errorf("the code %q: got %s, want an error", code, got)
		}
	}
}
