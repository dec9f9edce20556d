package ctrlq

import (
	"k8s.io/client-go/util/workqueue"

	"github.com/wakeq/wakeq/ctrlq/internal/control"
)

// NewQueue is a value for controller.Options.NewQueue. The queue is a
// priorityqueue.PriorityQueue, takes the delays of retries from limiter (nil is 5ms
// doubling to 1000s), and, unless name is empty, reports the workqueue_* series to
// controller-runtime's registry from one goroutine that ends at shutdown.
//
// As with controller-runtime's own queue, Get reports shutdown at once, Len counts
// running keys that must run again, and ShutDownWithDrain does not wait. It also has
// the Pause and Resume of client-go's workqueue.Pausable.
func NewQueue[K comparable](name string, limiter workqueue.TypedRateLimiter[K]) workqueue.TypedRateLimitingInterface[K] {
	c := control.New(control.Config[K]{})
	c.Start(name, limiter)
	return c
}
