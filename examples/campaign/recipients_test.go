package main

import (
	"maps"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const welcome = "Welcome, {{name}}."

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("phone\tname\r\n+62 812\tJosé, Jr.\r\n")
	if err != nil {
		t.Fatal(err)
	}
	for name, file := range map[string]string{
		"plain":         "phone,name\n+62 812,\"José, Jr.\"",
		"BOM and CRLF":  "\ufeffphone,name\r\n+62 812,\"José, Jr.\"\r\n",
		"CR":            "phone,name,city\r+62 812,\"José, Jr.\",Lima\r",
		"UTF-16":        utf16,
		"semicolons":    "\"phone\";\"name\"\n+62 812;José, Jr.\n",
		"empty rows":    "\n,\nphone,name\n\n+62 812,\"José, Jr.\"\n , \n",
		"spaces":        " Phone , NAME\n+62\u00a0812 , \"José,\n  Jr. \"\n",
		"a title":       "Spring \"list\",,\n\nphone,name\n+62 812,\"José, Jr.\"\n",
		"sep=;":         "sep=;\r\nphone;name\r\n+62 812;José, Jr.\r\n",
		"other columns": "notes,name,phone,,\nVIP,\"José, Jr.\",+62 812,,\n",
	} {
		got, err := parseRecipients([]byte(file), welcome)
		want := map[string]string{"name": "José, Jr."}
		if err != nil || len(got) != 1 || got[0].phone != "+62 812" || !maps.Equal(got[0].variables, want) {
			t.Errorf("%s: got %v and error %v, want +62 812 with %v", name, got, err, want)
		}
	}
}

func TestABrokenFileIsRefusedWithTheCause(t *testing.T) {
	for file, want := range map[string]string{
		"":                                 `column named "phone"`,
		"Spring list\nphone,name\n1,\n":    `line 3 has no value`,
		"phone\n1\n":                       `column named "name"`,
		"phone,name,Phone\n1,Ana,2\n":      `two columns are named "phone"`,
		"phone,name\n1,Jos\xe9\n":          "CSV UTF-8",
		"phone,name\n1,Ana\n2,Budi, Jr.\n": "columns is 3 on line 3",
		"phone,name\n1,Ana\n\n2,\n":        `line 4 has no value for "name"`,
		"phone,name\n1,\"Ana\n":            "line 2",
	} {
		_, err := parseRecipients([]byte(file), welcome)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error with %q", file, err, want)
		}
	}
}
