package main

// A swap is a queue in place of a peer's, on the production workload.
type swap struct{ title, work, keys, queue, peer string }

var (
	swaps = []swap{
		{"workqueue against client-go", "Production", "string", wakeq, clientGo},
		{"The same, with fresh keys", "ProductionFresh", "string", wakeq, clientGo},
		{"The floor against client-go", "Production", "string", "floor", clientGo},
		{"ctrlq.NewQueue against the priority queue", "ProductionLoop", request, wakeq, runtime},
	}
	sizes = []int{1000, 10_000, million}
)

func keys(n int) string { return number(float64(n)) + " keys" }

func (r results) production() *table {
	columns := []string{"ns a run, and times as fast"}
	for _, n := range sizes {
		columns = append(columns, keys(n))
	}
	t := newTable(columns...)
	for _, s := range swaps {
		row := []string{s.title}
		for _, n := range sizes {
			ours, theirs := r[series{s.work, s.keys, n, s.queue, "ns/op"}], r[series{s.work, s.keys, n, s.peer, "ns/op"}]
			row = append(row, number(median(ours))+", "+spread(ratios(theirs, ours)))
		}
		t.row(row...)
	}
	return t
}

// resyncSizes are those at which the cost of stock's order is measured.
var resyncSizes = []int{100_000, million}

func (r results) resync() *table {
	t := newTable("Every waiting key gets an event: ns a key", "In stock's order", "In the core's own", "controller-runtime", "Slowest call in stock's order, µs")
	for _, n := range resyncSizes {
		ns := func(queue string) string { return r.ns("Resync", "string", n, queue) }
		t.row(keys(n), ns("wakeq-as-stock"), ns(wakeq), ns(runtime), number(median(r[series{"Resync", "string", n, "wakeq-as-stock", "slowest-ns"}])/1000))
	}
	return t
}

func (r results) bytes() *table {
	t := newTable("A named queue, 1,000,000 keys", "Bytes a key")
	for _, w := range []workload{
		{"Ready", "Ready"}, {"Served", "Left when all have been served"}, {"OneTimer", "One timer"},
		{"Slow", "One timer, with Slow"}, {"TwoTimers", "Two timers"},
		{"ThreeTimers", "Three timers"}, {"Throttle", "One timer and a throttle in use"},
	} {
		t.row(r.cells(w.title, "Bytes"+w.name, "string", wakeq, "B/key")...)
	}
	return t
}

func (r results) slow() *table {
	t := newTable("Workload", "With, ns", "Without, ns", "With, as % of without")
	for _, w := range []workload{
		{"SlowProduction", "Production, with Slow"},
		{"SlowProductionGrouped", "The same, in 1,000 groups"},
		{"SlowGroups", "The cycle of 1,000 quick groups, with 100,000 slow ones waiting"},
	} {
		t.row(w.title, r.ns(w.name, "string", million, wakeq), r.ns(w.name, "string", million, "without"),
			number(100/median(r.speedUps(w.name, "string", million, "without"))))
	}
	return t
}

func (r results) groups() *table {
	t := newTable("Workload", "wakeq, ns", "× client-go with no caps")
	t.row("Production, with a cap on each of 1,000 groups", r.ns("ProductionCapped", "string", million, wakeq),
		spread(r.speedUps("ProductionCapped", "string", million, clientGo)))
	for _, w := range []workload{
		{"Nothing", "The cycle of 1,000 groups, with none blocked"},
		{"Groups", "The same, beside 100,000 blocked groups"},
		{"Keys", "The same, beside 1,000,000 blocked keys of a higher priority"},
	} {
		t.row(w.title, r.ns("Blocked"+w.name, "string", million, wakeq), "")
	}
	return t
}
