package main

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

type recipient struct {
	line      int
	phone     string
	variables map[string]string
}

const maxTitleLines = 20

var (
	placeholder = regexp.MustCompile(`{{\s*(.+?)\s*}}`)
	lineEnds    = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

// parseRecipients reads the phone column, and those that the template names. It
// reads the whole file first, so that a broken one sends nothing.
func parseRecipients(file []byte, template string) ([]recipient, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), file)
	if err != nil || !utf8.Valid(text) || bytes.Contains(text, []byte{0}) {
		return nil, errors.New(`it is not UTF-8 text; save it as "CSV UTF-8"`)
	}
	rows, header, err := findHeader(lineEnds.Replace(string(text)))
	if err != nil {
		return nil, err
	}
	for i, name := range header {
		if name != "" && slices.Contains(header[:i], name) {
			return nil, fmt.Errorf("two columns are named %q", name)
		}
	}
	columns := map[string]int{}
	for _, match := range placeholder.FindAllStringSubmatch(template, -1) {
		name := match[1]
		columns[name] = slices.Index(header, strings.ToLower(name))
		if columns[name] < 0 {
			return nil, fmt.Errorf("the template needs a column named %q", name)
		}
	}

	var recipients []recipient
	for {
		row, err := readRow(rows)
		if errors.Is(err, io.EOF) {
			return recipients, nil
		}
		if err != nil {
			return nil, err
		}
		line, _ := rows.FieldPos(0)
		if len(row) != len(header) {
			return nil, fmt.Errorf("the number of columns is %d on line %d, and %d in the header", len(row), line, len(header))
		}
		r := recipient{line: line, phone: row[slices.Index(header, "phone")], variables: map[string]string{}}
		for name, i := range columns {
			if row[i] == "" {
				return nil, fmt.Errorf("line %d has no value for %q", line, name)
			}
			r.variables[name] = row[i]
		}
		recipients = append(recipients, r)
	}
}

// findHeader passes over a title or a "sep=;" line, and tries the separators that
// spreadsheets use. The names are in lower case.
func findHeader(text string) (*csv.Reader, []string, error) {
	start, lines := 0, slices.Collect(strings.Lines(text))
	for skipped, line := range lines[:min(len(lines), maxTitleLines+1)] {
		for _, separator := range ",;\t" {
			// Blank lines stand for the skipped ones, so that errors have the right line.
			rows := csv.NewReader(io.MultiReader(strings.NewReader(strings.Repeat("\n", skipped)), strings.NewReader(text[start:])))
			rows.Comma, rows.FieldsPerRecord, rows.TrimLeadingSpace = separator, -1, separator != '\t'
			header, _ := readRow(rows) // a wrong separator can fail on quotes
			for i, name := range header {
				header[i] = strings.ToLower(name)
			}
			if slices.Contains(header, "phone") {
				return rows, header, nil
			}
		}
		start += len(line)
	}
	return nil, nil, errors.New(`it must begin with a header that has a column named "phone", separated by commas, semicolons or tabs`)
}

// readRow skips empty rows. It makes each value one line with single spaces, as WhatsApp requires.
func readRow(rows *csv.Reader) ([]string, error) {
	for {
		row, err := rows.Read()
		for i, value := range row {
			row[i] = strings.Join(strings.Fields(value), " ")
		}
		if err != nil || strings.Join(row, "") != "" {
			return row, err
		}
	}
}
