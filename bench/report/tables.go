package main

import "strings"

type workload struct{ name, title string }

var workloads = []workload{
	{"Add", "Add of new keys"},
	{"Cycle", "Add, Get, Done cycle"},
	{"CycleEmpty", "The cycle in an empty queue"},
	{"Shallow", "The cycle in a queue 16 deep"},
	{"ShallowMetrics", "The same, metrics provider in the config"},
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
		"manager": r.managerSpeed(), "manager-costs": r.managerCosts(), "writes": r.writes(), "resync": r.resync(),
		"production": r.production(), "bytes": r.bytes(), "groups": r.groups(), "slow": r.slow(),
		"speed": r.speed(), "scale": r.scale(), "loop": r.loop(), "flow": r.flow(),
		"memory": r.memory(), "stalls": r.stalls(), "lateness": r.lateness(),
	}
}

// storms are shown below the geometric mean, and are no part of it.
var storms = []workload{
	{"DuplicateMetrics", "Duplicate Add, in random order, global metrics provider"},
	{"DuplicateFresh", "The same, with fresh keys"},
}

func (r results) speed() *table {
	t := newTable("Workload", "wakeq, ns", "× client-go", "× controller-runtime", "× client-go at 10,000 keys")
	row := func(w workload) {
		against := func(peer string, n int) string { return spread(r.speedUps(w.name, "string", n, peer)) }
		t.row(w.title, r.ns(w.name, "string", million, wakeq), against(clientGo, million), against(runtime, million), against(clientGo, 10_000))
	}
	for _, w := range workloads {
		row(w)
	}
	mean := func(peer string, n int) string { return "**" + number(r.overall("string", n, peer)) + "**" }
	t.row("Geometric mean", "", mean(clientGo, million), mean(runtime, million), mean(clientGo, 10_000))
	for _, w := range storms {
		row(w)
	}
	return t
}

func (r results) scale() *table {
	t := newTable("× client-go", "10,000,000 strings", "1,000,000 Requests", "1,000,000 ints")
	for _, w := range workloads {
		cell := func(keys string, n int) string { return spread(r.speedUps(w.name, keys, n, clientGo)) }
		if len(r.speedUps(w.name, "int", million, clientGo)) > 0 {
			t.row(w.title, cell("string", 10*million), cell(request, million), cell("int", million))
		}
	}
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
