package kittest_test

import (
	"context"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/kit"
	"github.com/wakeq/wakeq/ctrlq/kit/kittest"
	"github.com/wakeq/wakeq/queue"
)

func Example() {
	r := reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
		if run := kit.RunFrom(ctx); run.Reason.Has("edit") {
			run.After("drain", 30*time.Second, queue.Replace)
		}
		return reconcile.Result{RequeueAfter: time.Hour}, nil
	})
	got := kittest.New(r).Reconcile(context.Background(), reconcile.Request{}, "edit")
	fmt.Println(got.Deadlines) // map[drain:30s requeue:1h0m0s]
	// Output: map[drain:30s requeue:1h0m0s]
}
