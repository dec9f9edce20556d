package bridge

import (
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/wakeq/wakeq/ctrlq/internal/forecast"
)

// An auditedQueue passes every call on to a stock queue, and tells a forecast of the adds. It is a
// priority queue even if that is none, as the controller would make one of it for its handlers.
type auditedQueue[K comparable] struct {
	workqueue.TypedRateLimitingInterface[K]
	forecast *forecast.Forecast[K]
	handler  string // the name of the timer that the kit would give its delayed adds
}

var _ priorityqueue.PriorityQueue[int] = (*auditedQueue[int])(nil)

func (q *auditedQueue[K]) Add(key K) { q.AddWithOpts(priorityqueue.AddOpts{}, key) }

func (q *auditedQueue[K]) AddAfter(key K, d time.Duration) {
	q.forecast.Add(key, q.handler, forecast.Add{After: d})
	q.TypedRateLimitingInterface.AddAfter(key, d)
}

func (q *auditedQueue[K]) AddRateLimited(key K) {
	q.AddWithOpts(priorityqueue.AddOpts{RateLimited: true}, key)
}

func (q *auditedQueue[K]) AddWithOpts(o priorityqueue.AddOpts, keys ...K) {
	for _, key := range keys {
		q.forecast.Add(key, q.handler, forecast.Add{After: o.After, RateLimited: o.RateLimited})
	}
	inner := q.TypedRateLimitingInterface
	if pq, ok := inner.(priorityqueue.PriorityQueue[K]); ok {
		pq.AddWithOpts(o, keys...)
		return
	}
	for _, key := range keys {
		switch {
		case o.RateLimited:
			inner.AddRateLimited(key)
		case o.After > 0:
			inner.AddAfter(key, o.After)
		default:
			inner.Add(key)
		}
	}
}

func (q *auditedQueue[K]) GetWithPriority() (key K, priority int, shutdown bool) {
	if pq, ok := q.TypedRateLimitingInterface.(priorityqueue.PriorityQueue[K]); ok {
		return pq.GetWithPriority()
	}
	key, shutdown = q.Get()
	return key, 0, shutdown
}

func (q *auditedQueue[K]) ShutDown() {
	q.forecast.ShutDown()
	q.TypedRateLimitingInterface.ShutDown()
}

// An auditedLimiter tells a forecast the delay of each retry, which no call on the queue shows.
type auditedLimiter[K comparable] struct {
	workqueue.TypedRateLimiter[K]
	forecast *forecast.Forecast[K]
}

func (l auditedLimiter[K]) When(key K) time.Duration {
	failures := l.NumRequeues(key)
	d := l.TypedRateLimiter.When(key)
	l.forecast.Counted(key, failures, d)
	return d
}
