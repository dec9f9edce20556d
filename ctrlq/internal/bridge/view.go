package bridge

import (
	"time"

	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/wakeq/wakeq/ctrlq/internal/loop"
)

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

func (v *view[K]) AddWithOpts(o priorityqueue.AddOpts, keys ...K) { v.enqueue(addOf(o), keys...) }

// AddFor implements Noting.
func (v *view[K]) AddFor(o priorityqueue.AddOpts, key K, why loop.Why) {
	v.source.EnqueueFor(addOf(o), key, &why)
}

func addOf(o priorityqueue.AddOpts) loop.Add {
	add := loop.Add{After: o.After, RateLimited: o.RateLimited}
	if o.Priority != nil {
		add.Priority, add.HasPriority = *o.Priority, true
	}
	return add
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
