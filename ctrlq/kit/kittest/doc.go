// Package kittest runs a reconciler in a unit test, with no manager: for a given Reason, and with the
// deadlines that it sets and what it waits for in plain sight.
//
//	r := reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
//		if run := kit.RunFrom(ctx); run.Reason.Has("edit") {
//			run.After("drain", 30*time.Second, queue.Replace)
//		}
//		return reconcile.Result{RequeueAfter: time.Hour}, nil
//	})
//	got := kittest.New(r).Reconcile(context.Background(), reconcile.Request{}, "edit")
//	fmt.Println(got.Deadlines) // map[drain:30s requeue:1h0m0s]
//
// It imports queue, slots and controller-runtime, but not its manager.
package kittest
