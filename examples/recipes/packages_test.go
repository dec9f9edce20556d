package recipes

import (
	"go/doc/comment"
	"go/parser"
	"go/token"
	"path"
	"regexp"
	"strings"
	"testing"
)

// The program must be how one of the package's Examples begins, so it compiles and uses nothing that it does not show.
func TestEachPublicPackagesDocOpensWithAProgram(t *testing.T) {
	indent, all := regexp.MustCompile(`(?m)^\t+`), files(t, ".go")
	for _, dir := range []string{"audit", "ctrlq", "ctrlq/kit", "ctrlq/kit/kittest", "debug", "heap", "metrics", "queue", "ratelimit", "slots", "workqueue"} {
		file, err := parser.ParseFile(token.NewFileSet(), "doc.go", all[dir+"/doc.go"], parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		program, ok := new(comment.Parser).Parse(file.Doc.Text()).Content[1].(*comment.Code)
		if !ok {
			t.Errorf("%s: no program follows the first paragraph", dir)
			continue
		}
		var tests strings.Builder
		for name, text := range all {
			if path.Dir(name) == dir {
				tests.WriteString(indent.ReplaceAllString(text, ""))
			}
		}
		example := `func Example\w*\(\) \{\n` + regexp.QuoteMeta(indent.ReplaceAllString(program.Text, ""))
		if !regexp.MustCompile(example).MatchString(tests.String()) {
			t.Errorf("%s: no Example begins with the doc's program:\n%s", dir, program.Text)
		}
	}
}
