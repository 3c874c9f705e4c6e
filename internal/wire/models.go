package wire

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"time"
)

// Models is the set of struct types that a [Decoder] reads tolerantly.
type Models map[reflect.Type]*plan

// A plan says how to fill one model.
type plan struct {
	fields map[string]field // by JSON name, and by that in lower case
	id     int              // the index of ID
	extra  int              // the index of Extra
}

type field struct {
	name  string
	index int
	rule  rule
}

// A rule is a way to read a field's value.
type rule int

const (
	byEncodingJSON rule = iota
	asText
	asTime
	asRawJSON
	asModel
)

// NewModels returns a set of models. A model is a struct with a string field ID
// and a field Extra of type map[string]json.RawMessage. Its other fields may have
// any type, but may not be embedded. NewModels panics on any other type, so call
// it when the program starts.
func NewModels(types ...reflect.Type) Models {
	models := Models{}
	for _, t := range types {
		models[t] = &plan{fields: map[string]field{}}
	}
	for t, p := range models {
		models.buildPlan(t, p)
	}
	return models
}

func (m Models) buildPlan(t reflect.Type, p *plan) {
	id, hasID := t.FieldByName("ID")
	extra, _ := t.FieldByName("Extra")
	if !hasID || id.Type.Kind() != reflect.String || extra.Type != reflect.TypeFor[map[string]json.RawMessage]() {
		panic(fmt.Sprintf("wire: the model %s needs a string ID and an Extra map", t))
	}
	p.id, p.extra = id.Index[0], extra.Index[0]
	for i := range t.NumField() {
		f := t.Field(i)
		if f.Anonymous {
			panic(fmt.Sprintf("wire: the model %s embeds %s; give that field a name", t, f.Type))
		}
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if i != p.extra && f.IsExported() && name != "-" {
			name = cmp.Or(name, f.Name)
			p.fields[name] = field{name: name, index: i, rule: m.ruleFor(f.Type)}
			p.fields[strings.ToLower(name)] = p.fields[name]
		}
	}
}

func (m Models) ruleFor(t reflect.Type) rule {
	switch {
	case t == reflect.TypeFor[time.Time]():
		return asTime
	case t == reflect.TypeFor[json.RawMessage]():
		return asRawJSON
	case m.contains(t):
		return asModel
	case t.Kind() == reflect.String && !reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
		return asText
	default:
		return byEncodingJSON
	}
}

// contains reports whether t is a model, a pointer to one, or a slice of either.
func (m Models) contains(t reflect.Type) bool {
	if t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return m[t] != nil
}
