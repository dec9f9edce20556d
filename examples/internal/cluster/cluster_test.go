package cluster

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestMissingServersAreAnErrorThatSaysWhatToRun(t *testing.T) {
	half := t.TempDir()
	if err := os.WriteFile(filepath.Join(half, "kube-apiserver"), nil, 0o700); err != nil {
		t.Fatal(err)
	}
	for dir, want := range map[string]string{"": "is not set", t.TempDir(): "kube-apiserver\"", half: "etcd\""} {
		if _, _, err := find(dir); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "make e2e") {
			t.Errorf("in %q the error is %v, and should say %q and make e2e", dir, err, want)
		}
	}
}
