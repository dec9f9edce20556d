// Package variant is as much of client-go's workqueue as the stories' controllers use, with
// queues that a change of the import line alone cannot give them.
package variant

import (
	"time"

	"github.com/wakeq/wakeq/audit"
	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/workqueue"
)

// Audit, unless it is nil, makes each new queue client-go's, with an audit in it. Otherwise
// each is wakeq's, under RetryPolicy Replace.
var Audit *audit.Report

// NewTypedRateLimitingQueueWithConfig makes the queue that Audit asks for.
func NewTypedRateLimitingQueueWithConfig[K comparable](limiter workqueue.TypedRateLimiter[K], config TypedRateLimitingQueueConfig[K]) TypedRateLimitingInterface[K] {
	if Audit != nil {
		return audit.NewQueue(Audit, limiter, config)
	}
	return workqueue.NewNative(config.Name, queue.Config[K]{Limiter: limiter, Clock: config.Clock, RetryPolicy: queue.Replace})
}

// TypedRateLimitingInterface is client-go's.
type TypedRateLimitingInterface[K comparable] = workqueue.TypedRateLimitingInterface[K]

// TypedRateLimitingQueueConfig is client-go's.
type TypedRateLimitingQueueConfig[K comparable] = workqueue.TypedRateLimitingQueueConfig[K]

// DefaultTypedControllerRateLimiter is client-go's.
func DefaultTypedControllerRateLimiter[K comparable]() workqueue.TypedRateLimiter[K] {
	return workqueue.DefaultTypedControllerRateLimiter[K]()
}

// NewTypedItemExponentialFailureRateLimiter is client-go's.
func NewTypedItemExponentialFailureRateLimiter[K comparable](base, limit time.Duration) workqueue.TypedRateLimiter[K] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[K](base, limit)
}
