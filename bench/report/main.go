// Report runs every benchmark and writes docs/bench.txt, for benchstat. From that it
// draws docs/speed.svg and fills in the tables of docs/performance.md. With -quick it runs
// only a whole manager and the production workload, counts the bytes, prints those tables, and writes nothing.
//
// Run it in the bench module's folder, as make bench does.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
)

const million = 1_000_000

// A part is a set of benchmarks that runs in rounds. Within a round the contenders
// take turns on each workload, so that the machine's mood hits them alike.
type part struct {
	pattern, keys     string
	n, passes, rounds int
}

const (
	// controller-runtime's queue is slow enough to take most of the time, so it has one round of
	// the unnamed workloads, at one size.
	againstClientGo = "Speed/./././queue=(client-go|wakeq|map|floor)"
	twoWorkloads    = "Speed/work=(Add|Cycle)$/././queue=(client-go|wakeq)"
	threeWorkloads  = "Speed/work=(Add|Cycle|AddAfter)$/././queue=(client-go|wakeq)"
)

func productionParts(rounds, atAMillion int) []part {
	return []part{
		{"Production", "string", 1000, 1, rounds},
		{"Production", "string", 10_000, 1, rounds},
		{"Production", "string", million, 1, atAMillion},
		{"Bytes", "string", million, 1, 1},
	}
}

func main() {
	rounds := flag.Int("rounds", 3, "rounds of the main benchmarks; 0 only rewrites the docs")
	docs := flag.String("docs", "../docs", "the folder to write to")
	quick := flag.Bool("quick", false, "print the tables of a whole manager and of the production workload, and write nothing")
	flag.Parse()
	log.SetFlags(0)

	run := func() error { return full(*docs, *rounds) }
	if *quick {
		run = func() error { return printQuick(*rounds) }
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func full(docs string, rounds int) error {
	results := filepath.Join(docs, "bench.txt")
	if rounds > 0 {
		// One round of a manager can differ from the next by half, so it has more of them.
		err := measure(results, append(slices.Concat(managerParts(3*rounds, 3*rounds, 1), productionParts(rounds, rounds)),
			part{"Speed", "string", million, 1, 1},
			part{againstClientGo, "string", million, 1, rounds - 1},
			part{againstClientGo, "string", 10_000, 20, rounds},
			part{"BenchmarkSlow", "string", million, 1, rounds},
			part{"StockOrder/work=Resync", "string", resyncSizes[0], 1, 1},
			part{"StockOrder/work=Resync", "string", resyncSizes[1], 1, 1},
			part{"Groups|Flow", "string", million, 1, 1},
			part{"Loop$|Memory|Stall|Lateness", "string", million, 1, 1},
			part{threeWorkloads, "request", million, 1, 1},
			part{threeWorkloads, "int", million, 1, 1},
			part{twoWorkloads, "string", 10 * million, 1, 1},
		))
		if err != nil {
			return err
		}
	}
	return render(results, docs)
}

func printQuick(rounds int) error {
	dir, err := os.MkdirTemp("", "bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "bench.txt")
	if err := measure(file, slices.Concat(managerParts(rounds, 1), productionParts(rounds, 1))); err != nil {
		return err
	}
	r, err := read(file)
	if err == nil {
		fmt.Printf("\n%s\n%s\n%s\n%s\n%s", r.managerSpeed(), r.managerCosts(), r.writes(), r.production(), r.bytes())
	}
	return err
}

// measure replaces the file only once every part has run.
func measure(file string, parts []part) error {
	out, err := os.Create(file + ".partial")
	if err != nil {
		return err
	}
	defer out.Close()
	for i, p := range parts {
		for round := range p.rounds {
			log.Printf("part %d of %d: %d %s keys, round %d of %d", i+1, len(parts), p.n, p.keys, round+1, p.rounds)
			cmd := exec.Command("go", "test", "-run", "^$", "-timeout", "2h", "-bench", p.pattern,
				"-benchtime", strconv.Itoa(p.passes)+"x", ".", "-args", "-n", strconv.Itoa(p.n), "-keys", p.keys)
			cmd.Stdout, cmd.Stderr = io.MultiWriter(out, os.Stdout), os.Stderr
			if err := cmd.Run(); err != nil {
				return fmt.Errorf("the results so far are in %s: %w", out.Name(), err)
			}
		}
	}
	return os.Rename(out.Name(), file)
}

func render(file, docs string) error {
	r, err := read(file)
	if err != nil {
		return err
	}
	page := filepath.Join(docs, "performance.md")
	text, err := os.ReadFile(page)
	if err != nil {
		return err
	}
	filled, err := fill(string(text), tables(r))
	if err != nil {
		return fmt.Errorf("%s: %w", page, err)
	}
	return errors.Join(
		os.WriteFile(page, []byte(filled), 0o644),
		os.WriteFile(filepath.Join(docs, "speed.svg"), []byte(chart(r)), 0o644))
}
