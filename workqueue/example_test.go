package workqueue_test

import (
	"fmt"
	"time"

	testingclock "k8s.io/utils/clock/testing"

	"github.com/wakeq/wakeq/queue"
	"github.com/wakeq/wakeq/workqueue"
)

// A retry leaves the key's deadline alone. On client-go the last line is 0.
func Example() {
	clock := testingclock.NewFakeClock(time.Now())
	q := workqueue.NewTypedRateLimitingQueueWithConfig(
		workqueue.DefaultTypedControllerRateLimiter[string](),
		workqueue.TypedRateLimitingQueueConfig[string]{Name: "certificates", Clock: clock},
	)
	defer q.ShutDown()

	q.AddAfter("default/web", time.Hour)
	q.AddRateLimited("default/web")

	clock.Step(time.Second)
	key, _ := q.Get() // the retry
	q.Done(key)

	clock.Step(time.Hour)
	fmt.Println(q.Len()) // the deadline
	// Output: 1
}

func ExampleNative() {
	q := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[string]())
	key := "default/web"
	q.AddAfter(key, time.Hour)

	if native, ok := workqueue.Native(q); ok {
		native.Trigger("after").Cancel(key) // what AddAfter set
		native.Trigger("resync").Every(key, 15*time.Minute)
	}

	native, _ := workqueue.Native(q)
	for _, timer := range native.Explain(key).Timers {
		fmt.Println(timer.Trigger, timer.Period)
	}
	// Output: resync 15m0s
}

func ExampleNewNative() {
	q := workqueue.NewNative("deployments", queue.Config[string]{
		Debounce: queue.Debounce{Quiet: time.Second},
	})
	defer q.ShutDown()

	q.Add("default/web")
	fmt.Println(q.Explain("default/web").Gate)
	// Output: debounce
}
