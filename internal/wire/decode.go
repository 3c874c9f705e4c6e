package wire

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// A Decoder decodes the values of one reply. Qwetty's field types are only partly
// known, so a model keeps in its Extra map what the Decoder cannot read.
type Decoder struct {
	Models Models
	// Unreadable names the known fields whose values went into Extra.
	Unreadable []string
}

// Into decodes v into what out points to. Models, and slices of and pointers to
// them, are read tolerantly. Any other type goes through encoding/json.
//
// A model without an id is an error: it is most likely another object that wraps
// the model, and an empty result would hide that. Its other fields are filled all the same.
func (d *Decoder) Into(v gjson.Result, out any) error {
	dst := reflect.ValueOf(out).Elem()
	if d.Models.contains(dst.Type()) {
		return d.value(v, dst, true)
	}
	if err := json.Unmarshal([]byte(v.Raw), out); err != nil {
		return &typeError{target: dst.Type(), cause: err}
	}
	return nil
}

func (d *Decoder) value(v gjson.Result, dst reflect.Value, needID bool) error {
	dst.SetZero()
	switch dst.Kind() {
	case reflect.Pointer:
		dst.Set(reflect.New(dst.Type().Elem()))
		return d.value(v, dst.Elem(), needID)
	case reflect.Slice:
		return d.list(v, dst, needID)
	default:
		return d.object(v, dst, needID)
	}
}

func (d *Decoder) list(v gjson.Result, dst reflect.Value, needID bool) error {
	items, err := Items(v)
	if err != nil {
		return err
	}
	items = slices.DeleteFunc(items, func(item gjson.Result) bool { return item.Type == gjson.Null })
	dst.Grow(len(items))
	dst.SetLen(len(items))
	for i, item := range items {
		if err := d.value(item, dst.Index(i), needID); err != nil {
			return fmt.Errorf("item %d: %w", i+1, err)
		}
	}
	return nil
}

func (d *Decoder) object(v gjson.Result, dst reflect.Value, needID bool) error {
	if !v.IsObject() {
		return fmt.Errorf("the %s is not an object", dst.Type().Name())
	}
	p := d.Models[dst.Type()]
	var extra map[string]json.RawMessage
	hasKnownField := false
	v.ForEach(func(key, value gjson.Result) bool {
		f, known := p.fields[key.Str]
		if !known {
			f, known = p.fields[strings.ToLower(key.Str)]
		}
		if known {
			hasKnownField = true
			err := d.field(value, dst.Field(f.index), f.rule)
			if err == nil {
				return true
			}
			dst.Field(f.index).SetZero()
			d.noteUnreadable(dst.Type().Name() + "." + f.name)
		}
		if extra == nil {
			extra = map[string]json.RawMessage{}
		}
		name, _ := Text(key)
		extra[cmp.Or(f.name, name)] = json.RawMessage(value.Raw)
		return true
	})
	if extra != nil {
		dst.Field(p.extra).Set(reflect.ValueOf(extra))
	}
	switch {
	case needID && dst.Field(p.id).Len() == 0:
		return fmt.Errorf("the %s has no id", dst.Type().Name())
	case !hasKnownField:
		return fmt.Errorf("the object has no field of a %s", dst.Type().Name())
	}
	return nil
}

var errUnreadable = errors.New("the value does not fit the field")

func (d *Decoder) field(v gjson.Result, dst reflect.Value, r rule) error {
	if v.Type == gjson.Null {
		return nil
	}
	ok := true
	switch r {
	case asText:
		var text string
		text, ok = Text(v)
		dst.SetString(text)
	case asTime:
		*dst.Addr().Interface().(*time.Time), ok = Time(v)
	case asRawJSON:
		dst.SetBytes([]byte(v.Raw))
	case asModel:
		return d.value(v, dst, false) // an embedded contact without an id must not fail its chat
	case byEncodingJSON:
		return json.Unmarshal([]byte(v.Raw), dst.Addr().Interface())
	}
	if !ok {
		return errUnreadable
	}
	return nil
}

func (d *Decoder) noteUnreadable(name string) {
	if !slices.Contains(d.Unreadable, name) {
		d.Unreadable = append(d.Unreadable, name)
	}
}

// A typeError is an error of encoding/json without its text, which can quote a
// customer's data.
type typeError struct {
	target reflect.Type
	cause  error
}

func (e *typeError) Unwrap() error { return e.cause }

func (e *typeError) Error() string {
	var mismatch *json.UnmarshalTypeError
	if errors.As(e.cause, &mismatch) && mismatch.Field != "" {
		return fmt.Sprintf("its field %s does not fit the type %s", mismatch.Field, mismatch.Type)
	}
	return fmt.Sprintf("its data does not fit the type %s (%T)", e.target, e.cause)
}
