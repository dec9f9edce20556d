package bench

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	clientgo "k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/wakeq/wakeq/ratelimit"
	"github.com/wakeq/wakeq/workqueue"
)

type workQueue[K comparable] = clientgo.TypedRateLimitingInterface[K]

// options turn metrics on. With a name and no provider they go to the global one,
// which importing controller-runtime has installed in client-go.
type options struct {
	name     string
	provider clientgo.MetricsProvider
}

type contender[K comparable] struct {
	name        string
	new         func(options) workQueue[K]
	setUpPerKey time.Duration // a first guess at what an AddAfter and a collection take
}

// The limiters' delays are long, so that no retry fires during a pass.
const retryBase, retryLimit = time.Hour, 1000 * time.Hour

func contenders[K comparable]() []contender[K] {
	theirs := func() clientgo.TypedRateLimiter[K] {
		return clientgo.NewTypedItemExponentialFailureRateLimiter[K](retryBase, retryLimit)
	}
	return []contender[K]{
		{"client-go", func(o options) workQueue[K] {
			return clientgo.NewTypedRateLimitingQueueWithConfig(theirs(),
				clientgo.TypedRateLimitingQueueConfig[K]{Name: o.name, MetricsProvider: o.provider})
		}, 1600},
		{"controller-runtime", func(o options) workQueue[K] {
			return &stoppable[K]{workQueue: priorityqueue.New(o.name, func(opts *priorityqueue.Opts[K]) {
				opts.RateLimiter, opts.MetricProvider = theirs(), o.provider
			})}
		}, 5000},
		{"wakeq", func(o options) workQueue[K] {
			return workqueue.NewTypedRateLimitingQueueWithConfig(ratelimit.Exponential[K](retryBase, retryLimit, 0),
				workqueue.TypedRateLimitingQueueConfig[K]{Name: o.name, MetricsProvider: o.provider})
		}, 800},
	}
}

// A stoppable can be shut down twice, which controller-runtime's queue cannot.
type stoppable[K comparable] struct {
	workQueue[K]
	once sync.Once
}

func (s *stoppable[K]) ShutDown() { s.once.Do(s.workQueue.ShutDown) }

// promProvider gives out real Prometheus metrics, with ten buckets as Kubernetes' own have.
type promProvider struct{}

func gauge() prometheus.Gauge     { return prometheus.NewGauge(prometheus.GaugeOpts{Name: "g"}) }
func counter() prometheus.Counter { return prometheus.NewCounter(prometheus.CounterOpts{Name: "c"}) }
func histogram() prometheus.Histogram {
	return prometheus.NewHistogram(prometheus.HistogramOpts{Name: "h", Buckets: prometheus.ExponentialBuckets(1e-8, 10, 10)})
}

func (promProvider) NewDepthMetric(string) clientgo.GaugeMetric            { return gauge() }
func (promProvider) NewAddsMetric(string) clientgo.CounterMetric           { return counter() }
func (promProvider) NewRetriesMetric(string) clientgo.CounterMetric        { return counter() }
func (promProvider) NewLatencyMetric(string) clientgo.HistogramMetric      { return histogram() }
func (promProvider) NewWorkDurationMetric(string) clientgo.HistogramMetric { return histogram() }
func (promProvider) NewUnfinishedWorkSecondsMetric(string) clientgo.SettableGaugeMetric {
	return gauge()
}
func (promProvider) NewLongestRunningProcessorSecondsMetric(string) clientgo.SettableGaugeMetric {
	return gauge()
}
