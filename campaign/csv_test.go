package campaign_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/campaign"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16 := func(order unicode.Endianness) string {
		file, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String("phone\tname\r\n+62 812\tJosé, Jr.\r\n")
		if err != nil {
			t.Fatal(err)
		}
		return file
	}
	for name, c := range map[string]struct {
		file string
		line int
	}{
		"plain":             {"phone,name\n+62 812,\"José, Jr.\"", 2},
		"BOM and CRLF":      {"\ufeffphone,name\r\n+62 812,\"José, Jr.\"\r\n", 2},
		"CR":                {"phone,name\r+62 812,\"José, Jr.\"\r", 2},
		"UTF-16LE":          {utf16(unicode.LittleEndian), 2},
		"UTF-16BE":          {utf16(unicode.BigEndian), 2},
		"semicolons":        {"\"phone\";\"name\"\n+62 812;José, Jr.\n", 2},
		"empty rows":        {"\n,\nphone,name\n\n+62 812,\"José, Jr.\"\n , \n", 5},
		"many empty rows":   {strings.Repeat(";\n", 50) + "phone;name\n+62 812;José, Jr.\n", 52},
		"spaces":            {" Phone , NAME\n+62\u00a0812 , \"José,\n  Jr. \"\n", 2},
		"a title":           {"Spring \"list\",,\n\nphone,name\n+62 812,\"José, Jr.\"\n", 4},
		"phone in a title":  {"\"Name, phone, 2024\"\nphone,name\n+62 812,\"José, Jr.\"\n", 3},
		"sep=;":             {"sep=;\r\nphone;name\r\n+62 812;José, Jr.\r\n", 3},
		"unnamed columns":   {",name,phone,,\nVIP,\"José, Jr.\",+62 812,,\n", 2},
		"a wrapped heading": {"\"name\n\",phone\n\"José, Jr.\",+62 812\n", 3},
	} {
		got, err := campaign.ReadCSV(strings.NewReader(c.file))
		want := []campaign.Recipient{{Phone: "+62 812", Variables: map[string]string{"phone": "+62 812", "name": "José, Jr."}, Line: c.line}}
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: error %v, and (-want +got):\n%s", name, err, diff)
		}
	}
}

func TestAQuotedValueMayHaveSeveralLines(t *testing.T) {
	got, err := campaign.ReadCSV(strings.NewReader("phone,address\n6281200000001,\"Jl. Merdeka\n12, Jakarta\n10110, ID\"\n6281200000002,\n"))
	want := []campaign.Recipient{
		{Phone: "6281200000001", Variables: map[string]string{"phone": "6281200000001", "address": "Jl. Merdeka 12, Jakarta 10110, ID"}, Line: 2},
		{Phone: "6281200000002", Variables: map[string]string{"phone": "6281200000002", "address": ""}, Line: 5},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("error %v, and (-want +got):\n%s", err, diff)
	}
}

func TestABrokenFileIsRefusedWithItsLine(t *testing.T) {
	for file, want := range map[string]string{
		"":                                 `line 1: the file must begin with a header that has a column named "phone"`,
		"mobile,name\n1,Ana\n":             `column named "phone"`,
		"List\nphone,name,Phone\n1,Ana,2":  `line 2: two columns are named "phone"`,
		"phone,name\n1,Ana\n2,Jos\xe9\n":   `line 3 is not UTF-8 text; save the file as "CSV UTF-8"`,
		"p\x00h\x00o\x00n\x00e\x00":        "line 1 is not UTF-8",
		"phone,name\n1,Ana\n2,Budi, Jr.\n": "line 3: the number of columns is 3, and 2 in the header",
		"List\n\nphone,name\n\n1\n":        "line 5: the number of columns is 1",

		"phone,name\n1,\"Ana\n2,Budi\n":  "line 2 has a stray quote",
		"List\nphone,name\n1,Ana \"A\"":  "line 3 has a stray quote",
		"List\nphone,\"name\n1,Ana\n":    "line 2 has a stray quote",
		"List\n\"phone,name\n1,Ana\"\n":  "line 2 has a stray quote",
		"List\nname,phone\"\nAna,1\nB,2": "line 2 has a stray quote",

		// Two stray quotes are valid CSV.
		"phone,name\n6281200000001,\"Ana\n6281200000002,Budi\"\n":              "line 2 has a stray quote",
		"name;phone\n\"Ana;+62 812-0000-0001\nBudi\";+62 812-0000-0002\n":      "line 2 has a stray quote",
		"name,phone\n\"Ana, Jr.,6281200000001\nBudi, Sr.\",6281200000002\n":    "line 2 has a stray quote",
		"phone,name\n6281200000001,\"Ana, Jr.\n6281200000002,Budi, Sr.\"\n":    "line 2 has a stray quote",
		"phone\n6281200000001\n\"6281200000002\n6281200000003\"\n":             "line 3 has a stray quote",
		"phone,\"name\n6281200000001,Ana\"\n6281200000002,Budi\n":              "line 1 has a stray quote",
		"phone\tname\r\n6281200000001\t\"Ana\r\n\r\n6281200000002\tBudi\"\r\n": "line 2 has a stray quote",
	} {
		got, err := campaign.ReadCSV(strings.NewReader(file))
		if got != nil || !errors.Is(err, qwetty.ErrValidation) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v and error %v, want only an ErrValidation with %q", file, got, err, want)
		}
	}
}

func TestAReadErrorGivesNoRecipients(t *testing.T) {
	got, err := campaign.ReadCSV(io.MultiReader(strings.NewReader("phone\n1\n"), iotest.ErrReader(io.ErrUnexpectedEOF)))
	if got != nil || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v and error %v, want only the reader's error", got, err)
	}
}

func TestTheLimitsOfAFile(t *testing.T) {
	if testing.Short() {
		t.Skip("it reads files of the largest size")
	}
	for name, c := range map[string]struct {
		file, oneMore, want string
		rows                int
	}{
		"rows":  {"phone\n" + strings.Repeat("1\n", 100_000), "1", "line 100002: the file has more than 100,000 rows", 100_000},
		"bytes": {"phone\n" + strings.Repeat("1", 16<<20-6), "1", "larger than 16 MiB", 1},
	} {
		got, err := campaign.ReadCSV(strings.NewReader(c.file))
		if err != nil || len(got) != c.rows {
			t.Errorf("%s, at the limit: got %d rows and error %v, want %d", name, len(got), err, c.rows)
		}
		_, err = campaign.ReadCSV(strings.NewReader(c.file + c.oneMore))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s, past the limit: got %v, want an error with %q", name, err, c.want)
		}
	}
}

func FuzzReadCSV(f *testing.F) {
	f.Add("List\nname;phone\n\"A\nna\";6281200000001\n")
	f.Add("\xff\xfep\x00h\x00o\x00n\x00e\x00\n\x001\x00")
	f.Fuzz(func(t *testing.T, file string) {
		got, err := campaign.ReadCSV(strings.NewReader(file))
		if err != nil && (got != nil || !strings.Contains(err.Error(), "line ")) {
			t.Fatalf("got %v and error %v, want no recipients and the line", got, err)
		}
		line := 1
		for _, r := range got {
			if r.Line <= line || strings.ContainsAny(fmt.Sprint(r.Variables), "\r\n\t") {
				t.Fatalf("got %+v after line %d, want a later line, and values of one line", r, line)
			}
			line = r.Line
		}
	})
}
