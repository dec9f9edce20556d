package main

import (
	"os"
	"testing"
	"testing/synctest"
)

func TestItPrintsWhatTheREADMESays(t *testing.T) {
	out, err := os.Create(t.TempDir() + "/stdout")
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	defer func(stdout *os.File) { os.Stdout = stdout }(os.Stdout)
	os.Stdout = out
	synctest.Test(t, func(*testing.T) { main() })

	got, _ := os.ReadFile(out.Name())
	if want := "web runs for add\nweb runs for add+retry\nweb runs for cleanup\n"; string(got) != want {
		t.Errorf("it printed\n%s", got)
	}
}
