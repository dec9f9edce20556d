package metrics

import (
	"iter"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/wakeq/wakeq/internal/hook"
	"github.com/wakeq/wakeq/queue"
)

// A Collector is the series of one queue. Those of several queues can share a
// registry if their names differ.
type Collector struct {
	stats    func() queue.Stats
	groups   iter.Seq2[string, queue.GroupStatus]
	triggers func() []string
	stop     func()
	slow     bool // the queue has a cap on slow runs

	keys, gated, hot, paused, blocked *prometheus.Desc
	runs                              *prometheus.CounterVec
	hotRuns                           prometheus.Counter
	lateness                          prometheus.Histogram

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
	labels := prometheus.Labels{"name": label(name)}
	inside := hook.Of[K](q)
	slowAfter, _ := inside.Slow()
	c := &Collector{
		stats: q.Stats, groups: q.Groups(), triggers: inside.Triggers, slow: slowAfter > 0,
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
		byReason: map[queue.Reason][]prometheus.Counter{},
	}
	gated := inside.Gated()
	c.stop = q.Measure(func(s queue.Sample[K]) {
		if s.From != queue.Ready || s.To != queue.Running {
			return
		}
		for _, counter := range c.counters(s.Reason) {
			counter.Inc()
		}
		if s.Hot {
			c.hotRuns.Inc()
		}
		if s.Fired {
			// Time behind a pause or a gate is meant, and so is not lateness.
			late := min(s.Late, inside.SincePause())
			if slices.ContainsFunc(gated, s.Reason.Has) {
				late = min(late, s.Waited)
			}
			c.lateness.Observe(late.Seconds())
		}
	})
	return c
}

func (c *Collector) counters(r queue.Reason) []prometheus.Counter {
	counters, ok := c.byReason[r]
	if !ok {
		for _, name := range r.Names() {
			counters = append(counters, c.runs.WithLabelValues(label(name)))
		}
		if len(c.byReason) == maxReasons {
			clear(c.byReason)
		}
		c.byReason[r] = counters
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
	gauge := func(d *prometheus.Desc, n int, labels ...string) {
		ch <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, float64(n), labels...)
	}
	s := c.stats()
	gauge(c.keys, s.Waiting, "waiting")
	gauge(c.keys, s.Held, "held")
	gauge(c.keys, s.Ready, "ready")
	gauge(c.keys, s.Running-s.Dirty, "running")
	gauge(c.keys, s.Dirty, "dirty")
	gauge(c.gated, s.OnHold, "hold")
	gauge(c.gated, s.Debounced, "debounce")
	gauge(c.gated, s.Throttled, "throttle")
	gauge(c.gated, s.BackingOff, "backoff")
	gauge(c.hot, s.Hot)
	paused := 0
	if s.Paused {
		paused = 1
	}
	gauge(c.paused, paused)
	for cause, n := range c.blockedKeys(s) {
		gauge(c.blocked, n, cause)
	}

	// A rate needs a series that was there before the first run.
	for _, name := range c.triggers() {
		c.runs.WithLabelValues(label(name))
	}
	c.runs.Collect(ch)
	c.hotRuns.Collect(ch)
	c.lateness.Collect(ch)
}

// blockedKeys counts the Ready keys by their Status.Blocked.
func (c *Collector) blockedKeys(s queue.Stats) map[string]int {
	keys := map[string]int{"pause": 0, "group-pause": 0, "group-running": 0, "group-pace": 0}
	if s.Paused {
		keys["pause"], s.Slow = s.Ready, 0
	} else if s.Blocked > s.Slow {
		for _, g := range c.groups {
			if g.Blocked != "" {
				keys[g.Blocked] += g.Ready
			}
		}
	}
	if c.slow {
		keys["slow"] = s.Slow
	}
	return keys
}
