package workqueue

import upstream "k8s.io/client-go/util/workqueue"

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
