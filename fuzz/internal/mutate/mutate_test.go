package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

func TestEachMutantRunsAloneAndThoseThatDoNotCompileAreLeftOut(t *testing.T) {
	if _, err := exec.LookPath("nice"); err != nil {
		t.Skip("mutate needs a Unix system")
	}
	t.Chdir(t.TempDir())
	if err := os.Mkdir("sum", 0o700); err != nil {
		t.Fatal(err)
	}
	for path, src := range map[string]string{
		"go.mod":     "module m\ngo 1.25\n",
		"main.go":    "package main\nimport \"m/sum\"\nfunc main() { n := 5; sum.Add(&n, 2); print(n, sum.Name()) }\n",
		"sum/sum.go": "package sum\nfunc Add(n *int, d int) { *n += d }\nfunc Name() string { return \"a\" + \"b\" }\n",
	} {
		if err := os.WriteFile(path, []byte(src), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	mutants, err := plant(t.Context(), "sum", regexp.MustCompile("sum.go"), new(int))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := goTool(t.Context(), "build", "-o", "main"); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, m := range append([]*mutant{{}}, mutants...) {
		t.Setenv("MUTANT", fmt.Sprint(m.id))
		out, err := exec.Command("./main").CombinedOutput()
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, fmt.Sprintf("%s/%t", out, m.broken))
	}
	// The original, -= for +=, no statement, and - for + on strings.
	if got, want := strings.Join(got, " "), "7ab/false 3ab/false 5ab/false 7ab/true"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
