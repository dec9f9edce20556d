package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

type workload struct{ name, title string }

var workloads = []workload{
	{"Add", "Add of new keys"},
	{"Cycle", "Add, Get, Done cycle"},
	{"CycleEmpty", "The cycle in an empty queue"},
	{"Drain", "Drain a full queue"},
	{"AddAfter", "AddAfter, random deadlines"},
	{"Earlier", "Move a deadline earlier"},
	{"Expiry", "Mass expiry"},
	{"Steady", "Each run sets its next deadline"},
	{"Retry", "Retry: Get, AddRateLimited, Done"},
	{"RateLimited", "AddRateLimited of new keys, Forget"},
	{"Workers8", "8 producers, 8 workers"},
	{"Workers1000", "8 producers, 1,000 workers"},
	{"MetricsConfig", "Cycle, metrics provider in the config"},
	{"MetricsGlobal", "Cycle, global metrics provider"},
	{"DuplicateInOrder", "Duplicate Add, in order of filling"},
	{"DuplicateRandom", "Duplicate Add, in random order"},
}

const (
	clientGo = "client-go"
	runtime  = "controller-runtime"
	wakeq    = "wakeq"
	request  = "reconcile.Request"
)

// A table is Markdown.
type table struct{ strings.Builder }

func newTable(columns ...string) *table {
	t := new(table)
	t.row(columns...)
	t.WriteString("|---" + strings.Repeat("|--:", len(columns)-1) + "|\n")
	return t
}

func (t *table) row(cells ...string) { t.WriteString("| " + strings.Join(cells, " | ") + " |\n") }

