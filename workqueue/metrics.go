package workqueue

import (
	"time"

	upstream "k8s.io/client-go/util/workqueue"

	"github.com/wakeq/wakeq/internal/hook"
	"github.com/wakeq/wakeq/queue"
)

// MetricsProvider makes the seven metrics of each named queue.
type MetricsProvider = upstream.MetricsProvider

// CounterMetric is a number that only rises.
type CounterMetric = upstream.CounterMetric

// GaugeMetric is a number that rises and falls by one.
type GaugeMetric = upstream.GaugeMetric

// SettableGaugeMetric is a number that is set.
type SettableGaugeMetric = upstream.SettableGaugeMetric

// HistogramMetric counts observations in buckets.
type HistogramMetric = upstream.HistogramMetric

// SummaryMetric sums up observations.
type SummaryMetric = upstream.SummaryMetric

// SetProvider sets client-go's global provider, for the queues made afterwards.
// Only the first call counts, whichever of the two packages it goes to.
func SetProvider(metricsProvider MetricsProvider) { upstream.SetProvider(metricsProvider) }

// gaugePeriod is how often client-go updates the two gauges of unfinished work.
const gaugePeriod = 500 * time.Millisecond

// A sink keeps the seven series of one queue.
type sink[K comparable] interface {
	// These are called with the queue's lock held.
	Due()
	Retracted(at time.Time)
	Started(key K, at time.Time, waited time.Duration)
	Ended(key K, ran time.Duration)
	Retried()

	// These are called without it, by one goroutine.
	Tick(now time.Time)
	Unheard() <-chan struct{} // closed if the series turn out to go nowhere
	Close()                   // no key will become due any more
}

// report feeds s from q, which is not in use yet.
func report[K comparable](q *queue.Queue[K], clock queue.Clock, s sink[K]) {
	shutDown := make(chan struct{})
	hook.Set(q, hook.Hooks{Retry: s.Retried, ShutDown: func() { close(shutDown) }})
	stop := q.Measure(func(t queue.Sample[K]) {
		if running(t.From) && !running(t.To) {
			s.Ended(t.Key, t.Ran)
		}
		switch {
		case due(t.From) == due(t.To):
		case due(t.To):
			s.Due()
		case t.From == queue.Ready && t.To == queue.Running:
			s.Started(t.Key, t.At, t.Waited)
		default:
			s.Retracted(t.At)
		}
	})

	epoch, next := clock.Now(), clock.After(gaugePeriod)
	go func() {
		defer s.Close()
		for {
			select {
			case <-next:
				now := clock.Now()
				next = clock.After(gaugePeriod - max(now.Sub(epoch)%gaugePeriod, 0))
				if !q.ShuttingDown() {
					s.Tick(now)
				}
			case <-s.Unheard():
				stop()
				return
			case <-shutDown:
				q.Len() // waits for the keys that shutdown itself makes due
				return
			}
		}
	}()
}

func due(s queue.State) bool     { return s == queue.Ready || s == queue.Dirty }
func running(s queue.State) bool { return s == queue.Running || s == queue.Dirty }
