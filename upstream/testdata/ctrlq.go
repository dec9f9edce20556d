// hack/upstream.sh adds this file to its copy of controller-runtime, in place of priorityqueue.New.

package controller

import (
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/wakeq/wakeq/ctrlq"
)

func newQueue[K comparable](name string, options ...priorityqueue.Opt[K]) priorityqueue.PriorityQueue[K] {
	var o priorityqueue.Opts[K]
	for _, set := range options {
		set(&o)
	}
	return ctrlq.NewQueue(name, o.RateLimiter).(priorityqueue.PriorityQueue[K])
}
