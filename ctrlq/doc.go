// Package ctrlq is a wakeq queue for one controller-runtime controller, so that no event and no
// error takes away a deadline. An operator is better off with package kit, which assembles all
// that follows. This is for a controller that has a queue wrapper of its own.
//
//	q := ctrlq.NewQueue[string]("", nil) // a controller's Options take ctrlq.NewQueue[reconcile.Request]
//	defer q.ShutDown()
//	q.AddAfter("shop", time.Second)
//	q.Add("shop")
//	for range 2 { // once for the event, and once for the deadline
//		key, _ := q.Get()
//		fmt.Println(key)
//		q.Done(key)
//	}
//
// An [Adapter] adds the rest of wakeq: any [queue.Config], named timers and Hold
// from inside Reconcile, the Reason of each run, and [Named] and [Urgent] watches.
//
// A RequeueAfter is the timer of the trigger "requeue", and replaces the previous
// one. An error is a failure as in [queue.Queue.Finish], on "retry", which a success
// or a terminal error cancels. A handler's add is an event on "add", and its delayed
// add is Earliest on "after".
//
// It imports queue, audit and controller-runtime, but not its manager.
package ctrlq
