package workqueue

import (
	"math"

	upstream "k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"

	"github.com/wakeq/wakeq/internal/hook"
	"github.com/wakeq/wakeq/internal/roster"
	"github.com/wakeq/wakeq/queue"
)

var _ = newQueue[int] // lets importers inline: see package machine

// TypedDelayingInterface is a queue with AddAfter.
type TypedDelayingInterface[T comparable] = upstream.TypedDelayingInterface[T]

// TypedDelayingQueueConfig sets up a [TypedDelayingInterface].
type TypedDelayingQueueConfig[T comparable] = upstream.TypedDelayingQueueConfig[T]

// TypedRateLimitingInterface is a queue with AddAfter and AddRateLimited.
type TypedRateLimitingInterface[T comparable] = upstream.TypedRateLimitingInterface[T]

// TypedRateLimitingQueueConfig sets up a [TypedRateLimitingInterface].
type TypedRateLimitingQueueConfig[T comparable] = upstream.TypedRateLimitingQueueConfig[T]

// NewTypedDelayingQueue returns a wakeq queue with no metrics.
func NewTypedDelayingQueue[T comparable]() TypedDelayingInterface[T] {
	return queue.New(queue.Config[T]{})
}

// NewTypedDelayingQueueWithConfig returns a wakeq queue. If config has a Queue, the result is
// that queue with wakeq's timers, and one goroutine adds the keys that come due to it.
func NewTypedDelayingQueueWithConfig[T comparable](config TypedDelayingQueueConfig[T]) TypedDelayingInterface[T] {
	if config.Queue != nil {
		return newRelay(config).delaying()
	}
	return newQueue(config.Name, config.MetricsProvider, queue.Config[T]{Clock: config.Clock})
}

// NewTypedRateLimitingQueue returns a wakeq queue with no metrics.
func NewTypedRateLimitingQueue[T comparable](rateLimiter TypedRateLimiter[T]) TypedRateLimitingInterface[T] {
	return queue.New(queue.Config[T]{Limiter: rateLimiter})
}

// NewTypedRateLimitingQueueWithConfig returns a wakeq queue. If config has a DelayingQueue
// from this package, the result is that queue, with the failure counts of rateLimiter. Any other
// DelayingQueue has timers of its own, so it gets each retry as an AddAfter, as on client-go.
func NewTypedRateLimitingQueueWithConfig[T comparable](rateLimiter TypedRateLimiter[T], config TypedRateLimitingQueueConfig[T]) TypedRateLimitingInterface[T] {
	if r, ok := config.DelayingQueue.(relayed[T]); ok {
		return r.Limited(rateLimiter)
	}
	switch inner, native := Native(config.DelayingQueue); {
	case config.DelayingQueue == nil:
		return newQueue(config.Name, config.MetricsProvider, queue.Config[T]{Limiter: rateLimiter, Clock: config.Clock})
	case !native:
		return upstream.NewTypedRateLimitingQueueWithConfig(rateLimiter, config)
	case rateLimiter == nil || hook.Of[T](inner).AdoptLimiter(rateLimiter):
		return inner
	default:
		return hook.Of[T](inner).WithLimiter(rateLimiter).(*queue.Queue[T])
	}
}

// Native returns the wakeq queue that q is, with its triggers, Remove and Explain.
// It reports false for any other: one without timers, one around a queue
// given in its config, or a wrapper.
func Native[K comparable](q TypedInterface[K]) (*queue.Queue[K], bool) {
	native, ok := q.(*queue.Queue[K])
	return native, ok
}

// NewNative is [queue.New] for a queue that reports the workqueue_* series to the
// global provider, unless name is empty. Its retries are each AddAfter and
// AddRateLimited, and each retry that Finish arms.
func NewNative[K comparable](name string, config queue.Config[K]) *queue.Queue[K] {
	return newQueue(name, nil, config)
}

func newQueue[K comparable](name string, provider MetricsProvider, config queue.Config[K]) *queue.Queue[K] {
	tells := config.Clock
	switch tells.(type) {
	case nil, clock.RealClock, *clock.RealClock:
		// The queue reads real time faster by itself, and can reuse its timer.
		tells, config.Clock = clock.RealClock{}, nil
	default:
		// Tests wait for a fake clock's HasWaiters, which client-go's queues make true from the start.
		tells.After(math.MaxInt64)
	}
	q := queue.New(config)
	switch {
	case name == "":
	case provider != nil:
		hook.Of[K](q).Report(newDirect(name, provider))
	default:
		if sink := globalSink(name, tells); sink != nil {
			hook.Of[K](q).Report(sink)
		}
	}
	if name != "" {
		roster.Announce(name, q)
	}
	return q
}
