//go:build !light

package ctrlq_test

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq"
)

func ExampleNewQueue() {
	r := reconcile.Func(func(_ context.Context, req reconcile.Request) (reconcile.Result, error) {
		fmt.Println("reconciling", req.Name)
		return reconcile.Result{}, nil
	})
	setup := func(mgr ctrl.Manager) error {
		return ctrl.NewControllerManagedBy(mgr).
			For(&appsv1.Deployment{}).
			WithOptions(controller.Options{NewQueue: ctrlq.NewQueue[reconcile.Request]}).
			Complete(r)
	}
	withoutCluster(setup, &appsv1.Deployment{})
	// Output: reconciling shop
}
