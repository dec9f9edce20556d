package workqueue

import "time"

// direct is the sink for metrics that the queue holds itself.
type direct struct {
	depth               GaugeMetric
	adds, retries       CounterMetric
	waits, runs         HistogramMetric
	unfinished, longest SettableGaugeMetric
}

func newDirect(name string, p MetricsProvider) *direct {
	return &direct{
		depth:      p.NewDepthMetric(name),
		adds:       p.NewAddsMetric(name),
		waits:      p.NewLatencyMetric(name),
		runs:       p.NewWorkDurationMetric(name),
		unfinished: p.NewUnfinishedWorkSecondsMetric(name),
		longest:    p.NewLongestRunningProcessorSecondsMetric(name),
		retries:    p.NewRetriesMetric(name),
	}
}

func (d *direct) Due(int) {
	d.adds.Inc()
	d.depth.Inc()
}

func (d *direct) Started(_ int, waited, _ time.Duration) {
	d.waits.Observe(waited.Seconds())
	d.depth.Dec()
}

func (d *direct) Unfinished(total, longest float64) {
	d.unfinished.Set(total)
	d.longest.Set(longest)
}

func (d *direct) Retracted(int)              { d.depth.Dec() }
func (d *direct) Ended(ran, _ time.Duration) { d.runs.Observe(ran.Seconds()) }
func (d *direct) Delayed()                   { d.retries.Inc() }
func (d *direct) Retried(time.Duration)      { d.retries.Inc() }
func (*direct) Raised(_, _ int)              {}
func (*direct) Close()                       {}
