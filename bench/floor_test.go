package bench

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	clientgo "k8s.io/client-go/util/workqueue"
)

// A floorQueue does only what every queue must: it locks, reads the clock, asks the limiter and keeps
// the series. It has no set of keys and no timers, and serves one worker that never waits.
type floorQueue[K comparable] struct {
	workQueue[K] // the methods that the workloads do not call
	limiter      clientgo.TypedRateLimiter[K]
	series       *floorSeries // or nil

	mu          sync.Mutex
	epoch       time.Time
	ring        [2 * eventsAtOnce]floorEntry[K]
	first, next uint
	started     time.Duration
}

type floorEntry[K comparable] struct {
	key   K
	added time.Duration
}

type floorSeries struct {
	depth         clientgo.GaugeMetric
	adds, retries clientgo.CounterMetric
	waits, runs   clientgo.HistogramMetric
}

// nativeHistogram is like those of the global provider, which only a real queue can reach.
func nativeHistogram() prometheus.Histogram {
	return prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "h", Buckets: prometheus.ExponentialBuckets(10e-9, 10, 12),
		NativeHistogramBucketFactor: 1.1, NativeHistogramMaxBucketNumber: 100, NativeHistogramMinResetDuration: time.Hour,
	})
}

func floorContender[K comparable]() contender[K] {
	return contender[K]{name: "floor", new: func(o options) workQueue[K] {
		q := &floorQueue[K]{epoch: time.Now(), limiter: clientgo.NewTypedItemExponentialFailureRateLimiter[K](retryBase, retryLimit)}
		switch {
		case o.provider != nil:
			q.series = &floorSeries{gauge(), counter(), counter(), histogram(), histogram()}
		case o.name != "":
			q.series = &floorSeries{gauge(), counter(), counter(), nativeHistogram(), nativeHistogram()}
		}
		return q
	}}
}

func (q *floorQueue[K]) Add(key K) {
	q.mu.Lock()
	defer q.mu.Unlock()
	e := &q.ring[q.next%uint(len(q.ring))]
	e.key = key
	q.next++
	if q.series != nil {
		e.added = time.Since(q.epoch)
		q.series.adds.Inc()
		q.series.depth.Inc()
	}
}

func (q *floorQueue[K]) Get() (key K, shutdown bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	e := &q.ring[q.first%uint(len(q.ring))]
	q.first++
	if q.series != nil {
		q.started = time.Since(q.epoch)
		q.series.depth.Dec()
		q.series.waits.Observe((q.started - e.added).Seconds())
	}
	return e.key, false
}

func (q *floorQueue[K]) Done(K) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.series != nil {
		q.series.runs.Observe((time.Since(q.epoch) - q.started).Seconds())
	}
}

// AddAfter drops every deadline but that of trial.flush.
func (q *floorQueue[K]) AddAfter(key K, d time.Duration) {
	q.mu.Lock()
	deadline := time.Since(q.epoch) + d
	if q.series != nil {
		q.series.retries.Inc()
	}
	q.mu.Unlock()
	if deadline > 0 && d == time.Nanosecond {
		q.Add(key)
	}
}

func (q *floorQueue[K]) AddRateLimited(key K) { q.AddAfter(key, q.limiter.When(key)) }
func (q *floorQueue[K]) Forget(key K)         { q.limiter.Forget(key) }
func (q *floorQueue[K]) Len() int             { return int(q.next - q.first) }
func (q *floorQueue[K]) ShutDown()            {}
