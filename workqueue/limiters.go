package workqueue

import (
	"time"

	upstream "k8s.io/client-go/util/workqueue"
)

// TypedRateLimiter chooses the delays of retries. Those of package ratelimit fit.
type TypedRateLimiter[T comparable] = upstream.TypedRateLimiter[T]

// TypedBucketRateLimiter takes a token from one bucket for each retry of any key.
type TypedBucketRateLimiter[T comparable] = upstream.TypedBucketRateLimiter[T]

// TypedItemExponentialFailureRateLimiter doubles a key's delay with each failure.
type TypedItemExponentialFailureRateLimiter[T comparable] = upstream.TypedItemExponentialFailureRateLimiter[T]

// TypedItemFastSlowRateLimiter has one delay for a key's first failures, and another for the rest.
type TypedItemFastSlowRateLimiter[T comparable] = upstream.TypedItemFastSlowRateLimiter[T]

// TypedMaxOfRateLimiter answers with the longest delay of several limiters.
type TypedMaxOfRateLimiter[T comparable] = upstream.TypedMaxOfRateLimiter[T]

// TypedWithMaxWaitRateLimiter caps the delays of another limiter.
type TypedWithMaxWaitRateLimiter[T comparable] = upstream.TypedWithMaxWaitRateLimiter[T]

// DefaultTypedControllerRateLimiter returns client-go's limiter for controllers: a
// backoff for each key, and a token bucket for them all.
func DefaultTypedControllerRateLimiter[T comparable]() TypedRateLimiter[T] {
	return upstream.DefaultTypedControllerRateLimiter[T]()
}

// DefaultTypedItemBasedRateLimiter returns client-go's backoff for each key, with no bucket.
func DefaultTypedItemBasedRateLimiter[T comparable]() TypedRateLimiter[T] {
	return upstream.DefaultTypedItemBasedRateLimiter[T]()
}

// NewTypedItemExponentialFailureRateLimiter returns a limiter that doubles a key's
// delay from baseDelay up to maxDelay.
func NewTypedItemExponentialFailureRateLimiter[T comparable](baseDelay, maxDelay time.Duration) TypedRateLimiter[T] {
	return upstream.NewTypedItemExponentialFailureRateLimiter[T](baseDelay, maxDelay)
}

// NewTypedItemFastSlowRateLimiter returns a limiter that answers a key's first
// maxFastAttempts failures with fastDelay, and the rest with slowDelay.
func NewTypedItemFastSlowRateLimiter[T comparable](fastDelay, slowDelay time.Duration, maxFastAttempts int) TypedRateLimiter[T] {
	return upstream.NewTypedItemFastSlowRateLimiter[T](fastDelay, slowDelay, maxFastAttempts)
}

// NewTypedMaxOfRateLimiter returns a limiter that answers with the longest delay of limiters.
func NewTypedMaxOfRateLimiter[T comparable](limiters ...TypedRateLimiter[T]) TypedRateLimiter[T] {
	return upstream.NewTypedMaxOfRateLimiter(limiters...)
}

// NewTypedWithMaxWaitRateLimiter returns limiter with no delay longer than maxDelay.
func NewTypedWithMaxWaitRateLimiter[T comparable](limiter TypedRateLimiter[T], maxDelay time.Duration) TypedRateLimiter[T] {
	return upstream.NewTypedWithMaxWaitRateLimiter(limiter, maxDelay)
}
