package wire

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"unicode"
	"unicode/utf8"
)

// maxBodySize bounds what is read from a body that is an io.Reader.
const maxBodySize = 32 << 20

// EncodeBody returns the JSON for a write. A reader, a byte slice, and a string
// that holds a JSON object or list are JSON already. It refuses a body that
// encoding/json would silently turn into something else.
func EncodeBody(body any) ([]byte, error) {
	v := reflect.ValueOf(body)
	mayBeNil := v.Kind() == reflect.Pointer || v.Kind() == reflect.Map
	if body == nil || mayBeNil && v.IsNil() {
		return []byte("{}"), nil // net/http may replay a request that has no body
	}
	raw, isRaw, err := rawBody(v)
	switch {
	case err != nil:
		return nil, err
	case isRaw && (!json.Valid(raw) || !utf8.Valid(raw)):
		return nil, errors.New("the body is bytes, but not valid JSON in UTF-8")
	case isRaw:
		return raw, nil
	}
	encoded, err := json.Marshal(body)
	if err != nil {
		return nil, fmt.Errorf("encoding the body: %w", err)
	}
	if err := CheckValue("the body", body); err != nil {
		return nil, err
	}
	if !utf8.Valid(encoded) {
		return nil, errors.New("the body is not valid UTF-8")
	}
	return encoded, nil
}

func rawBody(v reflect.Value) (raw []byte, isRaw bool, err error) {
	switch body := v.Interface().(type) {
	case json.Marshaler:
		return nil, false, nil
	case io.Reader:
		raw, err = io.ReadAll(io.LimitReader(body, maxBodySize+1))
		if len(raw) > maxBodySize {
			err = fmt.Errorf("the body is larger than %d MiB", maxBodySize>>20)
		}
		return raw, true, err
	}
	v = reflect.Indirect(v)
	switch {
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		return slices.Clone(v.Bytes()), true, nil
	case v.Kind() == reflect.String:
		var value json.RawMessage
		err := json.Unmarshal([]byte(v.String()), &value)
		return value, err == nil && (value[0] == '{' || value[0] == '['), nil
	}
	return nil, false, nil
}

// CheckValue finds what encoding/json would change without an error: text that is
// not UTF-8 gets U+FFFD, and a struct with only private fields becomes {}. The
// error names the place, starting from name.
func CheckValue(name string, value any) error { return checkValue(name, reflect.ValueOf(value), 0) }

// maxCheckDepth ends the check of a value that refers to itself.
const maxCheckDepth = 100

func checkValue(name string, v reflect.Value, depth int) error {
	if !v.IsValid() || depth > maxCheckDepth || encodesItself(v.Type()) {
		return nil
	}
	var err error
	switch v.Kind() {
	case reflect.String:
		if !utf8.ValidString(v.String()) {
			return fmt.Errorf("%s is not valid UTF-8; was it cut in the middle of a character?", name)
		}
	case reflect.Pointer, reflect.Interface:
		return checkValue(name, v.Elem(), depth+1)
	case reflect.Slice, reflect.Array:
		for i := 0; i < v.Len() && err == nil; i++ {
			err = checkValue(name, v.Index(i), depth+1)
		}
	case reflect.Map:
		for entries := v.MapRange(); err == nil && entries.Next(); {
			err = errors.Join(
				checkValue("a key in "+name, entries.Key(), depth+1),
				checkValue(fmt.Sprintf("%s[%#v]", name, entries.Key()), entries.Value(), depth+1))
		}
	case reflect.Struct:
		return checkStruct(name, v, depth)
	}
	return err
}

func checkStruct(name string, v reflect.Value, depth int) error {
	hasPublicField := v.NumField() == 0
	for i := range v.NumField() {
		f := v.Type().Field(i)
		if !f.IsExported() && !f.Anonymous {
			continue
		}
		hasPublicField = true
		if f.Tag.Get("json") == "-" {
			continue
		}
		if err := checkValue(name+"."+f.Name, v.Field(i), depth+1); err != nil {
			return err
		}
	}
	if !hasPublicField {
		return fmt.Errorf("%s is a %s, which has no exported fields and would be sent as {}", name, v.Type())
	}
	return nil
}

func encodesItself(t reflect.Type) bool {
	pointer := reflect.PointerTo(t) // a pointer has the value's methods as well as its own
	return pointer.Implements(reflect.TypeFor[json.Marshaler]()) || pointer.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

// IsBlank is true for spaces, and for invisible characters such as a byte order mark.
func IsBlank(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }
