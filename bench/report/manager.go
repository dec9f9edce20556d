package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// A setUp is one way to run a whole manager, and the stock one that it is compared with.
type setUp struct{ title, queue, peer string }

var (
	setUps = []setUp{
		{"Stock, with the priority queue", "stock", ""},
		{"The one line", "manager", "stock"},
		{"The same, with the page installed", "manager-page", "stock"},
		{"A channel, as the limit", "channel", "stock"},
		{"Stock, with the priority queue off", "stock-fifo", ""},
		{"The one line, against that", "manager-fifo", "stock-fifo"},
	}
	managerSizes = []int{1000, 200_000, million}
)

func managerParts(rounds ...int) (parts []part) {
	for i, n := range rounds {
		pattern := "Manager"
		if managerSizes[i] == million { // where each takes minutes
			pattern += "/./././queue=(stock|manager)(-fifo)?$"
		}
		parts = append(parts, part{pattern, "string", managerSizes[i], 1, n})
	}
	return append(parts, part{"Writes", "string", 1000, 1, rounds[0]})
}

// managerTable has a row for each setUp, and a column for each size.
func (r results) managerTable(title string, cell func(s setUp, values func(queue, unit string) []float64) string) *table {
	columns := []string{title}
	for _, n := range managerSizes {
		columns = append(columns, keys(n))
	}
	t := newTable(columns...)
	for _, s := range setUps {
		row := []string{s.title}
		for _, n := range managerSizes {
			row = append(row, cell(s, func(queue, unit string) []float64 { return r[series{"Manager", request, n, queue, unit}] }))
		}
		t.row(row...)
	}
	return t
}

func (r results) managerSpeed() *table {
	return r.managerTable("µs for an event and its run, and times as fast", func(s setUp, values func(queue, unit string) []float64) string {
		ours := values(s.queue, "ns/op")
		return strings.TrimSuffix(number(median(ours)/1000)+", "+precisely(values(s.peer, "ns/op"), ours), ", ")
	})
}

func (r results) writes() *table {
	t := newTable("Each run writes a status of 4 KB", "Stock, µs", "The one line, µs", "Times as fast")
	stock, ours := r[series{"Writes", request, 1000, "stock", "ns/op"}], r[series{"Writes", request, 1000, "manager", "ns/op"}]
	t.row("A run, its write and its event", number(median(stock)/1000), number(median(ours)/1000), precisely(stock, ours))
	return t
}

// precisely returns the median and the range of the rounds' ratios, or "" if there is none.
func precisely(theirs, ours []float64) (cell string) {
	all := ratios(theirs, ours)
	if len(all) > 0 {
		cell = fmt.Sprintf("**%.2f**", median(all))
	}
	if len(all) > 1 {
		cell += fmt.Sprintf(" (%.2f–%.2f)", slices.Min(all), slices.Max(all))
	}
	return cell
}

func (r results) managerCosts() *table {
	return r.managerTable("Bytes a key, and seconds to serve the initial list", func(s setUp, values func(queue, unit string) []float64) string {
		bytes := median(values(s.queue, "B/key"))
		if math.IsNaN(bytes) {
			return number(bytes)
		}
		return number(bytes) + ", " + number(median(values(s.queue, "list-ms"))/1000) + " s"
	})
}
