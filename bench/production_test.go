package bench

import (
	"slices"
	"testing"
	"time"

	clientgo "k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq"
	"github.com/wakeq/wakeq/workqueue"
)

const (
	eventsAtOnce = 16
	leastRuns    = 320_000 // of a pass, however few the keys
)

// A step is an event, and what the run that it causes ends with.
type step[K comparable] struct {
	key      K
	deadline time.Duration // from the start, or 0 for a failure
}

// A worker is the calls of one ecosystem's handlers and loop.
type worker[K comparable] struct {
	workQueue[K]
	replaces  bool // a later deadline takes the pending one's place
	freshKeys bool
	event     func(K)
	serve     func(after time.Duration) K // one run, which fails if after is 0
}

func clientGoWorker[K comparable](q workQueue[K]) worker[K] {
	return worker[K]{q, false, false, q.Add, func(after time.Duration) K {
		k, _ := q.Get()
		if after > 0 {
			q.Forget(k)
			q.AddAfter(k, after)
		} else {
			q.AddRateLimited(k)
		}
		q.Done(k)
		return k
	}}
}

func controllerWorker[K comparable](wq workQueue[K]) worker[K] {
	q, priority := wq.(priorityqueue.PriorityQueue[K]), 0
	return worker[K]{q, true, false, func(k K) { q.AddWithOpts(priorityqueue.AddOpts{}, k) }, func(after time.Duration) K {
		k, _, _ := q.GetWithPriority()
		if after > 0 {
			q.Forget(k)
		}
		q.AddWithOpts(priorityqueue.AddOpts{After: after, RateLimited: after == 0, Priority: &priority}, k)
		q.Done(k)
		return k
	}}
}

// script returns a run for each key that gives it a deadline, and then the steps to time.
// One run in ten fails, and nine new deadlines in ten are later than the pending one.
func (t *trial[K]) script(replaces bool) (setUp, steps []step[K]) {
	within := func(d time.Duration) time.Duration { return time.Second + time.Duration(t.rand.Int64N(int64(d))) }
	pending := make([]time.Duration, len(t.keys))
	steps = make([]step[K], 0, max(len(t.keys), leastRuns)+eventsAtOnce)
	for i, k := range t.keys {
		pending[i] = 20*time.Minute + within(30*time.Minute)
		setUp = append(setUp, step[K]{k, pending[i]})
	}
	for len(steps) < max(len(t.keys), leastRuns) {
		var chosen []int
		for len(chosen) < min(eventsAtOnce, len(t.keys)) {
			if i := t.rand.IntN(len(t.keys)); !slices.Contains(chosen, i) {
				chosen = append(chosen, i)
			}
		}
		for _, i := range chosen {
			s := step[K]{key: t.keys[i]}
			switch percent := t.rand.IntN(100); {
			case percent < 10:
			case percent < 19:
				s.deadline = pending[i] - within(10*time.Second)
			default:
				s.deadline = pending[i] + within(10*time.Minute)
			}
			if s.deadline > 0 && (replaces || s.deadline < pending[i]) {
				pending[i] = s.deadline
			}
			steps = append(steps, s)
		}
	}
	return setUp, steps
}

// production is a controller at work, and counts the processor time of the whole process.
func production[K comparable](t *trial[K], w worker[K]) {
	defer w.ShutDown()
	setUp, steps := t.script(w.replaces)
	for i := 0; w.freshKeys && i < len(steps); i++ {
		steps[i].key = fresh(steps[i].key)
	}
	start := time.Now()
	play := func(steps []step[K]) {
		for events := range slices.Chunk(steps, min(eventsAtOnce, len(t.keys))) {
			elapsed := time.Since(start)
			for _, s := range events {
				w.event(s.key)
			}
			for _, s := range events {
				w.serve(max(s.deadline-elapsed, 0))
			}
		}
		t.flush(w)
	}
	play(setUp)
	t.ops += len(steps) - len(t.keys)
	t.onProcessor(func() { play(steps) })
}

// named are the queues that report to the global provider, all with client-go's limiter.
func named[K comparable]() []contender[K] {
	limiter := func() clientgo.TypedRateLimiter[K] {
		return clientgo.NewTypedItemExponentialFailureRateLimiter[K](retryBase, retryLimit)
	}
	config := clientgo.TypedRateLimitingQueueConfig[K]{Name: "bench"}
	return []contender[K]{
		{name: "client-go", new: func(options) workQueue[K] { return clientgo.NewTypedRateLimitingQueueWithConfig(limiter(), config) }},
		{name: "wakeq", new: func(options) workQueue[K] { return workqueue.NewTypedRateLimitingQueueWithConfig(limiter(), config) }},
	}
}

// controllerQueues are controller-runtime's and ctrlq's, with metrics.
func controllerQueues() []contender[reconcile.Request] {
	type request = reconcile.Request
	limiter := func() clientgo.TypedRateLimiter[request] {
		return clientgo.NewTypedItemExponentialFailureRateLimiter[request](retryBase, retryLimit)
	}
	return []contender[request]{
		{name: "controller-runtime", new: func(options) workQueue[request] {
			return priorityqueue.New("bench", func(opts *priorityqueue.Opts[request]) { opts.RateLimiter = limiter() })
		}},
		{name: "wakeq", new: func(options) workQueue[request] { return ctrlq.NewQueue("bench", limiter()) }},
	}
}

// BenchmarkProduction is the workload that the headline figures are of.
func BenchmarkProduction(b *testing.B) {
	run(b, "Production", stringKey, append(named[string](), floorContender[string]()), func(t *trial[string]) {
		production(t, clientGoWorker(t.new(options{name: "bench"})))
	})
	run(b, "ProductionFresh", stringKey, named[string](), func(t *trial[string]) {
		w := clientGoWorker(t.new(options{name: "bench"}))
		w.freshKeys = true
		production(t, w)
	})
	run(b, "ProductionLoop", requestKey, controllerQueues(), func(t *trial[reconcile.Request]) {
		production(t, controllerWorker(t.new(options{})))
	})
}
