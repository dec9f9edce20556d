//nolint:staticcheck // client-go has deprecated these names too
package workqueue

import (
	"time"

	upstream "k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
)

// Interface has keys of any type.
//
// Deprecated: Use [TypedInterface].
type Interface = upstream.Interface

// Type has keys of any type.
//
// Deprecated: Use [Typed].
type Type = upstream.Type

// QueueConfig has keys of any type.
//
// Deprecated: Use [TypedQueueConfig].
type QueueConfig = upstream.QueueConfig

// DelayingInterface has keys of any type.
//
// Deprecated: Use [TypedDelayingInterface].
type DelayingInterface = upstream.DelayingInterface

// DelayingQueueConfig has keys of any type.
//
// Deprecated: Use [TypedDelayingQueueConfig].
type DelayingQueueConfig = upstream.DelayingQueueConfig

// RateLimitingInterface has keys of any type.
//
// Deprecated: Use [TypedRateLimitingInterface].
type RateLimitingInterface = upstream.RateLimitingInterface

// RateLimitingQueueConfig has keys of any type.
//
// Deprecated: Use [TypedRateLimitingQueueConfig].
type RateLimitingQueueConfig = upstream.RateLimitingQueueConfig

// RateLimiter has keys of any type.
//
// Deprecated: Use [TypedRateLimiter].
type RateLimiter = upstream.RateLimiter

// BucketRateLimiter has keys of any type.
//
// Deprecated: Use [TypedBucketRateLimiter].
type BucketRateLimiter = upstream.BucketRateLimiter

// ItemExponentialFailureRateLimiter has keys of any type.
//
// Deprecated: Use [TypedItemExponentialFailureRateLimiter].
type ItemExponentialFailureRateLimiter = upstream.ItemExponentialFailureRateLimiter

// ItemFastSlowRateLimiter has keys of any type.
//
// Deprecated: Use [TypedItemFastSlowRateLimiter].
type ItemFastSlowRateLimiter = upstream.ItemFastSlowRateLimiter

// MaxOfRateLimiter has keys of any type.
//
// Deprecated: Use [TypedMaxOfRateLimiter].
type MaxOfRateLimiter = upstream.MaxOfRateLimiter

// WithMaxWaitRateLimiter has keys of any type.
//
// Deprecated: Use [TypedWithMaxWaitRateLimiter].
type WithMaxWaitRateLimiter = upstream.WithMaxWaitRateLimiter

// New returns client-go's queue without timers.
//
// Deprecated: Use [NewTyped].
func New() *Type {
	return NewTyped[any]()
}

// NewNamed returns client-go's queue without timers.
//
// Deprecated: Use [NewTypedWithConfig].
func NewNamed(name string) *Type {
	return NewTypedWithConfig(QueueConfig{Name: name})
}

// NewWithConfig returns client-go's queue without timers.
//
// Deprecated: Use [NewTypedWithConfig].
func NewWithConfig(config QueueConfig) *Type {
	return NewTypedWithConfig(config)
}

// TypedNewDelayingQueue returns a wakeq queue.
//
// Deprecated: Use [NewTypedDelayingQueue].
func TypedNewDelayingQueue[T comparable]() TypedDelayingInterface[T] {
	return NewTypedDelayingQueue[T]()
}

// NewDelayingQueue returns a wakeq queue.
//
// Deprecated: Use [NewTypedDelayingQueue].
func NewDelayingQueue() DelayingInterface {
	return NewTypedDelayingQueue[any]()
}

// NewNamedDelayingQueue returns a wakeq queue.
//
// Deprecated: Use [NewTypedDelayingQueueWithConfig].
func NewNamedDelayingQueue(name string) DelayingInterface {
	return NewTypedDelayingQueueWithConfig(DelayingQueueConfig{Name: name})
}

// NewDelayingQueueWithConfig returns a wakeq queue, unless config has a Queue.
//
// Deprecated: Use [NewTypedDelayingQueueWithConfig].
func NewDelayingQueueWithConfig(config DelayingQueueConfig) DelayingInterface {
	return NewTypedDelayingQueueWithConfig(config)
}

