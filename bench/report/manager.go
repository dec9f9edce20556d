package main

import (
	"fmt"
	"math"
	"slices"
)

// A route is one way to run a whole manager, and the stock one that it is compared with.
type route struct{ title, queue, peer string }

var (
	routes = []route{
		{"Stock, with the priority queue", "stock", ""},
		{"`NewManager`, with the stock builder", "manager", "stock"},
		{"The kit's builder", "kit", "stock"},
		{"The same, with the page installed", "kit-page", "stock"},
		{"A channel, as the limit", "channel", "stock"},
		{"Stock, with the priority queue off", "stock-fifo", ""},
		{"The kit's builder, against that", "kit-fifo", "stock-fifo"},
	}
	managerSizes = []int{1000, 200_000, million}
)

func managerParts(rounds ...int) (parts []part) {
	for i, n := range rounds {
		pattern := "Manager"
		if managerSizes[i] == million { // where each takes minutes
			pattern += "/./././queue=(stock|kit)$"
		}
		parts = append(parts, part{pattern, "string", managerSizes[i], 1, n})
	}
	return parts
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
		ours, theirs := values(route.queue, "ns/op"), values(route.peer, "ns/op")
		var ratios []float64
		for i := range min(len(ours), len(theirs)) {
			ratios = append(ratios, theirs[i]/ours[i])
		}
		cell := number(median(ours) / 1000)
		if len(ratios) > 0 {
			cell += fmt.Sprintf(", **%.2f**", median(ratios))
		}
		if len(ratios) > 1 {
			cell += fmt.Sprintf(" (%.2f–%.2f)", slices.Min(ratios), slices.Max(ratios))
		}
		return cell
	})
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
