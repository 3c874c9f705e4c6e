package campaign

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileSize   = 16 << 20
	maxRows       = 100_000
	maxTitleLines = 20
	// The shortest phone numbers have 7 digits. A house number or a postcode has fewer.
	minPhoneDigits = 7
)

// ReadCSV reads the recipients of a file as a spreadsheet saves it: UTF-8, or UTF-16 with its
// byte order mark, and separated by commas, semicolons or tabs. The header needs a column named
// phone, and may follow a title. Every named column is a variable, under its name in lower case.
// Each value becomes one line with single spaces. Empty rows are left out.
//
// A broken file gives no recipients, and an error that names the line and matches
// [qwetty.ErrValidation]. A file may have up to 16 MiB and 100,000 rows.
func ReadCSV(r io.Reader) ([]Recipient, error) {
	text, err := readText(r)
	if err != nil {
		return nil, err
	}
	t, err := findTable(text)
	if err != nil {
		return nil, err
	}
	var recipients []Recipient
	for {
		rec, err := t.read()
		switch {
		case errors.Is(err, io.EOF):
			return recipients, nil
		case err != nil:
			return nil, err
		case !slices.ContainsFunc(rec.values, func(value string) bool { return value != "" }):
			continue
		case t.countRows(rec) > 1:
			return nil, strayQuote(rec.line)
		case len(rec.values) != len(t.header):
			return nil, invalidf("campaign: line %d: the number of columns is %d, and %d in the header", rec.line, len(rec.values), len(t.header))
		case len(recipients) == maxRows:
			return nil, invalidf("campaign: line %d: the file has more than 100,000 rows; split it", rec.line)
		}
		variables := map[string]string{}
		for i, name := range t.header {
			if name != "" {
				variables[name] = rec.values[i]
			}
		}
		recipients = append(recipients, Recipient{Phone: variables["phone"], Variables: variables, Line: rec.line})
	}
}

// readText returns the file as UTF-8, with "\n" for every line end.
func readText(r io.Reader) (string, error) {
	file, err := io.ReadAll(io.LimitReader(r, maxFileSize+1))
	if err != nil {
		return "", fmt.Errorf("campaign: reading the file: %w", err)
	}
	if len(file) > maxFileSize {
		return "", invalidf("campaign: the file is larger than 16 MiB; split it")
	}
	file, _, err = transform.Bytes(textunicode.BOMOverride(transform.Nop), file)
	if err != nil {
		return "", invalidf("campaign: decoding the file: %w", err)
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(file))
	number := 1
	for line := range strings.Lines(text) {
		if !utf8.ValidString(line) || strings.Contains(line, "\x00") {
			return "", invalidf(`campaign: line %d is not UTF-8 text; save the file as "CSV UTF-8"`, number)
		}
		number++
	}
	return text, nil
}

// A table is the part of a file from its header on.
type table struct {
	text       string
	linesAbove int
	csv        *csv.Reader
	header     []string // in lower case
	phoneAt    int      // the index of the phone column
}

// A record is one row of a table. With a quoted value it can have several lines.
type record struct {
	values []string
	raw    string
	line   int
}

// findTable passes over a title or a "sep=;" line, and tries the separators that spreadsheets use.
func findTable(text string) (*table, error) {
	var brokenHeader error
	linesAbove, titleLines := 0, 0
	for line := range strings.Lines(text) {
		if strings.Trim(line, ",;\t\" \n") != "" {
			for _, separator := range ",;\t" {
				t := &table{text: text, linesAbove: linesAbove, csv: csv.NewReader(strings.NewReader(text))}
				t.csv.Comma = separator
				t.csv.FieldsPerRecord = -1
				t.csv.TrimLeadingSpace = separator != '\t'
				rec, _ := t.read() // a wrong separator or a title can fail on quotes
				if slices.ContainsFunc(rec.values, isPhoneHeading) {
					return t, t.setHeader(rec)
				}
				if slices.ContainsFunc(t.split(line), isPhoneHeading) { // only quotes hide the column
					brokenHeader = cmp.Or(brokenHeader, strayQuote(linesAbove+1))
				}
			}
			titleLines++
		}
		if titleLines > maxTitleLines {
			break
		}
		text = text[len(line):]
		linesAbove++
	}
	return nil, cmp.Or(brokenHeader, invalidf(`campaign: line 1: the file must begin with a header that has a column named "phone", separated by commas, semicolons or tabs`))
}

func isPhoneHeading(name string) bool { return strings.ToLower(strings.Trim(name, "\" \n")) == "phone" }

func (t *table) setHeader(rec record) error {
	isUsed := map[string]bool{}
	for _, name := range rec.values {
		name = strings.ToLower(name)
		if name != "" && isUsed[name] {
			return invalidf("campaign: line %d: two columns are named %q", rec.line, name)
		}
		isUsed[name] = true
		t.header = append(t.header, name)
	}
	t.phoneAt = slices.Index(t.header, "phone")
	if t.phoneAt < 0 || t.countRows(rec) > 0 {
		return strayQuote(rec.line)
	}
	return nil
}

func (t *table) read() (record, error) {
	start := t.csv.InputOffset()
	values, err := t.csv.Read()
	var broken *csv.ParseError
	if errors.As(err, &broken) {
		return record{}, strayQuote(t.linesAbove + broken.StartLine)
	}
	if err != nil {
		return record{}, err
	}
	for i, value := range values {
		values[i] = oneLine(value)
	}
	line, _ := t.csv.FieldPos(0)
	return record{values: values, raw: t.text[start:t.csv.InputOffset()], line: t.linesAbove + line}, nil
}

// countRows returns how many lines of a record of several lines look like rows of their own.
// Two stray quotes make valid CSV, in which the rows between them are one value.
func (t *table) countRows(rec record) (n int) {
	if !strings.Contains(strings.Trim(rec.raw, "\n"), "\n") {
		return 0
	}
	for line := range strings.Lines(rec.raw) {
		fields := t.split(line)
		extra := len(fields) - len(t.header) // values with a separator in them, on either side of the phone
		if extra >= 0 && (looksLikePhone(fields[t.phoneAt]) || looksLikePhone(fields[t.phoneAt+extra])) {
			n++
		}
	}
	return n
}

// split takes no notice of quotes.
func (t *table) split(line string) []string { return strings.Split(line, string(t.csv.Comma)) }

func looksLikePhone(field string) bool {
	digits := 0
	for _, r := range field {
		if unicode.IsDigit(r) {
			digits++
		}
	}
	return digits >= minPhoneDigits && !strings.ContainsFunc(field, unicode.IsLetter)
}

func strayQuote(line int) error {
	return invalidf(`campaign: line %d has a stray quote; remove it, or put the value in quotes and write each quote in it as ""`, line)
}
