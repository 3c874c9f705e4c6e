// Package decode fills the SDK's models from JSON whose types are only partly
// known. What it cannot place or read goes into the model's Extra field.
package decode

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/tidwall/gjson"
)

// A Decoder decodes the values of one reply.
type Decoder struct {
	// Unreadable names the known fields whose values went into Extra.
	Unreadable []string
}

// Into decodes v into what out points to. Models, and slices of and pointers to
// them, are read tolerantly. Any other type goes through encoding/json.
func (d *Decoder) Into(v gjson.Result, out any) error {
	dst := reflect.ValueOf(out).Elem()
	if !holdsModels(dst.Type()) {
		return json.Unmarshal([]byte(v.Raw), out)
	}
	return d.models(v, dst)
}

func (d *Decoder) models(v gjson.Result, dst reflect.Value) error {
	dst.SetZero()
	switch dst.Kind() {
	case reflect.Pointer:
		dst.Set(reflect.New(dst.Type().Elem()))
		return d.models(v, dst.Elem())
	case reflect.Slice:
		return d.list(v, dst)
	default:
		return d.object(v, dst)
	}
}

func (d *Decoder) list(v gjson.Result, dst reflect.Value) (err error) {
	if !v.IsArray() {
		return errors.New("not a list")
	}
	v.ForEach(func(_, item gjson.Result) bool {
		if item.Type != gjson.Null {
			n := dst.Len()
			dst.Grow(1)
			dst.SetLen(n + 1)
			err = d.models(item, dst.Index(n))
		}
		return err == nil
	})
	return err
}

func (d *Decoder) object(v gjson.Result, dst reflect.Value) error {
	if !v.IsObject() {
		return fmt.Errorf("a %s is not an object", dst.Type().Name())
	}
	p := planOf(dst.Type())
	var extra map[string]json.RawMessage
	recognised := false
	v.ForEach(func(key, value gjson.Result) bool {
		index, known := p.fields[key.Str]
		recognised = recognised || known
		if known && d.field(value, dst.Field(index)) {
			return true
		}
		name, _ := Text(key)
		if known {
			d.note(dst.Type().Name() + "." + name)
		}
		if extra == nil {
			extra = map[string]json.RawMessage{}
		}
		extra[name] = json.RawMessage(value.Raw)
		return true
	})
	if !recognised {
		// Most likely another wrapping. A zero value would hide that.
		return fmt.Errorf("the object has no field of a %s", dst.Type().Name())
	}
	if extra != nil {
		dst.Field(p.extra).Set(reflect.ValueOf(extra))
	}
	return nil
}

// field sets dst, or leaves it zero and reports false.
func (d *Decoder) field(v gjson.Result, dst reflect.Value) (ok bool) {
	if v.Type == gjson.Null {
		return true
	}
	if dst.Kind() == reflect.String {
		s, ok := Text(v)
		dst.SetString(s)
		return ok
	}
	switch p := dst.Addr().Interface().(type) {
	case *time.Time:
		*p, ok = Time(v)
	case *json.RawMessage:
		*p, ok = json.RawMessage(v.Raw), true
	default:
		if ok = d.models(v, dst) == nil; !ok {
			dst.SetZero()
		}
	}
	return ok
}

func (d *Decoder) note(field string) {
	if !slices.Contains(d.Unreadable, field) {
		d.Unreadable = append(d.Unreadable, field)
	}
}
