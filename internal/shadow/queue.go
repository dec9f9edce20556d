package shadow

import (
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/workqueue"
)

// A Limiter passes on every call, and tells a Tracker the delay of each retry, which no
// call on the queue shows.
type Limiter[K comparable] struct {
	workqueue.TypedRateLimiter[K]
	// Tracker is set once the queue has been made, and its kind is known.
	Tracker atomic.Pointer[Tracker[K]]
}

// When implements workqueue.TypedRateLimiter.
func (l *Limiter[K]) When(key K) time.Duration {
	d := l.TypedRateLimiter.When(key)
	if t := l.Tracker.Load(); t != nil {
		t.Retry(key, d)
	}
	return d
}

// A Queue passes every call on to a stock queue unchanged, and tells a Tracker of it.
type Queue[K comparable] struct {
	workqueue.TypedRateLimitingInterface[K]
	Tracker *Tracker[K]
}

// pausable is client-go's Pausable, which it has had since v0.38.
type pausable interface {
	Pause()
	Resume()
}

// Watch returns a [Queue], which can be paused only if stock can.
func Watch[K comparable](stock workqueue.TypedRateLimitingInterface[K], t *Tracker[K]) workqueue.TypedRateLimitingInterface[K] {
	q := &Queue[K]{stock, t}
	if p, ok := stock.(pausable); ok {
		return &struct {
			*Queue[K]
			pausable
		}{q, p}
	}
	return q
}

// Add implements workqueue.TypedInterface.
func (q *Queue[K]) Add(key K) {
	q.Tracker.Add(key)
	q.TypedRateLimitingInterface.Add(key)
}

// AddAfter implements workqueue.TypedDelayingInterface.
func (q *Queue[K]) AddAfter(key K, d time.Duration) {
	q.Tracker.AddAfter(key, d)
	q.TypedRateLimitingInterface.AddAfter(key, d)
}

// AddRateLimited implements workqueue.TypedRateLimitingInterface.
func (q *Queue[K]) AddRateLimited(key K) {
	q.Tracker.RateLimited(key)
	q.TypedRateLimitingInterface.AddRateLimited(key)
}

// Forget implements workqueue.TypedRateLimitingInterface.
func (q *Queue[K]) Forget(key K) {
	q.Tracker.Forget(key)
	q.TypedRateLimitingInterface.Forget(key)
}

// Get implements workqueue.TypedInterface.
func (q *Queue[K]) Get() (key K, shutdown bool) {
	if key, shutdown = q.TypedRateLimitingInterface.Get(); !shutdown {
		q.Tracker.Started(key)
	}
	return key, shutdown
}

// Done implements workqueue.TypedInterface.
func (q *Queue[K]) Done(key K) {
	q.Tracker.Done(key)
	q.TypedRateLimitingInterface.Done(key)
}

// ShutDown implements workqueue.TypedInterface.
func (q *Queue[K]) ShutDown() {
	q.Tracker.ShutDown()
	q.TypedRateLimitingInterface.ShutDown()
}

// ShutDownWithDrain implements workqueue.TypedInterface.
func (q *Queue[K]) ShutDownWithDrain() {
	q.Tracker.ShutDown()
	q.TypedRateLimitingInterface.ShutDownWithDrain()
}
