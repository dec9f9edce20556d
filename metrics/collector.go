package metrics

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/wakeq/wakeq/internal/roster"
	"github.com/wakeq/wakeq/queue"
)

// A Collector is the series of one queue. Those of several queues can share a
// registry if their names differ.
type Collector struct {
	keys, gated, hot, paused, blocked *prometheus.Desc
	runs                              *prometheus.CounterVec
	hotRuns                           prometheus.Counter
	lateness                          prometheus.Histogram

	stop func()

	mu      sync.Mutex
	members map[*member]bool // more than one only under All
}

// A member is one of a Collector's queues.
type member struct {
	stats    func() queue.Stats
	groups   iter.Seq2[string, queue.GroupStatus]
	triggers func() []string
	stop     func()
	slow     bool // the queue has a cap on slow runs

	byReason map[queue.Reason][]prometheus.Counter // under the queue's lock
}

// maxReasons bounds byReason, as 32 triggers have billions of combinations.
const maxReasons = 1024

// NewCollector starts to measure q, at the cost that [queue.Queue.Measure] states,
// until Stop. It panics if name is empty or q is nil.
func NewCollector[K comparable](name string, q *queue.Queue[K]) *Collector {
	if name == "" {
		panic("metrics: NewCollector's name is empty")
	}
	if q == nil {
		panic("metrics: NewCollector's queue is nil")
	}
	c := newCollector(label(name))
	c.stop = measure(c, roster.Of(q)).stop
	return c
}

func newCollector(name string) *Collector {
	labels := prometheus.Labels{"name": name}
	return &Collector{
		keys: prometheus.NewDesc("wakeq_keys",
			"Keys in each state. A dirty key is running and will run again; it is not counted under running.",
			[]string{"state"}, labels),
		gated: prometheus.NewDesc("wakeq_gated_keys",
			"Keys with an event behind a gate, by the gate that opens last.", []string{"gate"}, labels),
		hot: prometheus.NewDesc("wakeq_hot_keys",
			"Keys with an event that found the throttle's bucket empty, until the bucket is full again.", nil, labels),
		paused: prometheus.NewDesc("wakeq_paused", "1 from Pause until Resume, and otherwise 0.", nil, labels),
		blocked: prometheus.NewDesc("wakeq_blocked_keys",
			"Ready keys that may not start, by the first cause that holds.", []string{"cause"}, labels),
		runs: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "wakeq_runs_total", ConstLabels: labels,
			Help: "Runs started. A run counts once under each trigger in its reason.",
		}, []string{"trigger"}),
		hotRuns: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "wakeq_hot_runs_total", ConstLabels: labels,
			Help: "Runs started for an event that found the throttle's bucket empty.",
		}),
		lateness: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "wakeq_deadline_lateness_seconds", ConstLabels: labels,
			Help:    "Time from the first deadline that a run serves to the start of that run, after any pause or gate.",
			Buckets: []float64{.001, .01, .1, .3, 1, 3, 10, 30, 100, 300, 1000},
		}),
		members: map[*member]bool{},
	}
}

