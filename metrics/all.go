package metrics

import (
	"maps"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/wakeq/wakeq/internal/roster"
)

// All returns the series of each queue with a name that package workqueue makes from now on, until
// that queue shuts down. Queues that share a name are added up, as they are in the workqueue_* series.
//
// Call it once for a registry, and give those queues no [NewCollector] there: a scrape fails if it meets a series twice.
func All() prometheus.Collector {
	a := &all{byName: map[string]*Collector{}}
	roster.Subscribe(a.join)
	return a
}

type all struct {
	mu     sync.Mutex
	byName map[string]*Collector
}

func (a *all) join(name string, q roster.Queue[any]) (leave func()) {
	name = label(name)
	a.mu.Lock()
	defer a.mu.Unlock()
	c := a.byName[name]
	if c == nil {
		c = newCollector(name)
		a.byName[name] = c
	}
	m := measure(c, q)
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		if c.drop(m) == 0 {
			delete(a.byName, name)
		}
	}
}

// Describe sends nothing, which lets the series come and go, and share a registry with those of NewCollector.
func (*all) Describe(chan<- *prometheus.Desc) {}

func (a *all) Collect(ch chan<- prometheus.Metric) {
	a.mu.Lock()
	collectors := slices.Collect(maps.Values(a.byName))
	a.mu.Unlock()
	for _, c := range collectors {
		c.Collect(ch)
	}
}
