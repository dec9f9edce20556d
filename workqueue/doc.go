// Package workqueue is k8s.io/client-go/util/workqueue on wakeq: change the import
// line, and a retry no longer erases a key's deadline.
//
//	clock := testingclock.NewFakeClock(time.Now())
//	q := workqueue.NewTypedRateLimitingQueueWithConfig(
//		workqueue.DefaultTypedControllerRateLimiter[string](),
//		workqueue.TypedRateLimitingQueueConfig[string]{Name: "certificates", Clock: clock},
//	)
//	defer q.ShutDown()
//
//	q.AddAfter("default/web", time.Hour)
//	q.AddRateLimited("default/web")
//
//	clock.Step(time.Second)
//	key, _ := q.Get() // the retry
//	q.Done(key)
//
//	clock.Step(time.Hour)
//	fmt.Println(q.Len()) // the deadline
//
// It has every exported name of client-go's package. The types are aliases, so its
// queues, configs and limiters fit wherever client-go's do. The delaying and
// rate-limiting constructors return a [queue.Queue], which [Native] reveals. Given a
// Queue to build on, they add wakeq's timers to it. The rest is client-go's own code.
//
// Its queues differ from client-go's in three ways:
//   - A retry and a deadline do not erase each other.
//   - Done on a key that is not running does nothing, where client-go would queue it twice.
//     As on client-go, a second Done ends the run of another worker who has the key by then.
//   - Every waiting caller of ShutDownWithDrain wakes, not only one.
//
// A queue with a name reports the seven workqueue_* series, to the provider in its
// config or else to client-go's global one. It then runs one goroutine until shutdown.
//
// The package imports client-go's, k8s.io/utils/clock, queue and wakeq's internal packages.
package workqueue
