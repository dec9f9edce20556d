package bridge

import (
	"errors"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/wakeq/wakeq/ctrlq/internal/loop"
)

// metricsFor returns the very series that controller-runtime's queue would feed
// under this name, or nil if there is no name. With fifo they are those of client-go's
// queue, whose depth has no priority.
func metricsFor(name string, fifo bool) *loop.Metrics {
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
			if fifo || depths == nil {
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

// stockRegistry is where controller-runtime registered its series when it was
// initialised. A program may put another in metrics.Registry later.
var stockRegistry = metrics.Registry

// stockDepths returns the vector behind workqueue_depth, or nil if the registry does
// not have it. The provider would look a priority's gauge up in it on every call.
var stockDepths = sync.OnceValue(func() *prometheus.GaugeVec { return findDepths(stockRegistry) })

// findDepths leaves r as it is: a registry refuses a description that it has already,
// and its error carries the collector that has it.
func findDepths(r prometheus.Registerer) (depths *prometheus.GaugeVec) {
	registered, ok := r.(prometheus.Collector)
	if !ok {
		return nil
	}
	all := make(chan *prometheus.Desc)
	go func() {
		defer close(all)
		registered.Describe(all)
	}()
	var found *prometheus.Desc
	for d := range all {
		if s := d.String(); strings.Contains(s, `fqName: "workqueue_depth"`) && strings.Contains(s, "{name,controller,priority}") {
			found = d
		}
	}
	var taken prometheus.AlreadyRegisteredError
	if found != nil && errors.As(r.Register(description{found}), &taken) {
		depths, _ = taken.ExistingCollector.(*prometheus.GaugeVec)
	}
	return depths
}

// A description is a collector that has no metric.
type description struct{ *prometheus.Desc }

func (d description) Describe(ch chan<- *prometheus.Desc) { ch <- d.Desc }
func (description) Collect(chan<- prometheus.Metric)      {}
