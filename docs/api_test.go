package docs_test

import (
	"os"
	"reflect"
	"regexp"
	"testing"

	"github.com/qwetty-go/qwetty"
	"github.com/qwetty-go/qwetty/campaign"
)

func TestTheReferenceListsEveryMethod(t *testing.T) {
	receivers := map[string]reflect.Type{
		"Client":    reflect.TypeFor[*qwetty.Client](),
		"Paginator": reflect.TypeFor[*qwetty.Paginator[qwetty.Chat]](),
		"Feed":      reflect.TypeFor[*qwetty.Feed[qwetty.Chat]](),
		"Campaign":  reflect.TypeFor[*campaign.Campaign](),
	}
	for _, service := range reflect.VisibleFields(reflect.TypeFor[qwetty.Client]()) {
		if service.IsExported() {
			receivers[service.Name] = service.Type
		}
	}
	page, err := os.ReadFile("api.md")
	if err != nil {
		t.Fatal(err)
	}
	listed := map[string]bool{}
	for _, row := range regexp.MustCompile(`(?m)^\| ([^|]+) \| [^|]+ \| [^|]+ \| [^|]+ \|$`).FindAllStringSubmatch(string(page), -1) {
		for _, name := range regexp.MustCompile("`([A-Z]\\w+\\.\\w+)`").FindAllStringSubmatch(row[1], -1) {
			listed[name[1]] = true
		}
	}
	for receiver, typ := range receivers {
		for i := range typ.NumMethod() {
			name := receiver + "." + typ.Method(i).Name
			if !listed[name] {
				t.Errorf("api.md has no row for %s", name)
			}
			delete(listed, name)
		}
	}
	for name := range listed {
		t.Errorf("api.md lists %s, which does not exist", name)
	}
}
