package workqueue

import (
	"context"
	"time"

	upstream "k8s.io/client-go/util/workqueue"

	"github.com/wakeq/wakeq/queue"
)

// A relay gives timers to a queue of the user's own. They are kept in a wakeq queue, where a
// retry and a deadline are apart, and a goroutine adds each key that comes due to the user's.
type relay[T comparable] struct {
	TypedInterface[T]
	timers     *queue.Queue[T]
	countRetry func()
}

func newRelay[T comparable](config TypedDelayingQueueConfig[T]) *relay[T] {
	r := &relay[T]{TypedInterface: config.Queue, timers: newQueue("", nil, queue.Config[T]{Clock: config.Clock}), countRetry: func() {}}
	if config.Name != "" {
		counter := newRetryCounter(config.Name, config.MetricsProvider)
		r.countRetry = func() { counter.AddAfter(0, 0) }
	}
	go r.forward()
	return r
}

// lookEvery is how soon a relay notices that the user's queue has been shut down behind its back.
const lookEvery = 10 * time.Second

func (r *relay[T]) forward() {
	defer r.timers.ShutDown()
	for !r.ShuttingDown() && !r.timers.ShuttingDown() {
		ctx, cancel := context.WithTimeout(context.Background(), lookEvery)
		for w, err := r.timers.Next(ctx); err == nil; w, err = r.timers.Next(ctx) {
			r.Add(w.Key)
			r.timers.Done(w.Key)
		}
		cancel()
	}
}

func (r *relay[T]) AddAfter(key T, d time.Duration) { r.delay(key, d, r.timers.AddAfter) }

// delay sets a timer with arm. With no delay the key is in the user's queue when the call returns.
func (r *relay[T]) delay(key T, d time.Duration, arm func(T, time.Duration)) {
	if r.ShuttingDown() {
		return
	}
	r.countRetry()
	if d > 0 {
		arm(key, d)
	} else {
		r.Add(key)
	}
}

func (r *relay[T]) ShutDown() {
	r.TypedInterface.ShutDown()
	r.timers.ShutDown()
}

func (r *relay[T]) ShutDownWithDrain() {
	r.timers.ShutDown()
	r.TypedInterface.ShutDownWithDrain()
}

// delaying returns the relay, which like client-go's queue is Pausable only if the user's is.
func (r *relay[T]) delaying() TypedDelayingInterface[T] {
	if p, ok := r.TypedInterface.(Pausable); ok {
		return struct {
			*relay[T]
			Pausable
		}{r, p}
	}
	return r
}

// A relayed queue is a relay, in any of its forms.
type relayed[T comparable] interface {
	Limited(TypedRateLimiter[T]) TypedRateLimitingInterface[T]
}

var _ relayed[int] = (*relay[int])(nil)

// A limitedRelay is a relay with retries.
type limitedRelay[T comparable] struct {
	*relay[T]
	limiter TypedRateLimiter[T]
}

// Limited is delaying with retries. A nil limiter is the default that the package's other queues have.
func (r *relay[T]) Limited(limiter TypedRateLimiter[T]) TypedRateLimitingInterface[T] {
	if limiter == nil {
		limiter = NewTypedItemExponentialFailureRateLimiter[T](5*time.Millisecond, 1000*time.Second)
	}
	q := limitedRelay[T]{r, limiter}
	if p, ok := r.TypedInterface.(Pausable); ok {
		return struct {
			limitedRelay[T]
			Pausable
		}{q, p}
	}
	return q
}

func (r limitedRelay[T]) AddRateLimited(key T) {
	r.delay(key, r.limiter.When(key), func(key T, d time.Duration) { r.timers.Trigger("retry").After(key, d, queue.Earliest) })
}

func (r limitedRelay[T]) Forget(key T)          { r.limiter.Forget(key) }
func (r limitedRelay[T]) NumRequeues(key T) int { return r.limiter.NumRequeues(key) }

// newRetryCounter returns a client-go queue whose AddAfter does nothing but count in the series of retries.
// It counts for as long as the queue inside it is not shutting down, which is for ever. So its goroutine can go at once.
func newRetryCounter(name string, provider MetricsProvider) TypedDelayingInterface[token] {
	q := upstream.NewTypedDelayingQueueWithConfig(TypedDelayingQueueConfig[token]{Name: name, MetricsProvider: provider, Queue: void{}})
	q.ShutDown()
	return q
}
