// hack/upstream.sh adds this file to the audited copy of a controller.

package controller

import (
	"k8s.io/client-go/util/workqueue"

	"github.com/wakeq/wakeq/audit"
)

// Report has the audit of every queue that this package has made.
var Report audit.Report

func newQueue[K comparable](limiter workqueue.TypedRateLimiter[K], config workqueue.TypedRateLimitingQueueConfig[K]) workqueue.TypedRateLimitingInterface[K] {
	return audit.NewQueue(&Report, limiter, config)
}