// number shows one decimal below 100, and a dash for what was not measured.
func number(v float64) string {
	switch {
	case math.IsNaN(v):
		return "–"
	case v < 100:
		return fmt.Sprintf("%.1f", v)
	}
	digits := fmt.Sprintf("%.0f", v)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func spread(ratios []float64) string {
	if len(ratios) == 0 {
		return number(math.NaN())
	}
	return fmt.Sprintf("**%s** (%s–%s)", number(median(ratios)), number(slices.Min(ratios)), number(slices.Max(ratios)))
}

// cells returns the medians of some units, at a million keys.
func (r results) cells(title, work, keys, queue string, units ...string) []string {
	cells := []string{title}
	for _, unit := range units {
		cells = append(cells, number(median(r[series{work, keys, million, queue, unit}])))
	}
	return cells
}

func (r results) ns(work, keys string, n int, queue string) string {
	return number(median(r[series{work, keys, n, queue, "ns/op"}]))
}

func tables(r results) map[string]*table {
	return map[string]*table{
		"speed": r.speed(), "scale": r.scale(), "loop": r.loop(), "flow": r.flow(),
		"memory": r.memory(), "stalls": r.stalls(), "lateness": r.lateness(),
	}
}

func (r results) speed() *table {
	t := newTable("Workload", "wakeq, ns", "client-go, ns", "controller-runtime, ns",
		"× client-go", "× controller-runtime", "Collector: wakeq / client-go, ns")
	for _, w := range workloads {
		gc := func(queue string) string { return r.cells("", w.name, "string", queue, "gc-ns/op")[1] }
		t.row(w.title, r.ns(w.name, "string", million, wakeq), r.ns(w.name, "string", million, clientGo),
			r.ns(w.name, "string", million, runtime), spread(r.speedUps(w.name, "string", million, clientGo)),
			spread(r.speedUps(w.name, "string", million, runtime)), gc(wakeq)+" / "+gc(clientGo))
	}
	t.row("Geometric mean", "", "", "", "**"+number(r.overall("string", million, clientGo))+"**",
		"**"+number(r.overall("string", million, runtime))+"**", "")
	return t
}

func (r results) scale() *table {
	t := newTable("Workload", "10,000 strings", "1,000,000 strings", "10,000,000 strings", "1,000,000 Requests", "1,000,000 ints")
	row := func(title string, cell func(keys string, n int) string) {
		t.row(title, cell("string", 10_000), cell("string", million), cell("string", 10*million),
			cell(request, million), cell("int", million))
	}
	for _, w := range workloads {
		row(w.title, func(keys string, n int) string {
			return "**" + number(median(r.speedUps(w.name, keys, n, clientGo))) + "** (" + r.ns(w.name, keys, n, wakeq) + ")"
		})
	}
	row("Geometric mean", func(keys string, n int) string { return "**" + number(r.overall(keys, n, clientGo)) + "**" })
	row("Floor: a mutex and a Go map insertion", func(keys string, n int) string { return "(" + r.ns("Floor", keys, n, "map") + ")" })
	return t
}

func (r results) loop() *table {
	t := newTable("Calls", "ctrlq, ns", "Stock queue, ns", "× stock")
	for _, w := range []workload{
		{"Loop1", "The loop, 1 worker"}, {"Loop1000", "The loop, 1,000 workers"}, {"LoopList", "A handler's adds of the initial list"},
	} {
		t.row(w.title, r.ns(w.name, request, million, wakeq), r.ns(w.name, request, million, runtime),
			spread(r.speedUps(w.name, request, million, runtime)))
	}
	return t
}

func (r results) flow() *table {
	t := newTable("Workload", "wakeq, ns", "× client-go's plain queue")
	for _, w := range []workload{{"EverythingOn", "Cycle with every control on"}, {"EverythingOnFill", "The same, filling and then draining"}} {
		t.row(w.title, r.ns(w.name, "string", million, wakeq), spread(r.speedUps(w.name, "string", million, clientGo)))
	}
	for _, kind := range []string{"Groups", "Priorities"} {
		for _, n := range []string{"10", "1,000", "100,000"} {
			t.row("Drain, "+n+" "+strings.ToLower(kind), r.ns(kind+strings.ReplaceAll(n, ",", ""), "int", million, wakeq), "")
		}
	}
	return t
}

func (r results) memory() *table {
	t := newTable("Keys, queue", "Bytes a key", "After 99% have left", "One collection, ms")
	for _, w := range []workload{{"MemoryReady", "Ready"}, {"MemoryScheduled", "Scheduled"}} {
		for _, queue := range []string{wakeq, clientGo, runtime} {
			t.row(r.cells(w.title+", "+queue, w.name, "string", queue, "B/key", "left-B/key", "collect-ms")...)
		}
	}
	return t
}

func (r results) stalls() *table {
	t := newTable("Slowest single call", "Collector off, µs", "Collector on, µs")
	for _, w := range []workload{
		{"Growth", "Add, growing to a million keys"},
		{"Shrinking", "Remove, shrinking from a million"},
		{"EqualDeadlines", "AddAfter, Get or Done, with a million equal deadlines"},
		{"Expiry", "Get or Done in a mass expiry"},
		{"Stats", "Stats of a full queue"},
		{"BesideStats", "Add, while Stats works off a mass expiry"},
		{"BesideAll", "Add, while All walks a full queue"},
		{"Nothing", "An empty function, called for 0.4 s: the machine's own stalls"},
	} {
		t.row(r.cells(w.title, "Stall"+w.name, "string", wakeq, "max-nogc-us", "max-us")...)
	}
	return t
}

func (r results) lateness() *table {
	t := newTable("A million timers, queue", "Deadline p50, µs", "Deadline p99, µs", "Event p50, µs", "Event p99, µs")
	for _, w := range []workload{{"LatenessPending", "Pending"}, {"LatenessExpiry", "Expiring"}} {
		for _, queue := range []string{wakeq, clientGo, runtime} {
			t.row(r.cells(w.title+", "+queue, w.name, "int", queue, "late-p50-us", "late-p99-us", "event-p50-us", "event-p99-us")...)
		}
	}
	return t
}

// fill puts each table between its pair of comments in page.
func fill(page string, tables map[string]*table) (string, error) {
	for name, t := range tables {
		open, end := "<!-- "+name+" -->\n", "<!-- /"+name+" -->"
		before, rest, opened := strings.Cut(page, open)
		_, after, ended := strings.Cut(rest, end)
		if !opened || !ended {
			return "", fmt.Errorf("no %q and %q to put a table between", open, end)
		}
		page = before + open + t.String() + end + after
	}
	return page, nil
}
