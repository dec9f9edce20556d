package kit_test

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq/kit"
	"github.com/wakeq/wakeq/ctrlq/kit/kittest"
	"github.com/wakeq/wakeq/queue"
)

type AppReconciler struct{ client.Client }

func (r *AppReconciler) SetupWithManager(mgr manager.Manager) error {
	return kit.NewControllerManagedBy(mgr).
		For(&appsv1.Deployment{}).
		Owns(&corev1.Service{}).
		Complete(r)
}

func (r *AppReconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	if err := r.Get(ctx, req.NamespacedName, &appsv1.Deployment{}); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	run := kit.RunFrom(ctx)
	run.Poll(15 * time.Minute)
	if run.Reason.Has("edit") {
		run.After("drain", 30*time.Second, queue.Replace)
	}
	return reconcile.Result{}, nil
}

// A reconciler that polls and has a named deadline, in a unit test with the fake client.
func Example() {
	ctx, req := context.Background(), reconcile.Request{NamespacedName: client.ObjectKey{Name: "shop"}}
	r := &AppReconciler{fake.NewFakeClient(app("shop"))}
	got := kittest.New(r).Reconcile(ctx, req, "edit")
	fmt.Println(got.Err, got.Deadlines)
	// Output: <nil> map[drain:30s poll:15m0s]
}
