package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// A route is one way to run a whole manager, and the stock one that it is compared with.
type route struct{ title, queue, peer string }

var (
	routes = []route{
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
			pattern += "/./././queue=(stock|manager)$"
		}
		parts = append(parts, part{pattern, "string", managerSizes[i], 1, n})
	}
	return append(parts, part{"Writes", "string", 1000, 1, rounds[0]})
}

// managerTable has a row for each route, and a column for each size.
func (r results) managerTable(title string, cell func(route route, values func(queue, unit string) []float64) string) *table {
	columns := []string{title}
	for _, n := range managerSizes {
		columns = append(columns, keys(n))
	}
	t := newTable(columns...)
	for _, route := range routes {
		row := []string{route.title}
		for _, n := range managerSizes {
			row = append(row, cell(route, func(queue, unit string) []float64 { return r[series{"Manager", request, n, queue, unit}] }))
		}
		t.row(row...)
	}
	return t
}

func (r results) managerSpeed() *table {
	return r.managerTable("µs for an event and its run, and times as fast", func(route route, values func(queue, unit string) []float64) string {
		ours := values(route.queue, "ns/op")
		return strings.TrimSuffix(number(median(ours)/1000)+", "+precisely(values(route.peer, "ns/op"), ours), ", ")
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
	var ratios []float64
	for i := range min(len(ours), len(theirs)) {
		ratios = append(ratios, theirs[i]/ours[i])
	}
	if len(ratios) > 0 {
		cell = fmt.Sprintf("**%.2f**", median(ratios))
	}
	if len(ratios) > 1 {
		cell += fmt.Sprintf(" (%.2f–%.2f)", slices.Min(ratios), slices.Max(ratios))
	}
	return cell
}

func (r results) managerCosts() *table {
	return r.managerTable("Bytes a key, and seconds to serve the initial list", func(route route, values func(queue, unit string) []float64) string {
		bytes := median(values(route.queue, "B/key"))
		if math.IsNaN(bytes) {
			return number(bytes)
		}
		return number(bytes) + ", " + number(median(values(route.queue, "list-ms"))/1000) + " s"
	})
}
