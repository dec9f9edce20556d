package stock

import (
	"errors"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// Provider returns controller-runtime's provider, or nil. Its type is internal, but a
// queue that is given no provider leaves that one in its options.
var Provider = sync.OnceValue(func() workqueue.MetricsProvider {
	var opts *priorityqueue.Opts[int]
	priorityqueue.New("", func(o *priorityqueue.Opts[int]) { opts = o }).ShutDown()
	if opts.MetricProvider == nil {
		warn(changed("the priority queue does not show its metrics"), "Controllers on wakeq have no workqueue series")
	}
	return opts.MetricProvider
})

// registry is where controller-runtime registered its series when it was
// initialised. A program may put another in metrics.Registry later.
var registry = metrics.Registry

// Depths returns the vector behind workqueue_depth, or nil if the registry does
// not have it. The provider would look a priority's gauge up in it on every call.
var Depths = sync.OnceValue(func() *prometheus.GaugeVec {
	depths := findDepths(registry)
	if depths == nil {
		warn(changed("workqueue_depth is not registered as it was"), "Controllers on wakeq report their depth without its priority")
	}
	return depths
})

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