// NewDelayingQueueWithCustomClock returns a wakeq queue.
//
// Deprecated: Use [NewTypedDelayingQueueWithConfig].
func NewDelayingQueueWithCustomClock(clock clock.WithTicker, name string) DelayingInterface {
	return NewTypedDelayingQueueWithConfig(DelayingQueueConfig{Name: name, Clock: clock})
}

// NewDelayingQueueWithCustomQueue returns q with wakeq's timers.
//
// Deprecated: Use [NewTypedDelayingQueueWithConfig].
func NewDelayingQueueWithCustomQueue(q Interface, name string) DelayingInterface {
	return NewTypedDelayingQueueWithConfig(DelayingQueueConfig{Name: name, Queue: q})
}

// NewRateLimitingQueue returns a wakeq queue.
//
// Deprecated: Use [NewTypedRateLimitingQueue].
func NewRateLimitingQueue(rateLimiter RateLimiter) RateLimitingInterface {
	return NewTypedRateLimitingQueue[any](rateLimiter)
}

// NewNamedRateLimitingQueue returns a wakeq queue.
//
// Deprecated: Use [NewTypedRateLimitingQueueWithConfig].
func NewNamedRateLimitingQueue(rateLimiter RateLimiter, name string) RateLimitingInterface {
	return NewTypedRateLimitingQueueWithConfig(rateLimiter, RateLimitingQueueConfig{Name: name})
}

// NewRateLimitingQueueWithConfig returns a wakeq queue, unless config has a DelayingQueue.
//
// Deprecated: Use [NewTypedRateLimitingQueueWithConfig].
func NewRateLimitingQueueWithConfig(rateLimiter RateLimiter, config RateLimitingQueueConfig) RateLimitingInterface {
	return NewTypedRateLimitingQueueWithConfig(rateLimiter, config)
}

// NewRateLimitingQueueWithDelayingInterface returns client-go's rate-limiting queue around di.
//
// Deprecated: Use [NewTypedRateLimitingQueueWithConfig].
func NewRateLimitingQueueWithDelayingInterface(di DelayingInterface, rateLimiter RateLimiter) RateLimitingInterface {
	return NewTypedRateLimitingQueueWithConfig(rateLimiter, RateLimitingQueueConfig{DelayingQueue: di})
}

// DefaultControllerRateLimiter returns a limiter for keys of any type.
//
// Deprecated: Use [DefaultTypedControllerRateLimiter].
func DefaultControllerRateLimiter() RateLimiter {
	return DefaultTypedControllerRateLimiter[any]()
}

// DefaultItemBasedRateLimiter returns a limiter for keys of any type.
//
// Deprecated: Use [DefaultTypedItemBasedRateLimiter].
func DefaultItemBasedRateLimiter() RateLimiter {
	return DefaultTypedItemBasedRateLimiter[any]()
}

// NewItemExponentialFailureRateLimiter returns a limiter for keys of any type.
//
// Deprecated: Use [NewTypedItemExponentialFailureRateLimiter].
func NewItemExponentialFailureRateLimiter(baseDelay, maxDelay time.Duration) RateLimiter {
	return NewTypedItemExponentialFailureRateLimiter[any](baseDelay, maxDelay)
}

// NewItemFastSlowRateLimiter returns a limiter for keys of any type.
//
// Deprecated: Use [NewTypedItemFastSlowRateLimiter].
func NewItemFastSlowRateLimiter(fastDelay, slowDelay time.Duration, maxFastAttempts int) RateLimiter {
	return NewTypedItemFastSlowRateLimiter[any](fastDelay, slowDelay, maxFastAttempts)
}

// NewMaxOfRateLimiter returns a limiter for keys of any type.
//
// Deprecated: Use [NewTypedMaxOfRateLimiter].
func NewMaxOfRateLimiter(limiters ...TypedRateLimiter[any]) RateLimiter {
	return NewTypedMaxOfRateLimiter[any](limiters...)
}

// NewWithMaxWaitRateLimiter returns a limiter for keys of any type.
//
// Deprecated: Use [NewTypedWithMaxWaitRateLimiter].
func NewWithMaxWaitRateLimiter(limiter RateLimiter, maxDelay time.Duration) RateLimiter {
	return NewTypedWithMaxWaitRateLimiter[any](limiter, maxDelay)
}
