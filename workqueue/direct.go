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
	starts runs[K, time.Time]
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
	}
}

func (d *direct[K]) Due() {
	d.adds.Inc()
	d.depth.Inc()
}

func (d *direct[K]) Retracted(time.Time) { d.depth.Dec() }

func (d *direct[K]) Started(key K, at time.Time, waited time.Duration) {
	d.mu.Lock()
	again := d.starts.has(key) // a callback's panic stopped this hand-out once
	if !again {
		d.starts.put(key, at)
	}
	d.mu.Unlock()
	if !again {
		d.depth.Dec()
		d.waits.Observe(waited.Seconds())
	}
}

func (d *direct[K]) Ended(key K, ran time.Duration) {
	d.mu.Lock()
	d.starts.take(key)
	d.mu.Unlock()
	d.runs.Observe(ran.Seconds())
}

func (d *direct[K]) Retried() { d.retries.Inc() }

func (d *direct[K]) Tick(now time.Time) {
	var sum, longest float64
	d.mu.Lock()
	for start := range d.starts.values {
		age := max(now.Sub(start), 0).Seconds()
		sum, longest = sum+age, max(longest, age)
	}
	d.mu.Unlock()
	d.unfinished.Set(sum)
	d.longest.Set(longest)
}

func (*direct[K]) Unheard() <-chan struct{} { return nil }
func (*direct[K]) Close()                   {}
