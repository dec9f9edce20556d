package ctrlq

import (
	"errors"
	"fmt"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/wakeq/wakeq/ctrlq/internal/loop"
)

// metricsFor returns the very series that controller-runtime's queue would feed
// under this name, or nil if there is no name.
func metricsFor(name string) *loop.Metrics {
	if name == "" {
		return nil
	}
	p, depths := stockProvider(), stockDepths()
	return &loop.Metrics{
		Adds:       p.NewAddsMetric(name),
		Retries:    p.NewRetriesMetric(name),
		Latency:    p.NewLatencyMetric(name),
		Duration:   p.NewWorkDurationMetric(name),
		Unfinished: p.NewUnfinishedWorkSecondsMetric(name),
		Longest:    p.NewLongestRunningProcessorSecondsMetric(name),
		Depth: func(priority string) loop.Gauge {
			if depths == nil {
				return p.NewDepthMetric(name)
			}
			return depths.WithLabelValues(name, name, priority)
		},
	}
}

// stockProvider returns controller-runtime's provider. Its type is internal, but a
// queue that is given no provider leaves that one in its options.
var stockProvider = sync.OnceValue(func() workqueue.MetricsProvider {
	var opts *priorityqueue.Opts[int]
	priorityqueue.New("", func(o *priorityqueue.Opts[int]) { opts = o }).ShutDown()
	return opts.MetricProvider
})

// stockDepths returns the vector behind workqueue_depth, or nil if the registry does
// not have it. The provider would look a priority's gauge up in it on every call.
//
// A registry gives a collector to whoever registers its twin, help text and all.
// The text is read from a gauge: Gather would run every collector that the user has.
var stockDepths = sync.OnceValue(func() *prometheus.GaugeVec {
	const probe = "wakeq-probe"
	gauge, ok := stockProvider().NewDepthMetric(probe).(prometheus.Metric)
	if !ok {
		return nil
	}
	var opts prometheus.GaugeOpts
	if _, err := fmt.Sscanf(gauge.Desc().String(), "Desc{fqName: %q, help: %q", &opts.Name, &opts.Help); err != nil {
		return nil
	}
	twin := prometheus.NewGaugeVec(opts, []string{"name", "controller", "priority"})
	var taken prometheus.AlreadyRegisteredError
	if err := metrics.Registry.Register(twin); err == nil {
		metrics.Registry.Unregister(twin)
	} else if errors.As(err, &taken) {
		if depths, ok := taken.ExistingCollector.(*prometheus.GaugeVec); ok {
			depths.DeleteLabelValues(probe, probe, "")
			return depths
		}
	}
	return nil
})