// measure makes q a member of c.
func measure[K comparable](c *Collector, q roster.Queue[K]) *member {
	slowAfter, _ := q.Slow()
	m := &member{
		stats: q.Stats, groups: q.Groups(), triggers: q.Triggers, slow: slowAfter > 0,
		byReason: map[queue.Reason][]prometheus.Counter{},
	}
	gated := q.Gated()
	m.stop = q.Measure(func(s queue.Sample[K]) {
		if s.From != queue.Ready || s.To != queue.Running {
			return
		}
		for _, counter := range m.counters(c.runs, s.Reason) {
			counter.Inc()
		}
		if s.Hot {
			c.hotRuns.Inc()
		}
		if s.Fired {
			// Time behind a pause or a gate is meant, and so is not lateness.
			late := min(s.Late, q.SincePause())
			if slices.ContainsFunc(gated, s.Reason.Has) {
				late = min(late, s.Waited)
			}
			c.lateness.Observe(late.Seconds())
		}
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.members[m] = true
	return m
}

// drop undoes measure, and returns how many members are left.
func (c *Collector) drop(m *member) int {
	m.stop()
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.members, m)
	return len(c.members)
}

func (m *member) counters(runs *prometheus.CounterVec, r queue.Reason) []prometheus.Counter {
	counters, ok := m.byReason[r]
	if !ok {
		for _, name := range r.Names() {
			counters = append(counters, runs.WithLabelValues(label(name)))
		}
		if len(m.byReason) == maxReasons {
			clear(m.byReason)
		}
		m.byReason[r] = counters
	}
	return counters
}

// label returns s as UTF-8: client_golang panics on anything else.
func label(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

// Stop ends the counting of runs, and its cost. The gauges still follow the queue.
// A queue that has shut down needs no Stop.
func (c *Collector) Stop() { c.stop() }

// Describe is for the registry.
func (c *Collector) Describe(ch chan<- *prometheus.Desc) {
	ch <- c.keys
	ch <- c.gated
	ch <- c.hot
	ch <- c.paused
	ch <- c.blocked
	c.runs.Describe(ch)
	c.hotRuns.Describe(ch)
	c.lateness.Describe(ch)
}

// Collect is for the registry. It visits no key, and the groups only if one with keys is blocked.
func (c *Collector) Collect(ch chan<- prometheus.Metric) {
	c.mu.Lock()
	members := slices.Collect(maps.Keys(c.members))
	c.mu.Unlock()
	sums := map[series]int{}
	for _, m := range members {
		c.addGauges(sums, m)
		// A rate needs a series that was there before the first run.
		for _, name := range m.triggers() {
			c.runs.WithLabelValues(label(name))
		}
	}
	for s, n := range sums {
		var labels []string
		if s.label != "" {
			labels = []string{s.label}
		}
		ch <- prometheus.MustNewConstMetric(s.desc, prometheus.GaugeValue, float64(n), labels...)
	}
	c.runs.Collect(ch)
	c.hotRuns.Collect(ch)
	c.lateness.Collect(ch)
}

// A series is a gauge, with the value of its label if it has one besides the name.
type series struct {
	desc  *prometheus.Desc
	label string
}

func (c *Collector) addGauges(sums map[series]int, m *member) {
	gauge := func(d *prometheus.Desc, n int, label string) { sums[series{d, label}] += n }
	s := m.stats()
	gauge(c.keys, s.Waiting, "waiting")
	gauge(c.keys, s.Held, "held")
	gauge(c.keys, s.Ready, "ready")
	gauge(c.keys, s.Running-s.Dirty, "running")
	gauge(c.keys, s.Dirty, "dirty")
	gauge(c.gated, s.OnHold, "hold")
	gauge(c.gated, s.Debounced, "debounce")
	gauge(c.gated, s.Throttled, "throttle")
	gauge(c.gated, s.BackingOff, "backoff")
	gauge(c.hot, s.Hot, "")
	paused := 0
	if s.Paused {
		paused = 1
	}
	gauge(c.paused, paused, "")
	for cause, n := range m.blockedKeys(s) {
		gauge(c.blocked, n, cause)
	}
}

// blockedKeys counts the Ready keys by their Status.Blocked.
func (m *member) blockedKeys(s queue.Stats) map[string]int {
	keys := map[string]int{"pause": 0, "group-pause": 0, "group-running": 0, "group-pace": 0}
	if s.Paused {
		keys["pause"], s.Slow = s.Ready, 0
	} else if s.Blocked > s.Slow {
		for _, g := range m.groups {
			if g.Blocked != "" {
				keys[g.Blocked] += g.Ready
			}
		}
	}
	if m.slow {
		keys["slow"] = s.Slow
	}
	return keys
}
