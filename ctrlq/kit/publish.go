package kit

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/wakeq/wakeq/debug"
	"github.com/wakeq/wakeq/metrics"
)

// publish gives u's queue its series and its place on the page, until it shuts down.
func publish[K comparable](u *unit[K]) {
	c := u.control
	name := page.add(u.name, func(name string) func() {
		return debug.Register(&page.Handler, name, c.Native, debug.Options[K]{
			History: history, FormatError: page.textOf, Slots: c.Holders, Waits: c.Waiters, Causes: c.ShowCauses(), Loops: u.loops,
		})
	})
	ofQueue := metrics.NewCollector(name, c.Native)
	registry, all := ctrlmetrics.Registry, &series[K]{ofQueue, u, prometheus.NewDesc("wakeq_looping_keys",
		"Keys whose own writes keep running them, by whether their echoes wait.", []string{"slowed"}, prometheus.Labels{"name": name})}
	err := registry.Register(all)
	if err != nil {
		ofQueue.Stop()
		u.log.Error(err, "The controller has no wakeq series")
	}
	c.AfterShutDown(func() {
		if err == nil {
			registry.Unregister(all)
		}
		page.remove(name)
	})
}

func (u *unit[K]) loops(yield func(K, debug.Loop) bool) {
	for key, l := range u.control.Loops() {
		if !yield(key, debug.Loop{Slowed: u.control.Slows(l), Since: l.Since, Runs: l.Runs, Fields: l.Fields}) {
			return
		}
	}
}

// series are those of a unit's queue, and the one that only the kit knows.
type series[K comparable] struct {
	ofQueue prometheus.Collector
	unit    *unit[K]
	looping *prometheus.Desc
}

func (s *series[K]) Describe(ch chan<- *prometheus.Desc) {
	s.ofQueue.Describe(ch)
	ch <- s.looping
}

func (s *series[K]) Collect(ch chan<- prometheus.Metric) {
	s.ofQueue.Collect(ch)
	keys := map[bool]float64{false: 0, true: 0}
	for _, l := range s.unit.loops {
		keys[l.Slowed]++
	}
	for slowed, n := range keys {
		m, err := prometheus.NewConstMetric(s.looping, prometheus.GaugeValue, n, strconv.FormatBool(slowed))
		if err != nil {
			m = prometheus.NewInvalidMetric(s.looping, err)
		}
		ch <- m
	}
}
