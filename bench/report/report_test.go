package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheRatioIsTheMedianOfTheRoundsRatios(t *testing.T) {
	var lines strings.Builder
	for _, round := range [][2]string{{"1000", "100"}, {"3000", "1000"}, {"2000", "500"}} {
		lines.WriteString("BenchmarkSpeed/work=Add/keys=string/n=1000000/queue=client-go-2 1 " + round[0] + " ns/op\n")
		lines.WriteString("BenchmarkSpeed/work=Add/keys=string/n=1000000/queue=wakeq-2 1 " + round[1] + " ns/op\n")
	}
	file := filepath.Join(t.TempDir(), "bench.txt")
	if err := os.WriteFile(file, []byte(lines.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	r, err := read(file)
	if err != nil {
		t.Fatal(err)
	}
	if got, want := r.speed().String(), "| Add of new keys | 500 | **4.0** (3.0–10.0) | – |"; !strings.Contains(got, want) {
		t.Errorf("no row %q in\n%s", want, got)
	}
}

func TestTheDocsShowTheRecordedResults(t *testing.T) {
	r, err := read("../../docs/bench.txt")
	if err != nil {
		t.Fatal(err)
	}
	page, _ := os.ReadFile("../../docs/performance.md")
	svg, _ := os.ReadFile("../../docs/speed.svg")
	if filled, err := fill(string(page), tables(r)); err != nil || filled != string(page) || chart(r) != string(svg) {
		t.Errorf("the docs differ from docs/bench.txt (error: %v); run make bench ROUNDS=0", err)
	}
}

func TestAManagerIsComparedWithTheStockOneOfItsKind(t *testing.T) {
	r := results{}
	for queue, ns := range map[string][]float64{"stock": {30_000, 36_000}, "manager": {20_000, 20_000}, "stock-fifo": {22_000}, "manager-fifo": {20_000}} {
		r[series{"Manager", request, 1000, queue, "ns/op"}] = ns
	}
	for _, want := range []string{
		"| Stock, with the priority queue | 33.0 | – | – |",
		"| The one line | 20.0, **1.65** (1.50–1.80) | – | – |",
		"| The one line, against that | 20.0, **1.10** | – | – |",
	} {
		if got := r.managerSpeed().String(); !strings.Contains(got, want) {
			t.Errorf("no row %q in\n%s", want, got)
		}
	}
}
