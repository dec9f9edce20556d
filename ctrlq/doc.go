// Package ctrlq is a wakeq queue for one controller-runtime controller, so that no event and no
// error takes away a deadline. It has the retries and the order of package kit, and uses no reflection
// on the controller. An operator is better off with the kit, unless it has a queue wrapper of its own.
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
// It sees no objects and no Results, only the calls on the queue. So it has no Reasons and knows
// of no deletion: a deleted object's RequeueAfter costs one more run.
//
// It imports queue and controller-runtime, but not its manager.
package ctrlq
