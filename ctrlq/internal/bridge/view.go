package bridge

import (
	"fmt"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/wakeq/wakeq/ctrlq/internal/loop"
)

// Start starts q for the controller with this name, and returns the controller's view
// of it. It panics if q has been started before.
func Start[K comparable](q *loop.Queue[K], name string, limiter workqueue.TypedRateLimiter[K]) priorityqueue.PriorityQueue[K] {
	if !q.Start(limiter, metricsFor(name, q.FIFO())) {
		panic(fmt.Sprintf("ctrlq: controller %q was given an Adapter that is in use: call New once for each controller", name))
	}
	return &view[K]{Queue: q, source: q.Handlers(), workers: true}
}

// Changed returns a handler's view of q with the change made, or q if it is not from Start.
func Changed[K comparable](q workqueue.TypedRateLimitingInterface[K], change loop.Change[K]) workqueue.TypedRateLimitingInterface[K] {
	if v, ok := q.(*view[K]); ok {
		return &view[K]{Queue: v.Queue, source: change(v.source)}
	}
	return q
}

// A view is the queue as the controller, or one of its handlers, sees it.
type view[K comparable] struct {
	*loop.Queue[K]
	source  loop.Source[K]
	workers bool // the controller's workers use this view too
}

var _ priorityqueue.PriorityQueue[int] = (*view[int])(nil)

func (v *view[K]) Add(key K)                       { v.source.Enqueue(loop.Add{}, key) }
func (v *view[K]) AddAfter(key K, d time.Duration) { v.enqueue(loop.Add{After: d}, key) }
func (v *view[K]) AddRateLimited(key K)            { v.enqueue(loop.Add{RateLimited: true}, key) }

func (v *view[K]) AddWithOpts(o priorityqueue.AddOpts, keys ...K) {
	add := loop.Add{After: o.After, RateLimited: o.RateLimited}
	if o.Priority != nil {
		add.Priority, add.HasPriority = *o.Priority, true
	}
	v.enqueue(add, keys...)
}

func (v *view[K]) enqueue(add loop.Add, keys ...K) {
	if v.workers {
		v.Enqueue(add, keys...)
	} else {
		v.source.Enqueue(add, keys...)
	}
}

func (v *view[K]) Forget(key K) {
	if v.workers {
		v.Queue.Forget(key)
	} else {
		v.source.Forget(key)
	}
}
