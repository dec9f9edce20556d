package recipes

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
)

// files returns the text of the repository's files whose names end in ext.
func files(t *testing.T, ext string) map[string]string {
	root, all := os.DirFS("../.."), map[string]string{}
	err := fs.WalkDir(root, ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.IsDir() && name != "." && d.Name()[0] == '.':
			return fs.SkipDir
		case path.Ext(name) != ext:
			return nil
		}
		text, err := fs.ReadFile(root, name)
		all[name] = string(text)
		return err
	})
	if err != nil || len(all) == 0 {
		t.Fatalf("%d files, and the error %v", len(all), err)
	}
	return all
}

func TestEveryGoSnippetIsCompiled(t *testing.T) {
	indent := regexp.MustCompile(`(?m)^\t+`)
	var code strings.Builder
	for _, text := range files(t, ".go") {
		code.WriteString("\n" + indent.ReplaceAllString(text, ""))
	}
	for page, text := range files(t, ".md") {
		for _, m := range regexp.MustCompile("(?s)```go(\n.*?)```").FindAllStringSubmatch(text, -1) {
			if !strings.Contains(code.String(), indent.ReplaceAllString(m[1], "")) {
				t.Errorf("%s has a snippet that no Go file has:%s", page, m[1])
			}
		}
	}
}

func TestEveryLinkLeadsToAFile(t *testing.T) {
	for page, text := range files(t, ".md") {
		text = regexp.MustCompile("(?s)```.*?```").ReplaceAllString(text, "")
		for _, m := range regexp.MustCompile(`\]\(([^)#:]+)[)#]`).FindAllStringSubmatch(text, -1) {
			if _, err := os.Stat(path.Join("../..", path.Dir(page), m[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}
