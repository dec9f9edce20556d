// Report runs every benchmark and writes docs/bench.txt, for benchstat. From that it
// draws docs/speed.svg and fills in the tables of docs/performance.md.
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
	"strconv"
)

const million = 1_000_000

// A part is a set of benchmarks that runs in rounds. Within a round the contenders
// take turns on each workload, so that the machine's mood hits them alike.
type part struct {
	pattern, keys     string
	n, passes, rounds int
}

// controller-runtime's queue is left out of the other sizes, where it would take hours.
const againstClientGo = "Speed/./././queue=(client-go|wakeq|map)"

func main() {
	rounds := flag.Int("rounds", 3, "rounds of each benchmark, but one at ten million keys; 0 only rewrites the docs")
	docs := flag.String("docs", "../docs", "the folder to write to")
	flag.Parse()
	log.SetFlags(0)

	results := filepath.Join(*docs, "bench.txt")
	if *rounds > 0 {
		err := measure(results, []part{
			{".", "string", million, 1, *rounds},
			{againstClientGo, "string", 10_000, 30, *rounds},
			{againstClientGo, "request", million, 1, *rounds},
			{againstClientGo, "int", million, 1, *rounds},
			{againstClientGo, "string", 10 * million, 1, 1},
		})
		if err != nil {
			log.Fatal(err)
		}
	}
	if err := render(results, *docs); err != nil {
		log.Fatal(err)
	}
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
