package workqueue_test

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
)

const (
	ourPath   = "github.com/wakeq/wakeq/workqueue"
	theirPath = "k8s.io/client-go/util/workqueue"
)

func TestEveryNameOfClientGoIsHereWithTheSameType(t *testing.T) {
	load := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		file, err := exec.Command("go", "list", "-export", "-f", "{{.Export}}", path).Output()
		if err != nil {
			return nil, fmt.Errorf("go list %s: %w", path, err)
		}
		return os.Open(strings.TrimSpace(string(file)))
	})
	scope := func(path string) *types.Scope {
		p, err := load.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		return p.Scope()
	}
	theirs, ours := scope(theirPath), scope(ourPath)

	compared := 0
	for _, name := range theirs.Names() {
		if !token.IsExported(name) {
			continue
		}
		compared++
		want, got := theirs.Lookup(name), ours.Lookup(name)
		switch {
		case got == nil:
			t.Errorf("missing: %v", want)
		case name == "Pausable" && types.Identical(want.Type().Underlying(), got.Type().Underlying()):
			// Older client-go has no such type for ours to be an alias of.
		case !types.Identical(withIntKeys(t, want), withIntKeys(t, got)):
			t.Errorf("got %v, want %v", got, want)
		}
	}
	if compared < 60 {
		t.Errorf("found only %d names in client-go", compared)
	}
}

// withIntKeys returns o's type, instantiated if it is generic.
func withIntKeys(t *testing.T, o types.Object) types.Type {
	generic, ok := o.Type().(interface{ TypeParams() *types.TypeParamList })
	if _, isType := o.(*types.TypeName); !isType || !ok || generic.TypeParams().Len() == 0 {
		return o.Type()
	}
	instance, err := types.Instantiate(nil, o.Type(), []types.Type{types.Typ[types.Int]}, true)
	if err != nil {
		t.Fatalf("%v: %v", o, err)
	}
	return instance
}
