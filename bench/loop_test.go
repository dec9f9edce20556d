package bench

import (
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// BenchmarkLoop makes the calls of controller-runtime's handlers and loop, with metrics
// on: an initial list, of which every reconcile returns a RequeueAfter.
func BenchmarkLoop(b *testing.B) {
	type request = reconcile.Request
	queues := controllerQueues()
	low := handler.LowPriority
	list := func(t *trial[request], q priorityqueue.PriorityQueue[request]) {
		for _, k := range t.keys {
			q.AddWithOpts(priorityqueue.AddOpts{Priority: &low}, k)
		}
		t.wantLen(q, len(t.keys))
	}
	run(b, "LoopList", requestKey, queues, func(t *trial[request]) {
		q := t.new(options{}).(priorityqueue.PriorityQueue[request])
		defer q.ShutDown()
		t.timed(func() { list(t, q) })
	})
	for _, workers := range []int{1, 1000} {
		run(b, "Loop"+strconv.Itoa(workers), requestKey, queues, func(t *trial[request]) {
			q := t.new(options{}).(priorityqueue.PriorityQueue[request])
			list(t, q)
			var working sync.WaitGroup
			var left atomic.Int64
			left.Store(int64(len(t.keys)))
			served := make(chan struct{})
			t.timed(func() {
				for range workers {
					working.Go(func() {
						for k, _, shutdown := q.GetWithPriority(); !shutdown; k, _, shutdown = q.GetWithPriority() {
							q.Forget(k)
							q.AddWithOpts(priorityqueue.AddOpts{After: time.Hour, Priority: &low}, k)
							q.Done(k)
							if left.Add(-1) == 0 {
								close(served)
							}
						}
					})
				}
				<-served
				t.wantLen(q, 0)
			})
			q.ShutDown()
			working.Wait()
		})
	}
}
