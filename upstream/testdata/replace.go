// hack/upstream.sh adds this file to the copy of a controller whose retries replace each other.

package controller

import (
	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/workqueue"
)

func newQueue[K comparable](limiter workqueue.TypedRateLimiter[K], config workqueue.TypedRateLimitingQueueConfig[K]) workqueue.TypedRateLimitingInterface[K] {
	return workqueue.NewNative(config.Name, queue.Config[K]{Limiter: limiter, Clock: config.Clock, RetryPolicy: queue.Replace})
}
