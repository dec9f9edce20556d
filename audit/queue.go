package audit

import (
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/wakeq/wakeq/internal/shadow"
)

// A watched queue passes every call on to a stock queue unchanged, and tells a Tracker of it.
// The Tracker hears of AddRateLimited from the limiter, which knows the delay.
type watched[K comparable] struct {
	workqueue.TypedRateLimitingInterface[K]
	tracker *shadow.Tracker[K]
}

// pausable is client-go's Pausable, which it has had since v0.38.
type pausable interface {
	Pause()
	Resume()
}

// watch returns a watched queue, which can be paused only if stock can.
func watch[K comparable](stock workqueue.TypedRateLimitingInterface[K], t *shadow.Tracker[K]) workqueue.TypedRateLimitingInterface[K] {
	q := &watched[K]{stock, t}
	if p, ok := stock.(pausable); ok {
		return &struct {
			*watched[K]
			pausable
		}{q, p}
	}
	return q
}

// Add implements workqueue.TypedInterface.
func (q *watched[K]) Add(key K) {
	q.tracker.Add(key)
	q.TypedRateLimitingInterface.Add(key)
}

// AddAfter implements workqueue.TypedDelayingInterface.
func (q *watched[K]) AddAfter(key K, d time.Duration) {
	q.tracker.AddAfter(key, d)
	q.TypedRateLimitingInterface.AddAfter(key, d)
}

// Forget implements workqueue.TypedRateLimitingInterface.
func (q *watched[K]) Forget(key K) {
	q.tracker.Forget(key)
	q.TypedRateLimitingInterface.Forget(key)
}

// Get implements workqueue.TypedInterface.
func (q *watched[K]) Get() (key K, shutdown bool) {
	if key, shutdown = q.TypedRateLimitingInterface.Get(); !shutdown {
		q.tracker.Started(key)
	}
	return key, shutdown
}

// Done implements workqueue.TypedInterface.
func (q *watched[K]) Done(key K) {
	q.tracker.Done(key)
	q.TypedRateLimitingInterface.Done(key)
}

// ShutDown implements workqueue.TypedInterface.
func (q *watched[K]) ShutDown() {
	q.tracker.ShutDown()
	q.TypedRateLimitingInterface.ShutDown()
}

// ShutDownWithDrain implements workqueue.TypedInterface.
func (q *watched[K]) ShutDownWithDrain() {
	q.tracker.ShutDown()
	q.TypedRateLimitingInterface.ShutDownWithDrain()
}
