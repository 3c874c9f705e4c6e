package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
)

type identified struct {
	ID string `json:"id"`
}

// newLines returns a line for each item that is not in seen, and adds it there.
func newLines[T any](items []T, seen map[string]bool) ([]byte, error) {
	var lines bytes.Buffer
	enc := json.NewEncoder(&lines)
	enc.SetEscapeHTML(false)
	for _, item := range items {
		start := lines.Len()
		var it identified
		if err := errors.Join(enc.Encode(item), json.Unmarshal(lines.Bytes()[start:], &it)); err != nil {
			return nil, err
		}
		if it.ID == "" {
			return nil, errors.New("the server sent an item without an id, which cannot be exported exactly once")
		}
		if seen[it.ID] {
			lines.Truncate(start)
		}
		seen[it.ID] = true
	}
	return lines.Bytes(), nil
}

func readIDs(r io.Reader) (ids []string, err error) {
	for dec := json.NewDecoder(r); ; {
		var it identified
		if err := dec.Decode(&it); errors.Is(err, io.EOF) {
			return ids, nil
		} else if err != nil {
			return nil, err
		}
		ids = append(ids, it.ID)
	}
}
