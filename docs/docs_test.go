// Package docs_test checks the Markdown files of the repository.
package docs_test

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	// So that a change to these runs the snippets again, past the test cache.
	_ "github.com/qwetty-go/qwetty/campaign"
	_ "github.com/qwetty-go/qwetty/mock"
	_ "github.com/qwetty-go/qwetty/webhook"
)

// snippetImports are added to a snippet that has no package clause, if it uses them.
var snippetImports = map[string]string{
	"context": "context", "errors": "errors", "log": "log", "http": "net/http", "os": "os", "testing": "testing", "time": "time",
	"sql": "database/sql", "io": "io", "fmt": "fmt", "slog": "log/slog", "synctest": "testing/synctest",
	"qwettyotel": "github.com/qwetty-go/qwetty/qwettyotel",
	"qwettysql":  "github.com/qwetty-go/qwetty/qwettysql",
	"qwetty":     "github.com/qwetty-go/qwetty",
	"campaign":   "github.com/qwetty-go/qwetty/campaign",
	"mock":       "github.com/qwetty-go/qwetty/mock",
	"webhook":    "github.com/qwetty-go/qwetty/webhook",
}

// pages returns the text of each Markdown file, by its path.
func pages(t *testing.T) map[string]string {
	if _, err := os.Stat("../qwettyredis"); err != nil {
		t.Skip("the docs speak of the nested modules, which a module's zip leaves out")
	}
	top, _ := filepath.Glob("../*.md")
	here, _ := filepath.Glob("*.md")
	texts := map[string]string{}
	for _, name := range slices.Concat(top, here) {
		b, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		texts[filepath.ToSlash(name)] = string(b)
	}
	return texts
}

func goFile(snippet string) string {
	if strings.HasPrefix(snippet, "package ") {
		return snippet
	}
	head := "package main\n"
	for name, path := range snippetImports {
		if regexp.MustCompile(`\b` + name + `\.[A-Z]`).MatchString(snippet) {
			head += fmt.Sprintf("import %q\n", path)
		}
	}
	return head + snippet
}

func TestSnippetsCompileAndTheirTestsPass(t *testing.T) {
	dir := t.TempDir()
	var files []string
	for name, text := range pages(t) {
		for i, m := range regexp.MustCompile("(?s)```go\\s+(.*?)```").FindAllStringSubmatch(text, -1) {
			file := filepath.Join(dir, fmt.Sprintf("%s_%d_test.go", path.Base(name), i+1))
			if err := os.WriteFile(file, []byte(goFile(m[1])), 0o600); err != nil {
				t.Fatal(err)
			}
			files = append(files, file)
		}
	}
	jobs, err := os.ReadFile("testdata/jobs_test.go") // it runs the snippets that are not tests themselves
	if err != nil {
		t.Fatal(err)
	}
	files = append(files, filepath.Join(dir, "jobs_test.go"))
	if err := os.WriteFile(files[len(files)-1], jobs, 0o600); err != nil {
		t.Fatal(err)
	}
	workspace, err := filepath.Abs("../go.work")
	if err != nil || len(files) == 1 {
		t.Fatal("no snippets or no workspace:", err)
	}
	cmd := exec.CommandContext(t.Context(), "go", append([]string{"test"}, files...)...)
	cmd.Env = append(os.Environ(), "GOWORK="+workspace)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	texts := pages(t)
	for name, text := range texts {
		for _, m := range regexp.MustCompile(`\]\(([^):#]*)#?([a-z0-9-]*)\)`).FindAllStringSubmatch(text, -1) {
			target, anchor := name, m[2]
			if m[1] != "" {
				target = strings.TrimPrefix(path.Join(path.Dir(name), m[1]), "../docs/")
			}
			heading := regexp.MustCompile(`(?im)^#+ ` + strings.ReplaceAll(anchor, "-", "[ -]") + `$`)
			if _, err := os.Stat(target); err != nil || anchor != "" && !heading.MatchString(texts[target]) {
				t.Errorf("%s: %s leads nowhere", name, m[0])
			}
		}
	}
}
