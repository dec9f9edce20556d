package main

import (
	"bytes"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/perf/benchfmt"
)

// A series names one figure, of which each round gives a value.
type series struct {
	work, keys  string
	n           int
	queue, unit string
}

type results map[series][]float64

func read(file string) (results, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	all := results{}
	reader := benchfmt.NewReader(bytes.NewReader(data), file)
	for reader.Scan() {
		switch record := reader.Result().(type) {
		case *benchfmt.SyntaxError:
			return nil, record
		case *benchfmt.Result:
			_, parts := record.Name.Parts()
			name := map[string]string{}
			for _, part := range parts {
				key, value, _ := strings.Cut(string(part[1:]), "=")
				name[key] = value
			}
			n, err := strconv.Atoi(name["n"])
			if err != nil {
				return nil, err
			}
			for _, v := range record.Values {
				if v.OrigUnit != "" {
					v.Value, v.Unit = v.OrigValue, v.OrigUnit
				}
				s := series{name["work"], name["keys"], n, name["queue"], v.Unit}
				all[s] = append(all[s], v.Value)
			}
		}
	}
	return all, reader.Err()
}

// median is NaN if there are no values.
func median(values []float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// speedUps returns, for each round, how many times as fast as the peer wakeq was.
func (r results) speedUps(work, keys string, n int, peer string) []float64 {
	return ratios(r[series{work, keys, n, peer, "ns/op"}], r[series{work, keys, n, wakeq, "ns/op"}])
}

func ratios(theirs, ours []float64) (byRound []float64) {
	for i := range min(len(ours), len(theirs)) {
		byRound = append(byRound, theirs[i]/ours[i])
	}
	return byRound
}

// overall is the geometric mean over all workloads.
func (r results) overall(keys string, n int, peer string) float64 {
	var logs float64
	for _, w := range workloads {
		logs += math.Log(median(r.speedUps(w.name, keys, n, peer)))
	}
	return math.Exp(logs / float64(len(workloads)))
}
