//go:build !light

package ctrlq_test

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq"
	"github.com/wakeq/wakeq/queue"
)

type AppReconciler struct {
	resync queue.Trigger[reconcile.Request]
}

func (r *AppReconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	r.resync.Every(req, 15*time.Minute)
	fmt.Println(req.Name, "runs for", ctrlq.WorkFrom[reconcile.Request](ctx).Reason)
	return reconcile.Result{}, nil
}

func (r *AppReconciler) appsOf(context.Context, client.Object) []reconcile.Request {
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: "shop"}}}
}

func (r *AppReconciler) SetupWithManager(mgr ctrl.Manager) error {
	wq := ctrlq.New(queue.Config[reconcile.Request]{RetryPolicy: queue.Replace, GatedTimers: []string{"resync", "requeue"}})
	r.resync = wq.Queue().Trigger("resync").WithPriority(handler.LowPriority)
	return ctrl.NewControllerManagedBy(mgr).
		For(&appsv1.Deployment{}).
		Watches(&corev1.Secret{}, ctrlq.Named(wq, "secret", handler.EnqueueRequestsFromMapFunc(r.appsOf))).
		WithOptions(controller.Options{NewQueue: wq.NewQueue}).
		Complete(wq.Reconciler(r))
}

// The set-up of a kubebuilder project, with a resync and a named watch.
func Example() {
	r := &AppReconciler{}
	withoutCluster(r.SetupWithManager, &appsv1.Deployment{}, &corev1.Secret{})
	// Output:
	// shop runs for add
	// shop runs for secret
}

func ExampleUrgent() {
	withoutCluster(func(mgr ctrl.Manager) error {
		wq := ctrlq.New(queue.Config[reconcile.Request]{Debounce: queue.Debounce{Quiet: time.Hour}})
		r := &AppReconciler{resync: wq.Queue().Trigger("resync")}
		edits := ctrlq.Urgent(wq, "spec", predicate.GenerationChangedPredicate{}, &handler.EnqueueRequestForObject{})
		return ctrl.NewControllerManagedBy(mgr).
			Named("app").
			Watches(&appsv1.Deployment{}, edits).
			WithOptions(controller.Options{NewQueue: wq.NewQueue}).
			Complete(wq.Reconciler(r))
	}, &appsv1.Deployment{})
	// Output: shop runs for spec
}
