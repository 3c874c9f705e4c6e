package wire

import (
	"fmt"

	"github.com/tidwall/gjson"
)

// A List is the reply of a list endpoint.
type List[T any] struct {
	// Entries are as the server sent them. Items are decoded, without the nulls.
	Entries []gjson.Result
	Items   []T
	Reply   *Reply

	meta gjson.Result
}

// Meta returns a count from the reply's meta, and whether it was there.
func (l List[T]) Meta(name string) (int, bool) { return Count(Field(l.meta, name)) }

// ReadList decodes the reply of a list endpoint.
func ReadList[T any](d *Decoder, r *Reply) (List[T], error) {
	e, err := r.envelope()
	if err != nil {
		return List[T]{}, err
	}
	l := List[T]{meta: e.meta, Items: []T{}, Reply: r}
	if e.data.Type == gjson.Null {
		total, hasTotal := l.Meta("total")
		if e.data.Exists() && hasTotal && total == 0 {
			return l, nil // some servers write an empty list as null
		}
		return l, errNoData
	}
	l.Entries, err = Items(e.data)
	if err != nil {
		return l, err
	}
	l.Items = make([]T, 0, len(l.Entries))
	for i, entry := range l.Entries {
		if entry.Type == gjson.Null {
			continue
		}
		l.Items = l.Items[:len(l.Items)+1]
		if err := d.Into(entry, &l.Items[len(l.Items)-1]); err != nil {
			return l, fmt.Errorf("item %d: %w", i+1, err)
		}
	}
	return l, nil
}
