// Package ctrlq runs a controller-runtime controller on a wakeq queue, so that no
// event and no error takes away a pending RequeueAfter. It takes one more field in the
// controller's Options:
//
//	NewQueue: ctrlq.NewQueue[reconcile.Request],
//
// A controller that a builder makes is better off with package kit, which assembles
// all that follows.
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
