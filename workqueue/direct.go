package workqueue

import (
	"sync"
	"time"
)

// direct is the sink for a provider that the config gave.
type direct[K comparable] struct {
	depth               GaugeMetric
	adds, retries       CounterMetric
	waits, runs         HistogramMetric
	unfinished, longest SettableGaugeMetric

	mu     sync.Mutex
	starts map[K]time.Time // of the running keys
}

func newDirect[K comparable](name string, p MetricsProvider) *direct[K] {
	return &direct[K]{
		depth:      p.NewDepthMetric(name),
		adds:       p.NewAddsMetric(name),
		waits:      p.NewLatencyMetric(name),
		runs:       p.NewWorkDurationMetric(name),
		unfinished: p.NewUnfinishedWorkSecondsMetric(name),
		longest:    p.NewLongestRunningProcessorSecondsMetric(name),
		retries:    p.NewRetriesMetric(name),
		starts:     map[K]time.Time{},
	}
}

func (d *direct[K]) Due() {
	d.adds.Inc()
	d.depth.Inc()
}

func (d *direct[K]) Retracted(time.Time) { d.depth.Dec() }

func (d *direct[K]) Started(key K, at time.Time, waited time.Duration) {
	d.mu.Lock()
	before := len(d.starts)
	d.starts[key] = at
	again := len(d.starts) == before // a callback's panic stopped this hand-out once
	d.mu.Unlock()
	if !again {
		d.depth.Dec()
		d.waits.Observe(waited.Seconds())
	}
}

func (d *direct[K]) Ended(key K, ran time.Duration) {
	d.mu.Lock()
	delete(d.starts, key)
	d.mu.Unlock()
	d.runs.Observe(ran.Seconds())
}

func (d *direct[K]) Retried() { d.retries.Inc() }

func (d *direct[K]) Tick(now time.Time) {
	var sum, longest float64
	d.mu.Lock()
	for _, start := range d.starts {
		age := max(now.Sub(start), 0).Seconds()
		sum, longest = sum+age, max(longest, age)
	}
	d.mu.Unlock()
	d.unfinished.Set(sum)
	d.longest.Set(longest)
}

func (*direct[K]) Unheard() <-chan struct{} { return nil }
func (*direct[K]) Close()                   {}
