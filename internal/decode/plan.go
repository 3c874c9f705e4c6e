package decode

import (
	"fmt"
	"reflect"
	"strings"
	"sync"
	"time"
)

// modelPackage is where the models live. It imports this package, so it is
// named by its path.
var modelPackage = strings.TrimSuffix(reflect.TypeFor[Decoder]().PkgPath(), "/internal/decode")

// A plan maps JSON names to the fields of one model.
type plan struct {
	fields map[string]int
	extra  int
}

var plans sync.Map // reflect.Type to *plan, which is nil for other structs

// holdsModels reports whether t is a model, a pointer to one or a slice of either.
func holdsModels(t reflect.Type) bool {
	if t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t.Kind() == reflect.Struct && planOf(t) != nil
}

func planOf(t reflect.Type) *plan {
	p, ok := plans.Load(t)
	if !ok {
		p, _ = plans.LoadOrStore(t, newPlan(t))
	}
	return p.(*plan)
}

func newPlan(t reflect.Type) *plan {
	extra, ok := t.FieldByName("Extra")
	if t.PkgPath() != modelPackage || !ok || extra.Tag.Get("json") != "extra,omitempty" {
		return nil
	}
	p := &plan{fields: map[string]int{}, extra: extra.Index[0]}
	for i := range t.NumField() {
		if i == p.extra {
			continue
		}
		f := t.Field(i)
		if k := f.Type.Kind(); k != reflect.String && k != reflect.Pointer && k != reflect.Slice && f.Type != reflect.TypeFor[time.Time]() {
			panic(fmt.Sprintf("decode: %s.%s: add a case for %s to Decoder.field", t.Name(), f.Name, f.Type))
		}
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		p.fields[name] = i
	}
	return p
}
