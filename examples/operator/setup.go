package main

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wakeq/wakeq/ctrlq"
	"github.com/wakeq/wakeq/ctrlq/kit"
	"github.com/wakeq/wakeq/queue"
)

// newManager returns the kit's manager, with its page, or for comparison the stock one.
func newManager(kind string, cfg *rest.Config, options ctrl.Options, with ...kit.Option) (ctrl.Manager, error) {
	if kind != "kit" && kind != "manager" {
		return ctrl.NewManager(cfg, options)
	}
	mgr, err := kit.NewManager(cfg, options, with...)
	if err != nil {
		return nil, err
	}
	return mgr, kit.Install(mgr)
}

// Each set-up watches Apps, and the ConfigMap that has an App's name.

func setUpKit(mgr ctrl.Manager, config queue.Config[reconcile.Request], r reconcile.Reconciler) error {
	return kit.NewControllerManagedBy(mgr).
		For(&App{}).
		Watches(&corev1.ConfigMap{}, &handler.EnqueueRequestForObject{}).
		WithQueueConfig(config).
		WithReadyzCheck().
		Complete(r)
}

// eightWorkers is the manager's GroupKindConcurrency.
var eightWorkers = map[string]int{"App.wakeq.example.com": 8}

// tenants keeps a namespace whose fleet hangs from taking every worker.
func tenants() queue.Config[reconcile.Request] {
	return queue.Config[reconcile.Request]{
		Group:       func(req reconcile.Request) string { return req.Namespace },
		GroupLimits: func(string) queue.Limits { return queue.Limits{Running: 4} },
	}
}

// The rest are for comparison.

func setUpStock(mgr ctrl.Manager, r reconcile.Reconciler) error {
	return ctrl.NewControllerManagedBy(mgr).
		For(&App{}).
		Watches(&corev1.ConfigMap{}, &handler.EnqueueRequestForObject{}).
		Complete(r)
}

func setUpOneLine(mgr ctrl.Manager, r reconcile.Reconciler) error {
	return ctrl.NewControllerManagedBy(mgr).
		For(&App{}).
		Watches(&corev1.ConfigMap{}, &handler.EnqueueRequestForObject{}).
		WithOptions(controller.Options{NewQueue: ctrlq.NewQueue[reconcile.Request]}).
		Complete(r)
}
