// Package kit runs a manager's controllers on wakeq, with settings that need no thought.
// It takes one changed line in each controller,
//
//	return kit.NewControllerManagedBy(mgr).For(&App{}).Owns(&appsv1.Deployment{}).Complete(r)
//
// and one call, [Install], to serve the debug page. Then:
//
//   - A RequeueAfter survives events, errors and empty Results.
//   - Each run says why it came, in [Run] and in its logger: see [Builder.For].
//   - A deleted object's timers, gates and failures go with it.
//   - An edit passes every gate and starts the backoff afresh.
//   - Polls and RequeueAfters wait for a failing key's retry, so they add no calls.
//   - Inside Reconcile, [RunFrom] sets named deadlines, polls, holds and pauses.
//
// Package kittest runs such a reconciler in a unit test.
//
// It imports queue, metrics, debug, and controller-runtime with its manager.
package kit
